/** From what the editor shows to the tree. */

import type { Node as View } from "@tiptap/pm/model";
import { parseJson } from "../../json";
import { isStatement } from "./schema";
import {
  type Argument,
  type Body,
  type Directive,
  type Expression,
  type Inline,
  inOrder,
  spelling,
  type TreeNode,
} from "./tree";

/** A node of the tree, as the editor holds it. */
export interface Statement {
  key: string;
  view: View;
  /** The node with nothing inside it. */
  head: TreeNode;
  /** The head as text, for comparing. */
  says: string;
  children: Statement[];
  /** What must be filled in before it can be a node at all. */
  lacks?: string;
}

class Unfinished extends Error {}

const EMPTY: Body = { kind: "body", children: [] };
/** Editor nodes never change, so a keystroke reads only the statements around it again. */
const known = new WeakMap<View, Statement | undefined>();

/** The statements directly in a document or a block. Blank lines are none. */
export function statementsOf(parent: View): Statement[] {
  return parent.children.filter(isStatement).flatMap((view) => {
    if (!known.has(view)) known.set(view, statement(view));
    return known.get(view) ?? [];
  });
}

/** Every statement of a document, in the order in which the server lists their ids. */
export function everyStatement(doc: View): Statement[] {
  return inOrder(statementsOf(doc), (it) => it.children);
}

/** A statement with everything inside it. */
export function whole({ head, children }: Statement): TreeNode {
  if (head.kind === "decision") return { ...head, cases: children.map(whole) };
  return "body" in head ? { ...head, body: { kind: "body", children: children.map(whole) } } : head;
}

/** A statement with everything inside it as text, for comparing. */
export function saysInAll(statement: Statement): string {
  return `${statement.says}[${statement.children.map(saysInAll)}]`;
}

function statement(view: View): Statement | undefined {
  const common = { key: view.attrs.key, view, children: view.isTextblock ? [] : statementsOf(view) };
  try {
    const head = headOf(view);
    return head && { ...common, head, says: JSON.stringify(head) };
  } catch (error) {
    if (!(error instanceof Unfinished)) throw error;
    return { ...common, head: { kind: "rule" }, says: view.toString(), lacks: error.message };
  }
}

function headOf(view: View): TreeNode | undefined {
  const parts = (type: string) => view.children.filter((child) => child.type.name === type);
  const { content, directives } = words(view.isTextblock ? view : parts("line")[0]);
  const given = parts("argument").flatMap(argument);
  const [first, ...rest] = content;
  const leading = typeof first === "object" && first.kind === "variable" ? first : undefined;
  switch (view.type.name) {
    case "heading": {
      const title = view.textContent.trim();
      return title ? { kind: "section", level: view.attrs.level, title } : undefined;
    }
    case "note":
      return { kind: "comment", text: ` ${view.textContent.trim()} ` };
    case "code":
      return { kind: "code", text: fenced(view) };
    case "rule":
      return { kind: "rule" };
    case "decision":
      if (first) throw new Unfinished("Only # settings can stand here. Put the words in a case.");
      return { kind: "decision", cases: [], directives };
    case "case":
      return { kind: "case", content, body: EMPTY, directives };
    case "otherwise":
    case "instructions":
      return { kind: view.type.name, body: EMPTY };
    case "watch":
      if (!leading || rest.length > 0) throw new Unfinished("Type @ and choose one event to wait for.");
      // A timer's phrase is stored without a name.
      if (spelling(leading.ref) === "time" && given.length === 1 && given[0]?.name === "when") delete given[0].name;
      return { kind: "watch", event: leading, arguments: given, body: EMPTY, directives };
    case "loop": {
      const name = parts("item")[0]?.textContent.trim() ?? "";
      if (!/^\p{L}[\p{L}\p{N}_]*$/u.test(name)) throw new Unfinished("Name each item with one word, such as “letter”.");
      const source = expression(content, true);
      if (!source || ("literal" in source && !Array.isArray(source.literal))) {
        throw new Unfinished("Type @ and choose the list to go through.");
      }
      return { kind: "for_each", name, source, body: EMPTY, directives };
    }
  }
  const quotes = parts("quote").map(fenced);
  if (given.length > 0) {
    if (!leading) throw new Unfinished("These details need a tool: start the line with @ and choose one.");
    return { kind: "call", function: leading, arguments: given, content: trimmed(rest), quotes, directives };
  }
  // The server knows which words make a call, and stores the paragraph as one if they do.
  if (first) return { kind: "prompt", content, quotes, directives };
  if (directives.length + quotes.length > 0) throw new Unfinished("Write what this step should do.");
  return undefined;
}

/** A line's words, and apart from them its directives. */
function words(line: View | undefined): { content: Inline[]; directives: Directive[] } {
  const content: Inline[] = [];
  const directives: Directive[] = [];
  let afterDirective = false;
  for (const child of line?.children ?? []) {
    if (child.type.name === "directive") {
      directives.push({ name: child.attrs.name, argument: child.attrs.argument ?? undefined });
      afterDirective = true;
      continue;
    }
    let into = content;
    if (child.marks.length > 0) {
      const last = content.at(-1);
      if (typeof last === "object" && last.kind === "dynamic") into = last.content;
      else {
        into = [];
        content.push({ kind: "dynamic", content: into });
      }
    }
    const last = into.at(-1);
    if (child.text === undefined) {
      into.push({ kind: "variable", ref: child.attrs.ref, path: child.attrs.path, label: child.attrs.label });
    } else if (typeof last === "string") {
      const closesGap = afterDirective && /^[\s.,;:!?]/.test(child.text);
      into[into.length - 1] = (closesGap ? last.trimEnd() : last) + child.text;
    } else {
      into.push(child.text);
    }
    afterDirective = false;
  }
  return { content: trimmed(content), directives };
}

function trimmed(content: Inline[]): Inline[] {
  return content
    .map((part, index) => {
      if (typeof part !== "string") return part.kind === "dynamic" ? { ...part, content: trimmed(part.content) } : part;
      const start = index === 0 ? part.trimStart() : part;
      return index === content.length - 1 ? start.trimEnd() : start;
    })
    .filter((part) => part !== "");
}

function argument(row: View): Argument[] {
  const { content, directives } = words(row);
  if (directives.length > 0) throw new Unfinished("A # setting belongs on the step’s first line.");
  // A fixed text is passed exactly as it is typed, with any space around it.
  const isText = row.childCount === 1 && typeof content[0] !== "object";
  const value = expression(isText ? [row.textContent] : content, row.attrs.json);
  return value ? [{ name: row.attrs.name ?? undefined, value }] : [];
}

function expression(content: Inline[], json: boolean): Expression | undefined {
  const [only] = content;
  if (content.length > 1) {
    throw new Unfinished("Give a fixed text or one @ mention, or put it all in {braces} for the model to work out.");
  }
  if (typeof only !== "string") return only;
  try {
    return { literal: json ? parseJson(only) : only };
  } catch {
    // The checker says what type was expected.
    return { literal: only };
  }
}

function fenced({ textContent, attrs }: View): string {
  if (attrs.info === null) return `---\n${textContent}\n---`;
  const mark = attrs.info.includes("`") ? "~" : "`";
  let fence = mark.repeat(3);
  while (textContent.includes(fence)) fence += mark;
  return `${fence}${attrs.info}\n${textContent}\n${fence}`;
}
