/** The runs that have not ended, with their AI tasks, and those that have. */

import { Activity, HeartPulse, Sparkles } from "lucide-preact";
import { useState } from "preact/hooks";
import { changed } from "../api/changes";
import { api } from "../api/client";
import { useResource } from "../api/hooks";
import type { RunSummary, Task } from "../api/types";
import { duration, title } from "../format";
import { href } from "../router";
import { runTitle } from "../run/names";
import { RunActions } from "../run/RunActions";
import { useRunEvents } from "../run/useRun";
import { Badge, Button, Empty, Loading, Paged, Problem, ProgressBar, Search, StatusBadge, Time, useNow } from "../ui";

const PAGE = 50;
const MOST_RUNS = 1000;
/** A task beats every second, so one that has been silent for this long is in trouble. */
const SILENT_MS = 10_000;

function TaskRow({ task, now }: { task: Task; now: number }) {
  const silence = Math.max(now - Date.parse(task.heartbeat), 0);
  const isWell = task.state !== "interrupted" && silence < SILENT_MS;
  return (
    <li class="task small">
      <span class="task-name">
        <Sparkles />
        <strong>{title(task.module)}</strong>
        <span class="muted clip">{task.message || `line ${task.line}`}</span>
      </span>
      <span class="muted">PID {task.pid}</span>
      <Badge tone={isWell ? "ok" : "warn"} icon={HeartPulse}>
        Heartbeat {silence < 2000 ? "just now" : `${duration(silence)} ago`}
      </Badge>
      <ProgressBar percent={task.percent > 0 || !isWell ? task.percent : null} label={title(task.module)} />
    </li>
  );
}

function LiveRun({ run, tasks }: { run: RunSummary; tasks: Task[] }) {
  const { progress } = useRunEvents(run.status === "running" ? run.run : null);
  const now = useNow(1000);
  const [wait] = run.waiting;
  return (
    <section class="card live-run stack" aria-label={runTitle(run)}>
      <header class="row">
        <div class="grow">
          <h3 class="clip">
            <a href={href("runs", run.run)}>{runTitle(run)}</a>
          </h3>
          <p class="muted small">
            Started <Time at={run.started} />
          </p>
        </div>
        <div class="row">
          <StatusBadge status={run.status} />{" "}
          {wait && (
            <a class="button small" href={href("tasks", "inbox")}>
              Answer
            </a>
          )}{" "}
          <RunActions run={run.run} status={run.status} />
        </div>
      </header>
      {wait && <p class="muted small clip">{wait.question}</p>}
      {progress && progress.ok === undefined && (
        <div class="run-progress small">
          <span class="clip">{progress.message}</span>
          <span class="muted">{progress.percent !== null && `${Math.round(progress.percent)}%`}</span>
          <ProgressBar percent={progress.percent} label="Progress" />
        </div>
      )}
      {tasks.length > 0 && (
        <ul class="plain-list" aria-label="AI tasks">
          {tasks.map((task) => (
            <TaskRow key={task.id} task={task} now={now} />
          ))}
        </ul>
      )}
    </section>
  );
}

export function LiveRuns({ runs }: { runs: RunSummary[] }) {
  const live = runs.filter((run) => run.ended === null);
  const every = live.some((run) => run.status === "running") ? 1000 : 0;
  const tasks = useResource("tasks", api.tasks, { live: true, every }).data ?? [];
  if (live.length === 0) return <p class="idle muted small">Nothing is running just now.</p>;
  const busiestFirst = live.toSorted((a, b) => Number(b.status === "running") - Number(a.status === "running"));
  return (
    <Paged items={busiestFirst} size={8}>
      {(run) => <LiveRun key={run.run} run={run} tasks={tasks.filter((task) => task.run === run.run)} />}
    </Paged>
  );
}

function EndedRun({ run }: { run: RunSummary }) {
  return (
    <li class="ended-run">
      <span>
        <StatusBadge status={run.status} />
      </span>
      <a class="clip" href={href("runs", run.run)}>
        {runTitle(run)}
      </a>
      <span class="muted small">
        <Time at={run.started} />
      </span>
      <span class="muted small">{run.ended && duration(Date.parse(run.ended) - Date.parse(run.started))}</span>
      <RunActions run={run.run} status={run.status} kind="quiet" onRerun={(next) => changed(next.run)} />
    </li>
  );
}

export function Runs() {
  const [limit, setLimit] = useState(PAGE);
  const [search, setSearch] = useState("");
  const [troubleOnly, setTroubleOnly] = useState(false);
  const isFiltered = search !== "" || troubleOnly;
  const load = () => api.runs(isFiltered ? MOST_RUNS : limit);
  const { data: runs, error, reload } = useResource("runs", load, { live: true, every: 3000 });
  if (!runs) return error ? <Problem error={error} /> : <Loading />;
  if (runs.length === 0) {
    return (
      <Empty icon={Activity} title="Nothing has run yet">
        <p>
          Whatever you ask for in a chat, and whatever starts on a schedule, shows here while it runs and afterwards.
        </p>
        <a class="button" href={href()}>
          Start a chat
        </a>
      </Empty>
    );
  }

  /** Changes what is asked for, and keeps the list in view until the new one comes. */
  const refine = (change: () => void) => {
    change();
    setTimeout(reload);
  };
  const matches = ({ run, workflow, prompt, status, ended }: RunSummary) =>
    ended !== null &&
    !(troubleOnly && status === "completed") &&
    `${run} ${workflow} ${runTitle({ workflow, prompt })} ${prompt}`
      .toLowerCase()
      .includes(search.trim().toLowerCase());
  const ended = runs.filter(matches);
  return (
    <>
      <section class="stack" aria-label="Now">
        <h2>Now</h2>
        <LiveRuns runs={runs} />
      </section>
      <section class="stack" aria-label="Earlier">
        <header class="row filters">
          <h2 class="grow">Earlier</h2>
          <label class="row small">
            <input type="checkbox" checked={troubleOnly} onChange={() => refine(() => setTroubleOnly(!troubleOnly))} />
            Only unfinished
          </label>
          <Search
            label="Search runs"
            placeholder="Search"
            value={search}
            onChange={(typed) => refine(() => setSearch(typed))}
          />
        </header>
        {ended.length === 0 ? (
          <p class="idle muted small">{isFiltered ? "No run matches that." : "No run has ended yet."}</p>
        ) : (
          <ul class="card plain-list">
            {ended.slice(0, limit).map((run) => (
              <EndedRun key={run.run} run={run} />
            ))}
          </ul>
        )}
        {(isFiltered ? ended.length > limit : runs.length >= limit) && limit < MOST_RUNS && (
          <Button kind="quiet" small class="more" onClick={() => refine(() => setLimit(limit + PAGE))}>
            Show more
          </Button>
        )}
      </section>
    </>
  );
}
