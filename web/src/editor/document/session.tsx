/** A document in Tiptap, and the tree on the server that it is an edit of. */

import { Editor, Extension } from "@tiptap/core";
import { Dropcursor, Gapcursor, UndoRedo } from "@tiptap/extensions";
import { closeHistory } from "@tiptap/pm/history";
import type { Slice, Node as View } from "@tiptap/pm/model";
import { EditorState, type Transaction } from "@tiptap/pm/state";
import type { EditorProps } from "@tiptap/pm/view";
import { ApiError } from "../../api/client";
import { draftEdit, type Opened, propose, saveEdit, type Trouble, type Vocabulary, type Wish } from "../api";
import type { Draft } from "../drafts";
import { follower } from "../follower";
import { Session } from "../session";
import { annotate, annotations, type Note } from "./annotations";
import { caretNear, change, replaceAll } from "./blocks";
import { differences, mergeDocuments } from "./compare";
import { documentOf, draw } from "./draw";
import { Keyboard } from "./keyboard";
import { markedText, pasteLater, sliceOf } from "./paste";
import { Remarks } from "./Remarks";
import { everyStatement, statementsOf } from "./read";
import { Saved } from "./saved";
import { nodes } from "./schema";
import type { Edit, Tree } from "./tree";
import { dismiss, finish, triggerOf, typing } from "./typing";

/** How long typing pauses before the checker is asked. Half-typed sentences are not worth a remark. */
const PAUSE_MS = 300;

type Problem = Trouble & { key?: string };

/** A model's proposal, ready to be looked at. */
export interface Review {
  /** Both versions as one, with their differences flagged. */
  shown: View[];
  doc: View;
  gained: string[];
  problems: Trouble[];
}

function refusal(code: string, message: string, hint?: string): ApiError {
  return new ApiError(0, { error: { code, message, hint } });
}

/** An edit, unless it holds a number that an older browser has had to round. */
function exact(edit: Edit): Edit {
  JSON.stringify(edit, (_, value) => {
    if (!Number.isInteger(value) || Number.isSafeInteger(value)) return value;
    const hint = "Type it again in quotes, as a text, or make this change in the file.";
    throw refusal("too-long", `A number near ${value} is too long for the browser to keep exactly`, hint);
  });
  return edit;
}

export class DocumentSession extends Session<object> {
  readonly editor: Editor;
  vocabulary: Vocabulary = { mentions: [], directives: [] };
  saved: Saved;
  #problems: Problem[] = [];
  /** Whether blanks count as problems yet. They do once a save has been refused. */
  #isStrict = false;
  #hasWarned = false;
  #timer: ReturnType<typeof setTimeout> | undefined;
  /** The pastes that have yet to land. */
  #pasting: Promise<unknown> = Promise.resolve();
  readonly #checks = follower(() => this.#check());

  constructor(opened: Opened, tree: Tree, element: HTMLElement, props: EditorProps) {
    super(opened);
    const plugins = [typing(() => this.vocabulary), annotations()];
    this.editor = new Editor({
      element,
      injectCSS: false,
      extensions: [
        ...nodes,
        Keyboard,
        UndoRedo.configure({ depth: 500 }),
        Gapcursor,
        Dropcursor.configure({ color: false, width: 2, class: "drop-line" }),
        Extension.create({ name: "idyllic", addProseMirrorPlugins: () => plugins }),
      ],
      editorProps: {
        ...props,
        attributes: { class: "document", role: "textbox", "aria-label": "Document", "aria-multiline": "true" },
        scrollMargin: 80,
        handlePaste: (_, { clipboardData }, slice) => this.#paste(clipboardData, slice),
      },
      onBlur: () => this.#finishTyping(),
      onUpdate: () => {
        this.changed(true);
        clearTimeout(this.#timer);
        this.#timer = setTimeout(this.#checks.ask, PAUSE_MS);
      },
    });
    this.saved = this.#drawn(tree);
    const { view } = this.editor;
    view.updateState(EditorState.create({ doc: this.saved.doc, plugins: view.state.plugins }));
    this.begin();
    this.#checks.ask();
  }

  get #doc(): View {
    return this.editor.state.doc;
  }

  /** Changes the document, as a step of its own for undo. */
  apply(make: (tr: Transaction) => unknown): void {
    const { view } = this.editor;
    change((tr) => make(closeHistory(tr)))(view.state, view.dispatch);
    view.focus();
  }

  #drawn(tree: Tree, keys?: Map<string, string>): Saved {
    const { schema } = this.editor;
    return new Saved(tree, documentOf(schema, draw(schema, tree.root.children, keys)));
  }

  #finishTyping(): void {
    const { state, view } = this.editor;
    if (triggerOf(state)) view.dispatch(dismiss(finish(state.tr, state, this.vocabulary) ?? state.tr));
  }

  #blanks(): Problem[] {
    return everyStatement(this.#doc).flatMap(({ key, lacks }) =>
      lacks ? { key, severity: "error", code: "unfinished", message: lacks } : [],
    );
  }

  async #check(): Promise<void> {
    const [doc, saved] = [this.#doc, this.saved];
    const edit = saved.editFor(doc);
    const blanks = this.#blanks();
    this.changed(edit.operations.length > 0);
    let found = this.#problems.filter(({ code }) => code !== "unfinished");
    if (blanks.length === 0) {
      const drafted = await draftEdit(this.path, edit).catch((error: ApiError) => {
        if (error.status === 0 || error.status >= 500) throw error;
        return error;
      });
      if (this.#checks.isStopped || saved !== this.saved) return;
      // A file that was changed elsewhere is merged when this one is saved, and not under the writer's hands.
      if (drafted instanceof ApiError) return drafted.status === 409 ? this.#noteChange() : undefined;
      const { keys } = new Saved(drafted.tree, doc);
      found = drafted.problems.map((problem) => ({ ...problem, key: keys.get(problem.node ?? "") }));
    }
    this.#show([...blanks, ...found]);
  }

  #noteChange(): void {
    this.report({ notice: { text: "This was changed elsewhere. Save to bring those changes together with yours." } });
  }

  #show(problems: Problem[]): void {
    this.#problems = problems;
    const shown = problems.filter(({ code }) => this.#isStrict || !["unfinished", "empty-case"].includes(code));
    const first = statementsOf(this.#doc)[0]?.key ?? "";
    const notes = new Map<string, Note>();
    for (const owner of new Set(shown.map(({ key }) => key ?? first))) {
      const own = shown.filter(({ key }) => (key ?? first) === owner);
      notes.set(owner, { version: JSON.stringify(own), draw: () => <Remarks problems={own} /> });
    }
    this.editor.view.dispatch(annotate(this.editor.state.tr, { problems: notes }));
    this.report({ problems: shown });
  }

  /** The edit as it stands, unless something in it is still blank. */
  #edit(): Edit {
    this.#finishTyping();
    const [blank] = this.#blanks();
    if (!blank) return exact(this.saved.editFor(this.#doc));
    this.#insist();
    throw refusal("unfinished", "Something is not filled in yet", blank.message);
  }

  #insist(): void {
    this.#isStrict = true;
    this.#checks.ask();
  }

  /** Reads pasted text that has marks in it as Idyllic, so that it comes in as chips and blocks. */
  #paste(clipboard: DataTransfer | null, plain: Slice): boolean {
    const { state } = this.editor;
    const text = markedText(clipboard, state);
    if (text === undefined) return false;
    const { base, operations } = this.saved.editFor(state.doc);
    const add = { op: "add", into: this.saved.tree.root.id, text } as const;
    const read = draftEdit(this.path, { base, operations: [...operations, add] })
      .then(({ tree }) => draw(state.schema, tree.root.children.slice(statementsOf(state.doc).length)))
      .then((added) => sliceOf(added, text, state))
      .catch(() => plain);
    this.#pasting = Promise.allSettled([this.#pasting, pasteLater(this.editor, read)]);
    return true;
  }

  /** Asks a model for a change, to the statement with this key or to the whole document. */
  async propose(wish: Wish, key: string | undefined, signal: AbortSignal): Promise<Review> {
    await this.#pasting;
    const [edit, doc] = [this.#edit(), this.#doc];
    const { keys } = new Saved((await draftEdit(this.path, edit)).tree, doc);
    const node = [...keys].find((entry) => entry[1] === key)?.[0];
    const { before, after, gained, problems } = await propose(this.path, edit, { ...wish, node }, signal);
    const [old, next] = [this.#drawn(before, keys).doc, this.#drawn(after, keys).doc];
    return { shown: differences(statementsOf(old), statementsOf(next)), doc: next, gained, problems };
  }

  protected draft(): Draft<object> | undefined {
    const isDirty = this.saved.editFor(this.#doc).operations.length > 0;
    return isDirty ? { base: this.saved.doc.toJSON(), mine: this.#doc.toJSON() } : undefined;
  }

  protected merge({ base, mine }: Draft<object>, onto?: object): number {
    const { schema } = this.editor;
    const theirs = onto ? schema.nodeFromJSON(onto) : this.saved.doc;
    const { doc, clashes } = mergeDocuments(schema.nodeFromJSON(base), schema.nodeFromJSON(mine), theirs);
    this.apply((tr) => replaceAll(tr, doc));
    this.#hasWarned = false;
    return clashes;
  }

  protected rebase({ tree, diagnostics }: Opened): void {
    if (!tree) {
      const hint = "Your changes are kept in this browser. Reload the page, and mend the text to get them back.";
      throw refusal("unreadable", `This was changed elsewhere, and now ${diagnostics[0]?.message}`, hint);
    }
    this.saved = this.#drawn(tree);
  }

  /** Both versions of a step would run, so keeping both has to be asked for twice. */
  #warnOfClashes(): void {
    const flags = everyStatement(this.#doc).flatMap(({ view }) => view.attrs.flag ?? []);
    if (this.#hasWarned || !flags.join().includes("theirs,yours")) return;
    this.#hasWarned = true;
    throw refusal(
      "clash",
      "Both versions of a step are still here, and both would run",
      "Delete one, or save again to keep both.",
    );
  }

  protected async write(): Promise<void> {
    await this.#pasting;
    const [edit, doc] = [this.#edit(), this.#doc];
    this.#warnOfClashes();
    const { tree, lines } = await saveEdit(this.path, edit).catch((error: ApiError) => {
      if (error.status !== 422 || !error.diagnostics.some(({ line }) => line)) throw error;
      this.#insist();
      throw refusal(error.code, `Not saved: ${error.message}`, "Your changes are kept in this browser meanwhile.");
    });
    this.saved = new Saved(tree, doc, lines);
    this.#isStrict = false;
    if (this.editor.isDestroyed) return;
    const { tr } = this.editor.state;
    this.#doc.descendants((node, pos) => void (node.attrs.flag && tr.setNodeAttribute(pos, "flag", null)));
    this.editor.view.dispatch(tr.setMeta("addToHistory", false));
    this.#checks.ask();
  }

  protected destroy(): void {
    clearTimeout(this.#timer);
    this.#checks.stop();
    this.editor.destroy();
  }

  discard(): void {
    this.apply((tr) => replaceAll(tr, this.saved.doc));
  }

  showProblem(): void {
    const keys = new Set(this.#problems.map(({ key }) => key ?? ""));
    const places: number[] = [];
    this.#doc.descendants((node, pos) => void (keys.has(node.attrs.key) && places.push(pos)));
    const next = places.find((pos) => pos > this.editor.state.selection.from) ?? places[0] ?? 0;
    this.apply((tr) => caretNear(tr, next));
  }
}
