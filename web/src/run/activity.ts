/** What a run's events add up to. */

import type { Diagnostic, End, Output, RunEvent, Task, Wait } from "../api/types";

/** Something that the run has said, in order. */
export type Item =
  | { kind: "feedback"; text: string; attachment?: Output }
  | { kind: "output"; output: Output }
  | { kind: "diagnostic"; diagnostic: Diagnostic }
  | { kind: "wait"; wait: Wait };

export type Activity = {
  items: Item[];
  /** Whether the workflow has turned its throbber on. */
  busy: boolean;
  progress: { percent: number | null; message: string; ok?: boolean } | null;
  download: { what: string; done: number; total: number } | null;
  /** The text that models are writing, by effect. Whatever the run says next hides them. */
  drafts: Map<string, { text: string; shown: boolean }>;
  /** The AI tasks under way, by id. */
  tasks: Map<string, Task>;
  wantsTaskManager: boolean;
  end: End | null;
};

export function noActivity(): Activity {
  const [drafts, tasks] = [new Map(), new Map()];
  return { items: [], busy: false, progress: null, download: null, drafts, tasks, wantsTaskManager: false, end: null };
}

/** Adds an event in place, since a run may have many thousands. */
export function apply(activity: Activity, event: RunEvent): void {
  const { items, drafts, tasks } = activity;
  if (["output", "feedback", "wait"].includes(event.event)) {
    for (const draft of drafts.values()) draft.shown = false;
  }
  switch (event.event) {
    case "start":
      activity.download = null;
      break;
    case "diagnostic":
      // An error also comes with the end.
      if (event.severity !== "error") items.push({ kind: "diagnostic", diagnostic: event });
      break;
    case "download":
      activity.download = event.done < event.total ? event : null;
      break;
    case "feedback":
      items.push({ kind: "feedback", text: event.text, attachment: event.attachment });
      break;
    case "busy":
      activity.busy = event.on;
      break;
    case "progress":
      if (event.state === "update") activity.progress = { percent: event.percent, message: event.message };
      else if (event.state === "start") activity.progress = { percent: null, message: "" };
      else if (activity.progress) activity.progress = { ...activity.progress, ok: event.ok };
      break;
    case "output":
      items.push({ kind: "output", output: { type: event.type, value: event.value } });
      break;
    case "task":
      if (["start", "heartbeat", "progress"].includes(event.state)) tasks.set(event.id, event);
      else tasks.delete(event.id);
      // A call that is tried again writes its text again.
      if (event.state === "start") drafts.delete(event.id.slice(event.run.length + 1));
      break;
    case "delta":
      drafts.set(event.effect, { text: (drafts.get(event.effect)?.text ?? "") + event.text, shown: true });
      break;
    case "open_task_manager":
      activity.wantsTaskManager = true;
      break;
    case "wait":
      if (!items.some((item) => item.kind === "wait" && item.wait.id === event.id)) {
        items.push({ kind: "wait", wait: event });
      }
      break;
    case "end": {
      // The end has every output, even if the events before it are no longer kept.
      const seen = items.filter((item) => item.kind === "output").length;
      for (const output of event.outputs.slice(seen)) items.push({ kind: "output", output });
      Object.assign(activity, { end: event, busy: false, download: null });
      drafts.clear();
      tasks.clear();
    }
  }
}
