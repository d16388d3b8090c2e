/** What an empty chat offers: requests to try, and the saved workflows. */

import { CodeXml, FileText, Image, type LucideIcon, MapPin, MessageSquareText, Play, Table2 } from "lucide-preact";
import { useState } from "preact/hooks";
import { api } from "../api/client";
import { useResource } from "../api/hooks";
import type { Offer, WorkflowFile } from "../api/types";
import { title } from "../format";
import { href } from "../router";
import { workflowTitle } from "../run/names";
import { Badge, Button, Dialog, Paged, Search, Ticked } from "../ui";
import { suggestions } from "./suggestions";

const SUGGESTED = 4;

const ICONS: Record<string, LucideIcon> = {
  image: Image,
  document: FileText,
  file: FileText,
  code: CodeXml,
  html: CodeXml,
  coordinates: MapPin,
  map_link: MapPin,
  json: Table2,
  list: Table2,
};

const offerTitle = (offer: Offer) => title(`${offer.module} ${offer.function ?? ""}`.trim());

const isUseful = (offer: Offer) => offer.ready && offer.examples.length > 0;

function Catalogue({ offers, onPick, onClose }: { offers: Offer[]; onPick(text: string): void; onClose(): void }) {
  const [search, setSearch] = useState("");
  const words = (offer: Offer) => [offerTitle(offer), offer.description, ...offer.examples].join(" ").toLowerCase();
  const usefulFirst = offers.toSorted((a, b) => Number(isUseful(b)) - Number(isUseful(a)));
  const found = usefulFirst.filter((offer) => words(offer).includes(search.trim().toLowerCase()));
  return (
    <Dialog title="Everything that can be done here" wide onClose={onClose}>
      <Search label="Search" value={search} onChange={setSearch} />
      <div class="catalogue">
        {found.map((offer) => (
          <section key={offerTitle(offer)} class="small">
            <h3 class="row">
              {offerTitle(offer)} {!offer.ready && <Badge>Needs setting up</Badge>}
            </h3>
            <p class="muted">
              <Ticked text={offer.description} />
            </p>
            {offer.unready && (
              <p class="muted">
                <Ticked text={`First, ${offer.unready}`} />
              </p>
            )}
            {offer.ready &&
              offer.examples.slice(0, 2).map((example) => (
                <button key={example} type="button" onClick={() => onPick(example)}>
                  “{example}”
                </button>
              ))}
          </section>
        ))}
        {found.length === 0 && <p class="muted">Nothing matches that.</p>}
      </div>
    </Dialog>
  );
}

export function Ideas({ onPick }: { onPick(text: string): void }) {
  const offers = useResource("modules", api.modules).data;
  const [browsing, setBrowsing] = useState(false);
  if (!offers) return null;
  const pickOne = (text: string) => {
    setBrowsing(false);
    // Once the dialog has given the focus back.
    setTimeout(() => onPick(text));
  };
  return (
    <section class="offered" aria-label="Things to try">
      <header class="row">
        <h2 class="grow">Things to try</h2>
        <Button kind="quiet" small onClick={() => setBrowsing(true)}>
          See everything
        </Button>
      </header>
      <div class="tiles">
        {suggestions(offers)
          .slice(0, SUGGESTED)
          .map(({ text, offer }) => {
            const Icon = ICONS[offer.output] ?? MessageSquareText;
            return (
              <button key={text} type="button" class="card tile idea" onClick={() => onPick(text)}>
                <Icon /> <span class="grow">{text}</span>
              </button>
            );
          })}
      </div>
      {browsing && <Catalogue offers={offers} onPick={pickOne} onClose={() => setBrowsing(false)} />}
    </section>
  );
}

export function SavedWorkflows({ onPick }: { onPick(workflow: WorkflowFile): void }) {
  const workflows = useResource("workflows", api.workflows).data;
  if (!workflows) return null;
  if (workflows.length === 0) {
    return (
      <p class="muted small">
        There are no saved workflows yet. Save a plan that worked, or{" "}
        <a href={href("workflows")}>write one in plain words</a>.
      </p>
    );
  }
  return (
    <div class="tiles">
      <Paged items={workflows} size={6}>
        {(workflow) => (
          <button key={workflow.path} type="button" class="card tile" onClick={() => onPick(workflow)}>
            <span class="tile-icon">
              <Play />
            </span>
            <span class="grow">
              <strong class="clip">{workflowTitle(workflow)}</strong>
              <span class="muted small clip">{workflow.path}</span>
            </span>
          </button>
        )}
      </Paged>
    </div>
  );
}
