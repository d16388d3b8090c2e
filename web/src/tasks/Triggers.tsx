import { CalendarClock, Zap } from "lucide-preact";
import { api } from "../api/client";
import { useResource } from "../api/hooks";
import type { TriggerInfo } from "../api/types";
import { asText, count, date, sentence } from "../format";
import { href } from "../router";
import { workflowTitle } from "../run/names";
import { Badge, Code, Empty, Loading, Problem, Time } from "../ui";

const EXAMPLE = `watch @time(weekdays at 9am) {
  Write me a short plan for the day.
}`;

function cause({ event, params }: TriggerInfo): string {
  if (event === "time") return sentence(asText(params.when));
  const filters = Object.entries(params).map(([name, value]) => `${name} is ${asText(value)}`);
  return event && `On ${event}${filters.length > 0 ? `, when ${filters.join(" and ")}` : ""}`;
}

function Trigger({ trigger }: { trigger: TriggerInfo }) {
  const { workflow, event, next, last, fired_today, daily_budget, queued, set_aside, problem } = trigger;
  return (
    <li class="card trigger">
      <span class="tile-icon">{event === "time" ? <CalendarClock /> : <Zap />}</span>
      <div>
        <h3 class="clip">
          <a href={href("workflows", workflow)}>{workflowTitle(workflow)}</a>
        </h3>
        <p class="muted small verbatim">{cause(trigger)}</p>
        {queued > 0 && <Badge tone="info">{count(queued, "event")} queued</Badge>}{" "}
        {set_aside > 0 && <Badge tone="warn">{count(set_aside, "event")} set aside</Badge>}
      </div>
      <dl class="facts">
        <div>
          <dt>Next</dt>
          <dd>{next ? <Time at={next} /> : event === "time" || problem ? "Not planned" : "When it happens"}</dd>
          {next && <dd class="muted small">{date(next)}</dd>}
        </div>
        <div>
          <dt>Last</dt>
          <dd>{last ? <Time at={last} /> : "Not yet"}</dd>
        </div>
        <div>
          <dt>Today</dt>
          <dd>{count(fired_today, "run")}</dd>
          {daily_budget !== null && <dd class="muted small">of {daily_budget.toLocaleString("en")}</dd>}
        </div>
      </dl>
      {problem && <Problem tone="warn" error={{ code: "trigger", message: problem }} />}
    </li>
  );
}

/** The schedules and events that start workflows, the soonest first. */
export function Triggers() {
  const { data: triggers, error } = useResource("triggers", api.triggers, { live: true, every: 3000 });
  if (!triggers) return error ? <Problem error={error} /> : <Loading />;
  if (triggers.length === 0) {
    return (
      <Empty icon={CalendarClock} title="Nothing starts by itself yet">
        <p>
          Give <a href={href("workflows")}>a workflow</a> a watch, and it runs on a schedule or when something happens.
        </p>
        <Code text={EXAMPLE} language="idyllic" />
      </Empty>
    );
  }
  const soon = ({ next }: TriggerInfo) => (next ? Date.parse(next) : Number.MAX_SAFE_INTEGER);
  return (
    <ul class="stack plain-list">
      {triggers
        .toSorted((a, b) => soon(a) - soon(b))
        .map((trigger) => (
          <Trigger key={`${trigger.workflow} ${trigger.line} ${trigger.event}`} trigger={trigger} />
        ))}
    </ul>
  );
}
