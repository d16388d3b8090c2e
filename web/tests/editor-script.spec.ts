import { Desk, expect, test } from "./editor-support";

test("a script is checked as it is typed, and a fix is one click", async ({ page, edit }) => {
  const desk = await edit("a.pscript", "// 😀\n");
  await desk.script.click();
  await desk.type('<Control+End>give "hi" to shuot.mod;');
  await expect(page.locator(".cm-lintRange-error")).toHaveText(/^shuot/);
  await page.getByRole("button", { name: "1 problem" }).click();
  await page.locator(".cm-panel-lint").getByRole("button", { name: /shout/ }).click();
  await expect(desk.script).toContainText('give "hi" to shout.mod;');
  await expect(page.locator(".cm-lintRange-error")).toHaveCount(0);
});

test("a script is completed, explained, formatted, saved and run", async ({ page, server, edit }) => {
  const desk = await edit("a.pscript", "");
  await desk.script.click();
  await desk.type('give   "hi" to sho');
  await page.getByRole("option", { name: /shout/ }).click();
  await desk.type(" as $loud<Escape><Enter>outputText($loud)");
  await page.getByRole("button", { name: "Format" }).click();
  await expect(desk.script).toContainText("outputText($loud);");
  await desk.script.getByText("shout.mod").hover();
  await expect(page.locator(".explanation")).toContainText("Put a text in capitals");

  await desk.type("<Control+Enter>");
  await expect(page.getByRole("region", { name: "Run" })).toContainText("HI");
  expect(server.read("a.pscript")).toBe('give "hi" to shout.mod as $loud;\noutputText($loud);\n');
});

test("a conflicting save keeps both texts, and the file's line endings", async ({ page, server, edit }) => {
  const desk = await edit("a.pscript", "// one\r\n// two\r\n// three");
  await desk.script.click();
  await desk.type("<Control+Home><End> mine<Control+End> mine");
  server.write("a.pscript", "// one\r\n// two theirs\r\n// three theirs");
  await desk.save(409);
  await expect(page.getByText("In 1 place there are two versions")).toBeVisible();
  await desk.save();
  const clash = ["<<<<<<< saved elsewhere", "// three theirs", "=======", "// three mine", ">>>>>>> yours"];
  expect(server.read("a.pscript").split("\r\n")).toEqual(["// one mine", "// two theirs", ...clash]);
});

test("a name that is taken, and a file that is no workflow, are refused in words", async ({ page, server, open }) => {
  server.write("report.pscript", "// kept\n");
  await open("/workflows");
  await page.getByRole("button", { name: "New workflow" }).click();
  await page.getByLabel("Name").fill("Report");
  await page.getByRole("radio", { name: /^Script/ }).check();
  await page.getByRole("button", { name: "Create" }).click();
  await expect(page.getByRole("alert")).toContainText("is taken");
  expect(server.read("report.pscript")).toBe("// kept\n");
  await open("/workflows/promptscript.toml");
  await expect(page.getByRole("alert")).toContainText("is not a workflow");
});

test("two tabs on one file both keep their unsaved work", async ({ page, context, server, edit }) => {
  const desk = await edit("a.pscript", "// one\n// two\n");
  const other = new Desk(await context.newPage());
  await other.page.goto(page.url());
  await other.script.click();
  await other.type("<Control+Home><End> first");
  await other.page.goto("about:blank");
  await desk.script.click();
  await desk.type("<Control+Home><ArrowDown><End> second");
  await page.reload();
  await expect(desk.script).toHaveText("// one first// two second");

  // A tab that only looks leaves nothing behind, to clash with what is saved later.
  await other.page.goto(page.url());
  await expect(other.script).toHaveText("// one first// two second");
  await desk.script.click();
  await desk.type("<Control+Home><End> again");
  await desk.save();
  await other.page.reload();
  await expect(other.script).toHaveText("// one first again// two second");
  expect(server.read("a.pscript")).toBe("// one first again\n// two second\n");
  expect(await page.evaluate(() => Object.keys(localStorage))).toEqual(["promptscript.token"]);
});

test("work that the browser has no room for is not left without a warning", async ({ page, edit }) => {
  const desk = await edit("a.pscript", "");
  await page.evaluate(() => {
    for (let size = 1 << 23; size >= 1; size /= 2) {
      try {
        localStorage.setItem(`${size}`, "x".repeat(size));
      } catch {}
    }
  });
  await desk.script.click();
  await desk.type("// precious");
  await page.getByRole("link", { name: "All workflows" }).click();
  await page.getByRole("link", { name: "a.pscript" }).click();
  await expect(desk.script).toHaveText("// precious");
  const warning = page.waitForEvent("dialog");
  await page.close({ runBeforeUnload: true });
  await (await warning).dismiss();
  await desk.save();
});

test("a save and a run that are asked for during a slow save follow it", async ({ page, server, edit }) => {
  const desk = await edit("a.pscript", "");
  for (const [words, key] of [
    ["// saved", "s"],
    ["// run", "Enter"],
  ]) {
    const release = await desk.hold("**/editor/file");
    await desk.script.click();
    await desk.type(`<Control+End>// early<Control+s><Enter>${words}<Control+${key}>`);
    release();
    await expect.poll(() => server.read("a.pscript")).toContain(words);
  }
  await expect(page.getByRole("region", { name: "Run" })).toContainText("Done");
});

test("a parameter that is left alone keeps its default to the letter", async ({ page, edit }) => {
  await edit("a.pscript", 'workflow a(sign: text = "Ann\\nSales");\noutputText(replace($sign, "\\n", " of "));\n');
  await page.getByRole("button", { name: "Run with…" }).click();
  await page.getByRole("dialog").getByRole("button", { name: "Run" }).click();
  await expect(page.getByRole("region", { name: "Run" }).locator(".prose")).toHaveText("Ann of Sales");
});
