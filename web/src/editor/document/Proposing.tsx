/** Asking a model for a change, and deciding on what it proposes. */

import { DOMSerializer, Fragment } from "@tiptap/pm/model";
import { ShieldAlert, Sparkles } from "lucide-preact";
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import { useAction } from "../../api/hooks";
import { count } from "../../format";
import { Button, Problem, Spinner } from "../../ui";
import type { Wish } from "../api";
import { replaceAll } from "./blocks";
import { Remarks } from "./Remarks";
import type { Flag } from "./schema";
import type { DocumentSession, Review } from "./session";
import { inOrder } from "./tree";

/** What the writer wants of the model: a change to one statement or to the whole, or a paragraph made exact. */
export type Request = { key?: string; hardens?: boolean };

/** The document as it would be, with what goes struck out and what comes highlighted. */
export function Changes({ review: { shown, doc } }: { review: Review }) {
  const sheet = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    sheet.current?.replaceChildren(DOMSerializer.fromSchema(doc.type.schema).serializeFragment(Fragment.from(shown)));
    const changes = sheet.current?.querySelectorAll<HTMLElement>("[data-flag]") ?? [];
    for (const change of changes)
      change.setAttribute("role", change.dataset.flag === "added" ? "insertion" : "deletion");
    changes[0]?.scrollIntoView({ block: "center" });
  }, [shown]);
  return <div class="document" ref={sheet} />;
}

/** How much changes, since some of it may be out of sight. */
function tally({ shown }: Review): string {
  const all = inOrder(shown, (node) => [...node.children]);
  const phrase = (verb: string, flag: Flag) => {
    const { length } = all.filter(({ attrs }) => attrs.flag === flag);
    return length > 0 ? `${verb} ${count(length, "part")}` : [];
  };
  return [phrase("remove", "removed"), phrase("add", "added")].flat().join(" and ");
}

type Props = {
  session: DocumentSession;
  request: Request;
  review: Review | undefined;
  onReview(review: Review): void;
  onClose(): void;
};

export function Proposing({ session, request: { key, hardens }, review, onReview, onClose }: Props) {
  const action = useAction();
  const panel = useRef<HTMLElement>(null);
  const abandoned = useRef(new AbortController());
  const ask = (wish: Wish) =>
    action.run(async () => onReview(await session.propose(wish, key, abandoned.current.signal)));

  useEffect(() => {
    if (hardens) ask({ harden: true });
    return () => abandoned.current.abort();
  }, []);
  // The focus never lands on Accept, where a second Enter would agree to something unread.
  useLayoutEffect(() => (panel.current?.querySelector("input") ?? panel.current)?.focus(), [review]);

  const submit = (event: Event) => {
    event.preventDefault();
    ask({ instruction: panel.current?.querySelector("input")?.value ?? "" });
  };
  const accept = ({ doc }: Review) => {
    session.apply((tr) => replaceAll(tr, doc));
    onClose();
  };

  return (
    <section
      class="editor-panel proposing stack"
      aria-label="Proposed change"
      tabIndex={-1}
      ref={panel}
      onKeyDown={({ key }) => key === "Escape" && onClose()}
    >
      <Problem error={action.error} />
      {review && review.gained.length > 0 && (
        <div class="notice tone-warn">
          <ShieldAlert />
          <div class="grow">
            <strong>With this change, the document can also</strong>
            <ul aria-label="New abilities">
              {review.gained.map((power) => (
                <li key={power}>{power}</li>
              ))}
            </ul>
          </div>
        </div>
      )}
      {review && <Remarks problems={review.problems} />}
      {review ? (
        <div class="row">
          <Sparkles />
          <span class="grow">
            The model would {tally(review)}.{" "}
            {review.gained.length === 0 && <span class="muted">It adds no new ability.</span>}
          </span>
          <Button onClick={onClose}>Reject</Button>
          <Button kind="primary" onClick={() => accept(review)}>
            Accept
          </Button>
        </div>
      ) : (
        <form class="row" onSubmit={submit}>
          {action.busy && hardens ? <Spinner /> : <Sparkles />}
          {hardens ? (
            <span class="grow muted">
              {action.busy ? "Working out an exact call from this step’s past runs…" : "Nothing has changed."}
            </span>
          ) : (
            <input
              class="input grow"
              required
              readOnly={action.busy}
              aria-label="What should change?"
              placeholder={key ? "What should change in this step?" : "What should change in the document?"}
            />
          )}
          <Button onClick={onClose}>Cancel</Button>
          {!hardens && (
            <Button type="submit" kind="primary" busy={action.busy}>
              Propose
            </Button>
          )}
        </form>
      )}
    </section>
  );
}
