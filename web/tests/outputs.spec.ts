import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import type { Page } from "@playwright/test";
import { expect, test } from "./support";

/** A tenth of a second of silence. */
function wav(): Buffer {
  const file = Buffer.alloc(44 + 800, 128);
  file.write(
    "RIFF\0\0\0\0WAVEfmt \x10\0\0\0\x01\0\x01\0\x40\x1f\0\0\x40\x1f\0\0\x01\0\x08\0data\x20\x03\0\0",
    "latin1",
  );
  file.writeUInt32LE(file.length - 8, 4);
  return file;
}

/** A short video, which the browser records itself. */
async function webm(page: Page): Promise<Uint8Array> {
  const bytes = await page.evaluate(async () => {
    const canvas = Object.assign(document.createElement("canvas"), { width: 64, height: 48 });
    const pen = canvas.getContext("2d");
    const recorder = new MediaRecorder(canvas.captureStream(), { mimeType: "video/webm" });
    const parts: Blob[] = [];
    recorder.ondataavailable = ({ data }) => parts.push(data);
    recorder.start(50);
    while (new Blob(parts).size < 500) {
      pen?.fillRect(Math.random() * 60, Math.random() * 40, 4, 4);
      await new Promise((next) => setTimeout(next, 30));
    }
    recorder.stop();
    await new Promise((stopped) => recorder.addEventListener("stop", stopped));
    return [...new Uint8Array(await new Blob(parts).arrayBuffer())];
  });
  return Uint8Array.from(bytes);
}

test("each type of output shows as itself", async ({ page, open, server }) => {
  server.write("tone.wav", wav());
  server.write("clip.webm", await webm(page));
  const script = `
    give "$x^2$" to latex.mod as $picture;
    give $picture to chatbot_ngaka.mod;
    give "tone.wav" to copy.mod as $tone;
    outputFile($tone);
    give "clip.webm" to copy.mod as $clip;
    outputFile($clip);
    outputJson({"type": "code", "language": "python", "content": "def greet():\\n    return 1"});
    give {"lat": 48.86, "lon": 2.29} to maps.mod as $map;
    outputJson({"type": "map_link", "url": $map.output});
    $rows = [];
    $n = 0;
    repeat 150 { $n++; $rows += [{"item": "Item " + $n, "price": $n}]; }
    outputJson($rows);
    give "<h1>Menu</h1>" to echo.mod.html as $page;
    return $page;`;
  await server.run({ script, session: "outputs" });
  await open("/chat/outputs");

  await expect
    .poll(() => page.getByRole("img", { name: "equation.png" }).evaluate((img: HTMLImageElement) => img.naturalWidth))
    .toBeGreaterThan(0);
  await expect(page.locator("audio")).toHaveJSProperty("duration", 0.1);
  await expect(page.locator("video")).toHaveJSProperty("videoWidth", 64);
  await expect(page.locator(".hljs-keyword", { hasText: "def" })).toBeVisible();
  await expect(page.getByRole("link", { name: "Open the map" })).toHaveAttribute("href", /mlat=48.86&mlon=2.29/);
  await expect(page.getByRole("columnheader")).toHaveText(["item", "price"]);
  await expect(page.getByRole("row")).toHaveCount(101);
  await page.getByRole("button", { name: "Show more rows" }).click();
  await expect(page.getByRole("cell", { name: "Item 150" })).toBeVisible();
  await expect(page.frameLocator("iframe").getByRole("heading")).toHaveText("Menu");
});

test("text from users, files and models stays text, and fetches nothing", async ({ page, open, server }) => {
  let connections = 0;
  const elsewhere = createServer((_, response) => response.end()).on("connection", () => connections++);
  await once(elsewhere.listen(0, "127.0.0.1"), "listening");
  const remote = `http://127.0.0.1:${(elsewhere.address() as AddressInfo).port}`;
  const markup = `<img src="${remote}/a.png"><script>document.title = "changed"</script>`;
  const markdown = [
    markup,
    `![a chart](${remote}/b.png)`,
    "[script](javascript:void(0)) [data](data:text/html,x) [route](#/tasks) [site](https://example.org/) [mail](mailto:a@example.org)",
    "Fish &amp; chips <b>today</b>",
  ].join("\n\n");
  const html = `<link rel="preconnect" href="${remote}"><meta http-equiv="refresh" content="0; url=${remote}/c">
    <p style="background: url(${remote}/d.png)">unchanged</p><img src="${remote}/e.png">
    <script>document.querySelector("p").textContent = "changed"</script>`;
  const script = `
    $given = takeInJson();
    feedback($given.markup);
    outputText($given.markdown);
    outputJson([{"cell": $given.markup}]);
    outputJson({"type": "map_link", "url": "javascript:void(0)"});
    give $given.html to echo.mod.html as $page;
    outputJson($page);
    give $given.markup to approve.mod;`;
  try {
    const run = await server.run({ script, input: { markup, markdown, html }, prompt: markup, session: "text" });
    await open("/chat/text");
    const turn = page.getByRole("article");
    await expect(turn.frameLocator("iframe").locator("p")).toHaveText("unchanged");
    await expect(turn.getByText(markup, { exact: true })).toHaveCount(5);
    await expect(turn.getByText("Fish & chips <b>today</b>")).toBeVisible();
    await expect(turn.getByRole("link")).toHaveText(["Image: a chart", "site", "mail", "See the steps"]);
    await expect(page.locator("main img, main script, main b")).toHaveCount(0);

    await open(`/runs/${run}`);
    await expect(page.getByRole("heading", { level: 1 })).toHaveText(markup);
    await expect(page.locator("main img, main script")).toHaveCount(0);
    expect(connections).toBe(0);
  } finally {
    elsewhere.close();
  }
});

test("a flood of messages and a huge text are shown a page at a time", async ({ page, open, server }) => {
  const script = `$n = 0;
    repeat 5000 { $n++; feedback("Message " + $n); }
    $text = "word ";
    repeat 20 { $text += $text; }
    outputText($text);`;
  await server.run({ script, session: "flood" });
  await open("/chat/flood");
  await expect(page.getByRole("button", { name: "Show more (5,142,880 characters)" })).toBeAttached();
  await expect(page.getByText(/^Message \d+$/)).toHaveCount(49);
  await page.getByRole("button", { name: "Show earlier (4,951)" }).click();
  await expect(page.getByText(/^Message \d+$/)).toHaveCount(99);
});
