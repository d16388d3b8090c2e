import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { Button } from "./Button";

type Props<T> = {
  items: T[];
  size: number;
  /** Whether the last items come into view first, as in a conversation. */
  fromEnd?: boolean;
  children(item: T, index: number): ComponentChildren;
};

/** Draws a page of a long list, and another on request. */
export function Paged<T>({ items, size, fromEnd, children }: Props<T>) {
  const [pages, setPages] = useState(1);
  const hidden = Math.max(items.length - pages * size, 0);
  const first = fromEnd ? hidden : 0;
  const more = hidden > 0 && (
    <Button kind="quiet" small class="more" onClick={() => setPages(pages + 1)}>
      Show {fromEnd ? "earlier" : "more"} ({hidden.toLocaleString("en")})
    </Button>
  );
  return (
    <>
      {fromEnd && more}
      {items.slice(first, first + pages * size).map((item, i) => children(item, first + i))}
      {!fromEnd && more}
    </>
  );
}
