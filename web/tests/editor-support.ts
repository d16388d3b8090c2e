/** What the editors' tests share. */

import type { Locator, Page } from "@playwright/test";
import { test as base, expect } from "./support";
import { gate } from "./support/chat";

/** An open editor, as a writer uses it. */
class Desk {
  readonly document: Locator;
  readonly script: Locator;

  constructor(readonly page: Page) {
    this.document = page.getByRole("textbox", { name: "Document", exact: true });
    this.script = page.locator(".cm-content");
  }

  /** Types, with `<Enter>` and the like for keys. It waits for each frame, as a person's fingers would. */
  async type(keys: string): Promise<void> {
    for (const [index, part] of keys.split(/<([\w+.]+)>/).entries()) {
      await (index % 2 ? this.page.keyboard.press(part) : this.page.keyboard.type(part));
      await this.settle();
    }
  }

  /** The editor hears of a move of the caret a moment after the browser makes it. */
  async settle(): Promise<void> {
    await this.page.evaluate(() => new Promise((done) => requestAnimationFrame(() => setTimeout(done, 30))));
  }

  /** The paragraph or the header that has some words. */
  line(words: string): Locator {
    return this.document.locator("p[data-node], .words").filter({ hasText: words });
  }

  async caretAfter(words: string): Promise<void> {
    const line = this.line(words);
    const { width, height } = (await line.boundingBox()) ?? { width: 0, height: 0 };
    await line.click({ position: { x: width - 2, y: Math.min(height, 28) / 2 } });
    await this.type("<End>");
  }

  /** Holds back the requests to an address, until the returned function is called. */
  async hold(address: string): Promise<() => void> {
    const [passed, pass] = gate();
    await this.page.route(address, (route) => passed.then(() => route.continue()));
    return pass;
  }

  /** Pastes a plain text. */
  async paste(text: string): Promise<void> {
    await this.page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
    await this.page.evaluate((text) => navigator.clipboard.writeText(text), text);
    await this.type("<Control+v>");
  }

  /** Saves, and gives what was sent. */
  async save(status = 200): Promise<{ edit: { operations: Record<string, unknown>[] } }> {
    const answered = this.page.waitForResponse((it) => ["PATCH", "PUT"].includes(it.request().method()));
    await this.page.keyboard.press("Control+s");
    const response = await answered;
    expect(response.status(), await response.text()).toBe(status);
    await expect(this.page.getByRole("button", { name: "Run", exact: true })).toHaveAttribute("aria-busy", "false");
    return response.request().postDataJSON();
  }
}

export const test = base.extend<{ edit(path: string, text?: string): Promise<Desk> }>({
  settings: '[objects.sales]\nfile = "sales.csv"\ndescription = "Sales by month"\n\n[objects.notes]\nkind = "log"',
  files: { "sales.csv": "month,units\nMay,12\nJune,7\n" },
  /** Writes a file if it is given a text, and opens it. */
  async edit({ page, server, open }, use) {
    await use(async (path, text) => {
      if (text !== undefined) server.write(path, text);
      await open(`/workflows/${path}`);
      await page.locator('.sheet[aria-busy="false"], .cm-content').waitFor();
      return new Desk(page);
    });
  },
});

/** A generator of whole numbers below a bound. */
export function seeded(seed: number): (bound: number) => number {
  let state = seed;
  return (bound) => {
    state = (state * 48271) % 2147483647;
    return state % bound;
  };
}

export { Desk, expect };
