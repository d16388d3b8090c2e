/** A run's file. It needs the token, so it is fetched and handed to the browser as a blob. */

import { Download, FileText, Maximize2 } from "lucide-preact";
import { useEffect, useMemo, useState } from "preact/hooks";
import { api } from "../api/client";
import { useAction, useResource } from "../api/hooks";
import { fileName, size } from "../format";
import { Button, Dialog, IconButton, Loading, Problem } from "../ui";

type Props = { run: string; path: string };
type Medium = "image" | "audio" | "video";

const MEDIA: Record<Medium, RegExp> = {
  image: /\.(png|jpe?g|gif|webp|avif|svg|bmp)$/i,
  audio: /\.(mp3|wav|ogg|oga|opus|m4a|flac)$/i,
  video: /\.(mp4|webm|mov|ogv)$/i,
};

function save(blob: Blob, name: string): void {
  // As bare bytes, it cannot open as a page of this site.
  const href = URL.createObjectURL(new Blob([blob], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** A file that is fetched only when it is asked for. */
function Downloadable({ run, path }: Props) {
  const name = fileName(path);
  const download = useAction();
  const start = () => download.run(async () => save(await api.file(run, path), name));
  return (
    <div class="stack">
      <div class="card tile">
        <span class="tile-icon">
          <FileText />
        </span>
        <span class="grow">
          <strong class="clip">{name}</strong>
          <span class="muted small">{name.match(/\.(\w+)$/)?.[1]?.toUpperCase()} file</span>
        </span>
        <Button small icon={Download} busy={download.busy} aria-label={`Download ${name}`} onClick={start}>
          Download
        </Button>
      </div>
      <Problem error={download.error} />
    </div>
  );
}

function Media({ run, path, medium: Player }: Props & { medium: Medium }) {
  const name = fileName(path);
  const { data: blob, error } = useResource(`${run} ${path}`, () => api.file(run, path));
  const [unplayable, setUnplayable] = useState(false);
  const [enlarged, setEnlarged] = useState(false);
  const url = useMemo(() => blob && URL.createObjectURL(blob), [blob]);
  useEffect(() => () => URL.revokeObjectURL(url ?? ""), [url]);
  if (error) return <Problem error={error} />;
  if (!blob) return <Loading />;
  if (unplayable) return <Downloadable run={run} path={path} />;
  const shared = { src: url, onError: () => setUnplayable(true) };
  return (
    <figure class="card media">
      {Player === "image" ? <img alt={name} {...shared} /> : <Player controls aria-label={name} {...shared} />}
      {enlarged && (
        <Dialog title={name} wide onClose={() => setEnlarged(false)}>
          <img class="enlarged" alt={name} src={url} />
        </Dialog>
      )}
      <figcaption class="small">
        <span class="clip">{name}</span>
        <span class="muted grow">{size(blob.size)}</span>
        {Player === "image" && (
          <IconButton small icon={Maximize2} label={`Enlarge ${name}`} onClick={() => setEnlarged(true)} />
        )}
        <IconButton small icon={Download} label={`Download ${name}`} onClick={() => save(blob, name)} />
      </figcaption>
    </figure>
  );
}

/** A picture, a player or a download, by the file's type or else its name. */
export function FileView({ run, path, type }: Props & { type: string }) {
  const media = Object.keys(MEDIA) as Medium[];
  const medium = media.find((medium) => medium === type) ?? media.find((medium) => MEDIA[medium].test(path));
  return medium ? <Media key={path} run={run} path={path} medium={medium} /> : <Downloadable run={run} path={path} />;
}
