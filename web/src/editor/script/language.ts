/** Colours and indentation. What a text means is the server's to say. */

import { HighlightStyle, StreamLanguage, type StringStream, syntaxHighlighting } from "@codemirror/language";
import { tags } from "@lezer/highlight";

const RESERVED =
  /^(if|else|while|repeat|foreach|in|break|continue|give|to|as|with|return|report|complete|true|false|null)\b/;
/** Words that are keywords only where a statement starts. */
const OPENING = /^[a-z]+(?=\s+["{$\w])/;

interface State {
  inRawText: boolean;
  depth: number;
}

function token(stream: StringStream, state: State): string | null {
  if (state.inRawText || stream.match('"""')) {
    state.inRawText = !stream.match(/^.*?"""/);
    if (state.inRawText) stream.skipToEnd();
    return "string";
  }
  if (stream.eatSpace()) return null;
  const startsLine = stream.column() === stream.indentation();
  if (stream.match(/^\/\/.*/)) return "comment";
  if (stream.match(/^"(\\.|[^"\\])*"?/)) return "string";
  if (stream.match(/^\$[\p{L}\p{N}_]*/u)) return "variableName";
  if (stream.match(/^\d[\w.]*/)) return "number";
  if (stream.match(/^[\w-]+\.mod(\.\w+)?\b/)) return "namespace";
  if (stream.match(/^\.\w+|^\w+(?=:)/)) return null;
  if (stream.match(RESERVED) || (startsLine && stream.match(OPENING))) return "keyword";
  if (stream.match(/^\w+(?=\()/)) return "macroName";
  if (stream.match(/^[\p{L}\p{N}_]+/u)) return null;
  if (stream.match(/^[{[(]/)) state.depth += 1;
  else if (stream.match(/^[}\])]/)) state.depth = Math.max(0, state.depth - 1);
  else stream.next();
  return null;
}

export const script = StreamLanguage.define<State>({
  startState: () => ({ inRawText: false, depth: 0 }),
  token,
  indent: ({ depth, inRawText }, line, { unit }) => (inRawText ? null : (depth - Number(/^[}\])]/.test(line))) * unit),
  languageData: { commentTokens: { line: "//" }, indentOnInput: /^\s*[}\])]$/ },
});

/** A document's text, for one that has to be mended before it can be read as a tree. */
export const idyllic = StreamLanguage.define({
  token(stream) {
    if (stream.sol() && stream.match(/^\s*(#+ .*|<!--.*-->)/)) return "comment";
    if (stream.match(/^@[\p{L}\p{N}_.]+/u)) return "namespace";
    if (stream.match(/^#[\p{L}_]+/u)) return "keyword";
    if (!stream.match(/^\\.|^[\p{L}\p{N}_]+@?/u)) stream.next();
    return null;
  },
});

export const colours = syntaxHighlighting(
  HighlightStyle.define(
    (["keyword", "string", "number", "comment", "variableName", "namespace", "macroName"] as const).map((name) => ({
      tag: tags[name],
      class: `code-${name}`,
    })),
  ),
);
