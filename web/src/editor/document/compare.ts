/** Two or three versions of a document as one. */

import type { Node as View } from "@tiptap/pm/model";
import { diffArrays } from "diff";
import { align, type Chunk, settle } from "../merge";
import { documentOf } from "./draw";
import { type Statement, saysInAll, statementsOf } from "./read";
import { type Flag, isStatement } from "./schema";

function flagged(statements: Statement[], flag: Flag): View[] {
  return statements.map(({ view }) => view.type.create({ ...view.attrs, flag }, view.content));
}

/** A statement's own words, with another key and other statements inside. */
function refilled({ view }: Statement, key: string, inside: View[]): View {
  const head = view.children.filter((child) => !isStatement(child));
  return view.type.createAndFill({ ...view.attrs, key }, [...head, ...inside]) ?? view;
}

/** Both people's changes to a document. Where they clash, both versions are kept and flagged. */
export function mergeDocuments(base: View, mine: View, theirs: View): { doc: View; clashes: number } {
  let clashes = 0;

  const merge = (versions: Chunk<Statement>): View[] =>
    align(versions, saysInAll).flatMap((chunk) => {
      const merged = mergeOne(chunk) ?? settle(chunk, saysInAll)?.map(({ view }) => view);
      if (merged) return merged;
      clashes += 1;
      return [...flagged(chunk.theirs, "theirs"), ...flagged(chunk.mine, "yours")];
    });

  /** Merges a statement that both still have, so that changes to different parts of a block do not clash. */
  const mergeOne = (chunk: Chunk<Statement>): View[] | undefined => {
    const [[base], [mine], [theirs]] = [chunk.base, chunk.mine, chunk.theirs];
    if (!base || !mine || !theirs || chunk.base.length + chunk.mine.length + chunk.theirs.length > 3) return undefined;
    const isAlike = [mine, theirs].every(({ view }) => view.type === base.view.type);
    const [head] = (isAlike && settle(chunk, ({ says }) => says)) || [];
    const inside = () => merge({ base: base.children, mine: mine.children, theirs: theirs.children });
    return head && [refilled(head, theirs.key, inside())];
  };

  const merged = merge({ base: statementsOf(base), mine: statementsOf(mine), theirs: statementsOf(theirs) });
  return { doc: documentOf(mine.type.schema, merged), clashes };
}

/** The statements of both versions in order, with those that only one has flagged. */
export function differences(before: Statement[], after: Statement[]): View[] {
  const runs = diffArrays(before, after, { comparator: (a, b) => a.says === b.says });
  let passed = 0;
  return runs.flatMap(({ added, removed, value, count }) => {
    if (added) return flagged(value, "added");
    const old = before.slice(passed, passed + count);
    passed += count;
    if (removed) return flagged(old, "removed");
    return value.map((it, index) => refilled(it, it.key, differences(old[index]?.children ?? [], it.children)));
  });
}
