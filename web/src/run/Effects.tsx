import { CalendarClock, Eye, PenLine, Send, Sparkles } from "lucide-preact";
import { api } from "../api/client";
import { useResource } from "../api/hooks";
import type { Abilities, Ability, Offer } from "../api/types";
import { asText, title } from "../format";
import { Badge, Ticked } from "../ui";
import "./run.css";

function often(most: number | null): string {
  if (most === null) return "as often as needed";
  return most === 1 ? "once" : `up to ${most.toLocaleString("en")} times`;
}

/** What an ability does: for an offer, the headline of its description. */
function headline({ name, effect }: Ability, offers: Offer[]): string | undefined {
  if (name === "~=") return "Judge what a text means";
  if (name.startsWith("@")) return `${effect === "read" ? "Read" : "Change"} ${name}`;
  const offer = offers.find((offer) => [offer.module, "mod", offer.function ?? []].flat().join(".") === name);
  return offer?.description.split(/[:.](?:\s|$)/)[0];
}

function Consequence({ ability: { effect, destinations = [] } }: { ability: Ability }) {
  if (destinations.length > 0) {
    return (
      <Badge tone="warn" icon={Send}>
        Sends something out
      </Badge>
    );
  }
  if (effect === "read") return <Badge icon={Eye}>Changes nothing</Badge>;
  return (
    <Badge tone={effect === "write" ? "warn" : "info"} icon={PenLine}>
      {effect === "write" ? "Makes a lasting change" : "Saves something"}
    </Badge>
  );
}

function Effect({ ability, words }: { ability: Ability; words: string | undefined }) {
  const { name, effect, ai, most, destinations } = ability;
  return (
    <li>
      <span class="grow">
        <Ticked text={words || title(name)} />
        <span class="muted small">
          {words && name.includes(".mod") ? `${title(name)}, ${often(most)}` : title(often(most))}
        </span>
      </span>
      {ai && (
        <Badge tone="model" icon={Sparkles}>
          Uses a model
        </Badge>
      )}
      {(!ai || effect !== "read" || destinations) && <Consequence ability={ability} />}
    </li>
  );
}

/** All that a workflow may do, in everyday words. */
export function Effects({ can }: { can: Abilities }) {
  const offers = useResource("modules", api.modules).data ?? [];
  const abilities = [...can.calls, ...can.models, ...can.objects];
  return (
    <ul class="effects plain-list" aria-label="What it may do">
      {abilities.map((ability) => (
        <Effect key={ability.name} ability={ability} words={headline(ability, offers)} />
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
