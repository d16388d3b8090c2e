/**
 * Unsaved work, in the browser's storage. Each copy has an entry of its own that is never written again, so no tab can
 * overwrite or clear work that it has not seen.
 */

import { newId } from "../store";

/** Unsaved work, with the version that it started from. */
export interface Draft<T> {
  base: T;
  mine: T;
}

/** The entries that storage refused, which last only as long as the page. */
const unstored = new Map<string, string>();
addEventListener("beforeunload", (event) => unstored.size > 0 && event.preventDefault());

/** Does something with the storage, which may be full or forbidden. */
function stored<T>(use: (storage: Storage) => T): T | undefined {
  try {
    return use(localStorage);
  } catch {
    return undefined;
  }
}

/** One editor's copies of its work on a file. */
export class Drafts<T> {
  readonly #prefix: string;
  /** The entries whose work the editor shows. */
  #held: string[] = [];

  constructor(file: string) {
    this.#prefix = `promptscript.draft ${JSON.stringify(file)} `;
  }

  /** What every tab has left of the file, oldest first. The next `keep` takes its place. */
  adopt(): Draft<T>[] {
    const all = [...(stored<[string, string][]>(Object.entries) ?? []), ...unstored];
    const own = all.filter(([key]) => key.startsWith(this.#prefix)).sort(([a], [b]) => (a < b ? -1 : 1));
    this.#held = own.map(([key]) => key);
    return own.map(([, json]) => JSON.parse(json));
  }

  /** Replaces the editor's entries with this work or, if there is none, removes them. */
  keep(draft: Draft<T> | undefined): void {
    const json = draft && JSON.stringify(draft);
    // An entry that keeps its name can be replaced by another tab that has adopted it.
    if (json && this.#held.length === 1 && this.#held.every((key) => stored((it) => it.getItem(key)) === json)) return;
    for (const key of this.#held.splice(0)) {
      unstored.delete(key);
      stored((it) => it.removeItem(key));
    }
    if (!json) return;
    const key = `${this.#prefix}${Date.now()} ${newId()}`;
    this.#held.push(key);
    stored((it) => it.setItem(key, json));
    if (!stored((it) => key in it)) unstored.set(key, json);
  }
}
