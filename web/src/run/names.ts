/** What runs and workflows are called. */

import type { RunSummary, WorkflowFile } from "../api/types";
import { fileName, title } from "../format";

/** The endings of a script, a document and a document's tree. */
export const ENDING = /\.(pscript|idyllic|idyllic\.json)$/;

/** A workflow's file as words: `reports/weekly_sales.pscript` is "Weekly sales". */
export function workflowTitle(workflow: string | WorkflowFile): string {
  const name = typeof workflow === "string" ? workflow : (workflow.name ?? workflow.path);
  return title(
    fileName(name)
      .replace(ENDING, "")
      .replace(/^\((.*)\)$/, "$1"),
  );
}

/** Whether a run's workflow is a file of the project, and not a plan or a text that was sent. */
export function isSaved(workflow: string): boolean {
  return !workflow.startsWith("(") && ENDING.test(workflow);
}

/** A saved workflow's name, or else the request that was planned. */
export function runTitle({ workflow, prompt }: Pick<RunSummary, "workflow" | "prompt">): string {
  return isSaved(workflow) || !prompt.trim() ? workflowTitle(workflow) : prompt.trim().slice(0, 300);
}
