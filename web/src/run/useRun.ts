/** Following one run from a component. */

import { useEffect, useState } from "preact/hooks";
import { type ApiError, api } from "../api/client";
import { useResource } from "../api/hooks";
import { follow } from "../api/stream";
import type { Run, RunEvent, RunStatus } from "../api/types";
import { type Activity, apply, noActivity } from "./activity";

/** How often the events that have come are drawn. */
const DRAW_MS = 40;
/** How often to look at a run, for what another process may do to it. */
const LOOK_MS = 5000;

/** Whether a run goes on, or will once a person answers. */
export function isLive(status: RunStatus): boolean {
  return status === "running" || status === "waiting";
}

/** What a run has done so far, from its first event. */
export function useRunEvents(run: string | null): Activity {
  const [state, setState] = useState(() => ({ run, activity: noActivity() }));
  useEffect(() => {
    if (run === null) return;
    const activity = noActivity();
    const stop = new AbortController();
    let drawing: ReturnType<typeof setTimeout> | undefined;
    const draw = () => {
      drawing = undefined;
      setState({ run, activity: { ...activity } });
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
  }, [run]);
  return state.run === run ? state.activity : noActivity();
}

export type Followed = { info: Run | undefined; activity: Activity; error: ApiError | undefined };

/** A run and its activity, kept current. */
export function useRun(run: string | null): Followed {
  const activity = useRunEvents(run);
  const ended = activity.end !== null;
  const load = async () => (run === null ? undefined : api.run(run));
  const { data: info, error, reload } = useResource(`${run}`, load, { live: run ?? false, every: ended ? 0 : LOOK_MS });
  const isBehind = ended && info?.ended === null;
  useEffect(() => {
    if (isBehind) reload();
  }, [isBehind, reload]);
  return { info, activity, error };
}
