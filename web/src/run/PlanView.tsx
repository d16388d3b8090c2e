/** A plan: its steps, what it may do, and its script. */

import { Bookmark, ChevronRight, Route } from "lucide-preact";
import { useState } from "preact/hooks";
import { changed } from "../api/changes";
import { api } from "../api/client";
import { useAction } from "../api/hooks";
import type { Plan } from "../api/types";
import { title } from "../format";
import { href } from "../router";
import { Button, Code, Dialog, Notice, Problem } from "../ui";
import { Effects } from "./Effects";

/** A plan's offers in order, on one line. */
export function chainText(chain: string[]): string {
  return (
    chain
      .filter((offer, i) => offer !== chain[i - 1])
      .map(title)
      .join(" → ") || "Answer directly"
  );
}

function SavePlan({ plan, onClose }: { plan: Plan; onClose(): void }) {
  const [name, setName] = useState("");
  const [path, setPath] = useState<string>();
  const saving = useAction();
  const save = (event: Event) => {
    event.preventDefault();
    const spelt = name
      .trim()
      .toLowerCase()
      .replace(/[\s-]+/g, "_");
    saving.run(async () => {
      setPath((await api.savePlan(plan.id, spelt)).path);
      changed();
    });
  };
  return (
    <Dialog title="Save as a workflow" onClose={onClose}>
      {path ? (
        <Notice>
          Saved as <a href={href("workflows", path)}>{path}</a>. You can run it from any chat.
        </Notice>
      ) : (
        <form class="stack" onSubmit={save}>
          <p class="muted small">A saved workflow takes the same steps every time, with no planning.</p>
          <label class="field">
            Name
            <input class="input" required value={name} onInput={(event) => setName(event.currentTarget.value)} />
          </label>
          <Problem error={saving.error} />
          <div class="row">
            <Button type="submit" kind="primary" busy={saving.busy}>
              Save
            </Button>
          </div>
        </form>
      )}
    </Dialog>
  );
}

/** The plan that a run follows, folded to one line. */
export function PlanView({ plan }: { plan: Plan }) {
  const [open, setOpen] = useState(false);
  const [saving, setSaving] = useState(false);
  return (
    <details class="plan" onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <Route />
        <span class="clip">Plan: {chainText(plan.chain)}</span>
        <ChevronRight class="chevron" />
      </summary>
      {open && (
        <div class="card stack">
          <Effects can={plan.can} />
          <Code text={plan.script} language="pscript" />
          <div class="row">
            <Button small icon={Bookmark} onClick={() => setSaving(true)}>
              Save as a workflow
            </Button>
          </div>
        </div>
      )}
      {saving && <SavePlan plan={plan} onClose={() => setSaving(false)} />}
    </details>
  );
}
