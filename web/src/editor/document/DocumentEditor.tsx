import { NodeSelection } from "@tiptap/pm/state";
import type { EditorProps, EditorView } from "@tiptap/pm/view";
import { AtSign, Braces, Hash, type LucideIcon, Plus, Redo2, Sparkles, Undo2 } from "lucide-preact";
import type { RefObject } from "preact";
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { useResource } from "../../api/hooks";
import { Store } from "../../store";
import { Button, IconButton, Problem } from "../../ui";
import { fetchVocabulary, type Opened } from "../api";
import { Frame, useSession } from "../Frame";
import { annotate } from "./annotations";
import { addCase, around, change, current } from "./blocks";
import { toggleDynamic } from "./keyboard";
import type { KeyHandler } from "./Menu";
import { Overlays, type Popup } from "./Overlays";
import { Changes, Proposing, type Request } from "./Proposing";
import { Results } from "./results";
import { DocumentSession, type Review } from "./session";
import type { Tree } from "./tree";
import "./document.css";

/** The least width, in pixels, that has room for results beside the text. */
const WIDE = 860;

/** The clicks and keys that open something over the document. */
function opening(popup: Store<Popup>, keys: RefObject<KeyHandler | undefined>, ask: () => void): EditorProps {
  const open = (view: EditorView, pos: number, what: Popup) => {
    view.dispatch(view.state.tr.setSelection(NodeSelection.create(view.state.doc, pos)));
    popup.set(what);
    return true;
  };
  return {
    handleKeyDown(view, event) {
      const { selection } = view.state;
      const [statement, isCommand] = [current(view.state), event.ctrlKey || event.metaKey];
      if (keys.current?.(event)) return true;
      if (event.key === "Enter" && selection instanceof NodeSelection && selection.node.isInline) {
        return open(view, selection.from, { chip: { node: selection.node, pos: selection.from } });
      }
      if (isCommand && event.key === "." && statement) return open(view, statement.pos, { statement });
      if (isCommand && event.key === "k") ask();
      return isCommand && event.key === "k";
    },
    handleClickOn: (view, _, node, pos) => node.isInline && !node.isText && open(view, pos, { chip: { node, pos } }),
    handleDOMEvents: {
      click(view, { target }) {
        const block = (target as Element).closest(".add-case")?.previousElementSibling;
        const decision = block && around(view.state.doc.resolve(view.posAtDOM(block, 0)));
        if (!decision) return false;
        change((tr) => addCase(tr, decision))(view.state, view.dispatch);
        view.focus();
        return true;
      },
    },
  };
}

function Tools({ session, popup, onAsk }: { session: DocumentSession; popup: Store<Popup>; onAsk(): void }) {
  const { commands, view } = session.editor;
  const type = (mark: string) => () =>
    session.apply((tr) => {
      const { nodeBefore, parent } = tr.selection.$from;
      if (parent.isTextblock) tr.insertText(nodeBefore && !nodeBefore.text?.endsWith(" ") ? ` ${mark}` : mark);
    });
  const tools: [LucideIcon, string, () => unknown][] = [
    [Undo2, "Undo", () => commands.undo()],
    [Redo2, "Redo", () => commands.redo()],
    [AtSign, "Mention data or a tool", type("@")],
    [Hash, "Add a setting", type("#")],
    [Braces, "Leave a value to the model", () => toggleDynamic(view.state, view.dispatch)],
    [Plus, "Add a block", () => popup.set("blocks")],
  ];
  return (
    <>
      {tools.map(([icon, label, run]) => (
        <IconButton
          key={label}
          icon={icon}
          label={label}
          onMouseDown={(event) => event.preventDefault()}
          onClick={() => {
            view.focus();
            run();
          }}
        />
      ))}
      <Button kind="quiet" icon={Sparkles} title="Ask the model for a change (Ctrl+K)" onClick={onAsk}>
        <span>Ask for a change</span>
      </Button>
    </>
  );
}

/** An Idyllic document, edited as its tree. */
export default function DocumentEditor({ opened, tree }: { opened: Opened; tree: Tree }) {
  const popup = useMemo(() => new Store<Popup>(undefined), []);
  const keys = useRef<KeyHandler | undefined>(undefined);
  const [request, setRequest] = useState<Request>();
  const [review, setReview] = useState<Review>();
  const [run, setRun] = useState<string>();
  const [isWide, setWide] = useState(false);
  const ask = () => setRequest({});
  const [host, session] = useSession((it) => new DocumentSession(opened, tree, it, opening(popup, keys, ask)));
  const { data: vocabulary, error } = useResource("vocabulary", fetchVocabulary);
  if (session && vocabulary) session.vocabulary = vocabulary;

  useEffect(() => {
    const body = host.current?.closest(".editor-body") as HTMLElement;
    const observer = new ResizeObserver(() => setWide(body.clientWidth >= WIDE));
    observer.observe(body);
    return () => observer.disconnect();
  }, []);
  const hasMargin = isWide && run !== undefined;
  useLayoutEffect(
    () => session?.editor.view.dispatch(annotate(session.editor.state.tr, { hasMargin })),
    [session, hasMargin],
  );
  // A proposal is made against the document as it stands, so that must hold still until it is decided.
  useLayoutEffect(() => {
    session?.editor.setEditable(!request, false);
    if (!request && matchMedia("(pointer: fine)").matches) session?.editor.view.focus();
  }, [session, request, run]);

  const close = () => {
    setRequest(undefined);
    setReview(undefined);
  };
  return (
    <Frame
      opened={opened}
      session={session}
      tools={session && <Tools session={session} popup={popup} onAsk={ask} />}
      notices={<Problem error={error} />}
      question={
        session && request && <Proposing {...{ session, request, review }} onReview={setReview} onClose={close} />
      }
      onRun={setRun}
    >
      <div class={`sheet ${hasMargin ? "has-margin" : ""}`} aria-busy={!vocabulary}>
        <div ref={host} hidden={review !== undefined} inert={request !== undefined} />
        {review && <Changes review={review} />}
        {session && !request && <Overlays session={session} popup={popup} keys={keys} onAsk={setRequest} />}
        {session && run && <Results key={run} session={session} run={run} />}
      </div>
    </Frame>
  );
}
