import { rmSync } from "node:fs";
import { join } from "node:path";
import { Desk, expect, seeded, test } from "./editor-support";

const THREE = "One.\n\nTwo.\n\nThree.\n";

test("a new document is written and saved with the keyboard alone", async ({ page, server, open }) => {
  await open("/workflows");
  await expect(page.getByText("Write your first workflow")).toBeVisible();
  await page.getByRole("button", { name: "New workflow" }).press("Enter");
  const desk = new Desk(page);
  await desk.type("Weekly report<Enter>");
  await page.locator('.sheet[aria-busy="false"]').waitFor();
  await expect(desk.document).toBeFocused();

  await desk.type("# Sales<Enter>Sum up @sal<Enter>for {the best month} #as(sum) #briefly.<Enter>");
  await desk.type(
    "/dec<Enter>@sum is bad news<Enter>@mail (to<Enter>ann@example.org<Enter><Enter>@stop<Enter><Enter><Enter>",
  );
  await desk.type("/for<Enter>row<Enter>@sales<Enter><Enter>@shout @row #approve");
  await desk.save();
  expect(server.read("weekly-report.idyllic")).toBe(`# Sales

Sum up @sales for {the best month} #as(sum) #briefly.

decision {
  case: @sum is bad news {
    @mail(to: "ann@example.org")
  }

  otherwise {
    @stop
  }
}

for each row in @sales {
  @shout @row #approve
}
`);
  const kinds = JSON.parse(server.read("weekly-report.idyllic.json")).root.children.map(
    ({ kind }: { kind: string }) => kind,
  );
  expect(kinds).toEqual(["section", "prompt", "decision", "for_each"]);
  await page.getByRole("link", { name: "All workflows" }).click();
  await expect(page.getByRole("link", { name: "Weekly report" })).toBeVisible();
});

test("each example that a new workflow can start from has no problem", async ({ page, server, open }) => {
  for (const name of ["Sort and answer", "Sum up files", "Script"]) {
    await open("/workflows");
    await page.getByRole("button", { name: "New workflow" }).click();
    await page.getByLabel("Name").fill(name);
    await page.getByRole("radio", { name: new RegExp(`^${name}`) }).check();
    await page.getByRole("button", { name: "Create" }).click();
    await expect(page.getByRole("heading", { name, level: 1 })).toBeVisible();
    const workflow = page.url().split("/").at(-1);
    expect(await server.call("/check", { workflow })).toMatchObject({ diagnostics: [] });
  }
});

test("a watch is chosen from a menu, and tried without waiting for it", async ({ page, server, edit }) => {
  const desk = await edit("a.idyllic", "");
  await desk.type("/when<Enter>@");
  await expect(page.getByRole("option", { name: /^sales/ })).toHaveCount(0);
  await desk.type("time<Enter>Fridays at 4pm<Enter>@shout (input<Enter>it is time<Control+Enter>");
  await page.getByRole("dialog").getByRole("button", { name: "Run" }).click();
  await expect(page.locator(".result")).toHaveText(/IT IS TIME/);
  expect(server.read("a.idyllic")).toBe('watch @time(Fridays at 4pm) {\n  @shout(input: "it is time")\n}\n');
});

test("marks that are not chips stay text, on the page and in the file", async ({ server, edit }) => {
  const desk = await edit("a.idyllic", "");
  await desk.type("decision {<Enter>Ask @sales<Escape> or @nobody about < img src=x> and #tags }");
  await desk.save();
  expect(server.read("a.idyllic")).toBe(
    "decision \\{\n\nAsk \\@sales or \\@nobody about < img src=x> and \\#tags \\}\n",
  );
  await expect(desk.document.locator(".stray")).toHaveText(["@sales", "@nobody", "#tags"]);
});

test("a new label never rebinds its mention", async ({ page, server, edit }) => {
  const desk = await edit("a.idyllic", "Sum up @sales.\n");
  await desk.document.locator("[data-node=mention]").click();
  await page.getByLabel("Shown as").fill("notes");
  await desk.type("<Enter>");
  expect((await desk.save()).edit.operations).toEqual([{ op: "rename_label", id: "n3", label: "notes" }]);
  expect(server.read("a.idyllic")).toBe("Sum up @[notes](sales).\n");

  await desk.type("<End><ArrowLeft><ArrowLeft><Enter>");
  await expect(page.getByRole("dialog")).toContainText("Sales by month");
});

test("a paragraph is dragged or moved by keys as one operation, and undo goes back past a save", async ({
  page,
  server,
  edit,
}) => {
  const desk = await edit("a.idyllic", THREE);
  await desk.line("Three.").hover();
  await desk.settle();
  await page.getByRole("button", { name: "Move or change this" }).hover();
  await page.mouse.down();
  const { x = 0, y = 0 } = (await desk.line("One.").boundingBox()) ?? {};
  await page.mouse.move(x + 1, y + 5, { steps: 5 });
  await page.mouse.up();
  await expect(desk.document.locator("p[data-node]")).toHaveText(["Three.", "One.", "Two."]);
  expect((await desk.save()).edit.operations).toEqual([{ op: "move", id: "n4", before: "n2" }]);

  await desk.caretAfter("Two.");
  await desk.type("<Alt+ArrowUp>");
  await desk.save();
  expect(server.read("a.idyllic")).toBe("Three.\n\nTwo.\n\nOne.\n");
  await desk.type("<Control+z><Control+z>");
  await desk.save();
  expect(server.read("a.idyllic")).toBe(THREE);
});

test("a problem shows under its paragraph, and a chip's card mends it", async ({ page, server, edit }) => {
  const desk = await edit("a.idyllic", THREE);
  await desk.caretAfter("One.");
  await desk.type("<Enter>@mail @previous ");
  await expect(desk.document.locator("p:has([data-role=tool]) + .remarks")).toContainText("Click the tool’s chip");
  await expect(page.getByRole("button", { name: "1 problem" })).toBeVisible();
  await desk.document.locator("[data-role=tool]").click();
  await page.getByRole("button", { name: /^to/ }).click();
  await desk.type("bo@example.org");
  await expect(page.locator(".remarks")).toHaveCount(0);
  await desk.save();
  expect(server.read("a.idyllic")).toContain('@mail(to: "bo@example.org") @previous\n');
});

test("a block that is not filled in is not saved, and says why", async ({ page, server, edit }) => {
  const desk = await edit("a.idyllic", "");
  await desk.type("/when<Enter><Control+s>");
  await expect(page.locator(".remarks")).toContainText("choose one event");
  await expect(page.getByRole("alert")).toContainText("not filled in");
  await desk.type("<Backspace>Go.");
  await desk.save();
  expect(server.read("a.idyllic")).toBe("Go.\n");
});

test("pasted text comes in as chips and blocks, and a copied block keeps its chips", async ({ page, server, edit }) => {
  const text = 'for each row in @sales {\n  @mail(@row, to: "a@b.co") #approve\n}\n';
  const desk = await edit("a.idyllic", "");
  await desk.paste(text);
  await expect(page.getByRole("group", { name: "For each" })).toHaveCount(1);
  await desk.type("<Control+a><Control+c><Control+End><Control+v>");
  await desk.save();
  expect(server.read("a.idyllic")).toBe(`${text}\n${text}`);
});

test("a slow paste lands where it was made, and is in a save that follows it", async ({ server, edit }) => {
  const desk = await edit("a.idyllic", "Sum up\n\nTwo.\n");
  const release = await desk.hold("**/editor/draft");
  await desk.caretAfter("Sum up");
  await desk.paste(" @sales ");
  await desk.type("for me.");
  await desk.caretAfter("Two.");
  await desk.type("<Shift+Home><Control+s>");
  release();
  await expect.poll(() => server.read("a.idyllic")).toBe("Sum up @sales for me.\n\nTwo.\n");
});

test("a paste over the whole document comes in as chips too", async ({ server, edit }) => {
  const text = "Sum up @sales #approve.\n\nShorten it.\n";
  const desk = await edit("a.idyllic", THREE);
  await desk.type("<Control+a>");
  await desk.paste(text);
  await desk.save();
  expect(server.read("a.idyllic")).toBe(text);
});

test("a long number keeps its digits in a step and in its result", async ({ page, server, edit }) => {
  const desk = await edit("a.idyllic", '@echo(input: {"id": 1234567890123456789})\n');
  await expect(desk.document).toContainText("1234567890123456789");
  await desk.caretAfter("echo");
  await desk.type(" #as(it) ");
  await desk.save();
  expect(server.read("a.idyllic")).toMatch(/1234567890123456789.*#as\(it\)/);

  await edit("a.pscript", "outputJson({id: 1234567890123456789});");
  await page.getByRole("button", { name: "Run", exact: true }).click();
  await expect(page.getByRole("cell").last()).toHaveText("1234567890123456789");
});

test("a run of a document that is only a tree has its name, and leads to it", async ({ page, server, open }) => {
  await server.call("/editor/file", { path: "tidy-up.idyllic", text: "@stop\n" });
  rmSync(join(server.folder, "tidy-up.idyllic"));
  await open(`/runs/${await server.run({ workflow: "tidy-up.idyllic.json" })}`);
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("Tidy up");
  await page.getByRole("link", { name: "Edit" }).click();
  await expect(new Desk(page).document).toContainText("stop");
});

test("a conflicting save loses nothing of either side", async ({ page, server, edit }) => {
  const version = (a: string, b: string, c: string) => `${a}\n\nfor each row in @sales {\n  ${b}\n\n  ${c}\n}\n`;
  const desk = await edit("a.idyllic", version("One.", "Two.", "Three."));
  for (const words of ["One.", "Two."]) {
    await desk.caretAfter(words);
    await desk.type(" Mine.");
  }
  const theirs = version("One. Theirs.", "Two.", "Three. Theirs.");
  server.write("a.idyllic", theirs);
  await desk.save(409);
  await expect(page.getByText("In 1 place there are two versions")).toBeVisible();
  await expect(page.locator("[data-flag]")).toHaveText(["One. Theirs.", "One. Mine."]);
  await desk.type("<Control+Enter>");
  await expect(page.getByRole("alert")).toContainText("both would run");
  expect(server.read("a.idyllic")).toBe(theirs);

  await desk.caretAfter("One. Theirs.");
  await desk.type("<Control+.><ArrowUp><Enter>");
  await desk.save();
  expect(server.read("a.idyllic")).toBe(version("One. Mine.", "Two. Mine.", "Three. Theirs."));
  await expect(page.locator("[data-flag]")).toHaveCount(0);
});

test("unsaved work outlasts a dead server and a reload", async ({ page, server, edit }) => {
  const desk = await edit("a.idyllic", THREE);
  await server.kill();
  await desk.caretAfter("Two.");
  await desk.type(" More.<Control+s>");
  await expect(page.getByRole("alert").filter({ hasText: "cannot be reached" })).toBeVisible();
  server.write("a.idyllic", `Zero.\n\n${THREE}`);
  await server.start();
  await page.reload();
  await expect(page.getByText("unsaved changes from last time are back")).toBeVisible();
  await desk.save();
  expect(server.read("a.idyllic")).toBe("Zero.\n\nOne.\n\nTwo. More.\n\nThree.\n");
});

test("a model's edit is a diff to accept, with what it newly allows", async ({ page, server, model, edit }) => {
  const value = [
    { op: "replace", id: "n3", text: "Two, briefly." },
    { op: "add_after", id: "n4", text: '@mail(@previous, to: "boss@example.org")' },
  ];
  model.on("mail it to the boss", { answer: { value } });
  const desk = await edit("a.idyllic", THREE);
  const propose = async () => {
    await desk.type("<Control+k>mail it to the boss<Enter>");
    await expect(page.getByRole("deletion")).toHaveText("Two.");
    await expect(page.getByRole("insertion")).toHaveText(["Two, briefly.", /boss@example.org/]);
    await expect(page.getByRole("list", { name: "New abilities" })).toContainText("use @mail without approval");
  };
  await propose();
  await page.getByRole("button", { name: "Reject" }).click();
  await expect(desk.document).toHaveText("One.Two.Three.");

  await propose();
  await page.getByRole("button", { name: "Accept" }).click();
  expect(server.read("a.idyllic")).toBe(THREE);
  expect((await desk.save()).edit.operations.map(({ op }) => op)).toEqual(["add", "replace"]);
  await desk.type("<Control+z>");
  await desk.save();
  expect(server.read("a.idyllic")).toBe(THREE);
});

test("a paragraph is made structured from its menu", async ({ page, server, model, edit }) => {
  model.on("The paragraph: Shout hello", { answer: { value: '@shout(input: "hello")' } });
  const desk = await edit("a.idyllic", "Shout hello with @shout #as(loud).\n");
  await desk.type("<Control+.>");
  await page.getByRole("option", { name: "Make this structured" }).click();
  await expect(page.getByText("It adds no new ability")).toBeVisible();
  await page.getByRole("button", { name: "Accept" }).click();
  await desk.save();
  expect(server.read("a.idyllic")).toBe('@shout(input: "hello") #as(loud)\n');
});

test("a run's results stand beside their paragraphs, and an approval is given in place", async ({
  page,
  server,
  model,
  edit,
}) => {
  model.on("Sum up", "<b>May</b> was best.");
  const text = 'Sum up @input.\n\n@mail(@previous, to: "a@b.co") #approve\n\n@broken("x")\n';
  const desk = await edit("a.idyllic", text);
  await page.getByRole("button", { name: "Run", exact: true }).click();
  await page.getByRole("dialog").getByRole("textbox").fill("the year");
  await page.getByRole("dialog").getByRole("button", { name: "Run" }).click();
  const results = page.locator(".result");
  await expect(results).toHaveText([/By the model<b>May<\/b> was best/, "Waiting for you"]);
  const [result, paragraph] = [
    await results.getByRole("button").first().boundingBox(),
    await desk.line("Sum up").boundingBox(),
  ];
  expect(result?.x).toBeGreaterThan((paragraph?.x ?? 0) + (paragraph?.width ?? 0));
  expect(Math.abs((result?.y ?? 0) - (paragraph?.y ?? 0))).toBeLessThan(10);

  await page.getByRole("region", { name: "Run" }).getByRole("button", { name: "Approve", exact: true }).click();
  await expect(results).toHaveText([/By the model/, /ExactSent to a@b.co/, /Failed.*out of paper/]);
  expect(server.read("sent.jsonl")).toContain("was best");
  await results.getByRole("button").first().click();
  await expect(page.getByRole("dialog", { name: "Result" })).toContainText("was best");
});

test("a document that cannot be read is mended as text, and then opens", async ({ page, edit }) => {
  const desk = await edit("a.idyllic", "Say {it.");
  await expect(page.locator(".cm-lintRange-error")).toHaveText("{");
  await desk.script.click();
  const release = await desk.hold("**/editor/file");
  // What is typed during the save must not go with the text editor.
  await desk.type("<Control+End><ArrowLeft>}<Control+s><End> Twice.");
  release();
  await expect(page.getByRole("button", { name: "Run", exact: true })).toHaveAttribute("aria-busy", "false");
  await desk.save();
  await expect(desk.document.locator(".dynamic")).toHaveText("it");
  await expect(desk.document).toContainText("Twice.");
});

test.describe("on a phone", () => {
  test.use({ viewport: { width: 375, height: 700 }, hasTouch: true, isMobile: true });

  test("everything is within reach, and results go under their paragraphs", async ({ page, edit }) => {
    const desk = await edit("a.idyllic", '@shout("hello")\n');
    await desk.document.locator("p[data-node]").last().tap();
    await desk.settle();
    await page.getByRole("button", { name: "Mention data or a tool" }).tap();
    await page.getByRole("option", { name: /^echo tool/ }).tap();
    await desk.type("@previous ");
    await page.getByRole("button", { name: "Run", exact: true }).tap();
    await expect(page.locator("p + .result")).toContainText("HELLO");
    const overflow = await page.locator(".editor-body").evaluate((body) => body.scrollWidth - body.clientWidth);
    expect(overflow).toBe(0);
  });
});

test("no run of keys breaks the editor, and undoing them all gives the document back", async ({
  page,
  server,
  edit,
}) => {
  const text =
    'One.\n\ndecision {\n  case: a {\n    @mail(input: @sales, to: "a@b.co")\n  }\n}\n\nwatch @time(hourly) {\n  Go.\n}\n';
  const desk = await edit("a.idyllic", text);
  const keys = [
    ..."<Enter> <Enter> <Backspace> <Backspace> <Delete> <ArrowUp> <ArrowDown> <ArrowLeft> <Home> <End>".split(" "),
    ..."<Shift+ArrowDown> <Shift+ArrowUp> <Alt+ArrowUp> <Alt+ArrowDown> <Shift+Enter> <Control+e>".split(" "),
    ..."word @sa<Tab> #br<Tab> {x} /dec<Enter> /for<Enter> /note<Enter> @mail(to<Enter>".split(" "),
  ];
  const random = seeded(Number(process.env.SEED ?? 5));
  for (let n = 0; n < 100; n += 1) {
    await desk.type(`${keys[random(keys.length)]}<Escape>`);
    await desk.document.focus();
  }
  await expect(page.getByRole("status").filter({ hasText: "Unsaved changes" })).toBeVisible();
  for (let n = 0; n < 100; n += 1) await page.keyboard.press("Control+z");
  await desk.save();
  expect(server.read("a.idyllic")).toBe(text);
});
