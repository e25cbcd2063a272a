// A model on loopback, whose part the test plays.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { EventEmitter, on, once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import type { Api, Body, Move } from "./apis.ts";
import type { Running } from "./home.ts";

export const KEY = "the-key-of-the-model";

interface Turn {
  body: Body;
  response: ServerResponse;
}

/** One run of an agent's program, as its model sees it. */
export class Conversation {
  /** How often the model has been asked. */
  turns = 0;
  readonly #api: Api;
  readonly #asked: AsyncIterator<Turn[]>;
  readonly agent: Running;
  #turn: Turn | undefined;

  private constructor(api: Api, asked: AsyncIterator<Turn[]>, agent: Running) {
    [this.#api, this.#asked, this.agent] = [api, asked, agent];
  }

  /** Starts the agent with the model's URL, and waits for its first request. */
  static async open(api: Api, start: (url: string) => Running): Promise<Conversation> {
    const turns = new EventEmitter();
    const server = createServer(async (request, response) => {
      const hasKey = Object.values(request.headers).some((value) => value?.includes(KEY));
      const body = await json(request).catch(() => undefined);
      if (hasKey && body && api.isTurn(request.url?.split("?")[0] ?? "")) {
        turns.emit("turn", { body, response });
      } else {
        response.writeHead(404).end();
      }
    });
    await once(server.listen(0, "127.0.0.1").unref(), "listening");
    const asked = on(turns, "turn");
    const agent = start(`http://127.0.0.1:${(server.address() as AddressInfo).port}`);
    const conversation = new Conversation(api, asked, agent);
    await conversation.#expectTurn();
    return conversation;
  }

  /** The request that waits for the model's answer. */
  get request(): Body {
    assert.ok(this.#turn, "the agent has ended");
    return this.#turn.body;
  }

  get news(): string {
    return this.#api.news(this.request);
  }

  /** Answers, and gives what the agent comes back with. */
  play(move: Move): Promise<string> {
    this.#answer(move);
    return this.#expectTurn();
  }

  /** Says its last words, and gives all that the agent has printed. */
  async end(text = "That is all."): Promise<string> {
    this.#answer({ text });
    if (await this.#nextTurn()) assert.fail(`The agent went on with:\n${this.news}`);
    return this.agent.ended;
  }

  #answer(move: Move): void {
    assert.ok(this.#turn, "the agent has ended");
    const { response } = this.#turn;
    response.writeHead(200, { "content-type": "text/event-stream" });
    for (const event of this.#api.events(move, randomUUID().replaceAll("-", ""))) {
      if (event.type) response.write(`event: ${event.type}\n`);
      response.write(`data: ${JSON.stringify(event)}\n\n`);
    }
    response.end();
  }

  async #nextTurn(): Promise<Turn | undefined> {
    const asked = this.#asked.next().then(({ value }) => value[0]);
    this.#turn = await Promise.race([asked, this.agent.ended.then(() => undefined)]);
    if (this.#turn) this.turns++;
    return this.#turn;
  }

  async #expectTurn(): Promise<string> {
    if (!(await this.#nextTurn())) assert.fail(`The agent ended with:\n${await this.agent.ended}`);
    return this.news;
  }
}
