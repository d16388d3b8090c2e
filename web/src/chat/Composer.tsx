/** Where a request is typed, and files are attached, dropped or pasted. */

import { ArrowUp } from "lucide-preact";
import type { ComponentChildren, RefObject } from "preact";
import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import { AttachButton, Attachments } from "../run/Attachments";
import { IconButton } from "../ui";

export type Message = { text: string; files: File[] };

export const NO_MESSAGE: Message = { text: "", files: [] };

type Props = {
  message: Message;
  field: RefObject<HTMLTextAreaElement | null>;
  placeholder: string;
  onChange(message: Message): void;
  onSend(): void;
  /** More buttons, beside the one that attaches. */
  children: ComponentChildren;
};

export function Composer({ message, field, placeholder, onChange, onSend, children }: Props) {
  const { text, files } = message;
  const [isDropping, setDropping] = useState(false);
  const attach = (more: Iterable<File>) => onChange({ text, files: [...files, ...more] });
  const isTouch = matchMedia("(pointer: coarse)").matches;

  useLayoutEffect(() => {
    if (!isTouch) field.current?.focus();
  }, [field, isTouch]);

  // A file that is dropped anywhere is attached, where the browser would leave the page to show it.
  useEffect(() => {
    const gone = new AbortController();
    for (const type of ["dragover", "dragleave", "drop"] as const) {
      const handle = (event: DragEvent) => {
        if (!event.dataTransfer?.types.includes("Files")) return;
        event.preventDefault();
        setDropping(type === "dragover");
        if (type === "drop") attach(event.dataTransfer.files);
      };
      addEventListener(type, handle, { signal: gone.signal });
    }
    return () => gone.abort();
  });

  const submit = (event: Event) => {
    event.preventDefault();
    if (text.trim()) onSend();
  };
  const paste = (event: ClipboardEvent) => {
    // Office programs copy a picture of a selection along with its text.
    if (!event.clipboardData?.files.length || event.clipboardData.types.includes("text/plain")) return;
    event.preventDefault();
    attach(event.clipboardData.files);
  };
  return (
    <form class={`composer ${isDropping ? "dropping" : ""}`} onSubmit={submit}>
      <Attachments
        names={files.map((file) => file.name)}
        onRemove={(i) => onChange({ text, files: files.toSpliced(i, 1) })}
      />
      <textarea
        ref={field}
        aria-label="Your request"
        dir="auto"
        placeholder={files.length > 0 ? "What should be done with this?" : placeholder}
        value={text}
        onInput={(event) => onChange({ text: event.currentTarget.value, files })}
        onKeyDown={(event) =>
          event.key === "Enter" && !event.shiftKey && !event.isComposing && !isTouch && submit(event)
        }
        onPaste={paste}
      />
      <div class="composer-tools">
        <AttachButton kind="quiet" onPick={attach} />
        {children}
        <IconButton type="submit" kind="primary" icon={ArrowUp} label="Send" disabled={!text.trim()} />
      </div>
    </form>
  );
}
