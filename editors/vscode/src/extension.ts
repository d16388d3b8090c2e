/** Starts `promptscript lsp`, which does all the work. */

import { homedir } from "node:os";
import * as vscode from "vscode";
import { LanguageClient } from "vscode-languageclient/node";

let client: LanguageClient | undefined;
let latest: Promise<void> = Promise.resolve();

/** A server that is still starting cannot be stopped, so each start and stop waits for the one before. */
function inTurn(work: () => Promise<void>): Promise<void> {
  latest = latest.then(work, work);
  return latest;
}

async function stop(): Promise<void> {
  if (client?.isRunning()) await client.stop();
}

async function start(): Promise<void> {
  // A server that hangs is what a restart is for, and stopping it ends in an error.
  await stop().catch(() => {});
  const command = vscode.workspace.getConfiguration("promptscript").get("path", "promptscript");
  // Started in the workspace, a relative command could be one of the workspace's own files.
  const server = { command, args: ["lsp"], options: { cwd: homedir() } };
  const documentSelector = ["promptscript", "idyllic"].flatMap((language) =>
    ["file", "untitled"].map((scheme) => ({ language, scheme })),
  );
  client = new LanguageClient("promptscript", "PromptScript", server, { documentSelector });
  try {
    await client.start();
  } catch {
    const advice = `"${command} lsp" did not start. Install promptscript, or set promptscript.path to where it is.`;
    void vscode.window.showErrorMessage(advice);
  }
}

const restart = () => inTurn(start);

export async function activate(context: vscode.ExtensionContext): Promise<void> {
  context.subscriptions.push(
    vscode.commands.registerCommand("promptscript.restart", restart),
    vscode.workspace.onDidChangeConfiguration((change) => {
      if (change.affectsConfiguration("promptscript.path")) void restart();
    }),
  );
  await restart();
}

export function deactivate(): Promise<void> {
  return inTurn(stop);
}
