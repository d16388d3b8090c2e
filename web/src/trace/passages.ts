/** Cuts a workflow's text into the passages that a reader would click: statements and paragraphs. */

export type Passage = { first: number; last: number; text: string };

/** `traced` holds the lines that entries name. No passage has two of them. */
export function passages(text: string, isScript: boolean, traced: Set<number>): Passage[] {
  const closes = isScript ? /(^|[;{}]\s*(\/\/.*)?|^\s*\/\/.*)$/ : /(^|\{|^\s*\}|^#+ .*)$/;
  const found: Passage[] = [];
  let open: (Passage & { isTraced: boolean }) | undefined;
  for (const [index, whole] of text.trimEnd().split("\n").entries()) {
    const [number, line] = [index + 1, whole.trimEnd()];
    const isTraced = traced.has(number);
    if (open && !/^\s*\}?$/.test(line) && !(isTraced && open.isTraced)) {
      Object.assign(open, { last: number, text: `${open.text}\n${line}`, isTraced: isTraced || open.isTraced });
    } else {
      open = { first: number, last: number, text: line, isTraced };
      found.push(open);
    }
    if (closes.test(line.slice(-500))) open = undefined;
  }
  return found;
}
