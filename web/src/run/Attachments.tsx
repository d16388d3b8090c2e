import { Paperclip, X } from "lucide-preact";
import { useRef } from "preact/hooks";
import { Button, IconButton } from "../ui";
import "./run.css";

/** The names of attached files. With `onRemove` each can be taken off. */
export function Attachments({ names, onRemove }: { names: string[]; onRemove?(index: number): void }) {
  if (names.length === 0) return null;
  return (
    <ul class="attachments plain-list row" aria-label="Attached files">
      {names.map((name, i) => (
        <li key={i}>
          <Paperclip />
          <span class="clip">{name}</span>
          {onRemove && <IconButton small icon={X} label={`Remove ${name}`} onClick={() => onRemove(i)} />}
        </li>
      ))}
    </ul>
  );
}

/** A button that opens the browser's file picker. */
export function AttachButton({ kind, onPick }: { kind?: "quiet"; onPick(files: File[]): void }) {
  const input = useRef<HTMLInputElement>(null);
  const picked = ({ currentTarget }: { currentTarget: HTMLInputElement }) => {
    onPick([...(currentTarget.files ?? [])]);
    currentTarget.value = "";
  };
  return (
    <>
      <Button kind={kind} small icon={Paperclip} onClick={() => input.current?.click()}>
        Attach files
      </Button>
      <input ref={input} type="file" multiple hidden onChange={picked} />
    </>
  );
}
