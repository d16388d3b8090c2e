/** The real server, on a temporary project. */

import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import type { Run, Start } from "../../src/api/types";

const here = import.meta.dirname;
const BINARY = resolve(process.env.PROMPTSCRIPT_BIN ?? join(here, "../../../target/debug/promptscript"));
const BUNDLE = resolve(process.env.PROMPTSCRIPT_WEB_DIR ?? join(here, "../../../crates/server/assets"));

export class Server {
  readonly folder = mkdtempSync(join(tmpdir(), "promptscript-web-"));
  readonly token = "a-token-for-the-browser-tests";
  /** Such as `http://127.0.0.1:4321`. It stays the same over a restart. */
  url = "";
  /** What it has written to standard error. */
  log = "";
  #process: ChildProcess | undefined;
  readonly #commands: ChildProcess[] = [];

  constructor(modelUrl: string, settings: string) {
    const standard = readFileSync(join(here, "project.toml"), "utf8").replace("MODEL_URL", modelUrl);
    this.write("promptscript.toml", `${standard}\n${settings}`);
    this.write("module.mjs", readFileSync(join(here, "module.mjs")));
  }

  async start(): Promise<void> {
    if (!existsSync(BINARY)) throw new Error(`${BINARY} is missing: run \`cargo build\`, or set PROMPTSCRIPT_BIN`);
    const port = this.url ? new URL(this.url).port : "0";
    const env = { ...process.env, PROMPTSCRIPT_TOKEN: this.token, PROMPTSCRIPT_WEB_DIR: BUNDLE };
    const child = spawn(BINARY, ["serve", "--port", port, "--json"], { cwd: this.folder, env });
    this.#process = child;
    child.stderr.on("data", (text) => {
      this.log += text;
    });
    const line = await new Promise<string>((started, failed) => {
      createInterface(child.stdout).once("line", started);
      child.once("close", () => failed(new Error(`the server did not start:\n${this.log}`)));
    });
    this.url = new URL(JSON.parse(line).url).origin;
  }

  /** Starts another command on the same project. */
  command(...args: string[]): ChildProcess {
    const child = spawn(BINARY, args, { cwd: this.folder, stdio: "ignore" });
    this.#commands.push(child);
    return child;
  }

  /** Ends it as a crash would. */
  async kill(): Promise<void> {
    await this.#end("SIGKILL");
  }

  async remove(): Promise<void> {
    for (const command of this.#commands) command.kill();
    const impatient = setTimeout(() => this.#process?.kill("SIGKILL"), 3000);
    await this.#end("SIGTERM");
    clearTimeout(impatient);
    rmSync(this.folder, { recursive: true, force: true, maxRetries: 5 });
  }

  async #end(signal: NodeJS.Signals): Promise<void> {
    if (this.#process?.kill(signal)) await once(this.#process, "exit");
    this.#process = undefined;
  }

  write(path: string, content: string | Uint8Array): void {
    mkdirSync(dirname(join(this.folder, path)), { recursive: true });
    writeFileSync(join(this.folder, path), content);
  }

  /** A file of the project, or nothing if it is not there. */
  read(path: string): string {
    return existsSync(join(this.folder, path)) ? readFileSync(join(this.folder, path), "utf8") : "";
  }

  /** Lets `give NAME to hold.mod` finish. */
  release(name: string): void {
    this.write(`${name}.released`, "");
  }

  /** Calls the API as another client would. With a body it is a POST. */
  async call<R>(path: string, body?: object): Promise<R> {
    const headers = { authorization: `Bearer ${this.token}`, "content-type": "application/json" };
    const response = await fetch(this.url + path, {
      headers,
      ...(body && { method: "POST", body: JSON.stringify(body) }),
    });
    if (!response.ok) throw new Error(`${path} answered ${response.status}: ${await response.text()}`);
    return response.json();
  }

  /** Starts a run and gives its id, by default once it has ended or waits for a person. */
  async run(start: Start & { wait?: boolean }): Promise<string> {
    return (await this.call<Run>("/runs", { wait: true, ...start })).run;
  }
}
