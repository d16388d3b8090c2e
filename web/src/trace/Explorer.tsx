/** A run's source beside its timeline. Picking a passage or a step shows the other, and its details. */

import { ChevronLeft, ChevronRight, GitBranch, ListTree, X } from "lucide-preact";
import { useMemo, useState } from "preact/hooks";
import type { Trace } from "../api/types";
import { count, duration } from "../format";
import { OutputView } from "../outputs/OutputView";
import { Attachments } from "../run/Attachments";
import { ENDING } from "../run/names";
import { Ending } from "../run/RunView";
import { WaitCard } from "../run/WaitCard";
import { Empty, Highlighted, IconButton, Paged } from "../ui";
import { Choices } from "./Choices";
import { Details, Part, Value } from "./Details";
import { describe, isModels } from "./describe";
import { type Passage, passages } from "./passages";
import { type Span, timeline } from "./timeline";

function toneOf(span: Span): string {
  const { state } = span.entry;
  if (state === "open") return "tone-info";
  if (state === "unknown" || state === "retried") return "tone-warn";
  if (describe(span.entry).error) return "tone-danger";
  return isModels(span) ? "tone-model" : "tone-accent";
}

function Row({ span, total, isRelated }: { span: Span; total: number; isRelated: boolean }) {
  const { icon: Icon, label, error, verdict } = describe(span.entry);
  const [left, width] = [span.start, span.end - span.start].map((ms) => `${(ms / total) * 100}%`);
  return (
    <div class={`span ${toneOf(span)} ${isRelated ? "related" : ""}`}>
      <span class="span-name" style={{ paddingLeft: `${span.depth * 1.1}rem` }}>
        <Icon />
        <span class="clip">{label.slice(0, 200)}</span>
        {verdict && <strong>{verdict.match ? "Yes" : "No"}</strong>}
        {error && <strong>Failed</strong>}
        {span.depth === 0 && span.branch.length > 0 && (
          <span class="branch" title="A parallel branch">
            <GitBranch />
            <span class="visually-hidden">branch </span>
            {span.branch.join(".")}
          </span>
        )}
      </span>
      <span class="span-track">
        <i style={{ left, width }} />
      </span>
      <span class="muted">{duration(span.end - span.start)}</span>
    </div>
  );
}

/** What a passage did: its steps, and the colour of the one that most needs a look. */
type Doings = { spans: Span[]; tone: string };

const URGENCY = ["tone-accent", "tone-model", "tone-info", "tone-warn", "tone-danger"];

function PassageRow({ passage, doings, language }: { passage: Passage; doings?: Doings; language: string }) {
  const times = doings?.spans.length ?? 0;
  return (
    <div
      class={`passage ${language} ${doings ? `ran ${doings.tone}` : ""}`}
      style={{ "--indent": `${Math.min(passage.text.search(/\S|$/), 16)}ch` }}
    >
      <span class="muted">{passage.first}</span>
      <Highlighted text={passage.text} language={language} />
      {times > 1 && <span class="badge">×{times.toLocaleString("en")}</span>}
    </div>
  );
}

function Overview({ trace: { run, inputs, waiting, end, ended } }: { trace: Trace }) {
  return (
    <>
      <Paged items={waiting} size={5}>
        {(wait) => <WaitCard key={wait.id} wait={wait} />}
      </Paged>
      {end && ended && <Ending end={end} />}
      <div class="parts">
        <Value run={run} name="Request" value={inputs.prompt || undefined} />
        {inputs.files.length > 0 && (
          <Part name="Files">
            <Attachments names={inputs.files.map(({ path }) => path.replace(/.*\//, ""))} />
          </Part>
        )}
        <Value run={run} name="Data" value={inputs.data} />
        <Value run={run} name="Settings" value={inputs.params} />
        <Value run={run} name="Event" value={inputs.event} />
        {end && end.outputs.length > 0 && (
          <Part name="Result">
            <Paged items={end.outputs} size={10}>
              {(output, i) => <OutputView key={i} run={run} output={output} />}
            </Paged>
          </Part>
        )}
      </div>
      <p class="muted small">Pick a line or a step to see what went in, what came out, and who decided.</p>
    </>
  );
}

function layOut({ entries, source, started, ended, status, end }: Trace, language: string) {
  const until = ended ? Date.parse(ended) : status === "interrupted" ? 0 : Date.now();
  const spans = timeline(entries, until - Date.parse(started));
  const own = spans.filter(({ entry, depth }) => depth === 0 && !entry.file);
  const all = passages(source.text, language === "pscript", new Set(own.map(({ entry }) => entry.line)));
  const passageAt = new Map<number, number>();
  for (const [i, { first, last }] of all.entries()) for (let line = first; line <= last; line++) passageAt.set(line, i);

  const doings = new Map<number | undefined, Doings>();
  for (const span of own) {
    const [i, tone] = [passageAt.get(span.entry.line), toneOf(span)];
    const known = doings.get(i) ?? { spans: [], tone };
    known.spans.push(span);
    if (URGENCY.indexOf(tone) > URGENCY.indexOf(known.tone)) known.tone = tone;
    doings.set(i, known);
  }
  const error = end?.error?.file === source.name ? end.error : null;
  const failed = passageAt.get(error?.line ?? 0);
  if (failed !== undefined) doings.set(failed, { spans: doings.get(failed)?.spans ?? [], tone: "tone-danger" });
  return { spans, all, passageAt, doings, failed, total: spans.reduce((last, span) => Math.max(last, span.end), 1) };
}

export function Explorer({ trace }: { trace: Trace }) {
  const language = ENDING.exec(trace.source.name)?.[1]?.startsWith("idyllic") ? "idyllic" : "pscript";
  const { spans, all, passageAt, doings, failed, total } = useMemo(() => layOut(trace, language), [trace, language]);
  const [picked, pick] = useState<{ span?: string; passage?: number }>({});
  const [pane, setPane] = useState<"timeline" | "source">("timeline");

  const row = useMemo(() => spans.findIndex(({ key }) => key === picked.span), [spans, picked]);
  const span = spans[row];
  const passage = picked.passage ?? (span && !span.entry.file ? passageAt.get(span.entry.line) : undefined) ?? -1;
  const siblings = doings.get(passage)?.spans ?? [];
  const nth = span ? siblings.indexOf(span) : -1;
  const turn = (by: number) => () => pick({ span: siblings.at((nth + by) % siblings.length)?.key });
  const heading = span ? describe(span.entry).label : passage < 0 ? "The whole run" : `Line ${all[passage]?.first}`;

  return (
    <div class="explorer" data-pane={pane}>
      <div class="tabs">
        <button type="button" aria-pressed={pane === "timeline"} onClick={() => setPane("timeline")}>
          Timeline
        </button>
        <button type="button" aria-pressed={pane === "source"} onClick={() => setPane("source")}>
          Source
        </button>
      </div>
      <section class="card pane source">
        <header>
          <h2 class="grow">Source</h2>
          <span class="key tone-accent">Runtime</span>
          <span class="key tone-model">Model</span>
        </header>
        <Choices
          label="Source"
          count={all.length}
          rowHeight={24}
          measured
          selected={passage}
          onSelect={(passage) => pick({ passage, span: doings.get(passage)?.spans[0]?.key })}
        >
          {(i) => all[i] && <PassageRow passage={all[i]} doings={doings.get(i)} language={language} />}
        </Choices>
      </section>
      <section class="card pane timeline">
        <header>
          <h2 class="grow">Timeline</h2>
          <span class="muted">{count(spans.filter(({ depth }) => depth === 0).length, "step")}</span>
        </header>
        {spans.length === 0 ? (
          <Empty icon={ListTree} title={trace.ended ? "No steps to show" : "No steps yet"}>
            <p>Each call of a module and each question to a model is listed here.</p>
          </Empty>
        ) : (
          <Choices
            label="Timeline"
            count={spans.length}
            rowHeight={32}
            selected={row}
            onSelect={(i) => pick({ span: spans[i]?.key })}
          >
            {(i) => {
              const other = spans[i];
              const isRelated = other && !other.entry.file && passageAt.get(other.entry.line) === passage;
              return other && <Row span={other} total={total} isRelated={isRelated ?? false} />;
            }}
          </Choices>
        )}
      </section>
      <section class="card pane details" aria-label="Details">
        <header>
          <h2 class="grow clip">{heading}</h2>
          {nth >= 0 && siblings.length > 1 && (
            <>
              <IconButton small icon={ChevronLeft} label="The time before" onClick={turn(-1)} />
              <span class="muted">
                {nth + 1} of {siblings.length}
              </span>
              <IconButton small icon={ChevronRight} label="The time after" onClick={turn(1)} />
            </>
          )}
          {(span || passage >= 0) && (
            <IconButton small icon={X} label="Back to the whole run" onClick={() => pick({})} />
          )}
        </header>
        {/* biome-ignore lint/a11y/noNoninteractiveTabindex: It scrolls, so the keyboard must reach it. */}
        <div class="stack" key={span?.key} tabIndex={0}>
          {passage === failed && trace.end && <Ending end={trace.end} />}
          {span ? (
            <Details run={trace.run} span={span} />
          ) : passage < 0 ? (
            <Overview trace={trace} />
          ) : (
            <p class="muted">
              No module or model was called here. The runtime worked it out alone, or the run did not come this way.
            </p>
          )}
        </div>
      </section>
    </div>
  );
}
