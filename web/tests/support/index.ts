/** Gives each test a project, a server and a mock model of its own. */

import { test as base, expect } from "@playwright/test";
import { MockModel } from "./model";
import { Server } from "./server";

type Fixtures = {
  /** The project's files by path, written before the server starts. Set them with `test.use`. */
  files: Record<string, string>;
  /** Tables to add to `promptscript.toml`. */
  settings: string;
  model: MockModel;
  server: Server;
  /** Opens the app with the token, at a route such as `/tasks`. */
  open(route?: string): Promise<void>;
};

export const test = base.extend<Fixtures>({
  files: [{}, { option: true }],
  settings: ["", { option: true }],
  // biome-ignore lint/correctness/noEmptyPattern: Playwright reads what a fixture needs from this pattern.
  async model({}, use) {
    const model = new MockModel();
    await use(model);
    model.stop();
  },
  async server({ model, files, settings }, use, info) {
    const server = new Server(await model.start(), settings);
    try {
      for (const [path, text] of Object.entries(files)) server.write(path, text);
      await server.start();
      await use(server);
      if (info.status !== info.expectedStatus) await info.attach("server.log", { body: server.log });
    } finally {
      await server.remove();
    }
  },
  async open({ page, server }, use) {
    const faults: string[] = [];
    page.on("pageerror", (error) => faults.push(error.stack ?? error.message));
    page.on("requestfinished", (request) => {
      const url = request.url();
      if (url.startsWith("http") && !url.startsWith(`${server.url}/`)) faults.push(`fetched ${url}`);
    });
    await use(async (route = "/") => {
      await page.goto(`${server.url}/#token=${server.token}`);
      await page.waitForURL(`${server.url}/#/`);
      await page.goto(`${server.url}/#${route}`);
    });
    expect(faults, "the page throws nothing, and fetches only from its server").toEqual([]);
    await page.goto("about:blank");
  },
});

export { expect };
