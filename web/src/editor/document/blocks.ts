/** Making, moving and removing statements. */

import { Fragment, type ResolvedPos, type Schema, type Node as View } from "@tiptap/pm/model";
import {
  type Command,
  type EditorState,
  NodeSelection,
  Selection,
  TextSelection,
  type Transaction,
} from "@tiptap/pm/state";
import type { Param } from "../../api/types";
import { isStatement } from "./schema";

/** A statement, and the position before it. */
export interface Placed {
  node: View;
  pos: number;
}

/** The innermost statement around a position that passes a test. */
export function around($pos: ResolvedPos, wanted: (node: View) => boolean = isStatement): Placed | undefined {
  for (let depth = $pos.depth; depth > 0; depth -= 1) {
    if (wanted($pos.node(depth))) return { node: $pos.node(depth), pos: $pos.before(depth) };
  }
  return undefined;
}

/** The statement that is selected, or that the caret is in. */
export function current({ selection }: EditorState): Placed | undefined {
  const isWhole = selection instanceof NodeSelection && isStatement(selection.node);
  return isWhole ? { node: selection.node, pos: selection.from } : around(selection.$from);
}

/** A command that always applies. */
export function change(make: (tr: Transaction) => unknown): Command {
  return (state, dispatch) => {
    const { tr } = state;
    make(tr);
    dispatch?.(tr.scrollIntoView());
    return true;
  };
}

/** Puts the caret on the first line at or after a position, or on the last before it. */
export function caretNear(tr: Transaction, pos: number, direction: 1 | -1 = 1): Transaction {
  const $pos = tr.doc.resolve(pos);
  return tr.setSelection(Selection.findFrom($pos, direction, true) ?? Selection.near($pos));
}

/** A node with the least that it must hold. */
export function blank(schema: Schema, type: string, attrs?: object): View {
  const inside = type === "decision" ? [blank(schema, "case"), blank(schema, "otherwise")] : [];
  return schema.nodes[type]?.createAndFill(attrs, inside) as View;
}

function fits(doc: View, pos: number, node: View): boolean {
  const $pos = doc.resolve(pos);
  return $pos.parent.canReplaceWith($pos.index(), $pos.index(), node.type);
}

/** Puts a new statement on the caret's line if that is blank, or else at the first place below where it can stand. */
export function insert(tr: Transaction, node: View): void {
  const { $from } = tr.selection;
  const isBlank = $from.parent.type.name === "paragraph" && $from.parent.content.size === 0;
  if (isBlank && fits(tr.doc, $from.before(), node)) {
    caretNear(tr.replaceWith($from.before(), $from.after(), node), $from.before());
    return;
  }
  let depth = $from.depth;
  while (depth > 1 && !fits(tr.doc, $from.after(depth), node)) depth -= 1;
  const pos = depth === 0 ? tr.selection.to : $from.after(depth);
  caretNear(tr.insert(pos, node), pos);
}

/** Adds a case to a decision, above its `otherwise`, or adds that. */
export function addCase(tr: Transaction, decision: Placed, type: "case" | "otherwise" = "case"): void {
  const last = decision.node.lastChild;
  const pos = decision.pos + decision.node.nodeSize - 1 - (last?.type.name === "otherwise" ? last.nodeSize : 0);
  caretNear(tr.insert(pos, blank(tr.doc.type.schema, type)), pos);
}

/** Adds a row under a statement's first line, and gives its position. A plain paragraph becomes a step. */
export function addDetail(tr: Transaction, { node, pos }: Placed, detail: View): number {
  const { schema } = node.type;
  const step = node.isTextblock ? schema.node("step", node.attrs, schema.node("line", null, node.content)) : node;
  if (step !== node) tr.replaceWith(pos, pos + node.nodeSize, step);
  const above = step.children.filter(({ type }) => ["line", "argument", detail.type.name].includes(type.name));
  const at = pos + 1 + Fragment.from(above).size;
  caretNear(tr.insert(at, detail), at);
  return at;
}

/** An empty row for a parameter. */
export function argumentFor(schema: Schema, { name, type, description, choices }: Param): View {
  const hint = choices.length > 0 ? choices.join(", ") : description;
  return schema.node("argument", { name, json: !["text", "any"].includes(type), hint });
}

/** Takes a statement out. A block that would be left with nothing keeps a blank line. */
export function remove(tr: Transaction, { node, pos }: Placed): void {
  const $pos = tr.doc.resolve(pos);
  const canGo = $pos.parent.canReplace($pos.index(), $pos.index() + 1);
  tr.replaceWith(pos, pos + node.nodeSize, canGo ? [] : blank(node.type.schema, "paragraph"));
}

/** Moves the current statement to the next place where it can stand, into and out of blocks. */
export function move(direction: 1 | -1): Command {
  return (state, dispatch) => {
    const placed = current(state);
    if (!placed) return false;
    const { node, pos } = placed;
    const { doc, selection, tr } = state;
    let to = direction === 1 ? pos + node.nodeSize : pos;
    do {
      const passed = direction === 1 ? doc.resolve(to).nodeAfter : doc.resolve(to).nodeBefore;
      to += direction * (passed?.isTextblock ? passed.nodeSize : 1);
      if (to < 0 || to > doc.content.size) return true;
    } while (!fits(doc, to, node));
    remove(tr, placed);
    const at = tr.mapping.map(to);
    tr.insert(at, node);
    const isWhole = selection.from === pos;
    tr.setSelection(
      isWhole ? NodeSelection.create(tr.doc, at) : TextSelection.create(tr.doc, at + selection.from - pos),
    );
    dispatch?.(tr.scrollIntoView());
    return true;
  };
}

/** Makes the editor show another document, as one step that can be undone. What is the same is not drawn again. */
export function replaceAll(tr: Transaction, doc: View): void {
  const [old, next] = [[...tr.doc.children], [...doc.children]];
  while (old.length > 1 && next.length > 1 && old.at(-1)?.eq(next.at(-1) as View)) {
    old.pop();
    next.pop();
  }
  const same = Math.max(
    0,
    old.findIndex((node, index) => !next[index]?.eq(node)),
  );
  const from = Fragment.from(old.slice(0, same)).size;
  caretNear(tr.replaceWith(from, Fragment.from(old).size, next.slice(same)), from);
}
