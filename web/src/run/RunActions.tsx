import { CircleStop, Play, RotateCw } from "lucide-preact";
import { useState } from "preact/hooks";
import { changed } from "../api/changes";
import { api } from "../api/client";
import { useAction } from "../api/hooks";
import type { Run, RunStatus } from "../api/types";
import { Button, Dialog, Problem } from "../ui";
import { isLive } from "./useRun";

type Props = {
  run: string;
  status: RunStatus;
  kind?: "plain" | "quiet";
  /** Hears of the new run that a rerun starts. Without it there is no button for that. */
  onRerun?(run: Run): void;
};

/** The buttons that stop a run, resume it and run it again, as far as its status allows. */
export function RunActions({ run, status, kind = "plain", onRerun }: Props) {
  const action = useAction();
  const [dismissed, setDismissed] = useState<unknown>();
  const button = (words: string, icon: typeof Play, title: string, work: () => Promise<unknown>) => {
    const act = () => action.run(() => work().finally(() => changed(run)));
    return (
      <Button small kind={kind} icon={icon} title={title} busy={action.busy} onClick={act}>
        {words}
      </Button>
    );
  };
  const isOver = !isLive(status) && status !== "interrupted";
  return (
    <>
      {status === "interrupted" && button("Resume", Play, "Carry on from where it was cut off", () => api.resume(run))}
      {!isOver && button("Stop", CircleStop, "Cancel this run", () => api.cancel(run))}
      {isOver &&
        onRerun &&
        button("Rerun", RotateCw, "Run it again, repeating no step that succeeded", () => api.rerun(run).then(onRerun))}
      {action.error && action.error !== dismissed && (
        <Dialog title="That did not work" onClose={() => setDismissed(action.error)}>
          <Problem error={action.error} />
        </Dialog>
      )}
    </>
  );
}
