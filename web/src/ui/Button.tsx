import { Check, Copy, type LucideIcon } from "lucide-preact";
import type { ButtonHTMLAttributes } from "preact";
import { useState } from "preact/hooks";
import { Spinner } from "./Progress";

type Props = Omit<ButtonHTMLAttributes<HTMLButtonElement>, "icon"> & {
  kind?: "plain" | "primary" | "quiet" | "danger";
  small?: boolean;
  icon?: LucideIcon;
  /** Shows a spinner and ignores clicks. Unlike `disabled`, it keeps the keyboard's place. */
  busy?: boolean;
};

export function Button({ kind = "plain", small, icon: Icon, busy, children, onClick, ...rest }: Props) {
  return (
    <button
      type="button"
      aria-busy={busy}
      onClick={busy ? (event) => event.preventDefault() : onClick}
      {...rest}
      class={`button ${kind} ${small ? "small" : ""} ${rest.class ?? ""}`}
    >
      {busy ? <Spinner /> : Icon && <Icon />}
      {children}
    </button>
  );
}

/** A button that shows only its icon. `label` names it. */
export function IconButton({ label, ...rest }: Props & { label: string; icon: LucideIcon }) {
  return <Button kind="quiet" aria-label={label} title={label} {...rest} class={`icon ${rest.class ?? ""}`} />;
}

/** Copies a text. A page that is not secure has no clipboard, and gets no button. */
export function CopyButton({ text }: { text: string }) {
  const [copied, setCopied] = useState(false);
  const copy = async () => {
    await navigator.clipboard.writeText(text);
    setCopied(true);
    setTimeout(() => setCopied(false), 1500);
  };
  if (!navigator.clipboard) return null;
  return <IconButton small icon={copied ? Check : Copy} label={copied ? "Copied" : "Copy"} onClick={copy} />;
}
