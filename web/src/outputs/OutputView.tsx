/** Shows each type of output as itself. */

import { ExternalLink, MapPin } from "lucide-preact";
import { useMemo } from "preact/hooks";
import type { Json, Output } from "../api/types";
import { asText, isObject } from "../format";
import { Code, Markdown, SafeLink } from "../ui";
import { FileView } from "./FileView";
import { HtmlView } from "./HtmlView";
import { JsonView } from "./JsonView";
import "./outputs.css";

const FILE_TYPES = ["file", "image", "document", "audio", "video", "binary"];

type Shown = Output & { language?: string };

/** What JSON stands for, if it is a module's result, a journal's file, or says its own type. */
function unwrap({ type, value }: Shown): Shown {
  if (!isObject(value)) return { type, value };
  const { $file, $result, metadata } = value;
  if (isObject($file)) return { type: asText($file.kind), value: asText($file.path) };
  if (isObject($result)) return unwrap({ type: asText($result.type), value: $result.output ?? $result.error ?? null });
  const language = [value.language, isObject(metadata) && metadata.language].find((name) => typeof name === "string");
  if (value.type === "map_link" && typeof value.url === "string") return { type: "map_link", value: value.url };
  if ((value.type === "code" || value.type === "html") && typeof value.content === "string") {
    return { type: value.type, value: value.content, language };
  }
  if (value.success === true && typeof value.type === "string" && value.output !== undefined && "metadata" in value) {
    return { type: value.type, value: value.output, language };
  }
  return { type, value };
}

function MapLink({ url, place }: { url: string; place?: string }) {
  return (
    <SafeLink to={url} class="card tile">
      <span class="tile-icon">
        <MapPin />
      </span>
      <span class="grow">
        <strong>Open the map</strong>
        <span class="muted small clip">{place ?? url.replace(/^https?:\/\/(www\.)?/, "")}</span>
      </span>
      <ExternalLink />
    </SafeLink>
  );
}

function draw(run: string, { type, value, language }: Shown) {
  if (type === "coordinates" && isObject(value) && typeof value.lat === "number" && typeof value.lon === "number") {
    const { lat, lon } = value;
    return <MapLink url={`https://www.openstreetmap.org/?mlat=${lat}&mlon=${lon}`} place={`${lat}, ${lon}`} />;
  }
  if (typeof value !== "string") return <JsonView value={value} />;
  if (FILE_TYPES.includes(type)) return <FileView run={run} path={value} type={type} />;
  if (type === "code") return <Code text={value} language={language} />;
  if (type === "html") return <HtmlView html={value} />;
  if (type === "map_link") return <MapLink url={value} />;
  return <Markdown text={value} />;
}

/** One output of a run. Its files are fetched from that run. */
export function OutputView({ run, output }: { run: string; output: Output }) {
  const { type, value } = output;
  return useMemo(() => draw(run, unwrap({ type, value })), [run, type, value]);
}

/** A value from a run's trace, where nothing says its type. */
export function ValueView({ run, value }: { run: string; value: Json }) {
  return <OutputView run={run} output={{ type: typeof value === "string" ? "text" : "json", value }} />;
}
