/** JSON for people: records as a table, an object as its fields, and anything deeper as it is written. */

import { Braces, Table2 } from "lucide-preact";
import { useMemo, useState } from "preact/hooks";
import type { Json, JsonObject } from "../api/types";
import { asText, count, isObject } from "../format";
import { Button, Code } from "../ui";

/** How many rows are drawn at first, and how many more on each request. */
const PAGE = 100;
const MOST_COLUMNS = 40;

type Table = { head: string[] | null; rows: (Json | undefined)[][] };

/** The journal's form of a file is shown as its path. */
function plain(_key: string, value: Json): Json {
  return isObject(value) && isObject(value.$file) ? (value.$file.path ?? null) : value;
}

const isFlat = (value: Json) => typeof plain("", value) !== "object" || value === null;
const isShallow = (value: Json) => isFlat(value) || (Array.isArray(value) && value.every(isFlat));

function tabulate(value: Json): Table | null {
  if (isObject(value)) {
    const rows = Object.entries(value);
    return rows.length > 0 && rows.every(([, field]) => isShallow(field)) ? { head: null, rows } : null;
  }
  if (!Array.isArray(value) || value.length === 0) return null;
  if (value.every(isFlat)) return { head: null, rows: value.map((item) => [item]) };
  if (!value.every((item): item is JsonObject => isObject(item))) return null;
  const head = [...new Set(value.flatMap((record) => Object.keys(record)))];
  if (head.length === 0 || head.length > MOST_COLUMNS) return null;
  return { head, rows: value.map((record) => head.map((key) => (Object.hasOwn(record, key) ? record[key] : null))) };
}

function cellText(value: Json | undefined): string {
  if (value === null || value === undefined) return "";
  return Array.isArray(value) && value.every(isFlat) ? value.map(cellText).join(", ") : asText(plain("", value));
}

function Rows({ head, rows }: Table) {
  const align = head?.map((_, i) =>
    rows.every((row) => ["number", "bigint"].includes(typeof (row[i] ?? 0))) ? "right" : undefined,
  );
  return (
    <div class={`table ${head ? "" : "fields"}`}>
      <table>
        {head && (
          <thead>
            <tr>
              {head.map((name, i) => (
                <th key={name} style={{ textAlign: align?.[i] }}>
                  {name}
                </th>
              ))}
            </tr>
          </thead>
        )}
        <tbody>
          {rows.map((row, n) => (
            <tr key={n}>
              {row.map((cell, i) => (
                <td key={i} style={{ textAlign: align?.[i] }}>
                  {cellText(cell)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

export function JsonView({ value }: { value: Json }) {
  const table = useMemo(() => tabulate(value), [value]);
  const [raw, setRaw] = useState(false);
  const [shown, setShown] = useState(PAGE);
  if (isFlat(value)) return <p>{asText(plain("", value))}</p>;
  const json = () => <Code text={JSON.stringify(value, plain, 2)} language="json" />;
  if (!table) return json();
  return (
    <div class="data">
      {raw ? json() : <Rows head={table.head} rows={table.rows.slice(0, shown)} />}
      <div class="row small muted">
        <span class="grow">{Array.isArray(value) && count(value.length, "row")}</span>
        {!raw && table.rows.length > shown && (
          <Button kind="quiet" small onClick={() => setShown(shown + PAGE)}>
            Show more rows
          </Button>
        )}
        <Button kind="quiet" small icon={raw ? Table2 : Braces} onClick={() => setRaw(!raw)}>
          {raw ? "Table" : "JSON"}
        </Button>
      </div>
    </div>
  );
}
