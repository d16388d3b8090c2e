/** Starts `promptscript lsp`, which does all the work. */

import { homedir } from "node:os";
import * as vscode from "vscode";
import { LanguageClient } from "vscode-languageclient/node";

let client: LanguageClient | undefined;

async function restart(): Promise<void> {
  await deactivate();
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

export async function activate(context: vscode.ExtensionContext): Promise<void> {
  context.subscriptions.push(
    vscode.commands.registerCommand("promptscript.restart", restart),
    vscode.workspace.onDidChangeConfiguration((change) => {
      if (change.affectsConfiguration("promptscript.path")) void restart();
    }),
  );
  await restart();
}

export async function deactivate(): Promise<void> {
  if (client?.isRunning()) await client.stop();
}
