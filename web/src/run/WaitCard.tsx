/** A question that a run has put to a person, with the answers that it takes. */

import { Check, Hand, Pencil } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { changed } from "../api/changes";
import { api } from "../api/client";
import { useAction } from "../api/hooks";
import type { Answer, Wait } from "../api/types";
import { asText } from "../format";
import { parseJson } from "../json";
import { Store, useStore } from "../store";
import { Button, LongText, Problem, Time } from "../ui";
import "./run.css";

const HEADINGS: Record<Wait["kind"], string> = {
  approval: "Do you approve?",
  question: "A question for you",
  destination: "May this be sent?",
  unknown: "Did this go through?",
  operator: "The model needs attention",
};

/** What was answered on this page, by the question's id. */
const answers = new Store<Record<string, string>>({});

/** A question that is no longer open. */
export function Answered({ wait }: { wait: Wait }) {
  const answer = useStore(answers)[wait.id];
  return (
    <p class="answered muted small">
      <Hand />
      <span class="clip" title={wait.question}>
        {wait.question}
      </span>
      <strong class="clip">{answer ?? "Closed"}</strong>
    </p>
  );
}

/** The second click of a double click must not answer the question that takes this one's place. */
function ignoreRepeat(event: MouseEvent): void {
  if (event.detail > 1) event.stopPropagation();
}

/** `children` say where the question comes from. */
export function WaitCard({ wait, children }: { wait: Wait; children?: ComponentChildren }) {
  const { kind, choices = [] } = wait;
  const [mode, setMode] = useState<"edit" | "deny" | "done" | null>(null);
  const [edited, setEdited] = useState(wait.question);
  const [typed, setTyped] = useState("");
  const sending = useAction();
  const isAnswered = useStore(answers)[wait.id] !== undefined;
  if (isAnswered) return <Answered wait={wait} />;

  const send = (answer: Answer, said: string) =>
    sending.run(async () => {
      await api.answer(wait.id, answer).finally(() => changed(wait.run));
      answers.set({ ...answers.value, [wait.id]: said });
    });
  const turnTo = (next: typeof mode) => () => {
    setMode(next);
    setTyped("");
  };
  const choice = (words: string, answer: Answer, said: string, primary = false) => (
    <Button key={words} kind={primary ? "primary" : "plain"} onClick={() => send(answer, said)}>
      {words}
    </Button>
  );
  const written = (label: string, words: string, answer: Answer, said: string) => (
    <form
      key={label}
      class="row grow"
      onSubmit={(event) => {
        event.preventDefault();
        send(answer, said);
      }}
    >
      <input
        class="input"
        ref={(input) => void (mode && !typed && input?.focus())}
        aria-label={label}
        placeholder={label}
        required={answer.decision === "approve"}
        value={typed}
        onInput={(event) => setTyped(event.currentTarget.value)}
      />
      <Button type="submit" kind={answer.decision === "deny" ? "danger" : "primary"}>
        {words}
      </Button>
    </form>
  );

  const approve: Answer = { decision: "approve" };
  const refusal = { approval: "Deny", destination: "Deny", question: "Skip", unknown: "Give up", operator: "Give up" }[
    kind
  ];
  const answering = {
    approval: () => (
      <>
        <Button
          kind="primary"
          icon={Check}
          onClick={() => send({ ...approve, value: mode === "edit" ? edited : undefined }, "Approved")}
        >
          Approve
        </Button>
        {mode !== "edit" && !wait.fixed && (
          <Button icon={Pencil} onClick={turnTo("edit")}>
            Edit first
          </Button>
        )}
      </>
    ),
    question: () =>
      choices.length > 0
        ? choices.map((value) => choice(asText(value), { ...approve, value }, asText(value)))
        : written("Your answer", "Answer", { ...approve, value: typed }, typed),
    destination: () => [
      choice("Allow once", approve, "Allowed", true),
      choice("Allow all from this step", { ...approve, all: true }, "Allowed for this step"),
    ],
    unknown: () => [
      <Button key="done" onClick={turnTo("done")}>
        It went through
      </Button>,
      choice("Send it again", approve, "Sent again"),
    ],
    operator: () => choice("Try again", approve, "Tried again", true),
  };

  return (
    <section class="card wait" aria-label={HEADINGS[kind]} aria-busy={sending.busy} onClickCapture={ignoreRepeat}>
      <header class="row">
        <Hand />
        <h3 class="grow">{HEADINGS[kind]}</h3>
        {wait.expires && (
          <span class="muted small">
            Expires <Time at={wait.expires} />
          </span>
        )}
        {children}
      </header>
      {mode === "edit" ? (
        <textarea
          class="input"
          aria-label="Text to approve"
          ref={(area) => void (edited === wait.question && area?.focus())}
          rows={Math.min(edited.split("\n").length + 2, 14)}
          value={edited}
          onInput={(event) => setEdited(event.currentTarget.value)}
        />
      ) : (
        // What is approved is shown to the letter, so that no markup can hide a part of it.
        <LongText text={wait.question} />
      )}
      <Problem error={sending.error} />
      <div class="row">
        {mode === "deny" &&
          written("Reason (optional)", refusal, { decision: "deny", reason: typed || undefined }, "Denied")}
        {mode === "done" &&
          written(
            "What it gave back (optional)",
            "Carry on",
            { decision: "done", value: given(wait, typed) },
            "Went through",
          )}
        {mode === "deny" || mode === "done" ? (
          <Button kind="quiet" onClick={turnTo(null)}>
            Back
          </Button>
        ) : (
          <>
            {answering[kind]()}
            <Button kind="quiet" onClick={turnTo("deny")}>
              {refusal}…
            </Button>
          </>
        )}
      </div>
    </section>
  );
}

/** What a person typed as a write's output. Where that is not a text it may be JSON, and the server checks its type. */
function given(wait: Wait, typed: string): Answer["value"] {
  try {
    return wait.output === "text" && typed ? typed : parseJson(typed);
  } catch {
    return typed || undefined;
  }
}
