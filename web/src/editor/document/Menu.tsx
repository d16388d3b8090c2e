import type { RefObject } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import type { Choice } from "./choices";
import { type Anchor, Floating } from "./Floating";

/** Takes a key before the document does, and says whether it used it. */
export type KeyHandler = (event: KeyboardEvent) => boolean;

type Props = {
  label: string;
  choices: Choice[];
  anchor: Anchor;
  /** The document, which keeps the focus. */
  owner: HTMLElement;
  keys: RefObject<KeyHandler | undefined>;
  onChoose(choice: Choice): void;
  onClose(): void;
};

const optionId = (index: number) => `editor-option-${index}`;

/** A list to choose from while the caret stays in the document. */
export function Menu({ label, choices, anchor, owner, keys, onChoose, onClose }: Props) {
  const [active, setActive] = useState(0);

  useLayoutEffect(() => {
    keys.current = ({ key, isComposing }) => {
      const step = { ArrowDown: 1, ArrowUp: choices.length - 1 }[key];
      const chosen = choices[active];
      if (isComposing) return false;
      if (step !== undefined) setActive((active + step) % choices.length);
      else if (key === "Escape") onClose();
      else if (chosen && (key === "Enter" || key === "Tab")) onChoose(chosen);
      else return false;
      return true;
    };
    owner.setAttribute("aria-activedescendant", optionId(active));
    owner.setAttribute("aria-controls", "editor-menu");
    document.getElementById(optionId(active))?.scrollIntoView({ block: "nearest" });
    return () => {
      keys.current = undefined;
      owner.removeAttribute("aria-activedescendant");
      owner.removeAttribute("aria-controls");
    };
  });

  return (
    <Floating
      anchor={anchor}
      class="menu"
      id="editor-menu"
      role="listbox"
      aria-label={label}
      onMouseDown={(event) => event.preventDefault()}
    >
      {choices.map((choice, index) => (
        <button
          type="button"
          role="option"
          tabIndex={-1}
          id={optionId(index)}
          key={`${choice.kind} ${choice.label}`}
          aria-selected={index === active}
          onMouseMove={() => setActive(index)}
          onClick={() => onChoose(choice)}
        >
          <strong class="clip">{choice.label}</strong>
          {choice.kind && <span data-role={choice.kind}>{choice.kind}</span>}
          {choice.detail && <span class="muted small clip">{choice.detail.replaceAll("`", "")}</span>}
        </button>
      ))}
    </Floating>
  );
}
