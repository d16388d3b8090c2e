/** Visits each screen of a busy project, light and dark, wide and narrow. `SCREENSHOTS` names a folder for pictures. */

import { AxeBuilder } from "@axe-core/playwright";
import { expect, test } from "./support";
import { ask } from "./support/chat";

const LOOKS = [
  ["light", "wide"],
  ["dark", "wide"],
  ["dark", "phone"],
  ["light", "phone"],
] as const;
const SIZES = { wide: { width: 1280, height: 800 }, phone: { width: 375, height: 740 } };

const OVERDUE = `customer,invoice,days late,amount
Harbour Books,2041,34,1280.5
Okafor & Sons,2057,21,640
Lindqvist Café,2063,9,215.9
`;

test.use({
  settings: '[objects.reviews]\nfile = "reviews.txt"\ndescription = "What guests wrote this week"',
  files: {
    "reviews.txt": "Lovely breakfast. The lift was broken. Friendly staff, noisy street.",
    "guest_reviews.idyllic": `# What guests said this week

List what @reviews praise and what they complain of #briefly #as(findings).

decision {
  case: something needs repair {
    @mail(input: @findings, to: "caretaker@example.org")
  }
  otherwise {
    Thank the team for a good week.
  }
}
`,
    "sort_inbox.pscript": `/// Sorts new messages, and answers the urgent ones.
workflow sort_inbox(urgent: text = "a complaint") takes text gives text;

$messages = ["My parcel never came!", "Do you ship to Peru?", "Thanks, all is well."];

parallel foreach $message in $messages limit 2 {
    if ($message ~= $urgent) {
        give $message to llm.mod as $reply;
        give $reply to mail.mod with to="desk@example.org";
    }
}
return "Sorted " + $messages.length + " messages.";
`,
    "translate_handbook.pscript": `startProgress();
updateprogress(62, "Chapter 5 of 8");
parallel foreach $part in ["a", "b"] { give $part to hold.mod; }
`,
    "morning_plan.idyllic": "watch @time(weekdays at 9am) {\n  Write me a short plan for the day.\n}\n",
  },
});

test("every screen fits its window and passes the accessibility checks", async ({ page, open, server, model }) => {
  test.slow();
  const look = async (name: string) => {
    for (const [i, [colorScheme, width]] of LOOKS.entries()) {
      await page.emulateMedia({ colorScheme });
      await page.setViewportSize(SIZES[width]);
      const path = `${process.env.SCREENSHOTS}/${name}-${colorScheme}-${width}.png`;
      if (process.env.SCREENSHOTS) await page.screenshot({ path });
      const spills = () =>
        [...document.querySelectorAll("html, main, dialog, .thread")].filter((box) => box.scrollWidth > box.clientWidth)
          .length;
      await expect.poll(() => page.evaluate(spills), `${name} scrolls sideways when ${width}`).toBe(0);
      // One wide and one narrow look cover both themes.
      if (i % 2 === 1) continue;
      const { violations } = await new AxeBuilder({ page })
        .withTags(["wcag2a", "wcag2aa", "wcag21aa"])
        .setLegacyMode()
        .analyze();
      expect
        .soft(violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${name}, ${colorScheme}: ${id} ${html}`)))
        .toEqual([]);
    }
    await page.setViewportSize(SIZES.wide);
  };

  await page.goto(server.url);
  await page.getByLabel("Link or token").waitFor();
  await look("sign-in");
  await open("/tasks");
  await page.getByText("Nothing has run yet").waitFor();
  await look("tasks-empty");

  model.on("a complaint", (prompt) => ({ match: prompt.includes("never came") }));
  model.on(/^(?![\s\S]*a complaint)[\s\S]*never came/, "We are sorry. A new parcel leaves today.");
  model.on("praise", "Guests **praise** the breakfast and the staff. They complain of a broken lift and street noise.");
  model.on("Which case applies", { case: "something needs repair" });
  const script = await server.run({
    workflow: "sort_inbox.pscript",
    session: "inbox",
    prompt: "Sort today's messages",
  });
  const reviews = await server.run({ workflow: "guest_reviews.idyllic", session: "reviews" });
  await server.run({
    script: 'give "x" to broken.mod as $x;\noutputText($x);',
    prompt: "Print the labels",
    session: "labels",
  });

  await open();
  await page.getByRole("button", { name: "See everything" }).waitFor();
  await look("welcome");
  await page.getByRole("button", { name: "See everything" }).click();
  await look("catalogue");
  await page.keyboard.press("Escape");
  await page.getByRole("button", { name: "Sort inbox" }).click();
  await page.getByLabel("Urgent").waitFor();
  await look("run-dialog");
  await page.keyboard.press("Escape");

  const request = "Who is overdue? Draft a reminder for the latest, and let me check it.";
  model.plans(
    request,
    `give $file to spreadsheet.mod.read as $rows;
feedback("I found " + $rows.length + " overdue invoices.");
outputJson($rows.output);
give "Draft a reminder for " + $rows[0].customer to llm.mod as $draft;
give $draft to approve.mod as $checked;
give $checked to mail.mod with to="accounts@harbour.example";`,
  );
  model.on(
    "reminder for Harbour",
    "Dear Harbour Books,\nInvoice 2041, for 1,280.50, is now 34 days late. Could you let us know when to expect it?",
  );
  await page
    .locator("input[type=file]")
    .setInputFiles({ name: "invoices.csv", mimeType: "text/csv", buffer: Buffer.from(OVERDUE) });
  const turn = await ask(page, request);
  await turn.getByRole("button", { name: "Run this plan" }).waitFor();
  await look("chat-plan");
  await turn.getByRole("button", { name: "Run this plan" }).click();
  await turn.getByRole("button", { name: "Approve" }).waitFor();
  await turn.getByRole("table").waitFor();
  await look("chat-approval");

  model.plans(
    "Show me everything",
    `give "$e^{i\\\\pi}+1=0$" to latex.mod as $picture;
outputImage($picture);
give $picture to document_generator.mod as $document with format="docx";
outputFile($document);
give {"lat": -12.05, "lon": -77.04} to maps.mod as $map;
outputJson($map);
outputJson({"type": "code", "language": "python", "content": "def area(r):\\n    return 3.14 * r ** 2  # of a circle"});`,
  );
  await open();
  await (await ask(page, "Show me everything")).getByText("Done").waitFor();
  await page.getByRole("img", { name: "equation.png" }).waitFor();
  await look("chat-outputs");
  model.plans(
    "Now the handbook",
    `opentaskmanager;\nfeedback("This will take a while.");\n${server.read("translate_handbook.pscript")}`,
  );
  await ask(page, "Now the handbook");
  await page
    .getByText(/PID \d+/)
    .first()
    .waitFor();
  await look("chat-panel");

  await open("/tasks");
  await page.getByText("Chapter 5 of 8").waitFor();
  await look("tasks");
  await open("/tasks/inbox");
  await page.getByRole("button", { name: "Approve" }).waitFor();
  await look("inbox");

  await open(`/runs/${script}`);
  await page.getByRole("listbox", { name: "Source" }).getByText("~=").click();
  await look("trace-script");
  await open(`/runs/${reviews}`);
  await page.getByRole("listbox", { name: "Source" }).getByText("List what").click();
  await look("trace-document");

  await open("/tasks/triggers");
  await page.getByText("Morning plan").waitFor();
  await look("triggers");
});
