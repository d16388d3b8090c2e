/** A document's stored tree and its operations, as the server spells them. */

export type Target =
  | { object: string }
  | { value: string }
  | { function: string }
  | { service: string }
  | { event: string }
  | { store: [string, string] }
  | { builtin: string };

export interface Mention {
  kind: "variable";
  id?: string;
  ref: Target;
  path?: string[];
  label: string;
}

export interface Dynamic {
  kind: "dynamic";
  content: Inline[];
}

export type Inline = string | Mention | Dynamic;
export type Expression = Mention | Dynamic | { literal: unknown };

export interface Argument {
  name?: string;
  value: Expression;
}

export interface Directive {
  name: string;
  argument?: string;
}

export interface Body {
  kind: "body";
  id?: string;
  children: TreeNode[];
}

export type TreeNode = { id?: string; directives?: Directive[] } & (
  | { kind: "section"; level: number; title: string }
  | { kind: "prompt"; content: Inline[]; quotes?: string[] }
  | { kind: "call"; function: Mention; plain?: boolean; arguments?: Argument[]; content?: Inline[]; quotes?: string[] }
  | { kind: "decision"; cases: TreeNode[] }
  | { kind: "case"; content: Inline[]; body: Body }
  | { kind: "otherwise" | "instructions"; body: Body }
  | { kind: "watch"; event: Mention; arguments?: Argument[]; body: Body }
  | { kind: "for_each"; name: string; source: Expression; body: Body }
  | { kind: "comment" | "code"; text: string }
  | { kind: "rule" }
);

export interface Tree {
  revision: string;
  root: Body & { id: string };
}

export type Position = { before: string } | { into: string };

export type Operation =
  | ({ op: "add" } & Position & ({ node: TreeNode } | { text: string }))
  | { op: "replace"; id: string; node: TreeNode }
  | ({ op: "move"; id: string } & Position)
  | { op: "remove"; id: string }
  | { op: "rename_label"; id: string; label: string };

export interface Edit {
  base: string;
  operations: Operation[];
}

/** The nodes directly inside a block. */
export function childrenOf(node: TreeNode): TreeNode[] {
  if (node.kind === "decision") return node.cases;
  return "body" in node ? node.body.children : [];
}

/** Some nodes and all that are inside them, in the order of the document. */
export function inOrder<T>(nodes: T[], inside: (node: T) => T[]): T[] {
  return nodes.flatMap((node) => [node, ...inOrder(inside(node), inside)]);
}

/** The mentions that a reader sees in a node's own words, in order. */
export function mentionsOf(node: TreeNode): Mention[] {
  const within = (part: Inline | Expression): Mention[] => {
    if (typeof part === "string" || "literal" in part) return [];
    return part.kind === "variable" ? [part] : part.content.flatMap(within);
  };
  return [
    ...(node.kind === "call" && !node.plain ? [node.function] : []),
    ...(node.kind === "watch" ? [node.event] : []),
    ...(node.kind === "for_each" ? [node.source] : []),
    ...("arguments" in node ? (node.arguments ?? []).map((argument) => argument.value) : []),
    ...("content" in node ? (node.content ?? []) : []),
  ].flatMap(within);
}

/** What a target is called after an `@`. */
export function spelling(target: Target, path: string[] = []): string {
  return [...Object.values(target).flat(), ...path].join(".");
}

/** How a target is drawn: as something that acts, something that happens, the project's data or a run's value. */
export function roleOf(target: Target): "tool" | "event" | "data" | "value" {
  if ("event" in target) return "event";
  if ("object" in target) return "data";
  const isValue = "value" in target || ("builtin" in target && ["input", "event", "previous"].includes(target.builtin));
  return isValue ? "value" : "tool";
}
