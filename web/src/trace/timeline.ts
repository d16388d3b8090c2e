/** Turns a trace's entries, which are in the order in which they ended, into the rows of a timeline. */

import type { TraceEntry } from "../api/types";

export type Span = {
  /** Stays the same while a live run's trace grows. */
  key: string;
  entry: TraceEntry;
  start: number;
  end: number;
  /** Its parallel branch, counted from 1 at each level, or nothing on the main line. */
  branch: number[];
  /** What it did on the way: a paragraph's calls, or a module's questions to a model. */
  children: Span[];
  depth: number;
};

/** An effect in a branch is named `FORK.BRANCH.N`, where the fork's name is one such name too. */
function branchOf(effect = ""): number[] {
  return (effect.split("/")[0] ?? "")
    .split(".")
    .filter((_, i) => i % 2 === 1)
    .map((index) => Number(index) + 1);
}

function push<K>(groups: Map<K, Span[]>, key: K, span: Span): void {
  const group = groups.get(key);
  if (group) group.push(span);
  else groups.set(key, [span]);
}

function take<K>(groups: Map<K, Span[]>, key: K): Span[] {
  const group = groups.get(key) ?? [];
  groups.delete(key);
  return group;
}

/** The rows in the order in which they began, each followed by its children. What is still open lasts until `now`. */
export function timeline(entries: TraceEntry[], now: number): Span[] {
  const steps: Span[] = [];
  const parts = new Map<string | undefined, Span[]>();
  /** The effects that no paragraph has claimed yet, by their paragraph and branch. */
  const unclaimed = new Map<string, Span[]>();
  const lastOf = new Map<string, string>();
  const seen = new Map<string, number>();
  const lastStart = new Map<string, number>();

  for (const entry of entries) {
    const { state, at_ms, took_ms, effect } = entry;
    const place = `${entry.file} ${entry.node ?? entry.line}`;
    const name = state === "step" ? place : `${state === "part"} ${effect}`;
    seen.set(name, (seen.get(name) ?? 0) + 1);
    const [start, end] = [Math.max(at_ms - took_ms, 0), state === "open" ? Math.max(now, at_ms) : at_ms];
    const span: Span = {
      key: `${name} ${seen.get(name)}`,
      entry,
      start,
      end,
      branch: branchOf(effect),
      children: [],
      depth: 0,
    };
    if (state === "part") {
      push(parts, effect, span);
    } else if (state === "step") {
      // A paragraph is recorded as soon as its last effect has ended, which tells its branch from the others.
      span.children = take(unclaimed, lastOf.get(place) ?? "");
      span.start = span.children.reduce((first, child) => Math.min(first, child.start), start);
      span.branch = span.children[0]?.branch ?? span.branch;
      steps.push(span);
    } else {
      // Times are in whole milliseconds, which can put a quick effect just ahead of the one before it.
      if (span.start + 1 === lastStart.get(span.branch.join())) span.start += 1;
      lastStart.set(span.branch.join(), span.start);
      span.children = take(parts, effect);
      const group = `${place} ${span.branch}`;
      lastOf.set(place, group);
      push(unclaimed, group, span);
    }
  }

  const order = new Map(entries.map((entry, i) => [entry, i]));
  const earlier = (a: Span, b: Span) => a.start - b.start || (order.get(a.entry) ?? 0) - (order.get(b.entry) ?? 0);
  const flatten = (span: Span, depth: number): Span[] => {
    span.depth = depth;
    return [span, ...span.children.flatMap((child) => flatten(child, depth + 1))];
  };
  const tops = [steps, ...unclaimed.values(), ...parts.values()].flat();
  return tops.sort(earlier).flatMap((span) => flatten(span, 0));
}

/** Tokens or cost. A call's own figure takes in those of its parts, and a paragraph has none of its own. */
export function spent(span: Span, what: "tokens" | "cost"): number {
  return Math.max(
    span.entry[what],
    span.children.reduce((sum, child) => sum + spent(child, what), 0),
  );
}
