/** What one step was given and gave, what it could see, what it cost, and who decided. */

import { Cog, Sparkles } from "lucide-preact";
import type { ComponentChildren } from "preact";
import type { Json, StepTrace, TraceEntry, Verdict } from "../api/types";
import { asText, cost, duration, isObject } from "../format";
import { OutputView, ValueView } from "../outputs/OutputView";
import { Badge, LongText, Notice, Problem, ProgressBar } from "../ui";
import { describe, isModels } from "./describe";
import { type Span, spent } from "./timeline";

const STATES: Partial<Record<TraceEntry["state"], string>> = {
  open: "This step has begun, and has no result yet.",
  retried: "This attempt failed, and the step was tried again.",
  unknown: "This step was cut off, so it may or may not have happened.",
};

export function Part({ name, children }: { name: string; children: ComponentChildren }) {
  return (
    <section class="part" aria-label={name}>
      <h3>{name}</h3>
      {children}
    </section>
  );
}

function Fact({ name, children }: { name: string; children: ComponentChildren }) {
  return (
    <div>
      <dt>{name}</dt>
      <dd>{children}</dd>
    </div>
  );
}

const isGiven = (value: Json | undefined): value is Json =>
  value !== undefined && value !== null && !(isObject(value) && Object.keys(value).length === 0);

/** A value under a heading, if there is one. A text is shown to the letter. */
export function Value({ run, name, value, type }: { run: string; name: string; value?: Json; type?: string }) {
  if (!isGiven(value)) return null;
  return (
    <Part name={name}>
      {typeof value === "string" && (type ?? "text") === "text" ? (
        <LongText class="verbatim quoted" text={value} />
      ) : type ? (
        <OutputView run={run} output={{ type, value }} />
      ) : (
        <ValueView run={run} value={value} />
      )}
    </Part>
  );
}

function Score({ verdict: { match, score, threshold, uncertain } }: { verdict: Verdict }) {
  return (
    <Part name="Judgement">
      <p>
        <strong>{match ? "Yes" : "No"}</strong>, with a score of {score.toFixed(2)}.{" "}
        <span class="muted">
          Above {threshold.toFixed(2)} counts as yes. {uncertain && "The judge was unsure."}
        </span>
      </p>
      <div class="score tone-model">
        <ProgressBar percent={score * 100} label="Score" />
        <i style={{ left: `${threshold * 100}%` }} />
      </div>
    </Part>
  );
}

function Scope({ step: { input, added, removed } }: { step: StepTrace }) {
  const saw = isObject(input) && Array.isArray(input.saw) ? input.saw.map(asText) : [];
  const groups = Object.entries({ "Could see": saw, Added: added, Removed: removed }).filter(
    ([, names]) => names.length > 0,
  );
  return (
    <Part name="Scope">
      {groups.length === 0 && <p class="muted">Unchanged.</p>}
      {groups.map(([verb, names]) => (
        <p key={verb} class="row">
          <span class="muted">{verb}</span>
          {names.map((name) => (
            <Badge key={name} tone={verb === "Added" ? "accent" : "neutral"}>
              {name}
            </Badge>
          ))}
        </p>
      ))}
    </Part>
  );
}

function models(span: Span): string[] {
  return [describe(span.entry).model ?? [], span.children.flatMap(models)].flat();
}

export function Details({ run, span }: { run: string; span: Span }) {
  const { entry, branch } = span;
  const { input, params, instructions, output, type, error, verdict } = describe(entry);
  const [tokens, price, answered] = [spent(span, "tokens"), spent(span, "cost"), [...new Set(models(span))]];
  // What a paragraph could see is shown as its scope.
  const given =
    entry.step && isObject(input) ? Object.fromEntries(Object.entries(input).filter(([key]) => key !== "saw")) : input;
  return (
    <>
      <dl class="facts">
        <Fact name="Decided by">
          {isModels(span) ? (
            <Badge tone="model" icon={Sparkles}>
              A model
            </Badge>
          ) : (
            <Badge tone="accent" icon={Cog}>
              The runtime
            </Badge>
          )}
        </Fact>
        {answered.length > 0 && <Fact name="Model">{answered.join(", ")}</Fact>}
        <Fact name="Took">{duration(span.end - span.start)}</Fact>
        {tokens > 0 && <Fact name="Tokens">{tokens.toLocaleString("en")}</Fact>}
        {price > 0 && <Fact name="Cost">{cost(price)}</Fact>}
        {branch.length > 0 && <Fact name="Branch">{branch.join(".")}</Fact>}
        <Fact name="Line">{entry.file ? `${entry.line} of ${entry.file}` : entry.line}</Fact>
      </dl>
      {STATES[entry.state] && <Notice tone={entry.state === "open" ? "info" : "warn"}>{STATES[entry.state]}</Notice>}
      {entry.reused && <Notice>This result was taken from an earlier run, so the step was not done again.</Notice>}
      {error && <Problem error={{ code: "failed", message: error }} />}
      {entry.step?.notes.map((note) => (
        <Problem key={note} tone="neutral" error={{ code: "note", message: note }} />
      ))}
      <div class="parts">
        <Value run={run} name="Input" value={given} />
        <Value run={run} name="Settings" value={params} />
        {verdict && <Score verdict={verdict} />}
        <Value run={run} name="Output" value={output} type={type} />
        {entry.step && <Scope step={entry.step} />}
        <Value run={run} name="Instructions" value={instructions || undefined} />
      </div>
    </>
  );
}
