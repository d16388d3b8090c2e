/** Markdown that nobody vouches for. It becomes elements directly: HTML in it stays text, and no image is fetched. */

import { Lexer, type MarkedToken, type Token } from "marked";
import { type ComponentChildren, h } from "preact";
import { useMemo } from "preact/hooks";
import { Code } from "./Code";
import { LongText } from "./LongText";

/** A longer text is shown as it is, since some Markdown takes far more than linear time to read. */
const LONGEST = 30_000;

/** A link if the address is http, https or mailto, and otherwise only its words. */
export function SafeLink({ to, class: name, children }: { to: string; class?: string; children: ComponentChildren }) {
  if (!/^(https?:\/\/|mailto:)/i.test(to)) return <span class={name}>{children}</span>;
  return (
    <a href={to} class={name} title={to} target="_blank" rel="noopener noreferrer">
      {children}
    </a>
  );
}

function withoutEntities(text: string): string {
  const decode = (entity: string) => new DOMParser().parseFromString(`<p>${entity}`, "text/html").body.textContent;
  return text.replace(/&#?\w{1,32};/g, (entity) => decode(entity) ?? entity);
}

function all(tokens: Token[]): ComponentChildren {
  return tokens.map((token) => draw(token as MarkedToken));
}

function draw(token: MarkedToken): ComponentChildren {
  switch (token.type) {
    case "space":
    case "def":
      return null;
    case "text":
      return token.tokens ? all(token.tokens) : withoutEntities(token.text);
    case "escape":
      return token.text;
    case "paragraph":
      return <p>{all(token.tokens)}</p>;
    case "heading":
      return h(`h${Math.min(token.depth + 1, 6)}`, null, all(token.tokens));
    case "strong":
    case "em":
    case "del":
    case "blockquote":
      return h(token.type, null, all(token.tokens));
    case "br":
    case "hr":
      return h(token.type, null);
    case "codespan":
      return <code>{token.text}</code>;
    case "code":
      return <Code text={token.text} language={token.lang?.split(" ")[0] || "text"} />;
    case "link":
      return <SafeLink to={token.href}>{all(token.tokens)}</SafeLink>;
    case "image":
      return <SafeLink to={token.href}>Image: {token.text || token.href}</SafeLink>;
    case "list":
      return token.ordered ? <ol start={Number(token.start)}>{all(token.items)}</ol> : <ul>{all(token.items)}</ul>;
    case "list_item":
      return <li>{all(token.tokens)}</li>;
    case "checkbox":
      return token.checked ? "☑ " : "☐ ";
    case "table": {
      const row = (cells: typeof token.header) =>
        h("tr", null, ...cells.map((cell) => h(cell.header ? "th" : "td", { align: cell.align }, all(cell.tokens))));
      return (
        <div class="table">
          <table>
            <thead>{row(token.header)}</thead>
            <tbody>{token.rows.map(row)}</tbody>
          </table>
        </div>
      );
    }
    case "html":
      return token.block ? <p class="verbatim">{token.raw.trimEnd()}</p> : token.raw;
  }
}

function read(text: string): ComponentChildren {
  try {
    if (text.length <= LONGEST) return all(Lexer.lex(text, { gfm: true, breaks: true }));
  } catch {
    // Nesting deep enough to overflow the stack.
  }
  return <LongText text={text} />;
}

export function Markdown({ text }: { text: string }) {
  return useMemo(
    () => (
      <div class="prose" dir="auto">
        {read(text)}
      </div>
    ),
    [text],
  );
}
