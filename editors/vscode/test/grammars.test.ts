/** The grammars, as the engine that VS Code uses reads them. */

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { loadWASM, OnigScanner, OnigString } from "vscode-oniguruma";
import { INITIAL, parseRawGrammar, Registry } from "vscode-textmate";

const SCRIPT = "source.promptscript";
const DOCUMENT = "text.idyllic";

const registry = new Registry({
  onigLib: loadWASM(readFileSync(require.resolve("vscode-oniguruma/release/onig.wasm"))).then(() => ({
    createOnigScanner: (patterns: string[]) => new OnigScanner(patterns),
    createOnigString: (text: string) => new OnigString(text),
  })),
  loadGrammar: async (scope) => {
    const path = `syntaxes/${scope.split(".")[1]}.tmLanguage.json`;
    return parseRawGrammar(readFileSync(path, "utf8"), path);
  },
});

/** A text with each coloured piece as `⟨scope text⟩`, and whether every rule has ended by its end. */
async function colour(scope: string, text: string): Promise<{ shown: string; closed: boolean }> {
  const grammar = await registry.loadGrammar(scope);
  assert.ok(grammar);
  let stack = INITIAL;
  const lines = text.split("\n").map((line) => {
    const { tokens, ruleStack } = grammar.tokenizeLine(line, stack);
    stack = ruleStack;
    const pieces = tokens.map(({ startIndex, endIndex, scopes }) => {
      const piece = line.slice(startIndex, endIndex);
      return scopes.length > 1 ? `⟨${scopes.at(-1)?.split(".")[0]} ${piece}⟩` : piece;
    });
    return pieces
      .join("")
      .replace(/⟨(\w+) ([^⟩]*)⟩((?:⟨\1 [^⟩]*⟩)+)/g, (_, name: string, first: string, rest: string) => {
        return `⟨${name} ${first}${rest.replace(/⟨\w+ |⟩/g, "")}⟩`;
      });
  });
  return { shown: lines.join("\n"), closed: stack.depth === 1 };
}

/** Each case is a text as it must be coloured. */
function check(name: string, scope: string, cases: string[]): void {
  test(name, async () => {
    for (const wanted of cases) assert.equal((await colour(scope, wanted.replace(/⟨\w+ |⟩/g, ""))).shown, wanted);
  });
}

check("a script's parts are told apart", SCRIPT, [
  "⟨keyword give⟩ ⟨variable $a⟩ ⟨keyword to⟩ ⟨entity my-tool⟩⟨storage .mod⟩.⟨entity find⟩ ⟨keyword retry⟩ ⟨constant 3⟩;",
  "⟨keyword with⟩ ⟨variable timeout⟩⟨keyword =⟩⟨constant 30s⟩",
  '⟨keyword if⟩ (⟨variable $file⟩.⟨variable type⟩ ⟨keyword ~=⟩ ⟨string "https://a $5"⟩) { ⟨comment // why⟩',
  '⟨string """a "b"⟩\n⟨string // c"""⟩;',
  "⟨storage type⟩ ⟨entity Bill⟩ { ⟨variable total⟩: ⟨support number⟩ }",
  "⟨entity busythrobber⟩(⟨constant on⟩);",
]);

check("a document's marks stand out from its prose", DOCUMENT, [
  "Sum up ⟨entity @sales⟩'s ⟨entity @[last year](old)⟩ and ⟨entity @a.b⟩. ⟨storage #as⟩⟨variable (sum)⟩",
  '⟨entity @Desk.Reply⟩(⟨variable ticket⟩: ⟨constant 4⟩, ⟨string "a @b"⟩, ⟨string {a title}⟩) ⟨storage #approve⟩',
  "⟨keyword for each⟩ ⟨variable row⟩ ⟨keyword in⟩ ⟨entity @rows⟩ ⟨punctuation {⟩\n⟨punctuation }⟩",
  "⟨keyword case:⟩ it rains ⟨punctuation {⟩",
  "⟨keyword watch⟩ ⟨entity @time⟩(every day) ⟨punctuation {⟩",
  "⟨markup # Title⟩\n⟨comment <!-- @a -->⟩\n⟨markup ```⟩\n⟨markup @a⟩\n⟨markup ```⟩",
  "⟨comment ---⟩\n⟨comment title: @a⟩\n⟨comment ---⟩\n---",
]);

check("what the parser takes for prose is not coloured", DOCUMENT, [
  "Tell ann@example.org and ⟨constant \\@⟩bob that C# is our #1 pick, in #c0ffee, at 5 @ $3.",
  'Write ⟨markup `{name}`⟩ or ⟨markup {"name": {"a": "@x}"}}⟩.',
  "Watch for decision makers. In this case: go.",
]);

test("no rule runs on past the end of an example", async () => {
  const paths = readdirSync("../../examples", { recursive: true, encoding: "utf8" });
  const workflows = paths.filter((path) => /\.(pscript|idyllic)$/.test(path));
  assert.ok(workflows.length > 0);
  for (const path of workflows) {
    const text = readFileSync(`../../examples/${path}`, "utf8");
    assert.ok((await colour(path.endsWith(".pscript") ? SCRIPT : DOCUMENT, text)).closed, path);
  }
});
