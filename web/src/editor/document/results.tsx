/** What each paragraph gave in a run. */

import { Check, Hand, Sparkles, X } from "lucide-preact";
import { useEffect, useMemo } from "preact/hooks";
import { api } from "../../api/client";
import { useResource } from "../../api/hooks";
import type { TraceEntry } from "../../api/types";
import { asText, count, duration, fileName, isObject } from "../../format";
import { ValueView } from "../../outputs/OutputView";
import { useRunEvents } from "../../run/useRun";
import { Store, useStore } from "../../store";
import { Dialog, Problem, Spinner } from "../../ui";
import { annotate, type Note } from "./annotations";
import type { DocumentSession } from "./session";

/** How often a live run's trace is read. */
const POLL_MS = 700;
/** How many of a loop's results the dialog shows, and how much of one the margin does. */
const MOST_SHOWN = 50;
const LONGEST_GIST = 240;

/** The steps whose results are open in full. */
const expanded = new Store<TraceEntry[] | undefined>(undefined);

/** A watch and a loop also record each entry to their body, which gives nothing. */
function isResult({ step }: TraceEntry): boolean {
  return step !== undefined && !(["watch", "for each"].includes(step.kind) && step.output === null && !step.error);
}

function gist({ step }: TraceEntry): string {
  const output = step?.output ?? null;
  if (step?.error) return step.error;
  if (step?.kind === "decision") return `Chose “${asText(output)}”`;
  if (isObject(output) && isObject(output.$file)) return fileName(asText(output.$file.path));
  if (Array.isArray(output)) return count(output.length, "item");
  if (output === null) return step?.added.length ? `Loaded ${step.added.join(", ")}` : "Done";
  return asText(output).slice(0, LONGEST_GIST);
}

function Result({ steps }: { steps: TraceEntry[] }) {
  const last = steps.findLast(({ step }) => step?.error) ?? (steps.at(-1) as TraceEntry);
  const byModel = last.step?.decided_by === "model";
  const tone = last.step?.error ? "danger" : byModel ? "model" : "ok";
  return (
    <button type="button" class={`tone-${tone}`} onClick={() => expanded.set(steps)}>
      <span class="result-head">
        {last.step?.error ? <X /> : byModel ? <Sparkles /> : <Check />}
        {last.step?.error ? "Failed" : byModel ? "By the model" : "Exact"}
        {steps.length > 1 && <span class="muted">{count(steps.length, "time")}</span>}
      </span>
      <span class="result-gist">{gist(last)}</span>
    </button>
  );
}

function Pending({ waits }: { waits: boolean }) {
  return (
    <span class={`result-head tone-${waits ? "warn" : "info"}`}>
      {waits ? <Hand /> : <Spinner />}
      {waits ? "Waiting for you" : "Running"}
    </span>
  );
}

/** Keeps a run's results beside the statements that gave them, wherever those are moved afterwards. */
export function Results({ session, run }: { session: DocumentSession; run: string }) {
  // A run names the nodes of the revision that was saved when it began.
  const saved = useMemo(() => session.saved, [session]);
  const { data: trace, reload } = useResource(run, () => api.trace(run), { live: run });
  const { tasks } = useRunEvents(run);
  const busyLines = [...new Set([...tasks.values()].map(({ line }) => line))];
  const open = useStore(expanded);
  const show = (results: Map<string, Note>) => {
    if (!session.editor.isDestroyed) session.editor.view.dispatch(annotate(session.editor.state.tr, { results }));
  };

  useEffect(() => {
    const steps = new Map<string, TraceEntry[]>();
    const notes = new Map<string, Note>();
    for (const entry of trace?.entries.filter((it) => !it.file && isResult(it)) ?? []) {
      const key = saved.keys.get(entry.node ?? "") ?? "";
      const own = steps.get(key) ?? [];
      steps.set(key, own);
      notes.set(key, { version: `${run} ${own.push(entry)}`, draw: () => <Result steps={own} /> });
    }
    const pending = (line: number, waits: boolean) =>
      notes.set(saved.keyAt(line) ?? "", { version: `${waits}`, draw: () => <Pending waits={waits} /> });
    for (const line of busyLines) pending(line, false);
    for (const { line } of trace?.waiting ?? []) pending(line, true);
    show(notes);
    const timer = trace?.status === "running" ? setTimeout(reload, POLL_MS) : undefined;
    return () => clearTimeout(timer);
  }, [trace, `${busyLines}`]);

  useEffect(
    () => () => {
      show(new Map());
      expanded.set(undefined);
    },
    [],
  );

  if (!open) return null;
  return (
    <Dialog title="Result" wide onClose={() => expanded.set(undefined)}>
      <div class="stack">
        <p class="muted verbatim">{open[0]?.step?.text}</p>
        {open.slice(0, MOST_SHOWN).map(({ step, took_ms }, index) => (
          <div class="stack" key={index}>
            {open.length > 1 && <h3>Item {index + 1}</h3>}
            {step?.error ? (
              <Problem error={{ code: "failed", message: step.error }} />
            ) : (
              <ValueView run={run} value={step?.output ?? "Done"} />
            )}
            <p class="muted small">{[...(step?.notes ?? []), ...(took_ms ? [duration(took_ms)] : [])].join(" · ")}</p>
          </div>
        ))}
        {open.length > MOST_SHOWN && <p class="muted">The run’s trace has the other {open.length - MOST_SHOWN}.</p>}
      </div>
    </Dialog>
  );
}
