/** Requests to the server that serves this page. */

import { parseJson } from "../json";
import { kept, Store } from "../store";
import type * as T from "./types";

/** The bearer token, from the address that `serve` prints. */
export const token = kept("token", "");

/** Whether the server has refused the token. */
export const refused = new Store(false);

/** A request that the server refused, or that did not reach it, which has status 0. */
export class ApiError extends Error {
  readonly code: string;
  readonly hint: string | null;
  readonly diagnostics: T.Diagnostic[];

  constructor(
    readonly status: number,
    /** The whole reply, for what a route adds to its errors. */
    readonly body: { error: T.Fault; diagnostics?: T.Diagnostic[]; [more: string]: unknown },
  ) {
    super(body.error.message);
    this.code = body.error.code;
    this.hint = body.error.hint ?? null;
    this.diagnostics = body.diagnostics ?? [];
  }

  /** Anything that was thrown, in this one shape. */
  static from(thrown: unknown): ApiError {
    if (thrown instanceof ApiError) return thrown;
    const hint = "Check that `promptscript serve` is still running.";
    return thrown instanceof TypeError
      ? new ApiError(0, { error: { code: "unreachable", message: "The server cannot be reached.", hint } })
      : new ApiError(0, { error: { code: "unexpected", message: String(thrown) } });
  }
}

/** Sends a request with the token, and throws an `ApiError` unless it succeeds. `path` starts with `/`. */
export async function send(path: string, init: RequestInit = {}): Promise<Response> {
  const sent = token.value;
  const headers = { ...init.headers, authorization: `Bearer ${sent}` };
  const response = await fetch(`.${path}`, { ...init, headers }).catch((thrown) => {
    throw ApiError.from(thrown);
  });
  if (response.ok) return response;
  if (response.status === 401 && sent === token.value) refused.set(true);
  const body = await response.json().catch(() => null);
  const message = `The server answered ${response.status} ${response.statusText}`.trim();
  throw new ApiError(response.status, body?.error?.message ? body : { error: { code: "http", message } });
}

/** Sends JSON or a form, and reads JSON. */
export async function request<R>(method: string, path: string, body?: unknown, signal?: AbortSignal): Promise<R> {
  const content =
    body === undefined || body instanceof FormData
      ? { body }
      : { body: JSON.stringify(body), headers: { "content-type": "application/json" } };
  const text = await (await send(path, { method, signal, ...content })).text();
  return parseJson(text || "null");
}

export const get = <R>(path: string, signal?: AbortSignal) => request<R>("GET", path, undefined, signal);
export const post = <R>(path: string, body: unknown = {}, signal?: AbortSignal) =>
  request<R>("POST", path, body, signal);

const part = encodeURIComponent;

/** The runs that this page has set going, as against those that it only looks at. */
export const startedHere = new Set<string>();

function note<R extends T.Run | { plan: T.Plan }>(reply: R): R {
  if ("run" in reply) startedHere.add(reply.run);
  return reply;
}

/** The routes, typed. */
export const api = {
  /** Starts a run. A `request` whose plan needs consent gives the plan instead. */
  start(start: T.Start, files: File[] = [], signal?: AbortSignal): Promise<T.Run | { plan: T.Plan }> {
    if (files.length === 0) return post<T.Run>("/runs", start, signal).then(note);
    const form = new FormData();
    form.append("run", JSON.stringify(start));
    for (const file of files) form.append("file", file);
    return post<T.Run>("/runs", form, signal).then(note);
  },
  confirm: (plan: string) => post<T.Run>(`/plans/${part(plan)}`).then(note),
  savePlan: (plan: string, name: string) => post<{ path: string }>(`/plans/${part(plan)}/save`, { name }),
  runs: (limit: number, session?: string) =>
    get<T.RunSummary[]>(`/runs?limit=${limit}${session ? `&session=${part(session)}` : ""}`),
  sessions: () => get<T.Session[]>("/sessions?limit=100"),
  run: (run: string) => get<T.Run>(`/runs/${part(run)}`),
  trace: (run: string) => get<T.Trace>(`/runs/${part(run)}/trace`),
  file: async (run: string, path: string) => (await send(`/runs/${part(run)}/files/${part(path)}`)).blob(),
  cancel: (run: string) => post<T.Run>(`/runs/${part(run)}/cancel`),
  resume: (run: string) => post<T.Run>(`/runs/${part(run)}/resume`),
  rerun: (run: string) => post<T.Run>(`/runs/${part(run)}/rerun`).then(note),
  waits: () => get<(T.Wait & { workflow: string })[]>("/waits"),
  answer: (wait: string, answer: T.Answer) => post<T.Wait>(`/waits/${part(wait)}`, answer),
  tasks: () => get<T.Task[]>("/tasks"),
  /** A module that could not list its offers is left out. */
  modules: async () => (await get<T.Offer[]>("/modules")).filter((offer) => "params" in offer),
  triggers: () => get<T.TriggerInfo[]>("/triggers"),
  workflows: () => get<T.WorkflowFile[]>("/workflows"),
  check: (what: Pick<T.Start, "script" | "document" | "workflow">) =>
    post<{ diagnostics: T.Diagnostic[]; can: T.Abilities | null }>("/check", what),
};
