import type { Editor } from "@tiptap/core";
import { Fragment, Slice } from "@tiptap/pm/model";
import { NodeSelection } from "@tiptap/pm/state";
import { GripVertical } from "lucide-preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { around, current, type Placed } from "./blocks";
import { isStatement } from "./schema";

/** The grip beside the statement under the pointer, or else the caret. It drags the statement, and opens its menu. */
export function Handle({ editor: { view }, onMenu }: { editor: Editor; onMenu(statement: Placed): void }) {
  const grip = useRef<HTMLButtonElement>(null);
  const [hovered, setHovered] = useState<HTMLElement>();

  useEffect(() => {
    const hover = ({ target, pointerType }: PointerEvent) => {
      const element = (target as HTMLElement).closest<HTMLElement>(
        "[data-node=paragraph], [data-node=heading], [data-node=note], [data-node=code], [data-node=rule], .block",
      );
      // On its way to a paragraph's grip the pointer crosses the block around it.
      const isCrossing = (target as HTMLElement).matches(".inside, .block") && element?.dataset.node !== "decision";
      if (element && pointerType === "mouse")
        setHovered((old) => (isCrossing && element.contains(old ?? null) ? old : element));
    };
    const rest = () => setHovered(undefined);
    view.dom.addEventListener("pointermove", hover);
    view.dom.addEventListener("keydown", rest);
    return () => {
      view.dom.removeEventListener("pointermove", hover);
      view.dom.removeEventListener("keydown", rest);
    };
  }, [view]);

  const find = (): Placed | undefined => {
    if (!hovered?.isConnected) return current(view.state);
    const $pos = view.state.doc.resolve(view.posAtDOM(hovered, 0));
    const node = $pos.nodeAfter;
    return hovered.matches("hr") && node && isStatement(node) ? { node, pos: $pos.pos } : around($pos);
  };
  const statement = find();

  useLayoutEffect(() => {
    // Measuring waits for the frame's own layout, so that a keystroke does not pay for a second.
    const frame = requestAnimationFrame(() => {
      const [now, handle] = [find(), grip.current];
      const element = now && view.nodeDOM(now.pos);
      const sheet = handle?.offsetParent?.getBoundingClientRect();
      if (!handle || !sheet || !(element instanceof HTMLElement)) return;
      const { left, top } = element.getBoundingClientRect();
      handle.style.translate = `${left - sheet.left}px ${top - sheet.top}px`;
    });
    return () => cancelAnimationFrame(frame);
  });
  if (!statement) return null;

  const drag = ({ dataTransfer }: DragEvent) => {
    const selection = NodeSelection.create(view.state.doc, statement.pos);
    view.dispatch(view.state.tr.setSelection(selection));
    view.dragging = { slice: new Slice(Fragment.from(statement.node), 0, 0), move: true };
    dataTransfer?.setData("text/plain", statement.node.textContent);
    dataTransfer?.setDragImage(view.nodeDOM(statement.pos) as Element, 0, 0);
  };
  return (
    <button
      ref={grip}
      type="button"
      class="grip"
      draggable
      tabIndex={-1}
      aria-label="Move or change this"
      title="Drag to move, or click for more (Ctrl+.)"
      onDragStart={drag}
      onDragEnd={() => {
        view.dragging = null;
      }}
      onClick={() => onMenu(statement)}
    >
      <GripVertical />
    </button>
  );
}
