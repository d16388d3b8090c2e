/** Asks for what a saved workflow takes, before it runs. */

import { Play } from "lucide-preact";
import { useState } from "preact/hooks";
import { api } from "../api/client";
import { useResource } from "../api/hooks";
import type { Json, Param, Start, WorkflowFile } from "../api/types";
import { asText, title } from "../format";
import { parseJson } from "../json";
import { Button, Dialog, Loading, Problem } from "../ui";
import { AttachButton, Attachments } from "./Attachments";
import { Effects } from "./Effects";
import { workflowTitle } from "./names";

const TEXTS = ["text", "code", "html", "map_link"];
const FILES = ["file", "image", "document", "audio", "video", "binary"];

/** What was typed, as the type that is wanted. Where it is not of that type, the server says so. */
function typed(text: string, type: string): Json {
  try {
    return TEXTS.includes(type) ? text : parseJson(text);
  } catch {
    return type === "list" ? text.split(",").map((item) => item.trim()) : text;
  }
}

const shownDefault = (param: Param) => (param.default === null ? "" : asText(param.default));

function ParamField({ param }: { param: Param }) {
  const { type, required, min, max } = param;
  const given = shownDefault(param);
  const shared = { class: "input", name: `param ${param.name}`, required };
  const choices = type === "boolean" ? [true, false] : param.choices;
  const isNumber = type === "number" || type === "integer";
  return (
    // biome-ignore lint/a11y/noLabelWithoutControl: The control is one of those below.
    <label class="field">
      <span>
        {title(param.name)} <span class="muted small">{param.description}</span>
      </span>
      {choices.length > 0 ? (
        <select {...shared}>
          {given === "" && <option value="" />}
          {choices.map((choice) => (
            <option key={asText(choice)} value={asText(choice)} selected={asText(choice) === given}>
              {typeof choice === "boolean" ? (choice ? "Yes" : "No") : asText(choice)}
            </option>
          ))}
        </select>
      ) : isNumber ? (
        <input
          {...shared}
          type="number"
          step={type === "integer" ? 1 : "any"}
          min={min ?? ""}
          max={max ?? ""}
          defaultValue={given}
        />
      ) : given.includes("\n") ? (
        <textarea {...shared} rows={3} defaultValue={given} />
      ) : (
        <input {...shared} defaultValue={given} />
      )}
    </label>
  );
}

type Props = { workflow: WorkflowFile; onStart(start: Start, files: File[]): void; onClose(): void };

export function RunDialog({ workflow, onStart, onClose }: Props) {
  const [files, setFiles] = useState<File[]>([]);
  const { data, error } = useResource(workflow.path, async () => {
    const [checked, offers] = await Promise.all([
      api.check({ workflow: workflow.path }),
      workflow.name ? api.modules() : [],
    ]);
    return { ...checked, offer: offers.find((offer) => offer.module === workflow.name) };
  });
  const { offer, can, diagnostics = [] } = data ?? {};
  const mistake = diagnostics.find((diagnostic) => diagnostic.severity === "error");
  const takes = offer?.input ?? ["any"];
  const takesFiles = takes.some((type) => type === "any" || FILES.includes(type));
  const takesWords = takes.some((type) => !FILES.includes(type));
  const takesData = takesWords && !takes.some((type) => type === "any" || TEXTS.includes(type));

  const submit = (event: SubmitEvent & { currentTarget: HTMLFormElement }) => {
    event.preventDefault();
    const form = new FormData(event.currentTarget);
    const field = (name: string) => String(form.get(name) ?? "");
    // A default is not sent back, since reading it from its field could change its type.
    const filled = (offer?.params ?? []).filter((it) => !["", shownDefault(it)].includes(field(`param ${it.name}`)));
    const params = Object.fromEntries(filled.map(({ name, type }) => [name, typed(field(`param ${name}`), type)]));
    const input = takesData ? { input: typed(field("input"), "json") } : { prompt: field("input") };
    onStart({ workflow: workflow.path, params, ...input }, files);
    onClose();
  };

  return (
    <Dialog title={`Run “${workflowTitle(workflow)}”`} onClose={onClose}>
      {error || mistake ? (
        <Problem error={error ?? (mistake && { ...mistake, diagnostics })} />
      ) : !data ? (
        <Loading />
      ) : (
        <form class="stack" onSubmit={submit}>
          {offer?.description && <p class="muted">{offer.description}</p>}
          {takesWords && (
            <label class="field">
              {takesData ? "Data, as JSON" : offer ? "Text to work on" : "Text to work on, if it needs any"}
              <textarea class="input" name="input" rows={3} required={takesData} />
            </label>
          )}
          {offer?.params.map((param) => (
            <ParamField key={param.name} param={param} />
          ))}
          <Attachments names={files.map((file) => file.name)} onRemove={(i) => setFiles(files.toSpliced(i, 1))} />
          {can && <Effects can={can} />}
          <div class="row">
            <span class="grow">{takesFiles && <AttachButton onPick={(more) => setFiles([...files, ...more])} />}</span>
            <Button type="submit" kind="primary" icon={Play}>
              Run
            </Button>
          </div>
        </form>
      )}
    </Dialog>
  );
}
