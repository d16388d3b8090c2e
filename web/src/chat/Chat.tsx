/** A chat is a session: its runs, and between them the requests that did not become runs. */

import { MessageSquareText, Play } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { changed } from "../api/changes";
import { api } from "../api/client";
import { useResource } from "../api/hooks";
import type { RunSummary, Start, WorkflowFile } from "../api/types";
import { href, navigate } from "../router";
import { Attachments } from "../run/Attachments";
import { isSaved, runTitle, workflowTitle } from "../run/names";
import { RunDialog } from "../run/RunDialog";
import { RunView } from "../run/RunView";
import { newId, useStore } from "../store";
import { Button, Dialog, Empty, Loading, LongText, Paged, Problem, useTitle } from "../ui";
import { Composer, type Message, NO_MESSAGE } from "./Composer";
import { ExchangeView } from "./ExchangeView";
import { begin, type Exchange, exchanges, forget, hasBecomeRun } from "./exchanges";
import { useStickyScroll } from "./useStickyScroll";
import { Ideas, SavedWorkflows } from "./Welcome";
import "./chat.css";

/** The most runs that the server lists at once. */
const MOST_RUNS = 1000;

/** What has been typed and not sent, by chat, for when its reader comes back from another screen. */
const unsent = new Map<string, Message>();

type TurnProps = { workflow?: string; text?: string; files: string[]; children: ComponentChildren };

function Turn({ workflow, text, files, children }: TurnProps) {
  return (
    <article class="turn stack">
      <div class="asked">
        <Attachments names={files} />
        <div class="bubble" dir="auto">
          {workflow && (
            <strong class="row">
              <Play /> {workflowTitle(workflow)}
            </strong>
          )}
          {text && <LongText text={text} />}
        </div>
      </div>
      {children}
    </article>
  );
}

function drawTurn(turn: RunSummary | Exchange) {
  if ("stage" in turn) {
    const { workflow, request, prompt } = turn.start;
    return (
      <Turn key={turn.id} workflow={workflow} text={request ?? prompt} files={turn.files}>
        <ExchangeView exchange={turn} />
      </Turn>
    );
  }
  const { run, workflow, prompt, files } = turn;
  return (
    <Turn key={run} workflow={isSaved(workflow) || !prompt ? workflow : undefined} text={prompt} files={files}>
      <RunView run={run} onRerun={() => changed()} />
    </Turn>
  );
}

/** Runs, oldest first, each followed by the exchanges that came after it. */
function interleave(runs: RunSummary[], open: Exchange[]): (RunSummary | Exchange)[] {
  const first = open.filter(({ after }) => !runs.some(({ run }) => run === after));
  return [...first, ...runs.flatMap((run) => [run, ...open.filter(({ after }) => after === run.run)])];
}

/** `session` is empty for a new chat. */
export function Chat({ session }: { session: string }) {
  const load = async () => (session ? (await api.runs(MOST_RUNS, session)).toReversed() : []);
  const { data, error } = useResource(session, load, { live: true });
  const all = useStore(exchanges);
  // Typing a request must not draw the thread again.
  const { turns, done, thread } = useMemo(() => {
    const [runs, own] = [data ?? [], all.filter((exchange) => exchange.session === session)];
    const done = own.filter((exchange) => hasBecomeRun(exchange, runs));
    const turns = interleave(
      runs,
      own.filter((exchange) => !done.includes(exchange)),
    );
    return {
      turns,
      done,
      thread: (
        <Paged items={turns} size={15} fromEnd>
          {drawTurn}
        </Paged>
      ),
    };
  }, [data, all, session]);
  useEffect(() => forget(done), [done]);
  const [first] = turns;
  useTitle(first ? ("stage" in first ? first.said : runTitle(first)).slice(0, 60) : "New chat");

  const [message, setMessage] = useState(unsent.get(session) ?? NO_MESSAGE);
  const [dialog, setDialog] = useState<WorkflowFile | "workflows" | null>(null);
  const field = useRef<HTMLTextAreaElement>(null);
  const { scroller, sticks } = useStickyScroll();
  const write = (message: Message) => {
    unsent.set(session, message);
    setMessage(message);
  };
  const start = async (said: string, start: Start, files: File[]) => {
    const id = session || `chat-${newId()}`;
    const known = data ?? (await load().catch(() => []));
    sticks.current = true;
    begin({ session: id, after: known.at(-1)?.run ?? null, said, start }, files);
    if (!session) navigate(href("chat", id));
  };
  const send = () => {
    const request = message.text.trim();
    write(NO_MESSAGE);
    start(request, { request }, message.files);
  };
  const suggest = (text: string) => {
    write({ ...message, text });
    field.current?.focus();
  };

  const composer = (
    <Composer
      message={message}
      field={field}
      placeholder={session ? "Ask for something else, or for a change" : "Say what you need, in your own words"}
      onChange={write}
      onSend={send}
    >
      {session && (
        <Button kind="quiet" small icon={Play} onClick={() => setDialog("workflows")}>
          Run a workflow
        </Button>
      )}
    </Composer>
  );
  const dialogs =
    dialog === "workflows" ? (
      <Dialog title="Run a workflow" onClose={() => setDialog(null)}>
        <SavedWorkflows onPick={setDialog} />
      </Dialog>
    ) : (
      dialog && (
        <RunDialog
          workflow={dialog}
          onStart={(what, files) => start(workflowTitle(dialog), what, files)}
          onClose={() => setDialog(null)}
        />
      )
    );

  if (!session) {
    return (
      <div class="welcome">
        <header>
          <h1>What would you like done?</h1>
          <p class="muted">You will see the steps first whenever they would send or change something.</p>
        </header>
        {composer}
        <Ideas onPick={suggest} />
        <section class="offered" aria-label="Your workflows">
          <h2>Your workflows</h2>
          <SavedWorkflows onPick={setDialog} />
        </section>
        {dialogs}
      </div>
    );
  }
  return (
    <div class="chat">
      <h1 class="visually-hidden">Chat</h1>
      <div class="thread" ref={scroller}>
        <div class="turns" role="log" aria-label="Messages">
          {thread}
          {!data && (error ? <Problem error={error} /> : turns.length === 0 && <Loading />)}
          {data && turns.length === 0 && (
            <Empty icon={MessageSquareText} title="This chat is empty">
              <p>Its runs may have been cleared away. You can still write in it.</p>
            </Empty>
          )}
        </div>
      </div>
      {composer}
      {dialogs}
    </div>
  );
}
