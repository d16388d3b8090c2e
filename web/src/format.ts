/** Numbers, times and names in words. */

import type { Json, JsonObject } from "./api/types";

/** "1 step", "1,200 steps". */
export function count(n: number, noun: string): string {
  return `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
}

export function duration(ms: number): string {
  if (ms < 1) return "<1 ms";
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 59_500) return `${(ms / 1000).toFixed(ms < 9950 ? 1 : 0)} s`;
  const seconds = Math.round(ms / 1000);
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
  return `${Math.floor(seconds / 3600)} h ${Math.floor(seconds / 60) % 60} min`;
}

export function size(bytes: number): string {
  const power = Math.min(Math.floor(Math.log10(Math.max(bytes, 1)) / 3), 3);
  const amount = bytes / 1000 ** power;
  return `${amount.toFixed(power > 0 && amount < 10 ? 1 : 0)} ${["bytes", "kB", "MB", "GB"][power]}`;
}

/** A cost has no currency: it is in whichever one the project's prices are. */
export function cost(amount: number): string {
  return amount.toLocaleString("en", { maximumSignificantDigits: 3 });
}

const RELATIVE = new Intl.RelativeTimeFormat("en");
const UNITS = [
  ["day", 86_400],
  ["hour", 3600],
  ["minute", 60],
] as const;

/** "3 minutes ago", "in 2 hours". */
export function relative(time: string, now: number): string {
  const seconds = (Date.parse(time) - now) / 1000;
  const unit = UNITS.find(([, length]) => Math.abs(seconds) >= length);
  if (unit) return RELATIVE.format(Math.round(seconds / unit[1]), unit[0]);
  return seconds > 2 ? RELATIVE.format(Math.round(seconds), "second") : "just now";
}

const DATE = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export function date(time: string | number): string {
  return DATE.format(new Date(time));
}

/** The last part of a path. */
export function fileName(path: string): string {
  return path.slice(path.lastIndexOf("/") + 1);
}

/** A name from a program as words: `document_generator.mod` is "Document generator". */
export function title(name: string): string {
  const words = name.replace(/\.mod\b/, "").split(/[ _.-]+/);
  // A short word with no vowel is initials, as `llm` and `http` are.
  return sentence(words.map((word) => (/^[b-df-hj-np-tv-xz]{2,4}$/.test(word) ? word.toUpperCase() : word)).join(" "));
}

/** A message with a capital first letter, unless it starts with a name from a program. */
export function sentence(text: string): string {
  return text.replace(/^[a-z](?=[a-z']*(?:[ ,:]|$))/, (first) => first.toUpperCase());
}

export function isObject(value: Json | undefined): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** A text as it is, and anything else as JSON. */
export function asText(value: Json | undefined): string {
  return typeof value === "string" ? value : JSON.stringify(value ?? null);
}
