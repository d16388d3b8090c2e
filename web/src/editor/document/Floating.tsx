import type { ComponentChildren, HTMLAttributes } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

export type Anchor = () => { left: number; top: number; bottom: number };

const GAP = 6;

type Props = { anchor: Anchor; children: ComponentChildren } & HTMLAttributes<HTMLDivElement>;

/** A card under a place in the document, or above it where there is more room. It follows when the page scrolls. */
export function Floating({ anchor, children, ...rest }: Props) {
  const card = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const place = () => {
      const { style, offsetWidth, scrollHeight } = card.current as HTMLElement;
      const { left, top, bottom } = anchor();
      // A phone's keyboard covers part of the window.
      const floor = visualViewport ? visualViewport.offsetTop + visualViewport.height : innerHeight;
      const [below, above] = [floor - bottom - 2 * GAP, top - 2 * GAP];
      const goesBelow = below >= Math.min(scrollHeight, 320) || below > above;
      style.left = `${Math.max(GAP, Math.min(left, innerWidth - offsetWidth - GAP))}px`;
      style.top = goesBelow ? `${bottom + GAP}px` : "";
      style.bottom = goesBelow ? "" : `${innerHeight - top + GAP}px`;
      style.setProperty("--room", `${goesBelow ? below : above}px`);
    };
    place();
    addEventListener("scroll", place, true);
    return () => removeEventListener("scroll", place, true);
  });
  return (
    <div {...rest} ref={card} class={`floating ${rest.class}`}>
      {children}
    </div>
  );
}
