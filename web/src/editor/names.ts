import { fileName, title } from "../format";

/** A workflow's path as words: `reports/weekly-sales.idyllic` is "Weekly sales". */
export function nameOf(path: string): string {
  return title(fileName(path).replace(/\.(pscript|idyllic|idyllic\.json)$/, ""));
}

/** The file for a name that a person typed. A slash makes a folder. */
export function pathFor(name: string, ending: string): string {
  const words = (part: string) =>
    part
      .toLowerCase()
      .match(/[\p{L}\p{M}\p{N}_]+/gu)
      ?.join("-") ?? [];
  const stem = name
    .replace(/\.(pscript|idyllic)$/, "")
    .split("/")
    .flatMap(words)
    .join("/");
  return stem && stem + ending;
}
