import type { ComponentChildren } from "preact";
import { useId } from "preact/hooks";
import { VirtualList } from "../ui";

const MOVES: Record<string, number> = {
  ArrowDown: 1,
  ArrowUp: -1,
  PageDown: 10,
  PageUp: -10,
  End: Infinity,
  Home: -Infinity,
};

type Props = {
  label: string;
  count: number;
  rowHeight: number;
  measured?: boolean;
  /** -1 for none. */
  selected: number;
  onSelect(index: number): void;
  children(index: number): ComponentChildren;
};

/** A list of any length in which one row is picked, by a click or with the arrow keys. */
export function Choices({ label, selected, onSelect, children, ...list }: Props) {
  const id = useId();
  const move = (event: KeyboardEvent) => {
    const by = MOVES[event.key];
    if (by === undefined) return;
    event.preventDefault();
    onSelect(Math.max(Math.min(selected + by, list.count - 1), 0));
  };
  return (
    <VirtualList
      {...list}
      class="choices"
      role="listbox"
      tabIndex={0}
      aria-label={label}
      aria-activedescendant={selected < 0 ? undefined : `${id}-${selected}`}
      reveal={selected}
      onKeyDown={move}
    >
      {(index) => (
        // biome-ignore lint/a11y/useKeyWithClickEvents lint/a11y/useFocusableInteractive: The list has the focus and the keys.
        <div
          id={`${id}-${index}`}
          role="option"
          aria-selected={index === selected}
          aria-posinset={index + 1}
          aria-setsize={list.count}
          onClick={() => onSelect(index)}
        >
          {children(index)}
        </div>
      )}
    </VirtualList>
  );
}
