/** What the editor can hold. It mirrors the tree, so that no keystroke can make a malformed block. */

import { type AnyExtension, Mark, Node, type NodeConfig } from "@tiptap/core";
import type { DOMOutputSpec, Node as View } from "@tiptap/pm/model";
import { roleOf } from "./tree";

/** Why a statement is highlighted: as part of a proposal, or as one side of a clash. */
export type Flag = "added" | "removed" | "theirs" | "yours";

type Attributes = Record<string, string | undefined>;

interface Shape extends Partial<NodeConfig> {
  /** Its attributes and their defaults. They survive the clipboard. */
  holds?: Record<string, unknown>;
  /** Whether it is a node of the tree, and so has a key that names it through edits. */
  isStatement?: boolean;
  /** Elements of other pages that are pasted as this. */
  pastedFrom?: string;
  draw: (attributes: Attributes, node: View) => DOMOutputSpec;
}

function define(name: string, { holds = {}, isStatement, pastedFrom, draw, ...config }: Shape): Node {
  const defaults = { ...holds, ...(isStatement && { key: null, flag: null }) };
  const held = (node: View) => JSON.stringify(Object.fromEntries(Object.keys(holds).map((it) => [it, node.attrs[it]])));
  return Node.create({
    name,
    ...config,
    addAttributes: () =>
      Object.fromEntries(
        Object.entries(defaults).map(([it, value]) => [it, { default: value, rendered: false, keepOnSplit: false }]),
      ),
    parseHTML: () => [
      {
        tag: `[data-node="${name}"]`,
        priority: 60,
        getAttrs: (element) => JSON.parse(element.dataset.holds ?? "{}"),
        contentElement: (element) => element.querySelector(":scope > .words, :scope > .inside") ?? element,
      },
      ...(pastedFrom ? [{ tag: pastedFrom, preserveWhitespace: false }] : []),
    ],
    renderHTML: ({ node }) =>
      draw(
        {
          "data-node": name,
          "data-holds": Object.keys(holds).length > 0 ? held(node) : undefined,
          "data-flag": node.attrs.flag ?? undefined,
        },
        node,
      ),
  });
}

const WORDS = { content: "inline*", whitespace: "pre" } as const;
const PLAIN = { content: "text*", marks: "" } as const;
const FENCED = { ...PLAIN, code: true, holds: { info: "" }, draw: (it: Attributes): DOMOutputSpec => ["pre", it, 0] };
const CHIP = { group: "inline", inline: true, atom: true } as const;

/** A line that the style sheet puts a label in front of. */
const labelled = (attributes: Attributes): DOMOutputSpec => ["div", attributes, ["div", { class: "words" }, 0]];

function block(name: string, label: string, content: string, group?: string, ...after: DOMOutputSpec[]): Node {
  return define(name, {
    group,
    content,
    isStatement: true,
    isolating: true,
    draw: (it) => [
      "div",
      { ...it, class: "block", role: "group", "aria-label": label },
      ["div", { class: "inside" }, 0],
      ...after,
    ],
  });
}

const ADD_CASE: DOMOutputSpec = [
  "button",
  { class: "add-case", type: "button", contenteditable: "false", tabindex: "-1" },
  "Add a case",
];

export const nodes: AnyExtension[] = [
  Node.create({ name: "doc", topNode: true, content: "(prose | block | watch)+" }),
  define("paragraph", { ...WORDS, group: "prose", isStatement: true, pastedFrom: "p", draw: (it) => ["p", it, 0] }),
  Node.create({ name: "text", group: "inline" }),
  define("heading", {
    ...PLAIN,
    group: "prose",
    holds: { level: 1 },
    isStatement: true,
    defining: true,
    pastedFrom: "h1, h2, h3, h4, h5, h6",
    draw: (it, node) => [`h${Math.min(Number(node.attrs.level) + 1, 6)}`, it, 0],
  }),
  define("note", { ...PLAIN, whitespace: "pre", group: "prose", isStatement: true, draw: labelled }),
  define("code", { ...FENCED, group: "prose", isStatement: true }),
  define("rule", { group: "prose", isStatement: true, draw: (it) => ["hr", it] }),

  // A paragraph that has arguments or quoted texts under it.
  block("step", "Step", "line argument* quote*", "prose"),
  block("decision", "Decision", "line? (case | otherwise | note)*", "block", ADD_CASE),
  block("case", "Case", "line (prose | block)+"),
  block("otherwise", "Otherwise", "(prose | block)+"),
  block("loop", "For each", "item line (prose | block)+", "block"),
  block("instructions", "Instructions", "prose+", "block"),
  block("watch", "Watch", "line argument* (prose | block)+"),

  define("line", { ...WORDS, selectable: false, draw: labelled }),
  define("item", { ...PLAIN, selectable: false, draw: labelled }),
  define("argument", {
    ...WORDS,
    selectable: false,
    // `json` says that what is typed is a number, a list and so on, where it can be read as one.
    holds: { name: null, json: false, hint: "" },
    draw: (it, { attrs }) => [
      "div",
      { ...it, "data-name": attrs.name ?? undefined },
      ["div", { class: "words", "data-hint": attrs.hint }, 0],
    ],
  }),
  define("quote", { ...FENCED, selectable: false }),

  define("mention", {
    ...CHIP,
    holds: { ref: { builtin: "input" }, path: [], label: "input" },
    renderText: ({ node }) => `@${node.attrs.label}`,
    draw: (it, { attrs }) => ["span", { ...it, "data-role": roleOf(attrs.ref) }, String(attrs.label)],
  }),
  define("directive", {
    ...CHIP,
    holds: { name: "briefly", argument: null },
    renderText: ({ node }) => directiveText(node),
    draw: (it, node) => ["span", it, directiveText(node)],
  }),
  Mark.create({
    name: "dynamic",
    keepOnSplit: false,
    parseHTML: () => [{ tag: "span.dynamic" }],
    renderHTML: () => ["span", { class: "dynamic", title: "The model works this out when the step runs" }, 0],
  }),
];

function directiveText({ attrs }: View): string {
  return attrs.argument === null ? `#${attrs.name}` : `#${attrs.name}(${attrs.argument})`;
}

/** Whether an editor node is a node of the tree, and not a part of one. */
export function isStatement(node: View): boolean {
  return "key" in node.attrs;
}

// Keys outlive the page in an unsaved draft, so each page has a prefix of its own.
const PAGE = Math.random().toString(36).slice(2, 8);
let keys = 0;

/** A name for a statement that no other has. The server's ids cannot serve: a new statement has none yet. */
export function newKey(): string {
  keys += 1;
  return `${PAGE}${keys}`;
}
