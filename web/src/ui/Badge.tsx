import { Ban, Check, CircleAlert, Hand, type LucideIcon, Unplug, X } from "lucide-preact";
import type { ComponentChildren } from "preact";
import type { RunStatus } from "../api/types";
import { Spinner } from "./Progress";

export type Tone = "neutral" | "accent" | "ok" | "warn" | "danger" | "info" | "model";

type Props = { tone?: Tone; icon?: LucideIcon; children: ComponentChildren };

export function Badge({ tone = "neutral", icon: Icon, children }: Props) {
  return (
    <span class={`badge tone-${tone}`}>
      {Icon && <Icon />}
      {children}
    </span>
  );
}

const STATUSES: Record<RunStatus, [words: string, tone: Tone, icon?: LucideIcon]> = {
  running: ["Running", "info"],
  waiting: ["Waiting", "warn", Hand],
  completed: ["Done", "ok", Check],
  reported: ["Gave up", "warn", CircleAlert],
  failed: ["Failed", "danger", X],
  invalid: ["Not run", "danger", X],
  cancelled: ["Stopped", "neutral", Ban],
  interrupted: ["Interrupted", "warn", Unplug],
};

/** A run's status, in everyday words. */
export function StatusBadge({ status }: { status: RunStatus }) {
  const [words, tone, icon] = STATUSES[status];
  return (
    <Badge tone={tone} icon={icon}>
      {!icon && <Spinner />}
      {words}
    </Badge>
  );
}
