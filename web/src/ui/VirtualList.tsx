import { elementScroll, observeElementOffset, observeElementRect, Virtualizer } from "@tanstack/virtual-core";
import type { ComponentChildren, HTMLAttributes } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";

type Props = Omit<HTMLAttributes<HTMLDivElement>, "children"> & {
  count: number;
  /** A row's height in pixels or, with `measured`, a guess at it. */
  rowHeight: number;
  measured?: boolean;
  /** A row to scroll into view whenever this changes. */
  reveal?: number;
  children(index: number): ComponentChildren;
};

/** A scrolling list that draws only the rows in view. Its class must give it a height. */
export function VirtualList({ count, rowHeight, measured, reveal, children, ...rest }: Props) {
  const scroller = useRef<HTMLDivElement>(null);
  const [, redraw] = useState({});
  const options = {
    count,
    overscan: 8,
    estimateSize: () => rowHeight,
    getScrollElement: () => scroller.current,
    onChange: () => redraw({}),
    scrollToFn: elementScroll,
    observeElementRect,
    observeElementOffset,
  };
  const [list] = useState(() => new Virtualizer<HTMLDivElement, HTMLDivElement>(options));
  list.setOptions(options);
  useLayoutEffect(() => list._didMount(), [list]);
  useLayoutEffect(() => list._willUpdate());
  useLayoutEffect(() => {
    if (reveal !== undefined && reveal >= 0) list.scrollToIndex(reveal);
  }, [list, reveal]);
  const measure = useMemo(() => (measured ? list.measureElement : undefined), [list, measured]);

  const rows = list.getVirtualItems();
  return (
    <div {...rest} ref={scroller} class={`virtual ${rest.class ?? ""}`}>
      <div style={{ height: `${list.getTotalSize()}px`, paddingTop: `${rows[0]?.start ?? 0}px` }}>
        {rows.map(({ index }) => (
          <div key={index} data-index={index} ref={measure} style={measured ? undefined : { height: `${rowHeight}px` }}>
            {children(index)}
          </div>
        ))}
      </div>
    </div>
  );
}
