/** The routes under `/editor/`. Offsets in a text are in UTF-16 units, as the browser counts them. */

import { get, post, request } from "../api/client";
import type { Diagnostic, Fault, Param } from "../api/types";
import type { Edit, Target, Tree } from "./document/tree";

export interface Opened {
  path: string;
  /** Where the file is on the server, which tells two projects' drafts apart. */
  location: string;
  language: "script" | "idyllic";
  /** What the file says, unless it is a tree. */
  text: string | null;
  /** A document's program, if it can be read. */
  tree: Tree | null;
  /** Why it cannot. */
  diagnostics: Diagnostic[];
}

export interface Mentionable {
  ref: Target;
  description: string;
  params: Param[];
  /** The fields that may follow a dot. */
  fields?: string[];
  /** What to set before it can be used. */
  unready?: string | null;
}

export interface Vocabulary {
  mentions: Mentionable[];
  directives: { name: string; example: string | null; description: string }[];
}

export type Trouble = Fault & Pick<Diagnostic, "severity">;

export interface Drafted {
  tree: Tree;
  problems: (Trouble & { node: string | null })[];
}

export interface Proposal {
  /** The document that the model was shown, unsaved changes included. */
  before: Tree;
  after: Tree;
  /** What the document could newly do. */
  gained: string[];
  problems: Trouble[];
}

export type Wish = ({ instruction: string } | { harden: true }) & { node?: string };

export interface Span {
  from: number;
  to: number;
}

export type TextProblem = Span & Trouble & { fixes: (Span & { title: string; text: string })[] };

interface Completions extends Span {
  items: { label: string; kind: string; detail: string; documentation: string; text: string }[];
  incomplete: boolean;
}

export const openFile = (path: string) => get<Opened>(`/editor/file?path=${encodeURIComponent(path)}`);
export const createFile = (path: string, text: string) => post<Opened>("/editor/file", { path, text });
export const saveText = (path: string, base: string, text: string) =>
  request<Opened>("PUT", "/editor/file", { path, base, text });
export const saveEdit = (path: string, edit: Edit) =>
  request<{ tree: Tree; lines: number[] }>("PATCH", "/editor/file", { path, edit });

export const fetchVocabulary = () => get<Vocabulary>("/editor/vocabulary");
export const draftEdit = (path: string, edit: Edit) => post<Drafted>("/editor/draft", { path, edit });
export const propose = (path: string, edit: Edit, wish: Wish, signal: AbortSignal) =>
  post<Proposal>("/editor/proposals", { path, edit, ...wish }, signal);

export const checkText = (path: string, text: string) => post<TextProblem[]>("/editor/problems", { path, text });
export const formatText = (path: string, text: string) => post<{ text: string }>("/editor/format", { path, text });
export const completeText = (path: string, text: string, offset: number) =>
  post<Completions>("/editor/completions", { path, text, offset });
export const explainText = (path: string, text: string, offset: number) =>
  post<(Span & { signature: string; documentation: string }) | null>("/editor/hover", { path, text, offset });
