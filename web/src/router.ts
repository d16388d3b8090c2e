/** Which screen the address names. Routes follow `#`, so the server needs to know none of them. */

import { refused, token } from "./api/client";
import { Store, useStore } from "./store";

function read(): string[] {
  if (location.hash.startsWith("#token=")) {
    token.set(decode(location.hash.slice("#token=".length)));
    refused.set(false);
    // The token must not stay in the address, which gets bookmarked and shared.
    history.replaceState(null, "", "#/");
  }
  return location.hash.slice(1).split("/").filter(Boolean).map(decode);
}

function decode(part: string): string {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

const route = new Store(read());
addEventListener("hashchange", () => route.set(read()));

/** The parts of the address: `#/runs/abc` gives `["runs", "abc"]`. */
export function useRoute(): string[] {
  return useStore(route);
}

/** The address of a screen. A part may hold slashes, as a workflow's path does. */
export function href(...parts: string[]): string {
  return `#/${parts.flatMap((part) => part.split("/").map(encodeURIComponent)).join("/")}`;
}

/** Goes to an address from `href`. With `replace`, Back skips the present one. */
export function navigate(to: string, { replace = false } = {}): void {
  history[replace ? "replaceState" : "pushState"](null, "", to);
  route.set(read());
}
