import { Play } from "lucide-preact";
import { useState } from "preact/hooks";
import type { Fault, Start } from "../api/types";
import { title } from "../format";
import { parseJson } from "../json";
import { Button, Dialog, Problem } from "../ui";

type Props = { events: string[]; onStart(start: Start): void; onClose(): void };

/** Asks for an event to try a workflow's watch on, without waiting for a real one. */
export function EventDialog({ events, onStart, onClose }: Props) {
  const [event, setEvent] = useState(events[0] ?? "");
  const [mistake, setMistake] = useState<Fault>();

  const submit = (submitted: SubmitEvent & { currentTarget: HTMLFormElement }) => {
    submitted.preventDefault();
    const form = new FormData(submitted.currentTarget);
    const [text = "", chat] = ["data", "chat"].map((name) => form.get(name)?.toString().trim());
    try {
      const data = text.startsWith("{") ? parseJson(text) : text ? { text } : {};
      onStart(event ? { event: { event, chat: chat || null, data } } : {});
      onClose();
    } catch (error) {
      setMistake({ code: "invalid-json", message: "That is not valid JSON.", hint: (error as Error).message });
    }
  };

  return (
    <Dialog title="Try it now" onClose={onClose}>
      <form class="stack" onSubmit={submit}>
        <label class="field">
          Act as if this had happened
          <select class="input" value={event} onChange={({ currentTarget }) => setEvent(currentTarget.value)}>
            {events.map((name) => (
              <option key={name} value={name}>
                {name === "time" ? "The time has come" : title(name)}
              </option>
            ))}
            <option value="">Nothing: run only what waits for no event</option>
          </select>
        </label>
        {event && event !== "time" && (
          <>
            <label class="field">
              Its text, or all of its data as JSON
              <textarea class="input" name="data" rows={3} />
            </label>
            <label class="field">
              The chat that replies go to, if there is one
              <input class="input" name="chat" />
            </label>
          </>
        )}
        <Problem error={mistake} />
        <div class="row">
          <span class="grow muted small">This is a real run: what it sends is sent.</span>
          <Button type="submit" kind="primary" icon={Play}>
            Run
          </Button>
        </div>
      </form>
    </Dialog>
  );
}
