import { CircleAlert, Info, TriangleAlert } from "lucide-preact";
import type { ComponentChildren } from "preact";
import type { Diagnostic, Fault } from "../api/types";
import { sentence } from "../format";

const ICONS = { danger: CircleAlert, warn: TriangleAlert, info: Info, neutral: Info };
type Tone = keyof typeof ICONS;

export function Notice({ tone = "info", children }: { tone?: Tone; children: ComponentChildren }) {
  const Icon = ICONS[tone];
  return (
    <div class={`notice tone-${tone}`} role={tone === "danger" ? "alert" : undefined}>
      <Icon />
      <div class="grow">{children}</div>
    </div>
  );
}

/** One of the runtime's messages, with what is between its backticks set as code. */
export function Ticked({ text }: { text: string }) {
  return <>{text.split(/`([^`\n]+)`/).map((part, i) => (i % 2 ? <code key={i}>{part}</code> : part))}</>;
}

type Trouble = Fault & { line?: number | null; diagnostics?: Diagnostic[] };

/** An error or a diagnostic, with its hint. It shows nothing if there is none. */
export function Problem({ error, tone = "danger" }: { error: Trouble | null | undefined; tone?: Tone }) {
  if (!error) return null;
  const errors = error.diagnostics?.filter((diagnostic) => diagnostic.severity === "error") ?? [];
  return (
    <Notice tone={tone}>
      {(errors.length > 0 ? errors.slice(0, 10) : [error]).map(({ message, hint, line }) => (
        <div class="problem verbatim" key={`${line} ${message}`}>
          <p>
            <Ticked text={sentence(message)} />
            {line ? <span class="muted"> (line {line})</span> : null}
          </p>
          {hint && (
            <p class="muted">
              <Ticked text={sentence(hint)} />
            </p>
          )}
        </div>
      ))}
    </Notice>
  );
}
