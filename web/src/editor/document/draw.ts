/** From the tree to what the editor shows. */

import type { Mark, Schema, Node as View } from "@tiptap/pm/model";
import { newKey } from "./schema";
import { type Argument, childrenOf, type Expression, type Inline, type TreeNode } from "./tree";

/** The editor's nodes for some of the tree's. Those whose ids are in `keys` keep the keys that they had. */
export function draw(schema: Schema, tree: TreeNode[], keys?: Map<string, string>): View[] {
  const text = (words: string, marks?: Mark[]) => (words ? [schema.text(words, marks)] : []);

  const inline = (part: Inline, marks?: Mark[]): View[] => {
    if (typeof part === "string") return text(part, marks);
    if (part.kind === "dynamic") return part.content.flatMap((inner) => inline(inner, [schema.mark("dynamic")]));
    return [schema.node("mention", { ref: part.ref, path: part.path ?? [], label: part.label }, undefined, marks)];
  };

  const value = (expression: Expression, quoted: boolean): View[] => {
    if (!("literal" in expression)) return inline(expression);
    return text(quoted ? JSON.stringify(expression.literal) : String(expression.literal));
  };

  const argument = ({ name, value: given }: Argument): View => {
    // An empty row is one that has not been filled in yet, so an empty text is shown in quotes.
    const json = "literal" in given && (typeof given.literal !== "string" || given.literal === "");
    return schema.node("argument", { name: name ?? null, json }, value(given, json));
  };

  const fenced = (type: string, source: string, attrs = {}): View => {
    const [opening = "", ...lines] = source.split("\n");
    // Front matter has no fence to choose, and so no info.
    const info = opening.startsWith("-") ? null : opening.replace(/^(`+|~+)/, "");
    return schema.node(type, { ...attrs, info }, text(lines.slice(0, -1).join("\n")));
  };

  const statement = (node: TreeNode): View => {
    const attrs = { key: keys?.get(node.id ?? "") ?? newKey() };
    const tags = (node.directives ?? []).flatMap(({ name, argument }) => [
      schema.text(" "),
      schema.node("directive", { name, argument: argument ?? null }),
    ]);
    const words = (content: Inline[]) => [...content.flatMap((part) => inline(part)), ...tags];
    const line = (content: View[]) => schema.node("line", null, content);
    const block = (type: string, ...head: View[]) => {
      const body = childrenOf(node).map(statement);
      const filler = body.length === 0 && type !== "decision" ? [schema.node("paragraph", { key: newKey() })] : [];
      return schema.node(type, attrs, [...head, ...body, ...filler]);
    };
    const paragraph = (content: Inline[], given: Argument[] = [], quotes: string[] = []) => {
      const details = [...given.map(argument), ...quotes.map((quote) => fenced("quote", quote))];
      if (details.length === 0) return schema.node("paragraph", attrs, words(content));
      return schema.node("step", attrs, [line(words(content)), ...details]);
    };
    switch (node.kind) {
      case "section":
        return schema.node("heading", { ...attrs, level: node.level }, text(node.title));
      case "comment":
        return schema.node("note", attrs, text(node.text.trim()));
      case "code":
        return fenced("code", node.text, attrs);
      case "rule":
        return schema.node("rule", attrs);
      case "prompt":
        return paragraph(node.content, [], node.quotes);
      case "call": {
        const rest = node.content?.length ? [" ", ...node.content] : [];
        return paragraph([node.plain ? node.function.label : node.function, ...rest], node.arguments, node.quotes);
      }
      case "decision":
        return block("decision", ...(tags.length > 0 ? [line(tags.slice(1))] : []));
      case "case":
        return block("case", line(words(node.content)));
      case "watch":
        return block("watch", line(words([node.event])), ...(node.arguments ?? []).map(argument));
      case "for_each":
        return block("loop", schema.node("item", null, text(node.name)), line([...value(node.source, true), ...tags]));
      default:
        return block(node.kind);
    }
  };

  return tree.map(statement);
}

/** A whole document, which always has a line to type on. */
export function documentOf(schema: Schema, statements: View[]): View {
  const endsInWords = statements.at(-1)?.type.name === "paragraph";
  return schema.node(
    "doc",
    null,
    endsInWords ? statements : [...statements, schema.node("paragraph", { key: newKey() })],
  );
}
