/** What is running, what waits for a person, and what will start by itself. */

import { X } from "lucide-preact";
import { api } from "../api/client";
import { useResource } from "../api/hooks";
import { href } from "../router";
import { IconButton, useTitle } from "../ui";
import { Inbox } from "./Inbox";
import { taskPanel } from "./panel";
import { LiveRuns, Runs } from "./Runs";
import { Triggers } from "./Triggers";
import "./tasks.css";

const TABS = { "": "Runs", inbox: "Inbox", triggers: "Triggers" };

export function TaskManager({ tab, waiting }: { tab: string; waiting: number }) {
  useTitle("Task Manager");
  return (
    <div class="page tasks">
      <h1>Task Manager</h1>
      <nav class="tabs" aria-label="Task Manager">
        {Object.entries(TABS).map(([name, words]) => (
          <a key={name} href={name ? href("tasks", name) : href("tasks")} aria-current={name === tab && "page"}>
            {words} {name === "inbox" && waiting > 0 && <span class="badge tone-warn">{waiting}</span>}
          </a>
        ))}
      </nav>
      {tab === "inbox" ? <Inbox /> : tab === "triggers" ? <Triggers /> : <Runs />}
    </div>
  );
}

/** The live part of the Task Manager, beside the screen on which a workflow asked for it. */
export function TaskPanel() {
  const runs = useResource("runs", () => api.runs(50), { live: true, every: 3000 }).data;
  const close = () => taskPanel.set(false);
  return (
    <aside
      class="task-panel tasks stack"
      aria-label="Task Manager"
      onKeyDown={(event) => event.key === "Escape" && close()}
    >
      <header class="row">
        <h2 class="grow">Task Manager</h2>
        <a class="button quiet small" href={href("tasks")}>
          Open in full
        </a>
        <IconButton icon={X} label="Close the Task Manager" onClick={close} />
      </header>
      {runs && <LiveRuns runs={runs} />}
    </aside>
  );
}
