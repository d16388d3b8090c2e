import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Button } from "./Button";

/** How many characters are laid out at first, and how many more on each request. */
const PAGE = 100_000;

type Props = { text: string; class?: string; children?(shown: string): ComponentChildren };

/** A text of any length, to the letter, in a box that scrolls. `children` may draw the part that is shown. */
export function LongText({ text, class: name = "verbatim", children }: Props) {
  const [length, setLength] = useState(PAGE);
  const box = useRef<HTMLDivElement>(null);
  // Some browsers let the keyboard reach a box that scrolls only if they are told to.
  useLayoutEffect(() => {
    const { current } = box;
    if (current && (current.scrollHeight > current.clientHeight || current.scrollWidth > current.clientWidth))
      current.tabIndex = 0;
  }, [text]);
  const shown = text.slice(0, length);
  return (
    <div ref={box} class={`long-text ${name}`} dir="auto">
      {children?.(shown) ?? shown}
      {text.length > length && (
        <Button small onClick={() => setLength(length + PAGE)}>
          Show more ({(text.length - length).toLocaleString("en")} characters)
        </Button>
      )}
    </div>
  );
}
