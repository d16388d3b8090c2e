/** Server-sent events that outlast a dropped connection. `EventSource` cannot send the token, so they are fetched. */

import { createParser } from "eventsource-parser";
import { parseJson } from "../json";
import { ApiError, send } from "./client";

/** A browser opens six connections to a host, so streams past this many take turns and leave some for requests. */
const MOST_OPEN = 4;
const TURN_MS = 1000;
/** The server sends a comment more often than this, so such a silence means that the connection is lost. */
const SILENCE_MS = 45_000;
const LONGEST_PAUSE_MS = 5000;

let open = 0;
const queue: (() => void)[] = [];

async function takeTurn(): Promise<void> {
  if (open < MOST_OPEN) open += 1;
  else await new Promise<void>((go) => queue.push(go));
}

function endTurn(): void {
  const next = queue.shift();
  if (next) next();
  else open -= 1;
}

const pause = (ms: number) => new Promise((done) => setTimeout(done, ms));

async function shown(): Promise<void> {
  while (document.hidden) await new Promise((go) => document.addEventListener("visibilitychange", go, { once: true }));
}

export type Listener<E> = {
  event(event: E): void;
  /** Hears that a connection was made, or could not be. */
  connected?(connected: boolean): void;
  /** Hears that the server refuses the stream, which ends it. */
  refused?(error: ApiError): void;
  /** Whether it never gives its turn to another stream. */
  keepsTurn?: boolean;
};

/** Follows a stream until `signal` aborts, going on after the last event seen. A hidden tab holds no connection. */
export async function follow<E>(path: string, listener: Listener<E>, signal: AbortSignal): Promise<void> {
  let lastId: string | undefined;
  let failures = 0;
  while (!signal.aborted) {
    await shown();
    await takeTurn();
    const turn = new AbortController();
    let heard = Date.now();
    let [hasAdvanced, isBetweenEvents] = [false, false];
    const watchdog = setInterval(() => {
      const silence = Date.now() - heard;
      // A turn that was cut short before its first event would be cut short every time, on a slow connection.
      const hasHadTurn = hasAdvanced || (isBetweenEvents && silence > TURN_MS / 2);
      const givesWay = hasHadTurn && queue.length > 0 && !listener.keepsTurn;
      if (givesWay || document.hidden || silence > SILENCE_MS) turn.abort();
    }, TURN_MS);
    const parser = createParser({
      onEvent({ id, data }) {
        lastId = id ?? lastId;
        hasAdvanced ||= id !== undefined;
        if (!signal.aborted) listener.event(parseJson(data));
      },
    });
    try {
      const headers: Record<string, string> = lastId ? { "last-event-id": lastId } : {};
      const { body } = await send(path, { headers, cache: "no-store", signal: AbortSignal.any([signal, turn.signal]) });
      listener.connected?.(true);
      const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
      for (let chunk = await reader?.read(); chunk?.value !== undefined; chunk = await reader?.read()) {
        heard = Date.now();
        failures = 0;
        isBetweenEvents = chunk.value.endsWith("\n\n");
        parser.feed(chunk.value);
      }
    } catch (thrown) {
      const error = ApiError.from(thrown);
      if (error.status >= 400 && error.status < 500 && error.status !== 429) return listener.refused?.(error);
      if (!signal.aborted && !turn.signal.aborted) listener.connected?.(false);
    } finally {
      clearInterval(watchdog);
      endTurn();
    }
    if (!turn.signal.aborted) await pause(Math.min(250 * 2 ** failures++, LONGEST_PAUSE_MS));
  }
}
