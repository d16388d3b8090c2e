import { timeline } from "../src/trace/timeline";
import { expect, test } from "./support";

test("a script's trace shows a judgement, parallel branches and each call", async ({ page, open, server, model }) => {
  model.on("a greeting", { match: true });
  const script = `$count = 0;
if ($prompt ~= "a greeting") {
    parallel foreach $name in ["ann", "bob"] {
        give $name
            to shout.mod as $loud;
    }
}
give "x" to broken.mod else { report $error; }`;
  await open(`/runs/${await server.run({ script, prompt: "Good morning" })}`);
  const [source, timeline] = [
    page.getByRole("listbox", { name: "Source" }),
    page.getByRole("listbox", { name: "Timeline" }),
  ];
  const details = page.getByRole("region", { name: "Details" });
  await expect(details).toContainText("The printer is out of paper");
  await expect(timeline.getByRole("option")).toHaveText([
    /a greeting.*Yes/,
    /Shout.*branch [12]/,
    /Shout.*branch [12]/,
    /Broken.*Failed/,
  ]);
  const bars = await timeline
    .getByRole("option", { name: "Shout" })
    .locator("i")
    .evaluateAll((bars) => bars.map((bar) => bar.getBoundingClientRect()).map(({ left, right }) => ({ left, right })));
  expect(Math.max(...bars.map((bar) => bar.left)), "the branches overlap").toBeLessThan(
    Math.min(...bars.map((bar) => bar.right)),
  );

  await source.getByText('"a greeting"').click();
  await expect(details).toContainText("Decided byA model");
  await expect(details.getByRole("region", { name: "Input" })).toContainText("Good morning");
  await expect(details.getByRole("region", { name: "Judgement" })).toContainText("Yes, with a score of 1.00");
  await expect(details).toContainText(/Tokens\d+Cost0\.00\d+/);

  await source.getByText("shout.mod").click();
  await expect(details).toContainText("Decided byThe runtime");
  const output = details.getByRole("region", { name: "Output" }).locator(".quoted");
  const first = await output.innerText();
  await details.getByRole("button", { name: "The time after" }).click();
  await expect(details).toContainText("2 of 2");
  expect([first, await output.innerText()].sort()).toEqual(["ANN", "BOB"]);

  await timeline.press("End");
  await expect(source.getByRole("option", { selected: true })).toContainText("broken.mod");
  await source.press("Home");
  await expect(details).toContainText("No module or model was called here.");
});

test("a document's trace shows each paragraph's scope and who decided", async ({ page, open, server, model }) => {
  model.on("Describe", "It is a loud greeting.");
  const document = `@shout(input: "hello") #as(greeting)\n\nDescribe @greeting\nin one sentence #as(description).\n`;
  await open(`/runs/${await server.run({ document })}`);
  const source = page.getByRole("listbox", { name: "Source" });
  const details = page.getByRole("region", { name: "Details" });

  await source.getByText("@shout").click();
  await expect(details).toContainText("Decided byThe runtime");
  await expect(details.getByRole("region", { name: "Output" })).toContainText("HELLO");
  await expect(details.getByRole("region", { name: "Scope" })).toContainText("Addedgreeting");

  await source.getByText("in one sentence").click();
  await expect(details).toContainText("Decided byA model");
  await expect(details).toContainText(/Tokens\d+Cost0\.00\d+/);
  await expect(details.getByRole("region", { name: "Scope" })).toContainText("Could seegreeting");
  await expect(details.getByRole("region", { name: "Output" })).toContainText("It is a loud greeting.");
});

test("a live trace grows, and keeps what is picked", async ({ page, open, server }) => {
  const script = 'give "one" to hold.mod;\ngive "two" to shout.mod;\ngive "three" to hold.mod;';
  server.release("one");
  await open(`/runs/${await server.run({ script, wait: false })}`);
  const steps = page.getByRole("listbox", { name: "Timeline" }).getByRole("option");
  await steps.filter({ hasText: "Shout" }).click();
  server.release("three");
  await expect(page.getByText("Done", { exact: true })).toBeVisible();
  await expect(steps).toHaveCount(3);
  await expect(page.getByRole("region", { name: "Output" })).toContainText("TWO");
});

test("a trace of 5,000 steps draws only what is in view", async ({ page, open, server }) => {
  const script = Array.from({ length: 5000 }, (_, i) => `give {"lat": 1, "lon": ${(i + 1) / 100}} to maps.mod;`).join(
    "\n",
  );
  await open(`/runs/${await server.run({ script })}`);
  await expect(page.getByText("5,000 steps")).toBeVisible();
  await page.getByRole("listbox", { name: "Timeline" }).press("End");
  await expect(page.getByRole("listbox", { name: "Source" }).getByRole("option", { selected: true })).toBeInViewport();
  await expect(page.getByRole("region", { name: "Details" })).toContainText("Line5000");
  expect(await page.getByRole("option").count()).toBeLessThan(100);
});

test("an unknown run is explained", async ({ page, open }) => {
  await open("/runs/nothing");
  await expect(page.getByRole("alert")).toContainText("no run nothing");
});

test("a quick step stays behind the one before it, however its times were rounded", () => {
  const entries = [0, 0, 1].map(
    (took_ms, i) => ({ state: "done", effect: `${i}`, line: i + 1, at_ms: 18, took_ms, tokens: 0, cost: 0 }) as const,
  );
  expect(timeline(entries, 20).map(({ entry }) => entry.line)).toEqual([1, 2, 3]);
});
