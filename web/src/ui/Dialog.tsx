import { X } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { IconButton } from "./Button";

type Props = { title: string; wide?: boolean; onClose(): void; children: ComponentChildren };

/** A modal dialog, open for as long as it is drawn. Escape closes it, and the focus goes back to where it was. */
export function Dialog({ title, wide, onClose, children }: Props) {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const opener = document.activeElement;
    dialog.current?.showModal();
    return () => queueMicrotask(() => opener instanceof HTMLElement && opener.focus());
  }, []);
  return (
    <dialog ref={dialog} class={`dialog ${wide ? "wide" : ""}`} aria-label={title} onClose={onClose}>
      <h2>{title}</h2>
      {children}
      <IconButton class="dialog-close" icon={X} label="Close" onClick={onClose} />
    </dialog>
  );
}
