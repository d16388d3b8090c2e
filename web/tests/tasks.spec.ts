import type { Run, Task } from "../src/api/types";
import { expect, test } from "./support";

test.use({
  files: {
    "slow_job.pscript": `startProgress();\nupdateprogress(25, "A quarter done");\ngive "job" to hold.mod;\nendProgress(true);`,
    "refund.pscript": `give "Refund 40 euros?" to approve.mod else { report $error; }\noutputText("Refunded");`,
    "letter.pscript": `give "Dear Ann" to mail.mod with to="ann@example.org";\ngive "x" to broken.mod else { report $error; }`,
  },
});

test("each tab says what will appear in it", async ({ page, open }) => {
  await open("/tasks");
  await expect(page.getByRole("heading", { name: "Nothing has run yet" })).toBeVisible();
  await page.getByRole("link", { name: "Inbox" }).click();
  await expect(page.getByRole("heading", { name: "Nothing is waiting for you" })).toBeVisible();
  await page.getByRole("link", { name: "Triggers" }).click();
  await expect(page.getByRole("heading", { name: "Nothing starts by itself yet" })).toBeVisible();
});

test("a live run shows its progress and its task's PID and heartbeat, and can be cancelled", async ({
  page,
  open,
  server,
}) => {
  await open("/tasks");
  const run = await server.run({ workflow: "slow_job.pscript", wait: false });
  const live = page.getByRole("region", { name: "Slow job" });
  await expect(live.getByRole("progressbar", { name: "Progress" })).toHaveAttribute("aria-valuenow", "25");
  await expect(live.getByText("Heartbeat just now")).toBeVisible();
  await expect(async () => {
    const [task] = await server.call<Task[]>("/tasks");
    await expect(live.getByText(`PID ${task?.pid}`)).toBeVisible({ timeout: 2000 });
  }).toPass();

  await live.getByRole("button", { name: "Stop" }).click();
  await expect(page.getByRole("region", { name: "Earlier" }).getByRole("listitem")).toContainText("Stopped");
  expect(await server.call(`/runs/${run}`)).toMatchObject({ status: "cancelled" });
});

test("a run whose process died can be resumed", async ({ page, open, server }) => {
  const command = server.command("run", "slow_job.pscript");
  await open("/tasks");
  const live = page.getByRole("region", { name: "Slow job" });
  await expect(live.getByText(/PID \d+/)).toBeVisible();
  command.kill("SIGKILL");
  await expect(live.getByText("Interrupted")).toBeVisible();
  server.release("job");
  await live.getByRole("button", { name: "Resume" }).click();
  await expect(page.getByRole("region", { name: "Earlier" }).getByRole("listitem")).toContainText("Done");
});

test("a rerun takes up a mended workflow, and sends nothing twice", async ({ page, open, server }) => {
  await server.run({ workflow: "letter.pscript" });
  await open("/tasks");
  server.write("letter.pscript", 'give "Dear Ann" to mail.mod with to="ann@example.org";');
  await page.getByRole("button", { name: "Rerun" }).click();
  const rows = page.getByRole("region", { name: "Earlier" }).getByRole("listitem");
  await expect(rows).toHaveText([/Done.*Letter/, /Gave up.*Letter/]);
  expect(server.read("sent.jsonl").trim().split("\n")).toHaveLength(1);

  await page.getByLabel("Only unfinished").check();
  await expect(rows).toHaveText([/Gave up/]);
  await page.getByLabel("Search runs").fill("refund");
  await expect(page.getByText("No run matches that.")).toBeVisible();
});

test("the inbox holds what waits for a person", async ({ page, open, server }) => {
  await open();
  const run = await server.run({ workflow: "refund.pscript" });
  await page.getByRole("link", { name: "Task Manager 1 waiting for you" }).click();
  const question = page.getByRole("region", { name: "Do you approve?" });
  await expect(question).toContainText("Refund 40 euros?");
  await question.getByRole("button", { name: "Approve" }).click();
  await expect(page.getByRole("heading", { name: "Nothing is waiting for you" })).toBeVisible();
  await expect.poll(async () => (await server.call<Run>(`/runs/${run}`)).end?.outputs[0]?.value).toBe("Refunded");
});

test("a write that a crash cut off is put to a person", async ({ page, open, server }) => {
  const script = 'give "parcel" to hold.mod.post as $receipt;\noutputText("Receipt " + $receipt);';
  const run = await server.run({ script, wait: false });
  await expect.poll(() => server.call("/tasks")).toHaveLength(1);
  await server.kill();
  await server.start();
  await open("/tasks/inbox");
  await page.getByRole("button", { name: "It went through" }).click();
  await page.keyboard.type("0042");
  await page.getByRole("button", { name: "Carry on" }).click();
  await expect.poll(async () => (await server.call<Run>(`/runs/${run}`)).end?.outputs[0]?.value).toBe("Receipt 0042");
});

test("triggers show their next firing", async ({ page, open, server }) => {
  await open("/tasks/triggers");
  server.write("morning.pscript", 'schedule "daily 7:30am" {\n    outputText("Good morning");\n}');
  const trigger = page.getByRole("listitem").filter({ hasText: "Morning" });
  await expect(trigger).toContainText("7:30");
  const next = (await trigger.locator("time").first().getAttribute("datetime")) ?? "";
  expect(new Date(next).toISOString()).toContain("T07:30:00");
  expect(Date.parse(next) - Date.now()).toBeLessThanOrEqual(86_400_000);
});
