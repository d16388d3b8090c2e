/** The shapes that the server sends and takes. `/openapi.json` describes the routes. */

export type Json = null | boolean | number | bigint | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };

export type Fault = { code: string; message: string; hint?: string | null };

export type Diagnostic = Fault & {
  severity: "error" | "warning" | "note";
  file: string | null;
  line: number | null;
  column: number | null;
};

/** Something that a run gives. A file's value is its path. */
export type Output = { type: string; value: Json };

export type RunStatus =
  "completed" | "reported" | "failed" | "cancelled" | "waiting" | "invalid" | "running" | "interrupted";

export type Wait = {
  id: string;
  question: string;
  kind: "approval" | "question" | "destination" | "unknown" | "operator";
  run: string;
  line: number;
  choices?: Json[];
  fixed?: boolean;
  expires?: string;
  /** The type of what an unknown write would have given. */
  output?: string;
};

export type Answer = { decision: "approve" | "deny" | "done"; value?: Json; reason?: string; all?: boolean };

export type Usage = { calls: number; ai_calls: number; tokens: number; failed_calls: number; cost?: number };

export type End = {
  run: string | null;
  status: RunStatus;
  outputs: Output[];
  partial: boolean;
  error: (Fault & { line: number | null; file: string | null }) | null;
  waiting: Wait[];
  usage: Usage;
  files: string[];
  unknown: { module: string; line: number }[];
};

export type Task = {
  id: string;
  run: string;
  module: string;
  line: number;
  state: "start" | "heartbeat" | "progress" | "finish" | "fail" | "cancelled" | "interrupted";
  pid: number;
  percent: number;
  message: string;
  started: string;
  heartbeat: string;
};

export type RunEvent =
  | ({ event: "diagnostic" } & Diagnostic)
  | { event: "download"; what: string; done: number; total: number }
  | { event: "start"; run: string }
  | { event: "feedback"; text: string; attachment?: Output }
  | { event: "busy"; on: boolean }
  | { event: "progress"; state: "start" }
  | { event: "progress"; state: "update"; percent: number; message: string }
  | { event: "progress"; state: "end"; ok: boolean }
  | ({ event: "output" } & Output)
  | ({ event: "task" } & Task)
  | { event: "delta"; effect: string; text: string }
  | { event: "open_task_manager" }
  | ({ event: "wait" } & Wait)
  | ({ event: "end" } & End);

export type EffectKind = "read" | "idempotent" | "write";

export type Ability = { name: string; effect: EffectKind; ai: boolean; most: number | null; destinations?: string[] };

/** All that a workflow may do. */
export type Abilities = {
  calls: Ability[];
  models: Ability[];
  objects: Ability[];
  watches: { event: string; params: JsonObject }[];
};

export type Plan = { id: string; script: string; chain: string[]; can: Abilities; needs_consent: boolean };

/** One thing that an unclear request may mean. */
export type Guess = { chain: string[]; script: string; lacks: string | null };

/** A run, as a list has it. */
export type RunSummary = {
  run: string;
  workflow: string;
  status: RunStatus;
  started: string;
  ended: string | null;
  waiting: Wait[];
  session: string | null;
  prompt: string;
  files: string[];
};

export type Run = RunSummary & { plan: Plan | null; end: End | null };

/** What to run, with exactly one of `workflow`, `script`, `document` and `request`. */
export type Start = {
  workflow?: string;
  script?: string;
  document?: string;
  request?: string;
  prompt?: string;
  params?: JsonObject;
  input?: Json;
  event?: Json;
  session?: string;
  request_id?: string;
};

export type Param = {
  name: string;
  type: string;
  description: string;
  required: boolean;
  default: Json;
  choices: Json[];
  min: number | null;
  max: number | null;
  destination: boolean;
};

export type Offer = {
  module: string;
  function: string | null;
  description: string;
  examples: string[];
  input: string[];
  output: string;
  params: Param[];
  ai: boolean;
  needs_model: boolean;
  effect: EffectKind;
  unready: string | null;
  ready: boolean;
};

export type WorkflowFile = {
  path: string;
  name: string | null;
  language: "script" | "idyllic";
};

/** A conversation, named by its first request. */
export type Session = { session: string; title: string; updated: string };

export type TriggerInfo = {
  workflow: string;
  line: number;
  event: string;
  params: JsonObject;
  next: string | null;
  last: string | null;
  fired_today: number;
  daily_budget: number | null;
  queued: number;
  set_aside: number;
  problem: string | null;
};

export type Verdict = { match: boolean; score: number; threshold: number; judge: string; uncertain?: boolean };

export type Reply = { text?: string; json?: Json; calls?: JsonObject[]; model: string };

/** What came of an effect. In the journal's values a file is `{"$file": …}`. */
export type Outcome =
  | "done"
  | {
      result?: { type: string; output?: Json; error?: string; metadata?: JsonObject };
      verdict?: Verdict;
      reply?: Reply;
      time?: number;
      failed?: Fault;
    };

/** What a workflow asked of the world. An object has exactly one of these. */
export type Effect =
  | "now"
  | {
      call?: { offer: string; input?: Json; params?: JsonObject };
      judge?: { text: string; description: string };
      ask?: { prompt: { role: string; system: Json; messages: JsonObject[] } };
      object?: { name: string; op: Json };
      emit?: { name: string; data: JsonObject };
      sleep?: string;
      deadline?: string;
    };

/** What one paragraph of a document did. */
export type StepTrace = {
  kind: string;
  text: string;
  decided_by: "runtime" | "model";
  input: Json;
  output: Json;
  error: string | null;
  added: string[];
  removed: string[];
  notes: string[];
};

export type TraceEntry = {
  state: "done" | "retried" | "part" | "open" | "unknown" | "step";
  effect?: string;
  /** The source, if it is not the run's own workflow. */
  file?: string;
  line: number;
  node?: string;
  request?: Effect;
  outcome?: Outcome;
  step?: StepTrace;
  /** When it was recorded, since the run began. */
  at_ms: number;
  took_ms: number;
  tokens: number;
  cost: number;
  reused?: boolean;
};

export type Trace = Pick<Run, "run" | "workflow" | "status" | "started" | "ended" | "waiting" | "end"> & {
  inputs: { prompt: string; files: { path: string }[]; params: JsonObject; data?: Json; event: Json };
  revision?: string;
  entries: TraceEntry[];
  source: { name: string; text: string };
};
