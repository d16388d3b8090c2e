/** The operations that turn the saved tree into what the editor shows. */

import type { Node as View } from "@tiptap/pm/model";
import { diffArrays } from "diff";
import { everyStatement, type Statement, statementsOf, whole } from "./read";
import { childrenOf, type Edit, inOrder, mentionsOf, type Operation, type Tree, type TreeNode } from "./tree";

type Stored = TreeNode & { id: string };

/** A revision on the server, and the editor's document that says the same. */
export class Saved {
  private readonly byKey = new Map<string, { statement: Statement; stored: Stored }>();
  /** The editor's key for each of the tree's ids. */
  readonly keys = new Map<string, string>();

  constructor(
    readonly tree: Tree,
    readonly doc: View,
    /** The line by which a run knows each statement, once it has been saved from here. */
    readonly lines: number[] = [],
  ) {
    const nodes = inOrder(tree.root.children, childrenOf);
    everyStatement(doc).forEach((statement, index) => {
      const stored = nodes[index] as Stored;
      this.byKey.set(statement.key, { statement, stored });
      this.keys.set(stored.id, statement.key);
    });
  }

  /** The key of the statement that a run's line is in. */
  keyAt(line: number): string | undefined {
    return [...this.byKey.keys()][this.lines.findLastIndex((start) => start <= line)];
  }

  /** The edit that gives `doc`. What was not touched is not in it, and so keeps its id and its layout. */
  editFor(doc: View): Edit {
    const placings: Operation[] = [];
    const rewrites: Operation[] = [];
    const stays = new Set<string>();
    const emptied: Statement[] = [];

    const visit = (into: string, before: Statement[], now: Statement[]) => {
      emptied.push(...before);
      const unmoved = commonKeys(before, now);
      const additions: Operation[] = [];
      // From the end, so that each is placed before one that is in its place already.
      let next: string | undefined;
      for (const statement of now.toReversed()) {
        const position = next ? { before: next } : { into };
        next = this.byKey.get(statement.key)?.stored.id ?? next;
        if (!this.byKey.has(statement.key)) additions.push({ op: "add", ...position, node: whole(statement) });
        else if (!unmoved.has(statement.key)) placings.push({ op: "move", id: next as string, ...position });
      }
      placings.push(...additions.reverse());

      for (const statement of now) {
        const old = this.byKey.get(statement.key);
        if (!old) continue;
        stays.add(statement.key);
        const renames = old.statement.says === statement.says ? [] : renamings(old.statement, statement, old.stored);
        rewrites.push(...(renames ?? [{ op: "replace", id: old.stored.id, node: whole(statement) }]));
        if (renames && !statement.view.isTextblock) visit(old.stored.id, old.statement.children, statement.children);
      }
    };
    visit(this.tree.root.id, statementsOf(this.doc), statementsOf(doc));

    const gone = emptied.flatMap(({ key }) => (stays.has(key) ? [] : (this.byKey.get(key)?.stored.id ?? [])));
    const removals = gone.map((id): Operation => ({ op: "remove", id }));
    // Moves go first, since they may take something out of a block that is then removed or replaced.
    return { base: this.tree.revision, operations: [...placings, ...removals, ...rewrites] };
  }
}

/** The most statements that are in the same order in both lists. */
function commonKeys(before: Statement[], now: Statement[]): Set<string> {
  const shared = (these: Statement[], those: Statement[]) => {
    const keys = new Set(those.map(({ key }) => key));
    return these.map(({ key }) => key).filter((key) => keys.has(key));
  };
  const runs = diffArrays(shared(before, now), shared(now, before));
  return new Set(runs.flatMap((run) => (run.added || run.removed ? [] : run.value)));
}

/** The operations for a statement in which nothing but labels changed. They cannot rebind a mention. */
function renamings(old: Statement, now: Statement, stored: TreeNode): Operation[] | undefined {
  const unlabelled = ({ head }: Statement) => {
    const copy = structuredClone(head);
    for (const mention of mentionsOf(copy)) mention.label = "";
    return JSON.stringify(copy);
  };
  if (unlabelled(old) !== unlabelled(now)) return undefined;
  const labels = mentionsOf(now.head).map(({ label }) => label);
  return mentionsOf(stored).flatMap(({ id = "", label: was }, index) => {
    const label = labels[index] ?? was;
    return label === was ? [] : { op: "rename_label", id, label };
  });
}
