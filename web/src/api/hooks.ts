/** Fetching and acting from a component. */

import { useCallback, useEffect, useRef, useState } from "preact/hooks";
import { changes } from "./changes";
import { ApiError } from "./client";

/** The least time between two fetches of one thing, however many hints come. */
const GAP_MS = 250;

export type Resource<T> = { data: T | undefined; error: ApiError | undefined; reload(): void };

export type Freshness = {
  /** Fetch again when any run changes, or when this one does. */
  live?: boolean | string;
  /** Fetch again this often, in milliseconds, for what other processes change. */
  every?: number;
};

/** What `load` gives, fetched anew when `key` changes. A failure keeps the last data, and is tried again on reconnecting. */
export function useResource<T>(key: string, load: () => Promise<T>, { live, every }: Freshness = {}): Resource<T> {
  const [state, setState] = useState<{ key: string; data?: T; error?: ApiError }>({ key });
  const latest = useRef({ load, live, failed: false, fetch: () => {} });
  Object.assign(latest.current, { load, live, failed: state.error !== undefined });

  useEffect(() => {
    let [gone, busy, stale] = [false, false, false];
    const fetch = async () => {
      stale = true;
      if (busy) return;
      busy = true;
      while (stale && !gone) {
        stale = false;
        await latest.current.load().then(
          (data) => gone || setState({ key, data }),
          (thrown) =>
            gone ||
            setState((old) => ({ key, data: old.key === key ? old.data : undefined, error: ApiError.from(thrown) })),
        );
        await new Promise((done) => setTimeout(done, GAP_MS));
      }
      busy = false;
    };
    latest.current.fetch = fetch;
    fetch();
    const unwatch = changes.watch(({ run }) => {
      const { live, failed } = latest.current;
      if (live === true || (run === undefined ? live || failed : live === run)) fetch();
    });
    return () => {
      gone = true;
      unwatch();
    };
  }, [key]);

  const reload = useCallback(() => void latest.current.fetch(), []);
  useEffect(() => {
    if (!every) return;
    const timer = setInterval(() => document.hidden || reload(), every);
    return () => clearInterval(timer);
  }, [every, reload]);

  return state.key === key
    ? { data: state.data, error: state.error, reload }
    : { data: undefined, error: undefined, reload };
}

export type Action = {
  busy: boolean;
  error: ApiError | undefined;
  /** Work is dropped while other work is under way, unless either of them `mayOverlap`. */
  run(work: () => Promise<unknown>, options?: { mayOverlap: boolean }): Promise<void>;
};

/** Something that a button does: whether it is under way, and why it last failed. */
export function useAction(): Action {
  const [state, setState] = useState<{ busy: boolean; error?: ApiError }>({ busy: false });
  const underWay = useRef(new Set<{ mayOverlap: boolean }>()).current;
  const run: Action["run"] = async (work, { mayOverlap } = { mayOverlap: false }) => {
    if (!mayOverlap && [...underWay].some((other) => !other.mayOverlap)) return;
    const own = { mayOverlap };
    underWay.add(own);
    setState({ busy: true });
    const error = await work().then(() => undefined, ApiError.from);
    underWay.delete(own);
    setState((old) => ({ busy: underWay.size > 0, error: error ?? old.error }));
  };
  return { busy: state.busy, error: state.error, run };
}
