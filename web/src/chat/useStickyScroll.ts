import { useLayoutEffect, useRef } from "preact/hooks";

/** How near the end counts as at the end, in pixels. */
const NEAR = 40;

/** Keeps a scrolling element at its end as its only child grows, unless the reader has scrolled up. */
export function useStickyScroll() {
  const scroller = useRef<HTMLDivElement>(null);
  const sticks = useRef(true);
  useLayoutEffect(() => {
    const element = scroller.current;
    if (!element?.firstElementChild) return;
    let last = element.scrollTop;
    const scrolled = () => {
      const isAtEnd = element.scrollHeight - element.scrollTop - element.clientHeight < NEAR;
      if (isAtEnd || element.scrollTop < last) sticks.current = isAtEnd;
      last = element.scrollTop;
    };
    const resizes = new ResizeObserver(() => {
      if (sticks.current) element.scrollTop = element.scrollHeight;
      last = element.scrollTop;
    });
    resizes.observe(element);
    resizes.observe(element.firstElementChild);
    element.addEventListener("scroll", scrolled, { passive: true });
    return () => {
      resizes.disconnect();
      element.removeEventListener("scroll", scrolled);
    };
  }, []);
  return { scroller, sticks };
}
