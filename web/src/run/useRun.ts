/** Following one run from a component. */

import { useEffect, useState } from "preact/hooks";
import { type ApiError, api } from "../api/client";
import { useResource } from "../api/hooks";
import { follow } from "../api/stream";
import type { Run, RunEvent, RunStatus } from "../api/types";
import { type Activity, apply, noActivity } from "./activity";

/** How often the events that have come are drawn. */
const DRAW_MS = 40;

/** Whether a run goes on, or will once a person answers. */
export function isLive(status: RunStatus): boolean {
  return status === "running" || status === "waiting";
}

/** What a run has done so far, from its first event. Raising `attempt` reads its events afresh. */
export function useRunEvents(run: string | null, attempt = 0): Activity {
  const key = `${run} ${attempt}`;
  const [state, setState] = useState(() => ({ key, activity: noActivity() }));
  useEffect(() => {
    if (run === null) return;
    const activity = noActivity();
    const stop = new AbortController();
    let drawing: ReturnType<typeof setTimeout> | undefined;
    const draw = () => {
      drawing = undefined;
      setState({ key, activity: { ...activity } });
    };
    const event = (event: RunEvent) => {
      apply(activity, event);
      if (event.event === "end") stop.abort();
      drawing ??= setTimeout(draw, DRAW_MS);
    };
    follow(`/runs/${encodeURIComponent(run)}/events`, { event }, stop.signal);
    return () => {
      stop.abort();
      clearTimeout(drawing);
    };
  }, [run, key]);
  return state.key === key ? state.activity : noActivity();
}

export type Followed = { info: Run | undefined; activity: Activity; error: ApiError | undefined };

/** A run and its activity, kept current, also after it is resumed. */
export function useRun(run: string | null): Followed {
  const [attempt, setAttempt] = useState(0);
  const activity = useRunEvents(run, attempt);
  const load = async () => (run === null ? undefined : api.run(run));
  const { data: info, error, reload } = useResource(`${run}`, load, { live: run ?? false });
  const stopped = activity.end?.status;
  useEffect(() => {
    if (stopped) reload();
  }, [stopped, reload]);

  // Events that stopped short of an ending go on once the run does.
  const resumed = (stopped === "interrupted" || stopped === "waiting") && info !== undefined && info.status !== stopped;
  useEffect(() => {
    if (!resumed) return;
    const timer = setTimeout(() => setAttempt((attempt) => attempt + 1), 300);
    return () => clearTimeout(timer);
  }, [resumed]);
  return { info, activity, error };
}
