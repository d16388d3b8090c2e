/** The answer to a request that has not become a run. */

import { CircleStop, Play, RotateCw, Route } from "lucide-preact";
import { useState } from "preact/hooks";
import type { Guess } from "../api/types";
import { Effects } from "../run/Effects";
import { chainText } from "../run/PlanView";
import { Throbber } from "../run/RunView";
import { Button, Code, Problem, Ticked, useNow } from "../ui";
import { confirm, decline, type Exchange, isSending, isWhole, type Proposal, pick, send, stop } from "./exchanges";

/** How long planning may take before the wait is explained. */
const PATIENCE_MS = 12_000;

type Props = { exchange: Exchange };

function Planning({ exchange }: Props) {
  const [since] = useState(Date.now);
  const isSlow = useNow(2000) - since > PATIENCE_MS;
  const isPlanned = exchange.start.request !== undefined;
  return (
    <>
      <div class="row">
        <Throbber>{isPlanned ? "Working out the steps…" : "Starting…"}</Throbber>
        <Button kind="quiet" small icon={CircleStop} onClick={() => stop(exchange)}>
          Stop
        </Button>
      </div>
      {isSlow && <p class="muted small">The first request can take a few minutes, if a model has to be downloaded.</p>}
    </>
  );
}

function Again({ exchange }: Props) {
  if (!isWhole(exchange)) return null;
  return (
    <Button kind="quiet" small icon={RotateCw} onClick={() => send(exchange)}>
      Try again
    </Button>
  );
}

function Proposed({ exchange, proposal }: Props & { proposal: Proposal }) {
  return (
    <section class="card stack proposal" aria-label="Plan">
      <header>
        <h3>Shall I go ahead?</h3>
        <p class="muted small">Nothing has happened yet. This is all that the plan can do.</p>
      </header>
      <Effects can={proposal.can} />
      <Code text={proposal.script} language="pscript" />
      <div class="row">
        <Button
          kind="primary"
          icon={Play}
          disabled={!proposal.id && !isWhole(exchange)}
          onClick={() => confirm(exchange, proposal)}
        >
          Run this plan
        </Button>
        <Button kind="quiet" onClick={() => decline(exchange)}>
          Not now
        </Button>
      </div>
    </section>
  );
}

function Guesses({ exchange, guesses }: Props & { guesses: Guess[] }) {
  return (
    <>
      <p>
        {guesses.every(({ lacks }) => lacks)
          ? "I need a little more to go on."
          : "I am not sure what you mean. Pick one of these, or say it another way."}
      </p>
      {guesses.map((guess) => (
        <button
          key={guess.script}
          type="button"
          class="card tile"
          disabled={guess.lacks !== null || !isWhole(exchange)}
          onClick={() => pick(exchange, guess)}
        >
          <span class="tile-icon">
            <Route />
          </span>
          <span class="grow">
            <strong>{chainText(guess.chain)}</strong>
            <span class="muted small">
              <Ticked text={guess.lacks ? `Ask again, with ${guess.lacks}` : "See what it would do"} />
            </span>
          </span>
        </button>
      ))}
    </>
  );
}

export function ExchangeView({ exchange }: Props) {
  const { stage } = exchange;
  const over = (words: string) => (
    <p class="row muted small">
      {words} <Again exchange={exchange} />
    </p>
  );
  switch (stage.is) {
    case "sent":
      return isSending(exchange) ? <Planning exchange={exchange} /> : over("No answer has come.");
    case "started":
      return <Throbber>Starting…</Throbber>;
    case "stopped":
      return over("Stopped. Nothing was run.");
    case "declined":
      return over("The plan was not run.");
    case "proposed":
      return <Proposed exchange={exchange} proposal={stage.proposal} />;
    case "refused":
      if (stage.guesses.length > 0) return <Guesses exchange={exchange} guesses={stage.guesses} />;
      return (
        <>
          {stage.error.code === "no-module" ? (
            <Problem tone="neutral" error={{ code: "no-module", message: stage.error.message }} />
          ) : (
            <Problem error={stage.error} />
          )}
          {over("Nothing was run.")}
        </>
      );
  }
}
