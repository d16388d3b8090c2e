import { expect, test } from "./editor-support";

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
