import { readFile } from "node:fs/promises";
import { expect, test } from "./support";
import { ask, gate } from "./support/chat";

test("a request shows its plan, feedback, progress and result, and a reload restores the chat", async ({
  page,
  open,
  model,
  server,
}) => {
  model.plans(
    "Greet the team",
    `feedback("I am on it.");
     busythrobber(on);
     give "first" to hold.mod;
     busythrobber(off);
     startProgress();
     updateprogress(40, "Clearing my throat");
     give "second" to hold.mod;
     endProgress(true);
     give "hello team" to shout.mod as $loud;
     outputText($loud);`,
  );
  await open();
  const turn = await ask(page, "Greet the team");
  await expect(turn.getByText("I am on it.")).toBeVisible();
  await expect(turn.getByRole("status")).toHaveText("Hold…");
  server.release("first");
  await expect(turn.getByRole("progressbar", { name: "Clearing my throat" })).toHaveAttribute("aria-valuenow", "40");
  await expect(turn.getByRole("status")).toBeHidden();
  server.release("second");
  await expect(turn.getByText("HELLO TEAM")).toBeVisible();
  await expect(turn.getByText("Done")).toBeVisible();

  await turn.getByText("Plan: Hold → Shout").click();
  await expect(turn.getByRole("list", { name: "What it may do" })).toContainText("Changes nothing");

  await page.evaluate(() => localStorage.removeItem("promptscript.exchanges"));
  await page.reload();
  await expect(turn.getByText("HELLO TEAM", { exact: true })).toBeVisible();
  await expect(turn.getByText("I am on it.")).toHaveCount(1);
  await expect(page.getByRole("article")).toHaveCount(1);

  await page.getByRole("link", { name: "New chat" }).click();
  await expect(page.getByRole("article")).toHaveCount(0);
  await page.getByRole("navigation", { name: "Chats" }).getByRole("link", { name: "Greet the team" }).click();
  await expect(turn.getByText("HELLO TEAM", { exact: true })).toBeVisible();
});

test("a request follows up on the last answer", async ({ page, open, model }) => {
  model.plans("Greet the team", 'outputText("HELLO TEAM");');
  await open();
  await expect((await ask(page, "Greet the team")).getByText("Done")).toBeVisible();
  model.plans("Say it again", 'outputText(takeInText() + " AGAIN");');
  await expect((await ask(page, "Say it again")).getByText("HELLO TEAM AGAIN")).toBeVisible();
});

test("a model's text shows as it is written, and once when it is done", async ({ page, open, model }) => {
  const [seen, see] = gate();
  model.on("about rain", async function* () {
    yield "Rain on the **roof**, ";
    await seen;
    yield "tea in the pot.";
  });
  model.plans("Write a poem", 'give "A poem about rain" to llm.mod as $poem;\noutputText($poem);');
  await open();
  const turn = await ask(page, "Write a poem");
  await expect(turn.locator("strong", { hasText: "roof" })).toBeVisible();
  see();
  await expect(turn.getByText("Done")).toBeVisible();
  await expect(turn.getByText("Rain on the roof, tea in the pot.")).toHaveCount(1);
});

test("attached files reach the workflow, and its file downloads", async ({ page, open, model }) => {
  model.plans(
    "Shout these notes",
    `give $file to unpack.mod as $text;
     give $text to shout.mod as $loud;
     give $loud to file_writer.mod as $saved with filename="loud #1.txt";
     outputFile($saved);`,
  );
  await open();
  const chooser = page.waitForEvent("filechooser");
  await page.getByRole("button", { name: "Attach files" }).click();
  const file = (name: string, text: string) => ({ name, mimeType: "text/plain", buffer: Buffer.from(text) });
  await (await chooser).setFiles([file("wrong.txt", "not this"), file("café.txt", "buy milk")]);
  await page.getByRole("button", { name: "Remove wrong.txt" }).click();
  const turn = await ask(page, "Shout these notes");

  const downloading = page.waitForEvent("download");
  await turn.getByRole("button", { name: "Download loud #1.txt" }).click();
  const download = await downloading;
  expect(download.suggestedFilename()).toBe("loud #1.txt");
  expect((await readFile(await download.path(), "utf8")).trim()).toBe("BUY MILK");
  await expect(turn.getByRole("list", { name: "Attached files" })).toHaveText("café.txt");
});

test("a plan that sends something waits for consent, also over a reload, and can be saved", async ({
  page,
  open,
  model,
  server,
}) => {
  model.plans("Tell Ann", 'give "Lunch is at one" to mail.mod as $sent with to="ann@example.org";\noutputText($sent);');
  await open();
  const turn = await ask(page, "Tell Ann");
  await expect(turn.getByRole("region", { name: "Plan" })).toContainText(/Send an email.*Sends something out/);
  await turn.getByRole("button", { name: "Not now" }).click();
  await turn.getByRole("button", { name: "Try again" }).click();
  await expect(turn.getByRole("region", { name: "Plan" })).toContainText("ann@example.org");
  await page.reload();
  expect(server.read("sent.jsonl")).toBe("");

  await turn.getByRole("button", { name: "Run this plan" }).click();
  await expect(turn.getByText("Sent to ann@example.org")).toBeVisible();
  expect(JSON.parse(server.read("sent.jsonl"))).toEqual({ to: "ann@example.org", text: "Lunch is at one" });
  await expect(page.getByRole("article")).toHaveCount(1);

  await turn.getByText("Plan: Mail").click();
  await turn.getByRole("button", { name: "Save as a workflow" }).click();
  await page.getByLabel("Name").fill("Lunch note");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("link", { name: "lunch_note.pscript" })).toBeVisible();
  expect(server.read("lunch_note.pscript")).toContain("mail.mod");
});

test("questions and approvals are answered in place", async ({ page, open, model, server }) => {
  model.plans(
    "Draft a note",
    `give "Which day?" to ask.mod as $day with choices=["Monday", "Friday"];
     give "Who is it for?" to ask.mod as $who;
     give "See you on " + $day to approve.mod as $note;
     give $note to mail.mod with to=$who;
     give "Send a second one?" to approve.mod else { outputText("Refused: " + $error); }`,
  );
  await open();
  const turn = await ask(page, "Draft a note");
  const press = (name: string) => turn.getByRole("button", { name, exact: true }).click();
  await press("Run this plan");
  await press("Friday");
  await turn.getByLabel("Your answer").fill("bob@example.org");
  await press("Answer");
  await press("Edit first");
  await expect(turn.getByLabel("Text to approve")).toHaveValue("See you on Friday");
  await turn.getByLabel("Text to approve").fill("See you on Saturday");
  await press("Approve");
  await expect(turn.getByRole("region", { name: "May this be sent?" })).toContainText("bob@example.org");
  expect(server.read("sent.jsonl")).toBe("");
  await press("Allow once");
  await expect(turn.getByRole("region", { name: "Do you approve?" })).toBeVisible();
  await press("Deny…");
  await page.keyboard.type("one is enough");
  await press("Deny");
  await expect(turn.getByText(/Refused: .*one is enough/)).toBeVisible();
  expect(JSON.parse(server.read("sent.jsonl"))).toEqual({ to: "bob@example.org", text: "See you on Saturday" });
});

test("Stop ends planning, and ends a run", async ({ page, open, model, server }) => {
  const [asked, heard] = gate();
  model.on("Request: Take your time", () => {
    heard();
    return new Promise(() => {});
  });
  await open();
  const turn = await ask(page, "Take your time");
  await asked;
  await turn.getByRole("button", { name: "Stop" }).click();
  await expect(turn.getByText("Nothing was run.")).toBeVisible();

  model.plans("Take your time", 'give "never" to hold.mod;\noutputText("Too late");');
  await turn.getByRole("button", { name: "Try again" }).click();
  await expect(turn.getByRole("status")).toHaveText("Hold…");
  await turn.getByRole("button", { name: "Stop" }).click();
  await expect(turn.getByText("Stopped")).toBeVisible();
  expect(await server.call("/runs")).toMatchObject([{ status: "cancelled" }]);
  expect(await server.call("/tasks")).toEqual([]);
});

test("a refusal and a failure say why", async ({ page, open, model }) => {
  model.on("Request: Feed my cat", "CANNOT: No module here can open a tin.");
  model.plans("Print it", 'give "x" to broken.mod else { report $error; }');
  await open();
  await expect((await ask(page, "Feed my cat")).getByText("No module here can open a tin.")).toBeVisible();
  const turn = await ask(page, "Print it");
  await expect(turn.getByText("The printer is out of paper")).toBeVisible();
  await page.reload();
  await expect(page.getByRole("article")).toHaveText([/Feed my cat.*open a tin/, /Print it.*out of paper/]);
});

test("requests keep their order when a later one is answered first", async ({ page, open, model }) => {
  const [asked, letPlan] = gate();
  model.on("Request: Be slow", () => asked.then(() => '```pscript\noutputText("Slow answer");\n```'));
  model.on("Request: Be quick", "CANNOT: Not today.");
  await open();
  await (await ask(page, "Be slow")).waitFor();
  await expect((await ask(page, "Be quick")).getByText("Not today.")).toBeVisible();
  letPlan();
  await expect(page.getByRole("article")).toHaveText([/Slow answer/, /Not today/]);
});

test("a guess shows what it would do before it runs", async ({ page, open, server }) => {
  // Only the embedded planner guesses, and it needs a download, so its one reply is played back here.
  const script = "give $prompt to shout.mod as $loud;\noutputText($loud);";
  const guesses = [
    { chain: ["shout"], script, lacks: null },
    { chain: ["mail"], script: "", lacks: "`to`" },
  ];
  const json = { error: { code: "unsure", message: "the request is unclear" }, guesses };
  await page.route("**/runs", (route) => route.fulfill({ status: 422, json }), { times: 1 });
  await open();
  const turn = await ask(page, "hmm");
  await expect(turn.getByRole("button", { name: "Mail" })).toBeDisabled();
  await turn.getByRole("button", { name: "Shout" }).click();
  await expect(turn.getByRole("region", { name: "Plan" })).toContainText("Put a text in capitals");
  expect(await server.call("/runs")).toEqual([]);
  await turn.getByRole("button", { name: "Run this plan" }).click();
  await expect(turn.getByText("HMM", { exact: true })).toBeVisible();
});

test("opentaskmanager opens the Task Manager beside the chat, but not when the chat is read again", async ({
  page,
  open,
  model,
  server,
}) => {
  model.plans("Do something long", 'opentaskmanager;\ngive "long" to hold.mod;\noutputText("Finished at last");');
  await open();
  const turn = await ask(page, "Do something long");
  const panel = page.getByRole("complementary", { name: "Task Manager" });
  await expect(panel.getByText(/PID \d+/)).toBeVisible();
  server.release("long");
  await expect(panel.getByText("Nothing is running")).toBeVisible();
  await page.reload();
  await expect(turn.getByText("Finished at last")).toBeVisible();
  await expect(panel).toBeHidden();
});

test.describe("an empty chat", () => {
  test.use({
    files: {
      "cheer.pscript": `/// Cheers someone on.
workflow cheer(times: integer = 1, mark: text) takes text gives text;
$cheer = "Go " + takeInText();
repeat $times { $cheer += $mark; }
return $cheer;`,
    },
  });

  test("suggests the offers' own examples", async ({ page, open, server }) => {
    await open();
    const request = page.getByRole("textbox", { name: "Your request" });
    const ideas = page.getByRole("region", { name: "Things to try" });
    await ideas.getByRole("button").last().waitFor();
    await ideas.locator(".idea").first().click();
    const offers = await server.call<{ examples: string[] }[]>("/modules");
    expect(offers.flatMap((offer) => offer.examples)).toContain(await request.inputValue());

    await ideas.getByRole("button", { name: "See everything" }).click();
    await page.keyboard.type("capitals");
    await page.getByRole("dialog").getByRole("button", { name: "Shout good morning" }).click();
    await expect(request).toHaveValue("Shout good morning");
    await expect(request).toBeFocused();
  });

  test("runs a saved workflow with its parameters, and no model", async ({ page, open, model }) => {
    await open();
    await page.getByRole("button", { name: "Cheer" }).click();
    await page.getByLabel("Text to work on").fill("Ada");
    await page.getByLabel("Times").fill("3");
    await page.getByLabel("Mark").fill("!");
    await page.getByRole("button", { name: "Run", exact: true }).click();
    await expect(page.getByRole("article").getByText("Go Ada!!!")).toBeVisible();
    await expect(page.getByRole("article")).toHaveCount(1);
    expect(model.prompts).toEqual([]);
  });
});
