import { expect, test } from "./support";
import { ask } from "./support/chat";

test("the token is asked for, and never stays in the address", async ({ page, server }) => {
  await page.goto(server.url);
  const token = page.getByLabel("Link or token");
  await token.fill("not-the-token");
  await token.press("Enter");
  await expect(page.getByText("did not accept that token")).toBeVisible();
  await token.fill(`${server.url}/#token=${server.token}`);
  await token.press("Enter");
  await expect(page.getByRole("region", { name: "Things to try" })).toBeVisible();

  await page.goto(`${server.url}/#token=${server.token}`);
  await expect(page).toHaveURL(`${server.url}/#/`);
});

test("a chat carries on after the server crashes, and shows nothing twice", async ({ page, open, server, model }) => {
  model.plans(
    "Count",
    'feedback("One");\noutputText("Two");\ngive "crash" to hold.mod;\nfeedback("Three");\noutputText("Four");',
  );
  await open();
  const turn = await ask(page, "Count");
  await expect(turn.getByRole("status")).toHaveText("Hold…");
  await server.kill();
  await expect(page.getByText("Reconnecting…")).toBeVisible();

  const reconnection = page.waitForRequest(/\/events$/);
  server.release("crash");
  await server.start();
  expect(Number((await reconnection).headers()["last-event-id"])).toBeGreaterThan(0);
  await expect(turn.getByText("Done")).toBeVisible();
  await expect(turn.locator(".prose")).toHaveText(["One", "Two", "Three", "Four"]);
  await expect(page.getByText("Reconnecting…")).toBeHidden();
});

test("a request that could not be sent can be sent again", async ({ page, open, server, model }) => {
  model.plans("Say hello", 'outputText("Hello there");');
  await open();
  await expect(page.getByRole("region", { name: "Things to try" })).toBeVisible();
  await server.kill();
  const turn = await ask(page, "Say hello");
  await expect(turn.getByRole("alert")).toContainText("The server cannot be reached.");
  await server.start();
  await turn.getByRole("button", { name: "Try again" }).click();
  await expect(turn.getByText("Hello there")).toBeVisible();
});

test("more live runs than a browser has connections all stay current", async ({ page, open, server }) => {
  const script = 'feedback("Began " + $prompt);\ngive "Go on?" to approve.mod;\noutputText("Ended " + $prompt);';
  for (let n = 1; n <= 9; n++) await server.run({ script, prompt: `${n}`, session: "many" });
  await open("/chat/many");
  await expect(page.getByText(/^Began \d$/)).toHaveCount(9);
  for (const n of [9, 1]) {
    await page
      .getByRole("article")
      .nth(n - 1)
      .getByRole("button", { name: "Approve" })
      .click();
    await expect(page.getByText(`Ended ${n}`)).toBeVisible();
  }
  await expect(page.getByText(/^Began \d$/)).toHaveCount(9);
});

test("on a slow connection, runs that take turns still load", async ({ page, open, server }) => {
  const words = ["one", "two", "three", "four", "five"];
  for (const word of words) await server.run({ session: "slow", script: `outputText("said ${word}");` });
  await page.route("**/events", (route) => setTimeout(() => route.continue().catch(() => {}), 1500));
  await open("/chat/slow");
  await expect(page.locator(".prose")).toHaveText(words.map((word) => `said ${word}`));
});

test("a request can be made and approved with the keyboard alone", async ({ page, open, model }) => {
  model.plans("Ask me", 'give "Ready?" to approve.mod;\noutputText("Off we go");');
  await open();
  await expect(page.getByRole("textbox", { name: "Your request" })).toBeFocused();
  await page.keyboard.type("Ask me\n");
  const approve = page.getByRole("button", { name: "Approve" });
  await approve.waitFor();
  await expect(async () => {
    await page.keyboard.press("Shift+Tab");
    expect(await approve.evaluate((button) => button === document.activeElement)).toBe(true);
  }).toPass({ intervals: [0], timeout: 30_000 });
  await page.keyboard.press("Enter");
  await expect(page.getByText("Off we go")).toBeVisible();
});

test("the theme follows the system until one is chosen", async ({ page, open }) => {
  const [light, dark] = ["rgb(251, 250, 248)", "rgb(25, 26, 26)"];
  await page.emulateMedia({ colorScheme: "dark" });
  await open();
  await expect(page.locator("body")).toHaveCSS("background-color", dark);
  await page.getByRole("button", { name: "Light theme" }).click();
  await page.reload();
  await expect(page.locator("body")).toHaveCSS("background-color", light);
});

test("on a phone the screens are in a menu", async ({ page, open }) => {
  await page.setViewportSize({ width: 360, height: 700 });
  await open();
  const link = page.getByRole("link", { name: "Task Manager" });
  await page.getByRole("button", { name: "Menu" }).click();
  await link.click();
  await expect(page.getByRole("heading", { name: "Task Manager" })).toBeVisible();
  await expect(link).toBeHidden();
});
