import { ENDING } from "../run/names";

/** The file for a name that a person typed. A slash makes a folder. */
export function pathFor(name: string, ending: string): string {
  const words = (part: string) =>
    part
      .toLowerCase()
      .match(/[\p{L}\p{M}\p{N}_]+/gu)
      ?.join("-") ?? [];
  const stem = name.replace(ENDING, "").split("/").flatMap(words).join("/");
  return stem && stem + ending;
}
