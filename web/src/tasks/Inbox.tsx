import { Inbox as InboxIcon } from "lucide-preact";
import { api } from "../api/client";
import { useResource } from "../api/hooks";
import { href } from "../router";
import { isSaved, workflowTitle } from "../run/names";
import { WaitCard } from "../run/WaitCard";
import { Empty, Loading, Paged, Problem } from "../ui";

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
            <a class="small" href={href("runs", wait.run)}>
              {isSaved(wait.workflow) ? workflowTitle(wait.workflow) : "See the steps"}
            </a>
          </WaitCard>
        )}
      </Paged>
    </div>
  );
}
