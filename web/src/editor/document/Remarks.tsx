import { CircleAlert, TriangleAlert } from "lucide-preact";
import { sentence } from "../../format";
import { Ticked } from "../../ui";
import type { Trouble } from "../api";

const ADD_DETAIL = "Click the tool’s chip, and add it there.";

/** The checker's hints say what to type in a text. These say what to do here instead. */
const HINTS: Record<string, string> = {
  "unknown-mention": "Remove the chip, or give a step above that name with #as.",
  "missing-argument": ADD_DETAIL,
  "missing-destination": ADD_DETAIL,
  "empty-case": "Say when this case applies.",
  "empty-decision": "Add a case.",
  "no-otherwise": "Type / in one of its cases, and choose Otherwise.",
  "single-case": "Add another case, or type / in this one and choose Otherwise.",
};

/** The problems of one statement. */
export function Remarks({ problems }: { problems: Trouble[] }) {
  return problems.map(({ severity, code, message, hint }) => (
    <p class={`remark tone-${severity === "error" ? "danger" : "warn"}`} key={message}>
      {severity === "error" ? <CircleAlert /> : <TriangleAlert />}
      <span>
        <Ticked text={sentence(message).replace(/(?<![.?])$/, ".")} />{" "}
        <span class="muted">
          <Ticked text={sentence(HINTS[code] ?? hint ?? "")} />
        </span>
      </span>
    </p>
  ));
}
