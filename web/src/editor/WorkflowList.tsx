import { FileCode2, FileText, Plus, Zap } from "lucide-preact";
import { useState } from "preact/hooks";
import { api } from "../api/client";
import { useAction, useResource } from "../api/hooks";
import { title } from "../format";
import { href, navigate } from "../router";
import { workflowTitle } from "../run/names";
import { Badge, Button, Dialog, Empty, Loading, Problem, Search, useTitle } from "../ui";
import { createFile } from "./api";
import { pathFor } from "./names";

/** A list longer than this gets a filter. */
const FEW = 8;

const STARTS = [
  { name: "Blank document", about: "Write the steps in your own words.", ending: ".idyllic", text: "" },
  {
    name: "Sort and answer",
    about: "An example with a decision and an approval.",
    ending: ".idyllic",
    text: `decision {
  case: @input is a complaint {
    Write an apology that says what happens next #approve.
  }

  otherwise {
    Answer it #briefly.
  }
}
`,
  },
  {
    name: "Sum up files",
    about: "An example that goes through the files you give it.",
    ending: ".idyllic",
    text: `for each file in @input.files #as(summaries) {
  Sum up @file in one sentence.
}

Group @summaries by subject.
`,
  },
  {
    name: "Script",
    about: "Exact steps in PromptScript, for programmers.",
    ending: ".pscript",
    text: 'outputText("Hello");\n',
  },
] as const;

function NewWorkflow({ onClose }: { onClose(): void }) {
  const [name, setName] = useState("");
  const [start, setStart] = useState<(typeof STARTS)[number]>(STARTS[0]);
  const action = useAction();
  const path = pathFor(name, start.ending);
  const create = (event: Event) => {
    event.preventDefault();
    action.run(async () => navigate(href("workflows", (await createFile(path, start.text)).path)));
  };
  return (
    <Dialog title="New workflow" onClose={onClose}>
      <form class="stack" onSubmit={create}>
        <label class="field">
          Name
          <input
            class="input"
            placeholder="Weekly report"
            maxLength={120}
            value={name}
            onInput={(event) => setName(event.currentTarget.value)}
          />
        </label>
        <div class="starts" role="radiogroup" aria-label="Start from">
          {STARTS.map((it) => (
            <label key={it.name}>
              <input type="radio" name="start" checked={it === start} onChange={() => setStart(it)} />
              <strong>{it.name}</strong>
              <span class="muted small">{it.about}</span>
            </label>
          ))}
        </div>
        <Problem error={action.error} />
        <div class="row">
          <span class="grow muted small clip">{path}</span>
          <Button type="submit" kind="primary" busy={action.busy} disabled={!path}>
            Create
          </Button>
        </div>
      </form>
    </Dialog>
  );
}

/** The project's workflows, and the way to a new one. */
export function WorkflowList() {
  useTitle("Workflows");
  const { data: files, error } = useResource("workflows", api.workflows);
  const { data: triggers = [] } = useResource("triggers", api.triggers);
  const [filter, setFilter] = useState("");
  const [isCreating, setCreating] = useState(false);
  const shown = files?.filter(({ path }) =>
    `${workflowTitle(path)} ${path}`.toLowerCase().includes(filter.toLowerCase()),
  );
  const create = (
    <Button kind="primary" icon={Plus} onClick={() => setCreating(true)}>
      New workflow
    </Button>
  );
  return (
    <div class="page stack">
      <div class="row">
        <h1 class="grow">Workflows</h1>
        {files?.length !== 0 && create}
      </div>
      <Problem error={error} />
      {!files && !error && <Loading />}
      {files?.length === 0 && (
        <Empty icon={FileText} title="Write your first workflow">
          <p>A workflow is a document: each paragraph is a step, in your own words, and it runs from top to bottom.</p>
          {create}
        </Empty>
      )}
      {files && files.length > FEW && <Search label="Find a workflow" value={filter} onChange={setFilter} />}
      {filter && shown?.length === 0 && <p class="muted">No workflow has that in its name.</p>}
      <ul class="plain-list workflows">
        {shown?.map(({ path, language }) => {
          const trigger = triggers.find(
            ({ workflow }) => workflow.replace(/\.json$/, "") === path.replace(/\.json$/, ""),
          );
          return (
            <li key={path}>
              <a class="card" href={href("workflows", path)}>
                <span class={`workflow-icon tone-${language === "script" ? "info" : "accent"}`}>
                  {language === "script" ? <FileCode2 /> : <FileText />}
                </span>
                <strong class="clip">{workflowTitle(path)}</strong>
                <span class="muted small clip">{path}</span>
                {trigger && (
                  <Badge tone={trigger.problem ? "danger" : "warn"} icon={Zap}>
                    <span class="clip">
                      {trigger.problem ? "Needs attention" : title(String(trigger.params.when ?? trigger.event))}
                    </span>
                  </Badge>
                )}
              </a>
            </li>
          );
        })}
      </ul>
      {isCreating && <NewWorkflow onClose={() => setCreating(false)} />}
    </div>
  );
}
