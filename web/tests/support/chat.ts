import type { Locator, Page } from "@playwright/test";

/** Types a request and sends it. Gives the chat's last turn. */
export async function ask(page: Page, request: string): Promise<Locator> {
  await page.getByRole("textbox", { name: "Your request" }).fill(request);
  await page.keyboard.press("Enter");
  return page.getByRole("article").filter({ hasText: request }).last();
}

/** A promise, and the function that fulfils it. */
export function gate(): [Promise<void>, () => void] {
  let pass = () => {};
  return [new Promise<void>((done) => (pass = done)), () => pass()];
}
