/** What the `@`, `#`, `/` and `(` menus offer. */

import type { ResolvedPos, Node as View } from "@tiptap/pm/model";
import type { EditorState, Transaction } from "@tiptap/pm/state";
import type { Param } from "../../api/types";
import type { Mentionable, Vocabulary } from "../api";
import { addCase, addDetail, argumentFor, around, blank, caretNear, insert, type Placed } from "./blocks";
import { roleOf, spelling, type Target } from "./tree";

/** A mark that was just typed, and what has been typed after it. */
export interface Trigger {
  mark: string;
  query: string;
  from: number;
  to: number;
}

export interface Choice {
  label: string;
  detail: string;
  /** What kind of thing it is, in a word. */
  kind?: string;
  /** The chip that it puts in the sentence. */
  chip?: View;
  /** The chip for its bare name, where choosing it asks for more. */
  asTyped?: View;
  /** Anything else that it does, once what was typed is gone. */
  apply?: (tr: Transaction) => void;
  /** Whether what was typed spells it in full. */
  isExact?: boolean;
}

/** A name without what a mention ignores. */
const loose = (name: string) => name.toLowerCase().replace(/[_\-\s]/g, "");

function ranked<T extends Choice>(choices: T[], query: string): T[] {
  const wanted = loose(query);
  const rank = ({ label, detail }: Choice) =>
    [
      loose(label) === wanted,
      loose(label).startsWith(wanted),
      loose(label).includes(wanted),
      query.length > 2 && ` ${detail.toLowerCase()}`.includes(` ${query.toLowerCase()}`),
    ].indexOf(true);
  return choices
    .map((choice) => ({ choice, rank: rank(choice) }))
    .filter(({ rank }) => rank >= 0)
    .sort((a, b) => a.rank - b.rank)
    .map(({ choice, rank }) => ({ ...choice, isExact: rank === 0 }));
}

/** What the project says about a target. */
export function lookUp(vocabulary: Vocabulary, target: Target): Mentionable | undefined {
  const wanted = JSON.stringify(target);
  return vocabulary.mentions.find(({ ref }) => JSON.stringify(ref) === wanted);
}

/** The parameters that a statement's leading tool or event has no row for yet. */
function missingParams(vocabulary: Vocabulary, statement: View): Param[] {
  const leading = (statement.isTextblock ? statement : statement.firstChild)?.firstChild;
  if (leading?.type.name !== "mention" || !["paragraph", "step", "watch"].includes(statement.type.name)) return [];
  const unnamed = statement.type.name === "watch" ? "when" : "input";
  const given = statement.children
    .filter(({ type }) => type.name === "argument")
    .map((row) => row.attrs.name ?? unnamed);
  return lookUp(vocabulary, leading.attrs.ref)?.params.filter(({ name }) => !given.includes(name)) ?? [];
}

/** The values that have been named above a position, latest first. The checker knows which are in scope. */
function namedAbove($pos: ResolvedPos): Mentionable[] {
  const named = new Map<string, string>();
  $pos.doc.nodesBetween(0, $pos.start(), (node, pos, parent) => {
    if (node.type.name === "item" && parent && around($pos, (it) => it === parent)) {
      named.set(node.textContent.trim(), "The item that the loop is on");
    } else if (node.type.name === "directive" && node.attrs.name === "as" && pos < $pos.start()) {
      named.set(
        node.attrs.argument,
        `The result of “${parent?.textBetween(0, parent.content.size, "", labelOf).trim()}”`,
      );
    }
  });
  return [...named]
    .reverse()
    .flatMap(([value, description]) => (value ? { ref: { value }, description, params: [] } : []));
}

const labelOf = (chip: View) => chip.attrs.label ?? "";

function mentions({ schema, selection }: EditorState, query: string, vocabulary: Vocabulary): Choice[] {
  const { $from } = selection;
  const isWatching = $from.parent.type.name === "line" && $from.node(-1).type.name === "watch";
  const inWatch = around($from, ({ type }) => type.name === "watch");
  const offered = [...namedAbove($from), ...vocabulary.mentions].filter(({ ref }) =>
    "builtin" in ref && ref.builtin === "event" ? inWatch : "event" in ref === isWatching,
  );
  const choice = ({ ref, description, params, unready }: Mentionable, path: string[] = []): Choice => {
    const label = spelling(ref, path);
    const apply = (tr: Transaction) => {
      const rows = params.filter(({ required }) => required).map((param) => argumentFor(schema, param));
      const placed = () => around(tr.selection.$from) as Placed;
      const [first] =
        placed().node.maybeChild(1)?.type.name === "argument" ? [] : rows.map((row) => addDetail(tr, placed(), row));
      caretNear(tr, first ?? tr.selection.$from.after());
    };
    return {
      label,
      detail: unready ? `Not set up yet. ${description}` : description,
      kind: roleOf(ref),
      chip: schema.node("mention", { ref, path, label }),
      apply: isWatching ? apply : undefined,
    };
  };
  // Any field may follow a value: only a run knows them all.
  const [root = "", ...path] = query.split(".");
  const hasFields = ({ ref }: Mentionable) =>
    ["value", "data"].includes(roleOf(ref)) && loose(spelling(ref)) === loose(root);
  const all = offered.flatMap((it) => [
    choice(it),
    ...(hasFields(it) ? (it.fields ?? []).map((field) => choice(it, [field])) : []),
  ]);
  const isValue = ({ kind }: Choice) => Number(kind === "value" || kind === "data");
  const found = ranked(
    all.toSorted((a, b) => isValue(b) - isValue(a)),
    query,
  );
  const owner = path.length > 0 && path.every(Boolean) && !found[0]?.isExact && offered.find(hasFields);
  return owner ? [...found, { ...choice(owner, path), isExact: true }] : found;
}

function directives({ schema }: EditorState, query: string, vocabulary: Vocabulary): Choice[] {
  const [, typed = "", argument] = /^([^(]*)(?:\((.*))?$/.exec(query) ?? [];
  const given = argument?.replace(/\)$/, "").trim() || undefined;
  const choices = vocabulary.directives.map(({ name, example, description }): Choice => {
    const chip = schema.node("directive", { name, argument: given });
    if (given || !example) return { label: name, detail: description, chip };
    const detail = argument === undefined ? description : `Type it, as in #${name}(${example})`;
    return {
      label: name,
      detail,
      asTyped: argument === undefined ? chip : undefined,
      apply: (tr) => tr.insertText(`#${name}(`),
    };
  });
  const found = ranked(choices, typed);
  if (argument === undefined) return found;
  return found.filter(({ isExact }) => isExact).map((it) => ({ ...it, label: `${it.label}(${given ?? "…"})` }));
}

const BLOCKS = [
  ["decision", "Decision", "Let the model choose between cases"],
  ["loop", "For each", "Repeat some steps for every item of a list"],
  ["watch", "When", "Watch for a time or an event, then run some steps"],
  ["instructions", "Instructions", "Guidance that every step follows"],
  ["heading", "Heading", "A title, which does not run"],
  ["note", "Note", "A comment for people, which does not run"],
  ["rule", "Divider", "A line across the page"],
] as const;

/** The blocks that can be added where the caret is. */
export function blocks({ schema, selection }: EditorState): Choice[] {
  const decision = (tr: Transaction) => around(tr.selection.$from, ({ type }) => type.name === "decision") as Placed;
  const inside = around(selection.$from, ({ type }) => type.name === "decision");
  const cases: Choice[] = [
    { label: "Case", detail: "Another case for this decision", apply: (tr) => addCase(tr, decision(tr)) },
    {
      label: "Otherwise",
      detail: "What to do when no case fits",
      apply: (tr) => addCase(tr, decision(tr), "otherwise"),
    },
  ];
  return [
    ...(inside ? cases.slice(0, inside.node.lastChild?.type.name === "otherwise" ? 1 : 2) : []),
    ...BLOCKS.map(([type, label, detail]) => ({
      label,
      detail,
      apply: (tr: Transaction) => insert(tr, blank(schema, type)),
    })),
  ];
}

/** The rows that can be added under the statement at the caret. */
export function parameters({ schema, selection }: EditorState, vocabulary: Vocabulary): Choice[] {
  const statement = around(selection.$from);
  return (statement ? missingParams(vocabulary, statement.node) : []).map((param) => ({
    label: param.name,
    detail: param.description,
    kind: param.required && param.name !== "input" ? "needed" : undefined,
    apply: (tr) => addDetail(tr, around(tr.selection.$from) as Placed, argumentFor(schema, param)),
  }));
}

/** What a trigger could mean, best first. */
export function choicesFor(state: EditorState, { mark, query }: Trigger, vocabulary: Vocabulary): Choice[] {
  if (mark === "@") return mentions(state, query, vocabulary);
  if (mark === "#") return directives(state, query, vocabulary);
  return ranked(mark === "/" ? blocks(state) : parameters(state, vocabulary), query);
}
