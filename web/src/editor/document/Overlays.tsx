/** What floats over the document: the grip, the menus and a chip's card. */

import { NodeSelection, type Transaction } from "@tiptap/pm/state";
import type { RefObject } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { type Store, useStore } from "../../store";
import { type Action, actionsFor } from "./actions";
import type { Placed } from "./blocks";
import { blocks, type Choice, choicesFor } from "./choices";
import { Handle } from "./Handle";
import { Inspector } from "./Inspector";
import { type KeyHandler, Menu } from "./Menu";
import type { Request } from "./Proposing";
import type { DocumentSession } from "./session";
import { choose, dismiss, triggerOf } from "./typing";

/** What was opened by a click or a shortcut. It closes when the caret moves or the document changes. */
export type Popup = { chip: Placed } | { statement: Placed } | "blocks" | undefined;

const MENUS: Record<string, string> = { "@": "Mentions", "#": "Settings", "/": "Blocks", "(": "Details" };

type Props = {
  session: DocumentSession;
  popup: Store<Popup>;
  keys: RefObject<KeyHandler | undefined>;
  onAsk(request: Request): void;
};

export function Overlays({ session, popup, keys, onAsk }: Props) {
  const { editor } = session;
  const { state, view } = editor;
  const [, redraw] = useState(state);
  const open = useStore(popup);
  const close = () => popup.set(undefined);

  useLayoutEffect(() => {
    let { doc, selection } = editor.state;
    const follow = () => {
      if (editor.state.doc !== doc || !editor.state.selection.eq(selection)) close();
      ({ doc, selection } = editor.state);
      redraw(editor.state);
    };
    const clickAway = ({ target }: Event) => (target as Element).closest(".floating") || close();
    editor.on("transaction", follow);
    addEventListener("pointerdown", clickAway);
    return () => {
      editor.off("transaction", follow);
      removeEventListener("pointerdown", clickAway);
    };
  }, [editor]);

  const openMenu = (statement: Placed) => {
    view.dispatch(view.state.tr.setSelection(NodeSelection.create(view.state.doc, statement.pos)));
    view.focus();
    popup.set({ statement });
  };
  const menu = (key: string, label: string, choices: Choice[], pos: number, onChoose: (choice: Choice) => void) => (
    <Menu
      key={key}
      label={label}
      choices={choices}
      anchor={() => view.coordsAtPos(Math.min(pos, view.state.doc.content.size), 1)}
      owner={view.dom}
      keys={keys}
      onChoose={(choice) => {
        close();
        onChoose(choice);
      }}
      onClose={() => (open ? close() : view.dispatch(dismiss(view.state.tr)))}
    />
  );

  const floating = () => {
    if (open === "blocks") {
      return menu(open, "Blocks", blocks(state), state.selection.from, ({ apply }) => apply && session.apply(apply));
    }
    if (open && "chip" in open)
      return <Inspector key={open.chip.pos} session={session} chip={open.chip} onClose={close} />;
    if (open) {
      const actions = actionsFor(session, open.statement, onAsk);
      return menu("actions", "Actions", actions, open.statement.pos + 1, (action) => (action as Action).run());
    }
    const trigger = triggerOf(state);
    const choices = trigger ? choicesFor(state, trigger, session.vocabulary) : [];
    if (!trigger || choices.length === 0) return null;
    const put = (choice: Choice) => (tr: Transaction) => {
      choose(tr, trigger, choice);
      const { $from } = tr.selection;
      const isInSentence = choice.chip && !choice.apply && $from.parent.type.name !== "argument";
      if (isInSentence && !/^[\s.,;:!?]/.test($from.nodeAfter?.text ?? "")) tr.insertText(" ");
    };
    return menu(trigger.mark + trigger.query, MENUS[trigger.mark] ?? "", choices, trigger.from, (it) =>
      session.apply(put(it)),
    );
  };

  return (
    <>
      <Handle editor={editor} onMenu={openMenu} />
      {floating()}
    </>
  );
}
