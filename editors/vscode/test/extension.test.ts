/** Starting and stopping, with stand-ins for VS Code and its language client. */

import assert from "node:assert/strict";
import Module from "node:module";
import { test } from "node:test";
import { setImmediate as moment } from "node:timers/promises";

const running = new Set<LanguageClient>();
const commands = new Map<string, () => Promise<void>>();
let hangs = false;

class LanguageClient {
  isRunning = () => running.has(this);
  start = async () => running.add(await moment(this));
  stop = async () => {
    running.delete(this);
    if (hangs) throw new Error("Stopping the server timed out");
  };
}

const standIns: Record<string, object> = {
  "vscode-languageclient/node": { LanguageClient },
  vscode: {
    commands: { registerCommand: commands.set.bind(commands) },
    workspace: { getConfiguration: () => ({ get: () => "promptscript" }), onDidChangeConfiguration() {} },
  },
};

test("however it is restarted, one server runs", async ({ mock }) => {
  const load = Module.prototype.require;
  mock.method(Module.prototype, "require", function (this: Module, name: string) {
    return standIns[name] ?? load.call(this, name);
  });
  const { activate, deactivate } = require("../src/extension");
  const restart = () => commands.get("promptscript.restart")?.();
  await Promise.all([activate({ subscriptions: [] }), restart(), restart()]);
  assert.equal(running.size, 1);

  hangs = true;
  await restart();
  assert.equal(running.size, 1);

  hangs = false;
  await Promise.all([restart(), deactivate()]);
  assert.equal(running.size, 0);
});
