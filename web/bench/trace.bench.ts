/** How quickly a long trace opens, scrolls and answers a click: `npm run bench -- trace`. */

import { expect, test } from "../tests/support";

const OPENINGS = 5;
const FRAMES = 240;
const CLICKS = 40;

function spread(times: number[]): string {
  const sorted = times.toSorted((a, b) => a - b);
  const at = (share: number) => sorted[Math.ceil(share * sorted.length) - 1]?.toFixed(1);
  return `median ${at(0.5)} ms, 95th percentile ${at(0.95)} ms, worst ${at(1)} ms`;
}

for (const steps of [500, 5000]) {
  test(`a trace of ${steps} steps, each on a line of its own`, async ({ page, open, server }) => {
    const lines = Array.from({ length: steps }, (_, i) => `give {"lat": 1, "lon": ${i / 100}} to maps.mod;`);
    const run = await server.run({ script: lines.join("\n") });
    await open("/tasks");
    await expect(page.getByText("Done")).toBeVisible();

    const times = await page.evaluate(
      async ({ run, openings, frames, clicks }) => {
        const frame = () => new Promise<number>(requestAnimationFrame);
        // A task that is queued in a frame runs once that frame has been painted.
        const painted = () => frame().then(() => new Promise((done) => setTimeout(done)));
        const until = async (selector: string) => {
          const deadline = performance.now() + 10_000;
          do {
            if (performance.now() > deadline) throw new Error(`${selector} never came`);
            await painted();
          } while (!document.querySelector(selector));
        };
        const timed = async (work: () => Promise<void>) => {
          const start = performance.now();
          await work();
          return performance.now() - start;
        };
        const list = (label: string) => document.querySelector(`[role=listbox][aria-label=${label}]`) as HTMLElement;

        const opening = [];
        for (let i = 0; i < openings; i++) {
          location.hash = "#/tasks";
          await until(".ended-run");
          location.hash = `#/runs/${run}`;
          opening.push(await timed(() => until(".span")));
        }
        await until(".passage .hljs-keyword");

        const scroll = async (label: string) => {
          const gaps = [];
          for (let i = 0, last = await frame(); i < frames; i++) {
            list(label).scrollTop += 40;
            const now = await frame();
            gaps.push(now - last);
            last = now;
          }
          return gaps;
        };
        const [timeline, source] = [await scroll("Timeline"), await scroll("Source")];

        const clicking = [];
        for (let i = 0; i < clicks; i++) {
          list("Timeline").scrollTop = (list("Timeline").scrollHeight * ((i * 17) % clicks)) / clicks;
          await painted();
          await painted();
          const row = list("Timeline").querySelectorAll<HTMLElement>("[role=option]")[10];
          const line = row?.getAttribute("aria-posinset");
          const click = async () => {
            row?.click();
            await until(`[aria-label=Source] [aria-selected=true][aria-posinset="${line}"]`);
          };
          clicking.push(await timed(click));
        }
        return { opening, timeline, source, clicking };
      },
      { run, openings: OPENINGS, frames: FRAMES, clicks: CLICKS },
    );

    console.log(`Opening, with the server's reply: ${spread(times.opening)}`);
    console.log(`A frame, scrolling the timeline:  ${spread(times.timeline)}`);
    console.log(`A frame, scrolling the source:    ${spread(times.source)}`);
    console.log(`From a click to its line:         ${spread(times.clicking)}`);
  });
}
