/** What an entry of a trace was, in words, whichever kind of effect it holds. */

import { Box, Clock, Database, type LucideIcon, Megaphone, Pilcrow, Scale, Sparkles, Split } from "lucide-preact";
import type { Json, JsonObject, TraceEntry, Verdict } from "../api/types";
import { asText, date, isObject, title } from "../format";
import type { Span } from "./timeline";

export type Description = {
  icon: LucideIcon;
  label: string;
  input?: Json;
  params?: JsonObject;
  /** What a model was told before the input. */
  instructions?: Json;
  output?: Json;
  /** The output's type, where the module gave it. */
  type?: string;
  error?: string;
  verdict?: Verdict;
  model?: string;
};

/** The text of a prompt's messages, which are parts from the user, earlier replies, and tools' results. */
function conversation(messages: JsonObject[]): string {
  const words = (part: Json): string => {
    if (Array.isArray(part)) return part.map(words).join("\n\n");
    const inner = isObject(part) ? (part.user ?? part.assistant ?? part.tool ?? part.text ?? part.content) : undefined;
    return inner === undefined ? asText(part) : words(inner);
  };
  return words(messages);
}

function asked({ request, step, state }: TraceEntry): Description {
  if (step) {
    const { kind, text, input, output, error } = step;
    const chosen = kind === "decision" && typeof output === "string";
    const label = chosen ? `Decision: ${output}` : text.replace(/\s*\{$/, "") || title(kind);
    return { icon: kind === "decision" ? Split : Pilcrow, label, input, output, error: error ?? undefined };
  }
  if (state === "part") return { icon: Sparkles, label: "The model's reply" };
  if (request === "now") return { icon: Clock, label: "Read the clock" };
  const { call, judge, ask, object, emit, sleep, deadline } = request ?? {};
  if (call) return { icon: Box, label: title(call.offer), input: call.input, params: call.params };
  if (judge) return { icon: Scale, label: `Is it “${judge.description}”?`, input: judge.text };
  if (ask) {
    const { messages, system } = ask.prompt;
    return { icon: Sparkles, label: "Ask the model", input: conversation(messages), instructions: system };
  }
  if (object) {
    const [verb, input] = isObject(object.op) ? (Object.entries(object.op)[0] ?? []) : [asText(object.op)];
    return { icon: Database, label: `${title(verb === "last" ? "read" : (verb ?? ""))} @${object.name}`, input };
  }
  if (emit) return { icon: Megaphone, label: `Announce ${emit.name}`, input: emit.data };
  return { icon: Clock, label: sleep ? `Wait ${sleep}` : `Time limit of ${deadline}` };
}

export function describe(entry: TraceEntry): Description {
  const { result, verdict, reply, time, failed } = typeof entry.outcome === "object" ? entry.outcome : {};
  const description = asked(entry);
  if (result) return { ...description, output: result.output, type: result.type, error: result.error };
  if (verdict) return { ...description, verdict, model: verdict.judge };
  if (reply) return { ...description, output: reply.json ?? reply.text ?? reply.calls, model: reply.model };
  if (time !== undefined) return { ...description, output: date(time) };
  return failed ? { ...description, error: failed.message } : description;
}

/** Whether a model settled what a span did. That includes a module that asked one. */
export function isModels({ entry: { step, request, state }, children }: Span): boolean {
  if (step) return step.decided_by === "model";
  if (state === "part" || children.length > 0) return true;
  return typeof request === "object" && (request.judge ?? request.ask) !== undefined;
}
