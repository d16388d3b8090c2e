/** The frame around every screen. */

import { Compass, Menu, WifiOff } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useEffect, useErrorBoundary, useLayoutEffect, useRef, useState } from "preact/hooks";
import { listenForChanges, online } from "../api/changes";
import { api, refused, token } from "../api/client";
import { useResource } from "../api/hooks";
import { Chat } from "../chat/Chat";
import { href, useRoute } from "../router";
import { useStore } from "../store";
import { taskPanel } from "../tasks/panel";
import { TaskManager, TaskPanel } from "../tasks/TaskManager";
import { TraceScreen } from "../trace/TraceScreen";
import { Empty, IconButton, lazy, Problem } from "../ui";
import { Brand, Sidebar } from "./Sidebar";
import { SignIn } from "./SignIn";
import "./shell.css";

const Workflows = lazy(() => import("../editor"));

function Screen({ route: [screen, ...rest], waiting }: { route: string[]; waiting: number }) {
  const [first = ""] = rest;
  if (screen === undefined || screen === "chat") return <Chat key={first} session={first} />;
  if (screen === "tasks") return <TaskManager tab={first} waiting={waiting} />;
  if (screen === "runs" && first) return <TraceScreen key={first} run={first} />;
  if (screen === "workflows") return <Workflows path={rest.join("/")} />;
  return (
    <Empty icon={Compass} title="There is no such page">
      <a href={href()}>Start a new chat</a>
    </Empty>
  );
}

/** Keeps a fault in one screen from taking the rest of the app with it. */
function Boundary({ children }: { children: ComponentChildren }) {
  const [fault] = useErrorBoundary(reportError);
  if (!fault) return <>{children}</>;
  return (
    <div class="page">
      <Problem
        error={{ code: "unexpected", message: `This screen could not be drawn: ${fault}`, hint: "Reload the page." }}
      />
    </div>
  );
}

function Shell() {
  const route = useRoute();
  const [menuOpen, setMenuOpen] = useState(false);
  const [isOnline, panelOpen] = [useStore(online), useStore(taskPanel)];
  const waiting = useResource("waits", api.waits, { live: true, every: 10_000 }).data?.length ?? 0;
  const main = useRef<HTMLElement>(null);
  useEffect(listenForChanges, []);
  useLayoutEffect(() => {
    setMenuOpen(false);
    if (route[0] === "tasks") taskPanel.set(false);
  }, [route]);

  return (
    <div class="shell">
      <button type="button" class="button skip" onClick={() => main.current?.focus()}>
        Skip to the content
      </button>
      <header class="topbar">
        <IconButton icon={Menu} label="Menu" aria-expanded={menuOpen} onClick={() => setMenuOpen(true)} />
        <Brand />
        {waiting > 0 && (
          <a class="badge tone-warn" href={href("tasks", "inbox")}>
            {waiting} waiting
          </a>
        )}
      </header>
      <Sidebar route={route} waiting={waiting} open={menuOpen} onClose={() => setMenuOpen(false)} />
      <main ref={main} tabIndex={-1} inert={menuOpen}>
        <Boundary key={route[0]}>
          <Screen route={route} waiting={waiting} />
        </Boundary>
      </main>
      {panelOpen && <TaskPanel />}
      {!isOnline && (
        <p class="offline badge tone-warn" role="status">
          <WifiOff /> The connection is lost. Reconnecting…
        </p>
      )}
    </div>
  );
}

export function App() {
  const [current, isRefused] = [useStore(token), useStore(refused)];
  return current && !isRefused ? <Shell key={current} /> : <SignIn wasRefused={isRefused} />;
}
