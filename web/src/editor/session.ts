/** What editing a file of either language comes to: unsaved work that is never lost, and saves that never overwrite. */

import { ApiError } from "../api/client";
import { count } from "../format";
import { Store } from "../store";
import { type Opened, openFile, type Trouble } from "./api";
import { type Draft, Drafts } from "./drafts";

/** How long after a change the browser keeps a copy of it. */
const KEEP_MS = 400;

export interface Status {
  isDirty: boolean;
  problems: Trouble[];
  /** Something that happened to the file which the writer should know. */
  notice?: { text: string; canDiscard?: boolean };
}

/** One open file. `T` is a version of it that the browser can store. */
export abstract class Session<T> {
  readonly status = new Store<Status>({ isDirty: false, problems: [] });
  readonly path: string;
  readonly #drafts: Drafts<T>;
  #timer: ReturnType<typeof setTimeout> | undefined;
  /** The work that was brought back, as JSON, until the writer changes it. */
  #restored: string | undefined;
  #saving: Promise<boolean> | undefined;
  readonly #closed = new AbortController();

  constructor({ path, location, tree }: Opened) {
    this.path = path;
    this.#drafts = new Drafts(`${tree ? "tree" : "text"} ${location}`);
  }

  /** The unsaved work, if there is any. */
  protected abstract draft(): Draft<T> | undefined;
  /** Shows some unsaved work on top of a version, by default the saved one, and counts where they clash. */
  protected abstract merge(draft: Draft<T>, onto?: T): number;
  /** Takes a file as the saved version. What the editor shows stays. */
  protected abstract rebase(opened: Opened): void;
  /** Sends the unsaved work. */
  protected abstract write(): Promise<void>;
  protected abstract destroy(): void;
  /** Goes back to the saved version, as a step that can be undone. */
  abstract discard(): void;
  /** Moves the caret to the next problem. */
  abstract showProblem(): void;

  /** Brings back what was left unsaved the last time. */
  protected begin(): void {
    // This captures, so that it comes before the warning about work that could not be stored.
    const listening = { signal: this.#closed.signal, capture: true };
    for (const leaving of ["beforeunload", "pagehide"]) addEventListener(leaving, this.#keep, listening);
    const left = this.#drafts.adopt();
    if (left.length === 0) return;
    let clashes = 0;
    for (const draft of left) clashes += this.merge(draft, this.draft()?.mine);
    const text = `Your unsaved changes from last time are back.${clashes > 0 ? ` ${advice(clashes)}` : ""}`;
    this.#restored = JSON.stringify(this.draft());
    this.changed(this.#restored !== undefined);
    if (this.status.value.isDirty) this.report({ notice: { text, canDiscard: true } });
  }

  close(): void {
    this.#closed.abort();
    this.#keep();
    this.destroy();
  }

  report(change: Partial<Status>): void {
    this.status.set({ ...this.status.value, ...change });
  }

  protected changed(isDirty: boolean): void {
    if (isDirty !== this.status.value.isDirty) this.report({ isDirty });
    clearTimeout(this.#timer);
    this.#timer = setTimeout(this.#keep, KEEP_MS);
  }

  readonly #keep = () => {
    clearTimeout(this.#timer);
    const draft = this.draft();
    // Work that is only looked at stays with the tab that left it, which may yet go on and save it.
    if (this.#restored !== undefined && this.#restored === JSON.stringify(draft)) return;
    this.#restored = undefined;
    this.#drafts.keep(draft);
  };

  /** Saves, and says whether it did. If the file has changed meanwhile, both sets of changes are shown instead. */
  save(): Promise<boolean> {
    // One that waits for another gives up with it, or it would write a merge that nobody has seen.
    const earlier = this.#saving ?? Promise.resolve(true);
    const saving = earlier
      .then((wasSaved) => wasSaved && this.#saveNow())
      .finally(() => {
        if (this.#saving === saving) this.#saving = undefined;
      });
    this.#saving = saving;
    return saving;
  }

  async #saveNow(): Promise<boolean> {
    try {
      await this.write();
    } catch (error) {
      if (!(error instanceof ApiError && error.status === 409)) throw error;
      await this.#catchUp();
      return false;
    }
    this.changed(this.draft() !== undefined);
    this.#keep();
    this.report({ notice: undefined });
    return true;
  }

  /** Merges in what was saved elsewhere. */
  async #catchUp(): Promise<void> {
    const opened = await openFile(this.path);
    if (this.#closed.signal.aborted) return;
    const draft = this.draft();
    this.rebase(opened);
    if (!draft) {
      this.discard();
      return this.report({ notice: { text: "This was changed elsewhere, and now shows that version." } });
    }
    const clashes = this.merge(draft);
    const next = clashes > 0 ? advice(clashes) : "Look it over, then save again.";
    this.report({ notice: { text: `This was changed elsewhere. Both sets of changes are now here. ${next}` } });
    this.changed(this.draft() !== undefined);
  }
}

function advice(clashes: number): string {
  return `In ${count(clashes, "place")} there are two versions: delete the one that you do not want, then save.`;
}
