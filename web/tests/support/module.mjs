// The command behind the test project's modules. Its argument says which one it is.

import { appendFileSync, copyFileSync, existsSync } from "node:fs";
import { basename, join } from "node:path";
import { json } from "node:stream/consumers";
import { setTimeout as pause } from "node:timers/promises";

const { input, params, output_dir } = await json(process.stdin);

const modules = {
  echo: () => input,
  shout: () => input.toUpperCase(),
  mail() {
    appendFileSync("sent.jsonl", `${JSON.stringify({ to: params.to, text: input })}\n`);
    return `Sent to ${params.to}`;
  },
  async hold() {
    // It may outlive a server that was killed, but not the project.
    while (!existsSync(`${input}.released`) && existsSync("module.mjs")) await pause(50);
    return input;
  },
  copy() {
    const path = join(output_dir, basename(input));
    copyFileSync(input, path);
    return path;
  },
  broken() {
    throw new Error("the printer is out of paper");
  },
};

try {
  console.log(JSON.stringify({ success: true, output: await modules[process.argv[2]]() }));
} catch (error) {
  console.log(JSON.stringify({ success: false, error: error.message }));
}
