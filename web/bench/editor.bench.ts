/** How quickly the editors answer a keystroke. Run it on a release build: see docs/editing.md. */

import type { Page } from "@playwright/test";
import { expect, test } from "../tests/editor-support";

const KEYSTROKES = 100;

function report(what: string, times: number[]): void {
  const at = (share: number) => times.toSorted((a, b) => a - b)[Math.ceil(share * times.length) - 1]?.toFixed(1);
  console.log(
    `${what}: median ${at(0.5)} ms, 95th percentile ${at(0.95)} ms, worst ${at(1)} ms (${times.length} times)`,
  );
}

/** The milliseconds from a key going down until the frame after `selector` has come or gone, or else the next frame. */
async function time(page: Page, key: string, selector?: string): Promise<number> {
  const watch = await page.evaluateHandle((selector) => {
    const isThere = () => selector !== undefined && document.querySelector(selector) !== null;
    const before = isThere();
    const took = new Promise<number>((done) => {
      const measure = ({ timeStamp }: Event) => {
        const painted = () => requestAnimationFrame(() => setTimeout(() => done(performance.now() - timeStamp)));
        if (selector === undefined) return painted();
        const changes = new MutationObserver(() => {
          if (isThere() === before) return;
          changes.disconnect();
          painted();
        });
        return changes.observe(document.body, { subtree: true, childList: true, attributes: true });
      };
      addEventListener("keydown", measure, { once: true, capture: true });
    });
    return { took };
  }, selector);
  await page.keyboard.press(key);
  const took = await watch.evaluate(({ took }) => took);
  await page.waitForTimeout(40);
  return took;
}

/** Times some keys. It also gives the processor time, which a busy machine does not stretch. */
async function measure(page: Page, what: string, keys: string[], selector?: string): Promise<void> {
  const browser = await page.context().newCDPSession(page);
  await browser.send("Performance.enable");
  const busyMs = async () => {
    const { metrics } = await browser.send("Performance.getMetrics");
    return (metrics.find(({ name }) => name === "ThreadTime")?.value ?? Number.NaN) * 1000;
  };
  const [before, times] = [await busyMs(), [] as number[]];
  for (const key of keys) times.push(await time(page, key, selector));
  report(what, times);
  console.log(
    `  of which the page's own thread works ${(((await busyMs()) - before) / keys.length).toFixed(1)} ms on average`,
  );
}

test("diagnostics after a keystroke in a script of 1,000 lines", async ({ page, edit }) => {
  const part = (n: number) =>
    `give "item ${n}" to shout.mod as $r${n};\nif ($r${n}.success) {\n    $total += $r${n}.output.length;\n}\n`;
  const body = Array.from({ length: 249 }, (_, n) => part(n)).join("");
  const desk = await edit(
    "big.pscript",
    `// One thousand lines.\n$total = 0;\n${body}outputJson($total);\noutputText("done");`,
  );
  await desk.script.click();
  await desk.type("<Control+End>");
  const keys = Array.from({ length: KEYSTROKES }, (_, n) => (n % 2 ? "Backspace" : "%"));
  await measure(page, "Keystroke to painted diagnostic, 1,000 lines", keys, ".cm-lintRange-error");
  const checks = await page.evaluate(() =>
    performance.getEntriesByName(`${location.origin}/editor/problems`).map(({ duration }) => duration),
  );
  report("  of which the server's answer", checks);
});

test("typing in a document of 500 paragraphs", async ({ page, edit }) => {
  const paragraph = (n: number) =>
    n % 5 === 4
      ? `@shout(input: @v${n - 1})`
      : `Paragraph ${n} compares @sales with {the month before}, and says what changed most #as(v${n}).`;
  const desk = await edit("big.idyllic", Array.from({ length: 500 }, (_, n) => paragraph(n)).join("\n\n"));
  await page.reload();
  await desk.line("Paragraph 498").waitFor();
  console.log(`Opening, from a reload: ${(await page.evaluate(() => performance.now())).toFixed(0)} ms`);
  await expect(page.locator(".sheet")).toHaveAttribute("aria-busy", "false");
  await desk.caretAfter("Paragraph 250 ");
  await measure(page, "Keystroke to next frame, 500 paragraphs", [..."the quick brown fox ".repeat(KEYSTROKES / 20)]);
  await measure(page, "New paragraph to next frame, 500 paragraphs", Array(20).fill("Enter"));
  const frames = await page.locator(".editor-body").evaluate(async (body) => {
    const stamps: number[] = [];
    for (body.scrollTop = 0; stamps.length < 200; body.scrollTop += 150)
      stamps.push(await new Promise(requestAnimationFrame));
    return stamps.slice(1).map((stamp, n) => stamp - (stamps[n] ?? 0));
  });
  report("Frame while scrolling, 500 paragraphs", frames);
  const saving = Date.now();
  await desk.save();
  console.log(`Saving: ${Date.now() - saving} ms`);
});
