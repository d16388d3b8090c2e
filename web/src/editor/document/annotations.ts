/** What is shown around statements without being part of them: problems, results, and names that are only text. */

import type { Node as View } from "@tiptap/pm/model";
import { Plugin, PluginKey, type Transaction } from "@tiptap/pm/state";
import { Decoration, DecorationSet } from "@tiptap/pm/view";
import { type ComponentChild, render } from "preact";
import { isStatement } from "./schema";

/** Something drawn for one statement. It is drawn again only when `version` changes. */
export interface Note {
  version: string;
  draw(): ComponentChild;
}

export interface Annotations {
  /** By the key of their statement. */
  problems: Map<string, Note>;
  results: Map<string, Note>;
  /** Whether there is a margin for the results. Otherwise each goes under its paragraph. */
  hasMargin: boolean;
}

const key = new PluginKey<Annotations & { decorations: DecorationSet }>("annotations");
/** In a document of more statements than this, each is laid out and painted apart from the rest. */
const LONG = 100;
const STRAY = /(?<=^|\s)(@\p{L}|#(?![\da-f]{3,8}\b)\p{L})[\p{L}\p{N}_]*/giu;
const ONLY_TEXT = {
  class: "stray",
  title: "This is only text. To make it count, type it again and choose from the menu.",
};

export const annotate = (tr: Transaction, change: Partial<Annotations>) => tr.setMeta(key, change);

function widget(pos: number, name: string, owner: string, { version, draw }: Note, side: number): Decoration {
  const make = () => {
    const element = Object.assign(document.createElement("div"), { className: name });
    render(draw(), element);
    return element;
  };
  const destroy = (element: Node) => render(null, element as HTMLElement);
  return Decoration.widget(pos, make, {
    key: `${name} ${owner} ${version}`,
    side,
    destroy,
    stopEvent: () => true,
    ignoreSelection: true,
  });
}

function decorate(doc: View, { problems, results, hasMargin }: Annotations): DecorationSet {
  const all: Decoration[] = [];
  doc.descendants((node, pos) => {
    for (const { index, 0: word } of node.text?.matchAll(STRAY) ?? []) {
      all.push(Decoration.inline(pos + index, pos + index + word.length, ONLY_TEXT));
    }
    if (isStatement(node)) {
      const owner = node.attrs.key;
      const [problem, result] = [problems.get(owner), results.get(owner)];
      const head = node.children.filter((child) => !isStatement(child)).reduce((size, it) => size + it.nodeSize, 1);
      const under = pos + (node.isTextblock || node.isLeaf ? node.nodeSize : head);
      if (problem) all.push(widget(under, "remarks", owner, problem, -2));
      if (result) all.push(widget(hasMargin ? pos : under, "result", owner, result, hasMargin ? 1 : -1));
    }
    return !node.isTextblock || ["paragraph", "line"].includes(node.type.name);
  });
  return DecorationSet.create(doc, all);
}

export const annotations = () =>
  new Plugin({
    key,
    state: {
      init: () => ({ problems: new Map(), results: new Map(), hasMargin: false, decorations: DecorationSet.empty }),
      apply(tr, old) {
        const change: Partial<Annotations> | undefined = tr.getMeta(key);
        // A keystroke only shifts them. The check that follows it places them afresh.
        const decorations = change ? decorate(tr.doc, { ...old, ...change }) : old.decorations.map(tr.mapping, tr.doc);
        return { ...old, ...change, decorations };
      },
    },
    props: {
      decorations: (state) => key.getState(state)?.decorations,
      attributes: ({ doc }) => ({ class: doc.childCount > LONG ? "long" : "" }),
    },
  });
