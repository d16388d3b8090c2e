/** A text in CodeMirror. */

import { acceptCompletion, closeBrackets, closeBracketsKeymap } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { bracketMatching, indentOnInput, indentUnit } from "@codemirror/language";
import { lintKeymap, openLintPanel } from "@codemirror/lint";
import { search, searchKeymap } from "@codemirror/search";
import type { ChangeSpec } from "@codemirror/state";
import { EditorView, highlightActiveLine, highlightSpecialChars, keymap, lineNumbers } from "@codemirror/view";
import { diffLines } from "diff";
import { formatText, type Opened, saveText } from "../api";
import type { Draft } from "../drafts";
import { mergeText } from "../merge";
import { Session } from "../session";
import { assistance } from "./assistance";
import { colours, idyllic, script } from "./language";

/** The editor's lines always end in a bare line feed. */
const plain = (text: string) => text.replace(/\r\n?/g, "\n");

export class TextSession extends Session<string> {
  readonly view: EditorView;
  /** The file as it is saved, with its own line endings. */
  #saved: string;
  /** The file as the server read it after the last save. */
  written: Opened | undefined;

  constructor(opened: Opened, parent: HTMLElement) {
    super(opened);
    this.#saved = opened.text ?? "";
    const isScript = opened.language === "script";
    // Tab is left to move the focus, and Mod-Enter runs.
    const standard = defaultKeymap.filter(({ key }) => key !== "Mod-Enter");
    const keys = [
      { key: "Tab", run: acceptCompletion },
      closeBracketsKeymap,
      standard,
      historyKeymap,
      searchKeymap,
      lintKeymap,
    ];
    this.view = new EditorView({
      parent,
      doc: this.#saved,
      extensions: [
        isScript ? [script, indentUnit.of("    "), indentOnInput(), closeBrackets()] : idyllic,
        colours,
        lineNumbers(),
        highlightActiveLine(),
        highlightSpecialChars(),
        bracketMatching(),
        history(),
        search({ top: true }),
        keymap.of(keys.flat()),
        assistance(opened.path, (problems) => this.report({ problems })),
        EditorView.lineWrapping,
        EditorView.contentAttributes.of({ "aria-label": isScript ? "Script" : "Text of the document" }),
        EditorView.updateListener.of(({ docChanged }) => docChanged && this.changed(this.draft() !== undefined)),
      ],
    });
    this.begin();
  }

  /** Lays the text out as `promptscript fmt` does. */
  async format(): Promise<void> {
    const { doc } = this.view.state;
    const { text } = await formatText(this.path, doc.toString());
    if (this.view.state.doc === doc) this.#show(text);
  }

  /** Changes only the lines that differ, so that the caret and the scroll position stay. */
  #show(text: string): void {
    const changes: ChangeSpec[] = [];
    let from = 0;
    for (const { added, removed, value } of diffLines(this.view.state.doc.toString(), plain(text))) {
      if (added) changes.push({ from, insert: value });
      else if (removed) changes.push({ from, to: from + value.length });
      if (!added) from += value.length;
    }
    this.view.dispatch({ changes });
  }

  protected draft(): Draft<string> | undefined {
    const [base, mine] = [plain(this.#saved), this.view.state.doc.toString()];
    return base === mine ? undefined : { base, mine };
  }

  protected merge({ base, mine }: Draft<string>, onto = plain(this.#saved)): number {
    const { text, clashes } = mergeText(base, mine, onto);
    this.#show(text);
    return clashes;
  }

  protected rebase({ text }: Opened): void {
    this.#saved = text ?? "";
  }

  protected async write(): Promise<void> {
    const { doc } = this.view.state;
    const text = doc.sliceString(0, doc.length, this.#saved.includes("\r\n") ? "\r\n" : "\n");
    const sent = this.draft() ? text : this.#saved;
    this.written = await saveText(this.path, this.#saved, sent);
    // The reply is a fresh reading, which may hold a change from elsewhere that this editor does not show.
    this.#saved = sent;
  }

  protected destroy(): void {
    this.view.destroy();
  }

  discard(): void {
    this.#show(this.#saved);
  }

  showProblem(): void {
    openLintPanel(this.view);
  }
}
