import { useState } from "preact/hooks";
import { useResource } from "../api/hooks";
import { href } from "../router";
import { workflowTitle } from "../run/names";
import { Loading, lazy, Problem, useTitle } from "../ui";
import { type Opened, openFile } from "./api";
import { WorkflowList } from "./WorkflowList";
import "./editor.css";

const DocumentEditor = lazy(() => import("./document/DocumentEditor"));
const TextEditor = lazy(() => import("./script/TextEditor"));

function File({ path }: { path: string }) {
  useTitle(workflowTitle(path));
  const { data, error } = useResource(path, () => openFile(path));
  const [mended, setMended] = useState<Opened>();
  const opened = mended ?? data;
  if (opened?.tree) return <DocumentEditor opened={opened} tree={opened.tree} />;
  if (typeof opened?.text === "string") return <TextEditor opened={opened} onMended={setMended} />;
  const trouble = opened?.diagnostics[0] ?? error;
  if (!trouble) return <Loading />;
  return (
    <div class="page stack">
      <h1>{workflowTitle(path)}</h1>
      <Problem error={trouble} />
      <a href={href("workflows")}>All workflows</a>
    </div>
  );
}

/** The screen for `#/workflows`, where `path` is empty, and `#/workflows/PATH`. */
export default function Workflows({ path }: { path: string }) {
  return path ? <File key={path} path={path} /> : <WorkflowList />;
}
