/** A mock of an OpenAI-compatible model server, on loopback. */

import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";

/** A text, JSON for a prompt with a schema, or pieces that are streamed as they come. */
export type Reply = string | AsyncIterable<string> | object;

type Request = { stream?: boolean; messages: { content: string | { text?: string }[] | null }[] };

export class MockModel {
  /** The text of every prompt so far. */
  readonly prompts: string[] = [];
  readonly #rules: [string | RegExp, Reply | ((prompt: string) => Reply | Promise<Reply>)][] = [];
  readonly #server = createServer((request, response) =>
    this.#serve(request, response).catch(() => response.destroy()),
  );

  /** Starts listening, and gives the API's root. */
  async start(): Promise<string> {
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
    return `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}/v1`;
  }

  stop(): void {
    this.#server.close().closeAllConnections();
  }

  /** Answers the prompts that hold `words`. The latest rule that matches wins, and a prompt with none is refused. */
  on(words: string | RegExp, reply: Reply | ((prompt: string) => Reply | Promise<Reply>)): void {
    this.#rules.unshift([words, reply]);
  }

  /** Makes the planner answer a request with a script. */
  plans(request: string, script: string): void {
    this.on(`Request: ${request}`, `\`\`\`pscript\n${script}\n\`\`\``);
  }

  async #serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { stream, messages } = (await json(request)) as Request;
    const parts = messages.flatMap(({ content }) =>
      Array.isArray(content) ? content.map((part) => part.text) : content,
    );
    const prompt = parts.join("\n");
    this.prompts.push(prompt);
    const rule = this.#rules.find(([words]) =>
      typeof words === "string" ? prompt.includes(words) : words.test(prompt),
    );
    if (!rule) {
      response.writeHead(400).end(JSON.stringify({ error: { message: `no rule matches: ${prompt.slice(-300)}` } }));
      return;
    }
    const reply: Reply = typeof rule[1] === "function" ? await rule[1](prompt) : rule[1];
    const whole = () => [typeof reply === "string" ? reply : JSON.stringify(reply)];
    const pieces =
      typeof reply === "object" && Symbol.asyncIterator in reply ? (reply as AsyncIterable<string>) : whole();
    const usage = { prompt_tokens: Math.ceil(prompt.length / 4), completion_tokens: 20 };
    const event = (data: object) => response.write(`data: ${JSON.stringify(data)}\n\n`);

    response.setHeader("content-type", stream ? "text/event-stream" : "application/json");
    let content = "";
    for await (const piece of pieces) {
      content += piece;
      if (stream) event({ choices: [{ delta: { content: piece } }] });
    }
    if (stream) event({ choices: [{ delta: {}, finish_reason: "stop" }], usage });
    const message = { role: "assistant", content };
    response.end(
      stream ? "data: [DONE]\n\n" : JSON.stringify({ choices: [{ message, finish_reason: "stop" }], usage }),
    );
  }
}
