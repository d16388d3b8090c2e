/** What surrounds either editor: the file's name and state, saving, running, and the run's panel. */

import { ArrowLeft, CircleAlert, Play, SlidersHorizontal, TriangleAlert, X } from "lucide-preact";
import type { ComponentChildren, RefObject } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { ApiError, api } from "../api/client";
import { useAction } from "../api/hooks";
import type { Run, Start, WorkflowFile } from "../api/types";
import { count } from "../format";
import { href } from "../router";
import { workflowTitle } from "../run/names";
import { RunDialog } from "../run/RunDialog";
import { RunView } from "../run/RunView";
import { Store, useStore } from "../store";
import { Button, IconButton, Notice, Problem } from "../ui";
import type { Opened } from "./api";
import { EventDialog } from "./EventDialog";
import type { Session, Status } from "./session";

/** The codes with which a run is refused for want of something that the dialog asks for. */
const WANTS_INPUT = ["missing-input", "missing-parameter"];
const OPENING = new Store<Status>({ isDirty: false, problems: [] });

/** A session that lives in an element for as long as the component does. */
export function useSession<S extends Session<unknown>>(
  open: (host: HTMLElement) => S,
): [RefObject<HTMLDivElement | null>, S | undefined] {
  const host = useRef<HTMLDivElement>(null);
  const [session, setSession] = useState<S>();
  useLayoutEffect(() => {
    const opened = open(host.current as HTMLElement);
    setSession(opened);
    return () => opened.close();
  }, []);
  return [host, session];
}

type Props = {
  opened: Opened;
  session: Session<unknown> | undefined;
  tools: ComponentChildren;
  notices?: ComponentChildren;
  /** Takes the place of the run's panel, and holds back saving and running, while the writer has to decide. */
  question?: ComponentChildren;
  onSaved?(): void;
  onRun?(run: string | undefined): void;
  children: ComponentChildren;
};

export function Frame({
  opened: { path, language },
  session,
  tools,
  notices,
  question,
  onSaved,
  onRun,
  children,
}: Props) {
  const { isDirty, problems, notice } = useStore(session?.status ?? OPENING);
  const action = useAction();
  const [run, setRun] = useState<string>();
  // Run gives a workflow what it was last given, so that trying a change takes one key.
  const [given, setGiven] = useState<[Start, File[]]>();
  const [asking, setAsking] = useState<{ events: string[] } | WorkflowFile>();

  const show = (run: string | undefined) => {
    setRun(run);
    onRun?.(run);
  };
  const afterSaving = (next: () => unknown, mayOverlap = false) =>
    !question && action.run(async () => (await session?.save()) && next(), { mayOverlap });
  const save = () => afterSaving(() => onSaved?.(), true);
  const eventsOf = async () => [
    ...new Set((await api.check({ workflow: path })).can?.watches.map(({ event }) => event)),
  ];
  const ask = async (events: string[]) => {
    const listed = events.length > 0 ? { events } : (await api.workflows()).find((file) => file.path === path);
    setAsking(listed ?? { path, language, name: null });
  };
  const start = (inputs = given) =>
    afterSaving(async () => {
      const events = inputs ? [] : await eventsOf();
      if (events.length > 0) return ask(events);
      try {
        show(((await api.start({ ...inputs?.[0], workflow: path }, inputs?.[1])) as Run).run);
      } catch (error) {
        if (inputs !== given || !WANTS_INPUT.includes(ApiError.from(error).code)) throw error;
        await ask([]);
      }
    });
  const startWith = (inputs: Start, files: File[] = []) => {
    setGiven([inputs, files]);
    start([inputs, files]);
  };

  // A plain effect waits for the next frame, and until then a key would meet a question that has been answered.
  useLayoutEffect(() => {
    const shortcut = (event: KeyboardEvent) => {
      const command = (event.ctrlKey || event.metaKey) && !asking && { s: save, S: save, Enter: start }[event.key];
      if (!command) return;
      event.preventDefault();
      event.stopPropagation();
      if (!event.repeat) command();
    };
    addEventListener("keydown", shortcut, true);
    return () => removeEventListener("keydown", shortcut, true);
  });

  const errors = problems.filter(({ severity }) => severity === "error").length;
  const warnings = problems.filter(({ severity }) => severity === "warning").length;
  const [amount, noun] = (errors ? count(errors, "problem") : count(warnings, "warning")).split(" ");
  const discard = () => {
    session?.discard();
    session?.report({ notice: undefined });
  };
  return (
    <div class="editor">
      <header class="editor-head">
        <a class="button quiet icon" href={href("workflows")} aria-label="All workflows" title="All workflows">
          <ArrowLeft />
        </a>
        <div class="editor-name">
          <h1 class="clip" title={path}>
            {workflowTitle(path)}
          </h1>
          <span class="muted small clip" role="status">
            {isDirty ? "Unsaved changes" : "Saved"}
          </span>
        </div>
        <div class="editor-tools" role="toolbar" aria-label="Editing" inert={Boolean(question)}>
          {tools}
          {errors + warnings > 0 && (
            <Button
              kind="quiet"
              class={`editor-problems tone-${errors ? "danger" : "warn"}`}
              icon={errors ? CircleAlert : TriangleAlert}
              onClick={() => session?.showProblem()}
            >
              {amount} <span>{noun}</span>
            </Button>
          )}
        </div>
        <div class="editor-actions" inert={Boolean(question)}>
          <Button onClick={save} title="Save (Ctrl+S)">
            Save
          </Button>
          <IconButton
            icon={SlidersHorizontal}
            label="Run with…"
            onClick={() => afterSaving(async () => ask(await eventsOf()))}
          />
          <Button
            kind="primary"
            icon={Play}
            busy={action.busy}
            onClick={() => start()}
            title="Save and run (Ctrl+Enter)"
          >
            Run
          </Button>
        </div>
      </header>
      <div class="editor-notices">
        {notices}
        {notice && (
          <Notice>
            <div class="row" role="status">
              <span class="grow">{notice.text}</span>
              {notice.canDiscard && (
                <Button small onClick={discard}>
                  Discard them
                </Button>
              )}
            </div>
          </Notice>
        )}
        <Problem error={action.error} />
      </div>
      <div class="editor-body">{children}</div>
      {question}
      {run && (
        <section class="editor-panel" aria-label="Run" hidden={Boolean(question)}>
          <IconButton
            class="editor-panel-close"
            small
            icon={X}
            label="Hide the results"
            onClick={() => show(undefined)}
          />
          <RunView key={run} run={run} />
        </section>
      )}
      {asking &&
        ("events" in asking ? (
          <EventDialog events={asking.events} onStart={startWith} onClose={() => setAsking(undefined)} />
        ) : (
          <RunDialog workflow={asking} onStart={startWith} onClose={() => setAsking(undefined)} />
        ))}
    </div>
  );
}
