/** Turning what is typed into chips, dynamic values and headings. It reads the text, so any keyboard will do. */

import { isHistoryTransaction } from "@tiptap/pm/history";
import { type EditorState, Plugin, PluginKey, type Selection, type Transaction } from "@tiptap/pm/state";
import type { Vocabulary } from "../api";
import { caretNear } from "./blocks";
import { type Choice, choicesFor, type Trigger } from "./choices";

/** What stands for a chip in a line's text. */
const CHIP = "\ufffc";
const TRIGGERS = [
  /(?<=^|[\s([{"“‘])(@)([\p{L}\p{N}_.-]*)$/u,
  /(?<=^|\s)(#)([\p{L}\p{N}_-]*(?:\([^()\ufffc]*\)?)?)$/u,
  /^(\/)([\p{L} ]*)$/u,
  /(?<=^\ufffc ?)(\()(\w*)$/,
];

interface Typing {
  trigger?: Trigger;
  /** Where a trigger starts that the writer wants as plain text. */
  dismissed?: number;
}

const key = new PluginKey<Typing>("typing");

/** The trigger that is being typed. */
export const triggerOf = (state: EditorState) => key.getState(state)?.trigger;

/** Closes the menu, and leaves what was typed as text. */
export const dismiss = (tr: Transaction) => tr.setMeta(key, "dismiss");

function textBefore({ $from, empty }: Selection): string {
  const holdsChips = empty && $from.parent.type.spec.content === "inline*";
  return holdsChips ? $from.parent.textBetween(0, $from.parentOffset, undefined, CHIP) : "";
}

function findTrigger(state: EditorState): Trigger | undefined {
  const { pos: to, parent } = state.selection.$from;
  const before = textBefore(state.selection);
  const [typed, mark, query = ""] = TRIGGERS.map((pattern) => pattern.exec(before)).find(Boolean) ?? [];
  if (!typed || !mark || (mark === "/" && parent.type.name !== "paragraph")) return undefined;
  // In an argument, "#general" is a channel.
  return mark === "#" && parent.type.name === "argument" ? undefined : { mark, query, from: to - typed.length, to };
}

/** Puts a choice in place of the trigger. */
export function choose(
  tr: Transaction,
  { from, to }: Pick<Trigger, "from" | "to">,
  choice: Partial<Choice>,
): Transaction {
  const marks = tr.doc.nodeAt(from)?.marks ?? [];
  if (choice.chip) tr.replaceWith(from, to, choice.chip.mark(marks));
  else tr.delete(from, to);
  choice.apply?.(tr);
  return tr;
}

/** Makes a chip of a name that was typed in full, so that `#approve` is never left as mere text. */
export function finish(tr: Transaction, state: EditorState, vocabulary: Vocabulary): Transaction | null {
  const typed = triggerOf(state);
  if (!typed) return null;
  const query = typed.query.replace(/[.-]+$/, "");
  const exact = choicesFor(state, { ...typed, query }, vocabulary).find(({ isExact }) => isExact);
  const chip = exact?.chip ?? exact?.asTyped;
  const to = typed.from + 1 + query.length;
  const isStillThere = to <= tr.doc.content.size && tr.doc.textBetween(typed.from, to) === typed.mark + query;
  return chip && isStillThere ? choose(tr, { from: typed.from, to }, { chip }) : null;
}

/** Applies the shorthand that the last character completed, if it did. */
function shorthand(tr: Transaction, state: EditorState): void {
  const { $from } = tr.selection;
  const before = textBefore(tr.selection);
  const [braces] = /\{[^{}"\s][^{}]*\}$/.exec(before) ?? [];
  const [, hashes] = /^(#{1,3}) $/.exec(before) ?? [];
  if (braces) {
    const from = $from.pos - braces.length;
    tr.addMark(from, $from.pos, state.schema.mark("dynamic"));
    tr.delete($from.pos - 1, $from.pos)
      .delete(from, from + 1)
      .setStoredMarks([]);
  } else if (before.endsWith("}") && $from.nodeBefore?.marks.length && !$from.nodeAfter?.marks.length) {
    tr.delete($from.pos - 1, $from.pos).setStoredMarks([]);
  } else if (hashes && $from.parent.type.name === "paragraph" && $from.parent.content.size === before.length) {
    const heading = state.schema.node("heading", { level: hashes.length });
    caretNear(tr.replaceWith($from.before(), $from.after(), heading), $from.before());
  } else if (/\ufffc [.,;:!?]$/.test(before)) {
    // The menu leaves a space after a chip, which punctuation does not want.
    tr.delete($from.pos - 2, $from.pos - 1);
  } else if (before.endsWith(`${CHIP}  `)) {
    tr.delete($from.pos - 1, $from.pos);
  }
}

export function typing(vocabulary: () => Vocabulary): Plugin<Typing> {
  const isTyped = (tr: Transaction) =>
    tr.docChanged && !isHistoryTransaction(tr) && (tr.getMeta("uiEvent") ?? "input") === "input";
  return new Plugin<Typing>({
    key,
    state: {
      init: () => ({}),
      apply(tr, old, _, state) {
        if (tr.getMeta(key)) return { dismissed: old.trigger?.from };
        if (!tr.docChanged && !tr.selectionSet) return old;
        const trigger = isTyped(tr) ? findTrigger(state) : undefined;
        return trigger?.from === old.dismissed ? { dismissed: old.dismissed } : { trigger };
      },
    },
    appendTransaction(transactions, old, state) {
      if (transactions.some((tr) => tr.getMeta(key) || (tr.docChanged && !isTyped(tr)))) return null;
      const { tr } = state;
      const now = triggerOf(state);
      if (now?.mark === "#" && now.query.endsWith(")")) finish(tr, state, vocabulary());
      else if (now?.from !== triggerOf(old)?.from) finish(tr, old, vocabulary());
      if (state.doc.content.size > old.doc.content.size) shorthand(tr, state);
      return tr.docChanged ? tr : null;
    },
  });
}
