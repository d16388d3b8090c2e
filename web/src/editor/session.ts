/** What editing a file of either language comes to: unsaved work that is never lost, and saves that never overwrite. */

import { ApiError } from "../api/client";
import { count } from "../format";
import { kept, Store } from "../store";
import { type Opened, openFile, type Trouble } from "./api";

/** How long after a change the browser keeps a copy of it. */
const KEEP_MS = 400;

/** Unsaved work, with the version that it started from. */
export interface Draft<T> {
  base: T;
  mine: T;
}

const drafts = kept<Record<string, Draft<unknown>>>("drafts", {});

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
  readonly #key: string;
  #timer: ReturnType<typeof setTimeout> | undefined;
  #hasDraft = false;
  #saving: Promise<void> = Promise.resolve();

  constructor({ path, location, tree }: Opened) {
    this.path = path;
    this.#key = `${tree ? "tree" : "text"} ${location}`;
  }

  /** The unsaved work, if there is any. */
  protected abstract draft(): Draft<T> | undefined;
  /** Shows some unsaved work on top of the saved version, and counts where they clash. */
  protected abstract merge(draft: Draft<T>): number;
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
    addEventListener("pagehide", this.#keep);
    const left = drafts.value[this.#key] as Draft<T> | undefined;
    if (!left) return;
    this.#hasDraft = true;
    const clashes = this.merge(left);
    const text = `Your unsaved changes from last time are back.${clashes > 0 ? ` ${advice(clashes)}` : ""}`;
    this.changed(this.draft() !== undefined);
    if (this.status.value.isDirty) this.report({ notice: { text, canDiscard: true } });
  }

  close(): void {
    removeEventListener("pagehide", this.#keep);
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
    // Another tab's draft of the same file is not this one's to clear.
    if (!draft && !this.#hasDraft) return;
    this.#hasDraft = draft !== undefined;
    const { [this.#key]: _, ...others } = drafts.value;
    drafts.set(draft ? { ...others, [this.#key]: draft } : others);
  };

  /** Saves, and says whether it did. If the file has changed meanwhile, both sets of changes are shown instead. */
  async save(): Promise<boolean> {
    const attempt = () => this.write();
    this.#saving = this.#saving.then(attempt, attempt);
    try {
      await this.#saving;
    } catch (error) {
      if (!(error instanceof ApiError && error.status === 409)) throw error;
      await this.catchUp();
      return false;
    }
    this.changed(this.draft() !== undefined);
    this.#keep();
    this.report({ notice: undefined });
    return true;
  }

  /** Merges in what was saved elsewhere. */
  protected async catchUp(): Promise<void> {
    const opened = await openFile(this.path);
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
