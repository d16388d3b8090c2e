import { Inbox as InboxIcon } from "lucide-preact";
import { api } from "../api/client";
import { useResource } from "../api/hooks";
import { href } from "../router";
import { isSaved, runTitle } from "../run/names";
import { WaitCard } from "../run/WaitCard";
import { Empty, Loading, Paged, Problem } from "../ui";

/** A link to the run that asks, by its workflow or else its request. */
function Origin({ run, workflow }: { run: string; workflow: string }) {
  const prompt = useResource(run, async () => (isSaved(workflow) ? "" : (await api.run(run)).prompt)).data;
  return (
    <a class="origin small clip" href={href("runs", run)}>
      {prompt === undefined ? "…" : runTitle({ workflow, prompt })}
    </a>
  );
}

/** Every question that waits for a person. */
export function Inbox() {
  const { data: waits, error } = useResource("waits", api.waits, { live: true, every: 3000 });
  if (!waits) return error ? <Problem error={error} /> : <Loading />;
  if (waits.length === 0) {
    return (
      <Empty icon={InboxIcon} title="Nothing is waiting for you">
        <p>When a workflow needs an approval or an answer, it pauses and asks here. It can wait for days.</p>
      </Empty>
    );
  }
  return (
    <div class="stack">
      <Paged items={waits} size={20}>
        {(wait) => (
          <WaitCard key={wait.id} wait={wait}>
            <Origin run={wait.run} workflow={wait.workflow} />
          </WaitCard>
        )}
      </Paged>
    </div>
  );
}
