import { FilePen } from "lucide-preact";
import { Empty } from "../ui";

/** The screen for `#/workflows`, where `path` is empty, and `#/workflows/PATH`. */
export default function Workflows({ path }: { path: string }) {
  return <Empty icon={FilePen} title={path || "Workflows"} />;
}
