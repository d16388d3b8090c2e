/** The screens and the chats. On a phone it is a drawer. */

import { Activity, FileText, type LucideIcon, Monitor, Moon, SquarePen, Sun } from "lucide-preact";
import { useEffect, useRef } from "preact/hooks";
import { api } from "../api/client";
import { useResource } from "../api/hooks";
import { exchanges } from "../chat/exchanges";
import logo from "../logo.svg";
import { href } from "../router";
import { isSaved, workflowTitle } from "../run/names";
import { useStore } from "../store";
import { IconButton } from "../ui";
import { type Theme, theme } from "./theme";

const THEMES: [Theme, string, LucideIcon][] = [
  ["system", "Follow the system's theme", Monitor],
  ["light", "Light theme", Sun],
  ["dark", "Dark theme", Moon],
];

export function Brand() {
  return (
    <a class="brand" href={href()}>
      <img src={logo} alt="" width="24" height="24" /> PromptScript
    </a>
  );
}

function Chats({ current }: { current: string | undefined }) {
  const known = useResource("sessions", api.sessions, { live: true }).data ?? [];
  // A chat in which nothing has run yet is known only to this browser.
  const local = useStore(exchanges).filter(({ session }) => !known.some((chat) => chat.session === session));
  const chats = new Map(local.toReversed().map(({ session, said }) => [session, said]));
  for (const { session, title } of known)
    chats.set(session, isSaved(title) && !title.includes(" ") ? workflowTitle(title) : title);
  return (
    <nav class="chats" aria-label="Chats">
      <h2>Chats</h2>
      {chats.size === 0 && <p class="muted small">Your chats will be listed here.</p>}
      {[...chats].map(([session, title]) => (
        <a key={session} class="nav-link" href={href("chat", session)} aria-current={session === current && "page"}>
          <span class="clip">{title.slice(0, 120)}</span>
        </a>
      ))}
    </nav>
  );
}

type Props = { route: string[]; waiting: number; open: boolean; onClose(): void };

export function Sidebar({ route: [screen, id], waiting, open, onClose }: Props) {
  const chosen = useStore(theme);
  const sidebar = useRef<HTMLElement>(null);
  useEffect(() => {
    if (open) sidebar.current?.querySelector<HTMLElement>(".nav-link")?.focus();
  }, [open]);
  return (
    <>
      {open && <button type="button" class="scrim" aria-label="Close the menu" onClick={onClose} />}
      <aside
        ref={sidebar}
        class={`sidebar ${open ? "open" : ""}`}
        onKeyDown={(event) => event.key === "Escape" && onClose()}
        onClick={(event) => event.target instanceof Element && event.target.closest("a") && onClose()}
      >
        <Brand />
        <nav aria-label="Screens">
          <a class="nav-link" href={href()} aria-current={screen === undefined && "page"}>
            <SquarePen /> New chat
          </a>
          <a class="nav-link" href={href("workflows")} aria-current={screen === "workflows" && "page"}>
            <FileText /> Workflows
          </a>
          <a
            class="nav-link"
            href={waiting > 0 ? href("tasks", "inbox") : href("tasks")}
            aria-current={(screen === "tasks" || screen === "runs") && "page"}
          >
            <Activity /> <span class="grow">Task Manager</span>
            {waiting > 0 && (
              <span class="badge tone-warn">
                {waiting} <span class="visually-hidden">waiting for you</span>
              </span>
            )}
          </a>
        </nav>
        <Chats current={screen === "chat" ? id : undefined} />
        <div class="themes">
          {THEMES.map(([name, label, icon]) => (
            <IconButton
              key={name}
              small
              icon={icon}
              label={label}
              aria-pressed={name === chosen}
              onClick={() => theme.set(name)}
            />
          ))}
        </div>
      </aside>
    </>
  );
}
