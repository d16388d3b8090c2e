import { useResource } from "../api/hooks";
import { href } from "../router";
import { Loading, lazy, Problem, useTitle } from "../ui";
import { openFile } from "./api";
import { nameOf } from "./names";
import { WorkflowList } from "./WorkflowList";
import "./editor.css";

const DocumentEditor = lazy(() => import("./document/DocumentEditor"));
const TextEditor = lazy(() => import("./script/TextEditor"));

function File({ path }: { path: string }) {
  useTitle(nameOf(path));
  const { data: opened, error, reload } = useResource(path, () => openFile(path));
  if (opened?.tree) return <DocumentEditor opened={opened} tree={opened.tree} />;
  if (typeof opened?.text === "string") return <TextEditor opened={opened} onSaved={reload} />;
  const trouble = opened?.diagnostics[0] ?? error;
  if (!trouble) return <Loading />;
  return (
    <div class="page stack">
      <h1>{nameOf(path)}</h1>
      <Problem error={trouble} />
      <a href={href("workflows")}>All workflows</a>
    </div>
  );
}

/** The screen for `#/workflows`, where `path` is empty, and `#/workflows/PATH`. */
export default function Workflows({ path }: { path: string }) {
  return path ? <File key={path} path={path} /> : <WorkflowList />;
}
