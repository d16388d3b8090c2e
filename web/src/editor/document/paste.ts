/** Pasting a text that has marks in it. Only the server can read those, so the paste lands a moment later. */

import type { Editor, EditorEvents } from "@tiptap/core";
import { closeHistory } from "@tiptap/pm/history";
import { Fragment, Slice, type Node as View } from "@tiptap/pm/model";
import { AllSelection, type EditorState } from "@tiptap/pm/state";

/** The clipboard's text, if it is to be read as Idyllic. */
export function markedText(clipboard: DataTransfer | null, { selection }: EditorState): string | undefined {
  const text = clipboard?.getData("text/plain").replaceAll("\r\n", "\n") ?? "";
  const isOwn = clipboard?.getData("text/html").includes("data-pm-slice");
  const canHoldBlocks = selection instanceof AllSelection || selection.$from.parent.type.name === "paragraph";
  return !isOwn && canHoldBlocks && /[@#{]/.test(text) ? text : undefined;
}

/** The statements that a text was read as. Paragraphs at its ends join their neighbours, with the spaces it had there. */
export function sliceOf(statements: View[], text: string, { schema, selection }: EditorState): Slice {
  const isOpen = (index: number) => statements.at(index)?.type.name === "paragraph";
  const space = (isWanted: boolean) => Fragment.from(isWanted ? schema.text(" ") : null);
  const before = space(isOpen(0) && text.startsWith(" ") && selection.$from.parentOffset > 0);
  const after = space(isOpen(-1) && text.endsWith(" "));
  const spaced = statements
    .map((node, index) => (index === 0 ? node.copy(before.append(node.content)) : node))
    .map((node, index) => (index === statements.length - 1 ? node.copy(node.content.append(after)) : node));
  return new Slice(schema.node("doc", null, spaced).content, Number(isOpen(0)), Number(isOpen(-1)));
}

/** Puts a slice where the selection is now, whatever is typed or selected before it comes. */
export async function pasteLater(editor: Editor, coming: Promise<Slice>): Promise<void> {
  editor.view.dispatch(closeHistory(editor.state.tr).deleteSelection());
  let pos = editor.state.selection.from;
  const follow = ({ transaction, appendedTransactions }: EditorEvents["transaction"]) => {
    for (const { mapping } of [transaction, ...appendedTransactions]) pos = mapping.map(pos, -1);
  };
  editor.on("transaction", follow);
  const slice = await coming;
  editor.off("transaction", follow);
  if (editor.isDestroyed) return;
  const { tr, selection } = editor.state;
  if (selection.empty && selection.from === pos) tr.replaceSelection(slice).scrollIntoView();
  else tr.replaceRange(pos, pos, slice);
  editor.view.dispatch(tr.setMeta("uiEvent", "paste"));
}
