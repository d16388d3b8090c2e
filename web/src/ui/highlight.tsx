/** Colours code. The highlighter gives a tree, so no text is ever read as HTML. */

import type { LanguageFn } from "highlight.js";
import bash from "highlight.js/lib/languages/bash";
import c from "highlight.js/lib/languages/c";
import cpp from "highlight.js/lib/languages/cpp";
import csharp from "highlight.js/lib/languages/csharp";
import css from "highlight.js/lib/languages/css";
import go from "highlight.js/lib/languages/go";
import ini from "highlight.js/lib/languages/ini";
import java from "highlight.js/lib/languages/java";
import javascript from "highlight.js/lib/languages/javascript";
import json from "highlight.js/lib/languages/json";
import php from "highlight.js/lib/languages/php";
import python from "highlight.js/lib/languages/python";
import ruby from "highlight.js/lib/languages/ruby";
import rust from "highlight.js/lib/languages/rust";
import sql from "highlight.js/lib/languages/sql";
import typescript from "highlight.js/lib/languages/typescript";
import xml from "highlight.js/lib/languages/xml";
import yaml from "highlight.js/lib/languages/yaml";
import { createLowlight } from "lowlight";
import type { ComponentChildren } from "preact";

/** Longer code is left plain, since colouring it would hold up the page. */
const LONGEST = 50_000;
/** How much of a text is read to guess its language. */
const SAMPLE = 1500;

const pscript: LanguageFn = (hljs) => ({
  disableAutodetect: true,
  keywords: {
    keyword: `if else while repeat foreach in break continue give to as with return report complete like function import
      type try catch retry backoff timeout within parallel limit yield transaction undo workflow takes gives schedule on emit`
      .trim()
      .split(/\s+/),
    literal: ["true", "false", "null"],
  },
  contains: [
    hljs.C_LINE_COMMENT_MODE,
    { scope: "string", begin: '"""', end: '"""' },
    hljs.QUOTE_STRING_MODE,
    { scope: "variable", match: /\$\w+(\.\w+)*/ },
    { scope: "title", match: /\b\w+\.mod\b(\.\w+)?/ },
    { scope: "number", match: /\b\d[\d_.]*[a-z]*/ },
    { scope: "keyword", match: /!?~=/ },
  ],
});

const idyllic: LanguageFn = () => ({
  disableAutodetect: true,
  contains: [
    { scope: "section", match: /^#+ .*/ },
    { scope: "keyword", match: /^\s*(decision|case:|otherwise|for each|watch)(?=.*\{\s*$)/ },
    { scope: "title", match: /\B@\w+([.-]\w+)*/ },
    { scope: "variable", match: /\B#[a-zA-Z][\w-]*/ },
  ],
});

const guessed = { python, javascript, typescript, sql, bash, java, c, cpp, csharp, go, rust, php, ruby, xml, json };
const lowlight = createLowlight({ ...guessed, css, ini, yaml, pscript, idyllic });

type Node = ReturnType<typeof lowlight.highlight>["children"][number];

function draw(node: Node): ComponentChildren {
  if (node.type !== "element") return node.type === "text" ? node.value : null;
  return <span class={[node.properties.className].flat().join(" ")}>{node.children.map(draw)}</span>;
}

/** Code in colour. With no language, it is guessed. */
export function highlight(text: string, language?: string): ComponentChildren {
  if (text.length > LONGEST) return text;
  const name =
    language || lowlight.highlightAuto(text.slice(0, SAMPLE), { subset: Object.keys(guessed) }).data?.language;
  return name && lowlight.registered(name) ? lowlight.highlight(name, text).children.map(draw) : text;
}
