/** Requests that have not become runs. The server keeps the runs, and this browser keeps the rest. */

import { changed } from "../api/changes";
import { ApiError, api } from "../api/client";
import type { Abilities, Diagnostic, Fault, Guess, RunSummary, Start } from "../api/types";
import { kept, newId } from "../store";

const MOST_KEPT = 50;

/** Steps that wait for a yes: the server's plan, or with no `id` a guess that was picked. */
export type Proposal = { id?: string; script: string; chain: string[]; can: Abilities };

export type Stage =
  | { is: "sent" | "stopped" | "declined" }
  | { is: "started"; run: string }
  | { is: "proposed"; proposal: Proposal }
  | { is: "refused"; error: Fault & { diagnostics?: Diagnostic[] }; guesses: Guess[] };

export type Exchange = {
  /** Also its request id, so that sending it again cannot start a second run. */
  id: string;
  session: string;
  /** The chat's last run when it was made. That places it with no need for two clocks to agree. */
  after: string | null;
  said: string;
  start: Start;
  files: string[];
  stage: Stage;
};

/** Oldest first. */
export const exchanges = kept<Exchange[]>("exchanges", []);

/** What a reload loses of an exchange. */
const attached = new Map<string, File[]>();
const sending = new Map<string, AbortController>();

function move({ id, session, after }: Exchange, stage: Stage): void {
  const place = exchanges.value.findIndex((other) => other.id === id);
  const moved = exchanges.value.map((other, i) => {
    if (i === place) return { ...other, stage };
    // What was asked while this one was being planned stays below its run.
    const follows = place >= 0 && i > place && other.session === session && other.after === after;
    return follows && stage.is === "started" ? { ...other, after: stage.run } : other;
  });
  exchanges.set(moved);
}

export const isSending = ({ id }: Exchange) => sending.has(id);

/** Whether it can be sent again: after a reload its files are gone. */
export const isWhole = ({ id, files }: Exchange) => files.length === 0 || attached.has(id);

/** Takes an exchange to its next stage, which is a refusal if `work` fails. */
async function advance(exchange: Exchange, work: (signal: AbortSignal) => Promise<Stage>): Promise<void> {
  const stop = new AbortController();
  sending.set(exchange.id, stop);
  move(exchange, { is: "sent" });
  const stage = await work(stop.signal).catch((thrown): Stage => {
    if (stop.signal.aborted) return { is: "stopped" };
    const { body, diagnostics } = ApiError.from(thrown);
    return { is: "refused", error: { ...body.error, diagnostics }, guesses: (body.guesses ?? []) as Guess[] };
  });
  sending.delete(exchange.id);
  move(exchange, stage);
  changed(stage.is === "started" ? stage.run : undefined);
}

/** Sends an exchange's request, or `start` in its place. */
export function send(exchange: Exchange, start = exchange.start): Promise<void> {
  const { id, session } = exchange;
  return advance(exchange, async (signal) => {
    const reply = await api.start({ ...start, session, request_id: id }, attached.get(id), signal);
    return "run" in reply ? { is: "started", run: reply.run } : { is: "proposed", proposal: reply.plan };
  });
}

/** Adds a request to a chat, and sends it. */
export function begin(what: Pick<Exchange, "session" | "after" | "said" | "start">, files: File[]): void {
  const exchange: Exchange = { ...what, id: newId(), files: files.map((file) => file.name), stage: { is: "sent" } };
  attached.set(exchange.id, files);
  const all = [...exchanges.value, exchange];
  for (const { id } of all.slice(0, -MOST_KEPT)) attached.delete(id);
  exchanges.set(all.slice(-MOST_KEPT));
  send(exchange);
}

export function stop({ id }: Exchange): void {
  sending.get(id)?.abort();
}

export function decline(exchange: Exchange): void {
  move(exchange, { is: "declined" });
}

export function confirm(exchange: Exchange, { id, script }: Proposal): Promise<void> {
  if (id === undefined) return send(exchange, { script, prompt: exchange.said });
  return advance(exchange, async () => ({ is: "started", run: (await api.confirm(id)).run }));
}

/** A guess never runs unseen: picking one shows what it may do. */
export function pick(exchange: Exchange, { script, chain }: Guess): Promise<void> {
  return advance(exchange, async () => {
    const { can, diagnostics } = await api.check({ script });
    const error = { code: "invalid", message: "Those steps cannot run.", diagnostics };
    return can ? { is: "proposed", proposal: { script, chain, can } } : { is: "refused", error, guesses: [] };
  });
}

/** Whether one of a chat's runs, oldest first, now stands for an exchange. A run may be listed before its reply comes. */
export function hasBecomeRun({ stage, start, after }: Exchange, runs: RunSummary[]): boolean {
  if (stage.is === "started") return runs.some(({ run }) => run === stage.run);
  const isInDoubt =
    stage.is === "sent" || stage.is === "stopped" || (stage.is === "refused" && stage.error.code === "unreachable");
  const later = runs.slice(runs.findIndex(({ run }) => run === after) + 1);
  const isIts = (run: RunSummary) => (start.workflow ? run.workflow === start.workflow : run.prompt === start.request);
  return isInDoubt && later.some(isIts);
}

/** Drops the exchanges that runs now stand for. */
export function forget(replaced: Exchange[]): void {
  const done = replaced.filter((exchange) => !isSending(exchange));
  if (done.length === 0) return;
  for (const { id } of done) attached.delete(id);
  exchanges.set(exchanges.value.filter(({ id }) => !done.some((exchange) => exchange.id === id)));
}
