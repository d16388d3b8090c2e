import { WandSparkles } from "lucide-preact";
import { useAction } from "../../api/hooks";
import { Button, Notice, Problem } from "../../ui";
import type { Opened } from "../api";
import { Frame, useSession } from "../Frame";
import { TextSession } from "./session";
import "./script.css";

/** A script, or a document that has to be mended as text. `onMended` lets that open as a document again. */
export default function TextEditor({ opened, onMended }: { opened: Opened; onMended(file: Opened): void }) {
  const [host, session] = useSession((parent) => new TextSession(opened, parent));
  const formatting = useAction();
  const isScript = opened.language === "script";
  const differs = opened.diagnostics.some(({ code }) => code === "text-differs");
  const format = () => session && formatting.run(() => session.format());
  // What was typed during the save is only in this editor, so it stays until that is saved too.
  const handOver = () => session?.written?.tree && !session.status.value.isDirty && onMended(session.written);
  const tools = (
    <Button kind="quiet" icon={WandSparkles} busy={formatting.busy} onClick={format}>
      <span>Format</span>
    </Button>
  );
  const notices = (
    <>
      {!isScript && (
        <Notice tone="warn">
          {differs
            ? "This text was changed outside the editor, and no longer says what the stored document does. Save it to make it the document."
            : "This document has a mistake that keeps it from opening. Mend what is underlined, then save."}
        </Notice>
      )}
      <Problem error={formatting.error} />
    </>
  );
  return (
    <Frame opened={opened} session={session} tools={tools} notices={notices} onSaved={handOver}>
      <div class="script" ref={host} />
    </Frame>
  );
}
