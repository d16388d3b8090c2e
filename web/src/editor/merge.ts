import { diffArrays } from "diff";

/** A stretch of a common original, and what each of two people made of it. */
export interface Chunk<T> {
  base: T[];
  mine: T[];
  theirs: T[];
}

/** The original's items `from` to `to`, which became `length` others. */
interface Hunk {
  side: "mine" | "theirs";
  from: number;
  to: number;
  length: number;
}

function hunks(base: string[], changed: string[], side: Hunk["side"]): Hunk[] {
  const found: Hunk[] = [];
  let at = 0;
  for (const { added, removed, count } of diffArrays(base, changed)) {
    if (added || removed) {
      if (found.at(-1)?.to !== at) found.push({ side, from: at, to: at, length: 0 });
      const hunk = found.at(-1) as Hunk;
      if (added) hunk.length += count;
      else hunk.to += count;
    }
    if (!added) at += count;
  }
  // Neighbours that were each rewritten are separate changes, so that a clash on one spares the rest.
  return found.flatMap((hunk) =>
    hunk.length === hunk.to - hunk.from
      ? Array.from({ length: hunk.length }, (_, n) => ({ side, from: hunk.from + n, to: hunk.from + n + 1, length: 1 }))
      : [hunk],
  );
}

/** Cuts three versions of a list into the smallest stretches that can be merged one by one. */
export function align<T>(versions: Chunk<T>, says: (item: T) => string): Chunk<T>[] {
  const base = versions.base.map(says);
  const pending = (["mine", "theirs"] as const)
    .flatMap((side) => hunks(base, versions[side].map(says), side))
    .sort((a, b) => b.from - a.from || b.to - a.to);
  const chunks: Chunk<T>[] = [];
  const at = { base: 0, mine: 0, theirs: 0 };
  const take = (side: keyof Chunk<T>, count: number) => {
    at[side] += count;
    return versions[side].slice(at[side] - count, at[side]);
  };
  while (at.base < base.length || pending.length > 0) {
    const first = pending.at(-1);
    const isChanged = first?.from === at.base;
    let end = isChanged ? first.to : at.base + 1;
    const growth = { mine: 0, theirs: 0 };
    for (let next = first; isChanged && next && (next.from < end || next.to === at.base); next = pending.at(-1)) {
      pending.pop();
      end = Math.max(end, next.to);
      growth[next.side] += next.length - (next.to - next.from);
    }
    const count = end - at.base;
    chunks.push({
      base: take("base", count),
      mine: take("mine", count + growth.mine),
      theirs: take("theirs", count + growth.theirs),
    });
  }
  return chunks;
}

/** What a stretch becomes, or nothing if both people changed it in different ways. */
export function settle<T>({ base, mine, theirs }: Chunk<T>, says: (item: T) => string): T[] | undefined {
  const same = (a: T[], b: T[]) => a.length === b.length && a.every((item, n) => says(item) === says(b[n] as T));
  if (same(mine, base) || same(mine, theirs)) return theirs;
  if (same(theirs, base)) return mine;
  return base.length === 0 ? [...theirs, ...mine] : undefined;
}

/** Merges two edits of a text line by line. Where they clash, both are kept between markers. */
export function mergeText(base: string, mine: string, theirs: string): { text: string; clashes: number } {
  let clashes = 0;
  const versions = { base: base.split("\n"), mine: mine.split("\n"), theirs: theirs.split("\n") };
  const lines = align(versions, String).flatMap((chunk) => {
    const settled = settle(chunk, String);
    if (settled) return settled;
    clashes += 1;
    return ["<<<<<<< saved elsewhere", ...chunk.theirs, "=======", ...chunk.mine, ">>>>>>> yours"];
  });
  return { text: lines.join("\n"), clashes };
}
