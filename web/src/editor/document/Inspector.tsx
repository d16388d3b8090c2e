import { Plus } from "lucide-preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { sentence } from "../../format";
import { Button, Ticked } from "../../ui";
import { around, type Placed } from "./blocks";
import { lookUp, parameters } from "./choices";
import { Floating } from "./Floating";
import type { DocumentSession } from "./session";
import { spelling } from "./tree";

type Props = { session: DocumentSession; chip: Placed; onClose(): void };

/** What a chip stands for, with its label or its argument to change, and a tool's details to add. */
export function Inspector({ session, chip: { node, pos }, onClose }: Props) {
  const { editor, vocabulary } = session;
  const form = useRef<HTMLFormElement>(null);
  useLayoutEffect(() => {
    // On a phone, focusing a field would bring up the keyboard over the card.
    const field = matchMedia("(pointer: fine)").matches && form.current?.querySelector("input");
    if (field) field.select();
    (field || form.current)?.focus();
  }, []);

  const isMention = node.type.name === "mention";
  const mentioned = isMention ? lookUp(vocabulary, node.attrs.ref) : undefined;
  const directive = vocabulary.directives.find(({ name }) => name === node.attrs.name?.toLowerCase());
  const attribute = isMention ? "label" : "argument";
  const $pos = editor.state.doc.resolve(pos);
  const leads = $pos.parentOffset === 0 && $pos.parent.type.name !== "argument" && around($pos);

  const apply: DocumentSession["apply"] = (make) => {
    onClose();
    session.apply(make);
  };
  const submit = (event: Event) => {
    event.preventDefault();
    const typed = form.current?.querySelector("input")?.value.trim();
    const value = typed || (isMention ? spelling(node.attrs.ref, node.attrs.path) : null);
    apply((tr) => value !== node.attrs[attribute] && tr.setNodeAttribute(pos, attribute, value));
    editor.commands.setTextSelection(pos + 1);
  };

  return (
    <Floating anchor={() => editor.view.coordsAtPos(pos, 1)} class="inspector" role="dialog" aria-label="Chip">
      <form
        ref={form}
        class="stack"
        tabIndex={-1}
        onSubmit={submit}
        onKeyDown={({ key }) => key === "Escape" && apply(() => {})}
      >
        <div>
          <strong class="verbatim">
            {isMention ? `@${spelling(node.attrs.ref, node.attrs.path)}` : `#${node.attrs.name}`}
          </strong>
          <p class="muted small">
            <Ticked
              text={(mentioned ?? directive)?.description ?? (isMention ? "A value that this document names." : "")}
            />
          </p>
        </div>
        {mentioned?.unready && (
          <p class="remark tone-warn">
            <span>
              Not set up yet. <Ticked text={sentence(mentioned.unready)} />
            </span>
          </p>
        )}
        {(isMention || directive?.example || node.attrs.argument) && (
          <label class="field">
            {isMention ? "Shown as" : "Value"}
            <input
              class="input"
              defaultValue={node.attrs[attribute] ?? ""}
              placeholder={directive?.example ?? undefined}
              maxLength={100}
              pattern={isMention ? "[^\\]]*" : "[^\\)]*"}
              title={`Any words without ${isMention ? "]" : ")"}`}
            />
          </label>
        )}
        {leads && (
          <div class="row">
            {parameters(editor.state, vocabulary).map(({ label, detail, kind, apply: add }) => (
              <Button small key={label} icon={Plus} title={detail} onClick={() => add && apply(add)}>
                {label}
                {kind && <span class="muted">{kind}</span>}
              </Button>
            ))}
          </div>
        )}
        <div class="row">
          <Button small kind="quiet" onClick={() => apply((tr) => tr.delete(pos, pos + 1))}>
            Remove
          </Button>
          <span class="grow" />
          <Button small kind="primary" type="submit">
            Done
          </Button>
        </div>
      </form>
    </Floating>
  );
}
