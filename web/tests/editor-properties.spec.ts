/** Seeded random edits, without a browser. */

import { getSchema } from "@tiptap/core";
import type { Node as View } from "@tiptap/pm/model";
import { EditorState, NodeSelection } from "@tiptap/pm/state";
import type { Drafted, Opened } from "../src/editor/api";
import { move, type Placed, remove } from "../src/editor/document/blocks";
import { mergeDocuments } from "../src/editor/document/compare";
import { documentOf, draw } from "../src/editor/document/draw";
import { everyStatement, saysInAll, statementsOf } from "../src/editor/document/read";
import { Saved } from "../src/editor/document/saved";
import { isStatement, newKey, nodes } from "../src/editor/document/schema";
import type { Tree } from "../src/editor/document/tree";
import { mergeText } from "../src/editor/merge";
import { expect, seeded, test } from "./editor-support";

const schema = getSchema(nodes);
const TEXT = `# Title

<!-- a note -->

instructions {
  Be kind #briefly.
}

Load {enough} from @notes.

Read this:
\`\`\`text
a quote
\`\`\`

watch @time(weekdays 9am) {
  decision #fast {
    case: @[the figures](sales) fell {
      @mail(input: {a line on @sales}, to: "a@b.co") #approve

      Update @notes.
    }

    otherwise {
      for each row in [1, 2] #parallel(2) {
        @shout the row, loudly.

        @load("notes", last: 3)
      }
    }
  }
}

---

Sum up \\@ann's {view}.
`;

const drawn = ({ root }: Tree) => documentOf(schema, draw(schema, root.children));
const said = (doc: View) => statementsOf(doc).map(saysInAll);

/** Makes some edits. Each new word is `mark` and a number. */
function edited(doc: View, random: (bound: number) => number, mark: string): View {
  let state = EditorState.create({ doc });
  for (let step = random(8); step >= 0; step -= 1) {
    const all: Placed[] = [];
    state.doc.descendants((node, pos) => void (isStatement(node) && all.push({ node, pos })));
    const { node, pos } = all[random(all.length)] as Placed;
    const { tr } = state;
    const kind = random(5);
    if (kind === 0) remove(tr, { node, pos });
    else if (kind === 1 && node.type.name === "case") tr.insertText(`${mark}${step} `, pos + 2);
    else if (kind <= 2 && node.type.name === "paragraph") {
      tr.insert(pos, schema.node("paragraph", { key: newKey() }, schema.text(`${mark}${step}`)));
    } else if (kind === 3 && node.type.name === "heading") tr.insertText(`${mark}${step} `, pos + 1);
    else tr.setSelection(NodeSelection.create(tr.doc, pos));
    state = state.apply(tr);
    const direction = random(2) ? 1 : -1;
    for (let moves = tr.docChanged ? 0 : random(6); moves > 0; moves -= 1) {
      move(direction)(state, (moved) => {
        state = state.apply(moved);
      });
    }
  }
  return state.doc;
}

test("the operations that the editor sends give the tree that it shows", async ({ server }) => {
  server.write("a.idyllic", TEXT);
  const tree = (await server.call<Opened>("/editor/file?path=a.idyllic")).tree as Tree;
  const saved = new Saved(tree, drawn(tree));
  expect(saved.editFor(drawn(tree)).operations.length).toBeGreaterThan(0);
  expect(saved.editFor(saved.doc).operations).toEqual([]);
  const draft = async (doc: View) =>
    (await server.call<Drafted>("/editor/draft", { path: "a.idyllic", edit: saved.editFor(doc) })).tree;
  const withoutIds = ({ root }: Tree) => JSON.stringify(root, (name, value) => (name === "id" ? undefined : value));
  // Drawn afresh, every statement is new to the editor, and so goes the whole way round.
  expect(withoutIds(await draft(drawn(tree)))).toBe(withoutIds(tree));

  const random = seeded(7);
  for (let round = 0; round < 200; round += 1) {
    const doc = edited(saved.doc, random, "Word");
    expect(said(drawn(await draft(doc))), `round ${round}`).toEqual(said(doc));
  }
});

test("a merge keeps every word that either side wrote", async ({ server }) => {
  server.write("a.idyllic", TEXT);
  const base = drawn((await server.call<Opened>("/editor/file?path=a.idyllic")).tree as Tree);
  const written = (doc: View) => everyStatement(doc).flatMap(({ says }) => says.match(/(Mine|Theirs)\d/g) ?? []);
  const random = seeded(11);
  for (let round = 0; round < 300; round += 1) {
    const [mine, theirs] = [edited(base, random, "Mine"), edited(base, random, "Theirs")];
    const { doc } = mergeDocuments(base, mine, theirs);
    doc.check();
    expect(new Set(written(doc)), `round ${round}`).toEqual(new Set([...written(mine), ...written(theirs)]));
    expect(said(mergeDocuments(base, mine, base).doc)).toEqual(said(mine));
    expect(said(mergeDocuments(base, base, theirs).doc)).toEqual(said(theirs));
  }
});

test("edits to different lines of a text merge without a clash", () => {
  const random = seeded(3);
  for (let round = 0; round < 300; round += 1) {
    const lines = Array.from({ length: 12 }, (_, n) => ({ base: `line ${n}`, by: random(4) }));
    const version = (...sides: number[]) =>
      lines.map(({ base, by }) => (sides.includes(by) ? `${base} by ${by}` : base)).join("\n");
    expect(mergeText(version(), version(0), version(1))).toEqual({ text: version(0, 1), clashes: 0 });
  }
});
