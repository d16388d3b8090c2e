/** A run as it unfolds: what it says, gives and asks, and how it ends. */

import { ListTree } from "lucide-preact";
import { useEffect } from "preact/hooks";
import { startedHere } from "../api/client";
import type { End, Run } from "../api/types";
import { duration, size, title } from "../format";
import { OutputView } from "../outputs/OutputView";
import { href } from "../router";
import { taskPanel } from "../tasks/panel";
import { CopyButton, Markdown, Notice, Paged, Problem, ProgressBar, StatusBadge } from "../ui";
import type { Activity, Item } from "./activity";
import { PlanView } from "./PlanView";
import { RunActions } from "./RunActions";
import { useRun } from "./useRun";
import { Answered, WaitCard } from "./WaitCard";
import "./run.css";

/** How many texts that models are writing at once are shown. */
const DRAFTS = 3;

/** Three dots that say that work goes on. */
export function Throbber({ children }: { children: string }) {
  return (
    <p class="throbber" role="status">
      <span aria-hidden="true">
        <i />
        <i />
        <i />
      </span>
      {children}
    </p>
  );
}

function ProgressCard({ percent, message, ok }: NonNullable<Activity["progress"]>) {
  const words = message || (ok === undefined ? "Starting…" : ok ? "Finished" : "Did not finish");
  const shown = ok ? 100 : ok === false ? (percent ?? 0) : percent;
  return (
    <div class={`card progress ${ok === false ? "tone-danger" : ""}`}>
      <p class="small">
        <span class="grow clip">{words}</span>
        {shown !== null && <span class="muted">{Math.round(shown)}%</span>}
      </p>
      <ProgressBar percent={shown} label={words} />
    </div>
  );
}

function ItemView({ run, item }: { run: string; item: Item }) {
  switch (item.kind) {
    case "output":
      return <OutputView run={run} output={item.output} />;
    case "diagnostic":
      return <Problem error={item.diagnostic} tone={item.diagnostic.severity === "warning" ? "warn" : "neutral"} />;
    case "wait":
      return <Answered wait={item.wait} />;
    case "feedback":
      if (item.attachment) return <OutputView run={run} output={item.attachment} />;
      return (
        <div class="feedback">
          <Markdown text={item.text} />
        </div>
      );
  }
}

/** Why a run did not complete, and what it may have left behind. */
export function Ending({ end }: { end: End }) {
  const { status, error, unknown } = end;
  const doubts = unknown.map(({ module, line }) => `${title(module)} (line ${line})`);
  return (
    <>
      {status === "reported" && error && <Problem tone="warn" error={{ ...error, line: null }} />}
      {status !== "reported" && status !== "cancelled" && <Problem error={error} />}
      {doubts.length > 0 && (
        <Notice tone="warn">
          These steps were cut off, so they may or may not have happened: {[...new Set(doubts)].join(", ")}.
        </Notice>
      )}
    </>
  );
}

function doing({ tasks }: Activity): string {
  const [task, ...others] = tasks.values();
  if (!task) return "Working…";
  return `${task.message || title(task.module)}${others.length > 0 ? ` and ${others.length} more` : ""}…`;
}

/** `onRerun` adds a button to run it again, unless it completed. */
export function RunView({ run, onRerun }: { run: string; onRerun?(run: Run): void }) {
  const { info, activity, error } = useRun(run);
  const { progress, download, end, wantsTaskManager } = activity;
  useEffect(() => {
    // Reading an old run again must not open it again.
    if (wantsTaskManager && startedHere.delete(run)) taskPanel.set(true);
  }, [wantsTaskManager, run]);
  if (!info) return <Problem error={error} />;

  const status = end?.status ?? info.status;
  const waiting = end ? [] : info.waiting;
  // A question that has only just come is not yet in `waiting`, and must not pass for a closed one.
  const isPending = (item: Item) =>
    item.kind === "wait" && !end && (item === activity.items.at(-1) || waiting.some(({ id }) => id === item.wait.id));
  const items = activity.items.filter((item) => !isPending(item));
  const drafts = [...activity.drafts].filter(([, draft]) => draft.shown).slice(-DRAFTS);
  const isWorking = status === "running";
  const showsBar = progress !== null && progress.ok !== true;
  const words = end?.outputs.flatMap(({ type, value }) => (type === "text" ? [value] : [])).join("\n\n");
  const took = info.ended && duration(Date.parse(info.ended) - Date.parse(info.started));
  return (
    <div class="run stack">
      {info.plan && <PlanView plan={info.plan} />}
      <Paged items={items} size={50} fromEnd>
        {(item, index) => <ItemView key={index} run={run} item={item} />}
      </Paged>
      {drafts.map(([effect, { text }]) => (
        <div key={effect} class="draft" aria-busy="true">
          <Markdown text={text} />
        </div>
      ))}
      {download && (
        <ProgressCard
          percent={(download.done / download.total) * 100}
          message={`Downloading ${download.what} (${size(download.total)}), which happens only once`}
        />
      )}
      {showsBar && <ProgressCard {...progress} />}
      <Paged items={waiting} size={5}>
        {(wait) => <WaitCard key={wait.id} wait={wait} />}
      </Paged>
      {isWorking && (activity.busy || (!showsBar && drafts.length === 0)) && <Throbber>{doing(activity)}</Throbber>}
      {end && <Ending end={end} />}
      {status === "interrupted" && (
        <Notice tone="warn">This run was cut off. It can carry on from where it was.</Notice>
      )}
      <footer class="row small muted">
        <StatusBadge status={status} />
        {took && <span>{took}</span>}
        <RunActions run={run} status={status} kind="quiet" onRerun={status === "completed" ? undefined : onRerun} />
        {end && words && <CopyButton text={words} />}
        <a class="button quiet small" href={href("runs", run)}>
          <ListTree /> See the steps
        </a>
      </footer>
    </div>
  );
}
