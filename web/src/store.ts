/** State that several components share, and what the browser keeps of it. */

import { useLayoutEffect, useState } from "preact/hooks";
import { parseJson } from "./json";

/** A value that can be watched. */
export class Store<T> {
  readonly #watchers = new Set<(value: T) => void>();
  #value: T;

  constructor(value: T) {
    this.#value = value;
  }

  get value(): T {
    return this.#value;
  }

  set(value: T): void {
    if (value === this.#value) return;
    this.#value = value;
    for (const watcher of [...this.#watchers]) watcher(value);
  }

  /** Calls `watcher` on each change, until the returned function is called. */
  watch(watcher: (value: T) => void): () => void {
    this.#watchers.add(watcher);
    return () => void this.#watchers.delete(watcher);
  }
}

/** A store's value. The component is drawn again when it changes. */
export function useStore<T>(store: Store<T>): T {
  const [, seen] = useState(store.value);
  useLayoutEffect(() => {
    seen(store.value);
    return store.watch(seen);
  }, [store]);
  return store.value;
}

/** A store that outlasts a reload and is shared between tabs, where the browser allows storage. */
export function kept<T>(name: string, initial: T): Store<T> {
  const key = `promptscript.${name}`;
  const read = (): T => {
    try {
      return parseJson<T | null>(localStorage.getItem(key) ?? "null") ?? initial;
    } catch {
      return initial;
    }
  };
  const store = new Store(read());
  let isEcho = false;
  store.watch((value) => {
    // Writing back what another tab wrote could undo its next change.
    if (isEcho) return;
    try {
      localStorage.setItem(key, JSON.stringify(value));
    } catch {
      // With storage full or forbidden, the value lasts as long as the page.
    }
  });
  addEventListener("storage", (event) => {
    if (event.key !== key) return;
    isEcho = true;
    store.set(read());
    isEcho = false;
  });
  return store;
}

/** A name that no other tab will make. `crypto.randomUUID` is missing from a page that is not secure. */
export function newId(): string {
  return Array.from(crypto.getRandomValues(new Uint8Array(10)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}
