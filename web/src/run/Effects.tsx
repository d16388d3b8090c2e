import { CalendarClock, Eye, PenLine, Send, Sparkles } from "lucide-preact";
import type { Abilities, Ability } from "../api/types";
import { asText, title } from "../format";
import { Badge } from "../ui";
import "./run.css";

function often(most: number | null): string {
  if (most === null) return "as often as needed";
  return most === 1 ? "once" : `up to ${most.toLocaleString("en")} times`;
}

function Effect({ ability: { name, effect, ai, most, destinations } }: { ability: Ability }) {
  const sends = destinations !== undefined && destinations.length > 0;
  return (
    <li>
      <span class="grow">
        {name === "~=" ? "Judge what a text means" : title(name)} <span class="muted small">{often(most)}</span>
      </span>
      {ai && (
        <Badge tone="model" icon={Sparkles}>
          Asks a model
        </Badge>
      )}
      {sends && (
        <Badge tone="warn" icon={Send}>
          Reaches outside
        </Badge>
      )}
      {effect !== "read" && (
        <Badge tone={effect === "write" ? "warn" : "info"} icon={PenLine}>
          {effect === "write" ? "Makes a lasting change" : "Saves something"}
        </Badge>
      )}
      {effect === "read" && !ai && !sends && <Badge icon={Eye}>Changes nothing</Badge>}
    </li>
  );
}

/** All that a workflow may do, in everyday words. */
export function Effects({ can }: { can: Abilities }) {
  const abilities = [...can.calls, ...can.models, ...can.objects];
  return (
    <ul class="effects plain-list" aria-label="What it may do">
      {abilities.map((ability) => (
        <Effect key={ability.name} ability={ability} />
      ))}
      {can.watches.map(({ event, params }, i) => (
        <li key={i}>
          <span class="grow">{event === "time" ? asText(params.when) : event}</span>
          <Badge tone="info" icon={CalendarClock}>
            Starts it
          </Badge>
        </li>
      ))}
      {abilities.length === 0 && <li class="muted">It calls no module and no model.</li>}
    </ul>
  );
}
