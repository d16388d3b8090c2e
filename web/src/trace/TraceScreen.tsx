/** One run in full: how it went, what it spent, and each step. */

import { MessageSquareText, Pencil } from "lucide-preact";
import { useState } from "preact/hooks";
import { api } from "../api/client";
import { useResource } from "../api/hooks";
import type { Trace } from "../api/types";
import { cost, count, date, duration } from "../format";
import { href, navigate } from "../router";
import { isSaved, runTitle } from "../run/names";
import { RunActions } from "../run/RunActions";
import { Loading, Problem, StatusBadge, useTitle } from "../ui";
import { Explorer } from "./Explorer";
import "./trace.css";

/** How often a trace that is not over is read again. A long one is read less often. */
function pace({ ended, entries, status }: Trace): number {
  return ended ? 0 : (status === "running" ? 1000 : 5000) + entries.length;
}

function summary({ started, ended, end }: Trace): string {
  const usage = ended ? end?.usage : undefined;
  const facts = [
    date(started),
    ended && duration(Date.parse(ended) - Date.parse(started)),
    usage?.calls && count(usage.calls, "call"),
    usage?.tokens && count(usage.tokens, "token"),
    usage?.cost && `cost\u00a0${cost(usage.cost)}`,
  ];
  return facts.filter(Boolean).join(" · ");
}

export function TraceScreen({ run }: { run: string }) {
  const [every, setEvery] = useState(0);
  const load = async () => {
    const trace = await api.trace(run);
    setEvery(pace(trace));
    return trace;
  };
  const { data: trace, error } = useResource(run, load, { live: run, every });
  const session = useResource(run, () => api.run(run)).data?.session;
  const title = trace ? runTitle({ workflow: trace.workflow, prompt: trace.inputs.prompt }) : "Run";
  useTitle(title.slice(0, 60));
  if (!trace) return <div class="page">{error ? <Problem error={error} /> : <Loading />}</div>;
  return (
    <div class="trace">
      <header class="row">
        <div class="grow">
          <div class="trace-title">
            <h1 class="clip">{title}</h1>
            <StatusBadge status={trace.status} />
          </div>
          <p class="muted small">{summary(trace)}</p>
        </div>
        {session && (
          <a class="button small" href={href("chat", session)}>
            <MessageSquareText /> Chat
          </a>
        )}
        {isSaved(trace.workflow) && (
          <a class="button small" href={href("workflows", trace.workflow)}>
            <Pencil /> Edit
          </a>
        )}
        <RunActions run={trace.run} status={trace.status} onRerun={(next) => navigate(href("runs", next.run))} />
      </header>
      <Explorer trace={trace} />
    </div>
  );
}
