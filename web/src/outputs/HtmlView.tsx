import { CodeXml, Eye } from "lucide-preact";
import { useMemo, useState } from "preact/hooks";
import { Button, Code } from "../ui";

const POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";

/** A page under a policy that lets it load nothing, and without the hints to connect that no policy covers. */
function confined(html: string): string {
  const page = new DOMParser().parseFromString(html, "text/html");
  for (const element of page.querySelectorAll("link, iframe, base")) element.remove();
  return `<!doctype html><meta http-equiv="Content-Security-Policy" content="${POLICY}">
    <style>html { font-family: system-ui, sans-serif; padding: 0.5rem }</style>${page.documentElement.outerHTML}`;
}

/** HTML in a sandbox, where it runs no script, sends no form and fetches nothing. */
export function HtmlView({ html }: { html: string }) {
  const [source, setSource] = useState(false);
  const page = useMemo(() => confined(html), [html]);
  return (
    <div class="data">
      {source ? (
        <Code text={html} language="html" />
      ) : (
        <iframe class="html" title="Web page" sandbox="" srcdoc={page} />
      )}
      <div class="row small muted">
        <span class="grow">Scripts and outside pictures are off.</span>
        <Button kind="quiet" small icon={source ? Eye : CodeXml} onClick={() => setSource(!source)}>
          {source ? "Page" : "HTML"}
        </Button>
      </div>
    </div>
  );
}
