/** Hints that something on the server has changed. */

import { Store } from "../store";
import { follow } from "./stream";

/** The latest hint. One with no run means that anything may have changed. */
export const changes = new Store<{ run?: string }>({});

/** Whether the server can be reached. */
export const online = new Store(true);

/** Makes whatever shows a run, or every run, fetch it again. */
export function changed(run?: string): void {
  changes.set({ run });
}

/** Listens for the server's hints until the returned function is called. */
export function listenForChanges(): () => void {
  const stop = new AbortController();
  const connected = (connected: boolean) => {
    online.set(connected);
    if (connected) changed();
  };
  const event = ({ run }: { run: string | null }) => changed(run ?? undefined);
  follow("/changes", { event, connected, keepsTurn: true }, stop.signal);
  return () => stop.abort();
}
