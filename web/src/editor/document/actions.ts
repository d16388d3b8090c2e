/** What the grip's menu offers for a statement. */

import type { Transaction } from "@tiptap/pm/state";
import { addCase, addDetail, blank, caretNear, move, type Placed, remove } from "./blocks";
import type { Choice } from "./choices";
import type { Request } from "./Proposing";
import { statementsOf } from "./read";
import type { DocumentSession } from "./session";

/** A choice that acts by itself. */
export type Action = Choice & { run(): void };

export function actionsFor(session: DocumentSession, placed: Placed, ask: (request: Request) => void): Action[] {
  const { view, schema } = session.editor;
  const { node, pos } = placed;
  const { key } = node.attrs;
  const head = statementsOf(view.state.doc.resolve(pos).parent).find((it) => it.key === key)?.head;
  const isProse = (head?.kind === "prompt" || head?.kind === "call") && Boolean(head.content?.length);
  const isDecision = head?.kind === "decision";
  const edit = (make: (tr: Transaction) => unknown) => () => session.apply(make);
  const addSetting = (tr: Transaction) => {
    if (node.firstChild?.type.name !== "line") tr.insert(pos + 1, blank(schema, "line"));
    caretNear(tr, pos + 1 + (tr.doc.nodeAt(pos + 1)?.nodeSize ?? 0), -1).insertText(" #");
  };
  const offered: [boolean, string, string, () => void][] = [
    [head !== undefined, "Ask for a change…", "The model proposes one, and you decide", () => ask({ key })],
    [
      isProse,
      "Make this structured",
      "An exact call, which does the same every time",
      () => ask({ key, hardens: true }),
    ],
    [
      isProse,
      "Attach a text",
      "Given to the model exactly as it is",
      edit((tr) => addDetail(tr, placed, blank(schema, "quote"))),
    ],
    [isDecision, "Add a case", "", edit((tr) => addCase(tr, placed))],
    [isDecision, "Add a setting", "Such as which model decides", edit(addSetting)],
    [true, "Move up", "", () => move(-1)(view.state, view.dispatch)],
    [true, "Move down", "", () => move(1)(view.state, view.dispatch)],
    [true, "Delete", "", edit((tr) => remove(tr, placed))],
  ];
  return offered.filter(([applies]) => applies).map(([, label, detail, run]) => ({ label, detail, run }));
}
