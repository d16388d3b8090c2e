import type { LucideIcon } from "lucide-preact";
import type { ComponentChildren } from "preact";

/** What a place shows while it has nothing: what will appear there, and how to make it. */
export function Empty({
  icon: Icon,
  title,
  children,
}: {
  icon: LucideIcon;
  title: string;
  children?: ComponentChildren;
}) {
  return (
    <div class="empty">
      <span class="empty-icon">
        <Icon />
      </span>
      <h2>{title}</h2>
      {children}
    </div>
  );
}
