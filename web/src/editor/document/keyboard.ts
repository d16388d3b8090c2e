/** What Enter and Backspace do among blocks, and the keys that keep statements apart. */

import { Extension } from "@tiptap/core";
import { toggleMark } from "@tiptap/pm/commands";
import { keymap } from "@tiptap/pm/keymap";
import type { Node as View } from "@tiptap/pm/model";
import { type Command, Plugin, type Transaction } from "@tiptap/pm/state";
import { Decoration, DecorationSet } from "@tiptap/pm/view";
import { around, blank, caretNear, change, insert, move, remove } from "./blocks";
import { isStatement, newKey } from "./schema";

const newParagraph = (tr: Transaction) => insert(tr, blank(tr.doc.type.schema, "paragraph"));

function isEmpty(node: View): boolean {
  return node.isTextblock ? node.content.size === 0 : node.children.every(isEmpty);
}

const enter: Command = (state, dispatch) => {
  const { $from, empty } = state.selection;
  const line = $from.parent;
  if (!line.isTextblock) return false;
  const parent = $from.node(-1);
  const isLast = $from.indexAfter(-1) === parent.childCount;
  const atEnd = $from.parentOffset === line.content.size;
  const run = (make: (tr: Transaction) => unknown) => change(make)(state, dispatch);

  if (line.type.spec.code) {
    // A second blank line at the end leaves a quoted text.
    const leaves = atEnd && line.textContent.endsWith("\n");
    return run((tr) => (leaves ? newParagraph(tr.delete($from.pos - 1, $from.pos)) : tr.insertText("\n")));
  }
  if (!isStatement(line)) return run((tr) => (isLast ? newParagraph(tr) : caretNear(tr, $from.after())));
  if (!empty) return false;
  if (isEmpty(line) && isLast && $from.depth > 1) {
    // Enter on a block's blank last line goes on to the next case, or out of the block.
    const isCase = ["case", "otherwise"].includes(parent.type.name);
    const hasNextCase = isCase && $from.indexAfter(-2) < $from.node(-2).childCount;
    return run((tr) => {
      const after = $from.after(isCase && !hasNextCase ? -2 : -1);
      const isFree = hasNextCase || tr.doc.resolve(after).nodeAfter?.content.size === 0;
      if (!isFree) tr.insert(after, blank(state.schema, "paragraph"));
      remove(caretNear(tr, after), { node: line, pos: $from.before() });
    });
  }
  // The words keep their identity when a line is opened above them.
  const opensAbove = $from.parentOffset === 0 && !atEnd && parent.type.name !== "decision";
  if (opensAbove) return run((tr) => tr.insert($from.before(), blank(state.schema, "paragraph")));
  return line.type.name !== "paragraph" && run(newParagraph);
};

const backspace: Command = (state, dispatch) => {
  const { $from, empty } = state.selection;
  const line = $from.parent;
  if (!empty || !line.isTextblock || $from.parentOffset > 0) return false;
  const [parent, pos] = [$from.node(-1), $from.before()];
  const above = state.doc.resolve(pos).nodeBefore;
  const canGo = isEmpty(line) && parent.canReplace($from.index(-1), $from.indexAfter(-1));
  const run = (make: (tr: Transaction) => unknown) => change(make)(state, dispatch);
  const paragraph = (node: View, content: View) => state.schema.node("paragraph", node.attrs, content.content);

  if (["heading", "note"].includes(line.type.name) && parent.type.name !== "decision") {
    return run((tr) => caretNear(tr.replaceWith(pos, $from.after(), paragraph(line, line)), pos));
  }
  if (line.type.name === "paragraph" && above && (above.type === line.type || above.isAtom)) return false;
  const block = around($from, (node) => node !== line && isStatement(node));
  return run((tr) => {
    if (canGo && above && parent.type.name === "step" && parent.childCount === 2) {
      tr.replaceWith($from.before(-1), $from.after(-1), paragraph(parent, above));
      caretNear(tr, $from.before(-1) + above.nodeSize, -1);
    } else if (canGo) {
      caretNear(tr.delete(pos, $from.after()), pos, -1);
    } else if (block && !above && isEmpty(block.node)) {
      remove(tr, block);
      caretNear(tr, block.pos, -1);
    } else {
      // A block's words are never joined to its neighbour's.
      caretNear(tr, pos, -1);
    }
  });
};

/** Breaks a line within a statement. A blank line would start another. */
const lineBreak: Command = (state, dispatch) => {
  const { parent, nodeBefore } = state.selection.$from;
  const isFree = parent.type.spec.code || ["note", "argument"].includes(parent.type.name);
  const isProse = parent.type.name === "paragraph" || state.selection.$from.node(-1)?.type.name === "step";
  if (isFree || (isProse && nodeBefore && !nodeBefore.text?.endsWith("\n"))) dispatch?.(state.tr.insertText("\n"));
  return true;
};

/** Steps out of a dynamic value that ends its line. */
const leaveDynamic: Command = (state, dispatch) => {
  const { $from, empty } = state.selection;
  const isInside = empty && !$from.nodeAfter && (state.storedMarks ?? $from.marks()).length > 0;
  if (isInside) dispatch?.(state.tr.setStoredMarks([]));
  return isInside;
};

/** Leaves the selected words to the model, or starts a value for it to work out. */
export const toggleDynamic: Command = (state, dispatch) => {
  if (!state.selection.empty) return toggleMark(state.schema.mark("dynamic").type)(state, dispatch);
  dispatch?.(state.tr.insertText("{"));
  return true;
};

/** Gives a key to each statement that is new or a copy, and keeps a line to type on after a last block. */
const tidy = new Plugin({
  appendTransaction(transactions, _, { doc, schema, tr }) {
    if (!transactions.some(({ docChanged }) => docChanged)) return null;
    const seen = new Set<string | null>([null]);
    doc.descendants((node, pos) => {
      if (isStatement(node) && seen.has(node.attrs.key)) tr.setNodeAttribute(pos, "key", newKey());
      else if (isStatement(node)) seen.add(node.attrs.key);
      return !node.isTextblock;
    });
    if (doc.lastChild?.type.name !== "paragraph")
      tr.insert(doc.content.size, blank(schema, "paragraph", { key: newKey() }));
    return tr.docChanged ? tr : null;
  },
});

/** Marks the blank line that the caret is on, for the style sheet to say what can be typed there. */
const prompt = new Plugin({
  props: {
    decorations({ doc, selection: { $from, empty } }) {
      if (!empty || $from.parent.type.name !== "paragraph" || !isEmpty($from.parent)) return null;
      return DecorationSet.create(doc, [Decoration.node($from.before(), $from.after(), { class: "blank" })]);
    },
  },
});

export const Keyboard = Extension.create({
  name: "keyboard",
  priority: 200,
  addProseMirrorPlugins: () => [
    tidy,
    prompt,
    keymap({
      Enter: enter,
      "Shift-Enter": lineBreak,
      Backspace: backspace,
      ArrowRight: leaveDynamic,
      "Mod-e": toggleDynamic,
      "Alt-ArrowUp": move(-1),
      "Alt-ArrowDown": move(1),
    }),
  ],
});
