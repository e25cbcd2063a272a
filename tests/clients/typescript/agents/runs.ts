// Small workflows, and a model's way through them.

import assert from "node:assert/strict";
import type { Agent } from "./agents.ts";
import type { Conversation } from "./model.ts";

type Node = { id: string; type: string } & Record<string, unknown>;

const EXITS: Record<string, string[]> = {
  "agent-directive": ["success"],
  approval: ["approved", "returned"],
  parallel: ["success", "failed"],
};

/** A workflow that passes its nodes in order. */
export function line(slug: string, ...middle: Node[]): object {
  const all = [{ id: "start", type: "start" }, ...middle, { id: "end", type: "end" }];
  const nodes = all.map((node, index) => {
    const next = all[index + 1]?.id;
    // Work that is returned starts again.
    const to = (exit: string) => [exit, exit === "returned" ? middle[0]?.id : next];
    const connections = Object.fromEntries((EXITS[node.type] ?? ["default"]).map(to));
    return next ? { ...node, connections } : node;
  });
  return { slug, metadata: { name: slug, version: "1.0.0", description: "For a test" }, nodes };
}

export function ask(id: string, directive: string, more: object = {}): Node {
  const inputSchema = {
    type: "object",
    properties: { text: { type: "string" } },
    required: ["text"],
  };
  const task = { directive, completionCondition: "Done", inputSchema };
  return { id, type: "agent-directive", ...task, ...more };
}

/** As a model would, it takes the last that it was shown. */
export function labelled(label: string, shown: string): string {
  const value = [...shown.matchAll(new RegExp(`${label}: ([\\w:/.-]+)`, "g"))].at(-1)?.[1];
  assert.ok(value, `no ${label} in:\n${shown}`);
  return value;
}

export function ids(shown: string): { processId: string; attemptId: string } {
  return {
    processId: labelled("Process ID", shown),
    attemptId: labelled("Step attempt ID", shown),
  };
}

/** A model at work in an agent. Each call gives what the model is shown next. */
export class Worker {
  readonly model: Conversation;
  readonly #agent: Agent;

  constructor(agent: Agent, model: Conversation) {
    [this.#agent, this.model] = [agent, model];
  }

  call(tool: string, input: object): Promise<string> {
    return this.#agent.call(this.model, tool, input);
  }

  async start(workflowId: string, more: object = {}): Promise<string> {
    const prepared = await this.call("start", {
      action: "prepare",
      workflowId,
      task: "Go",
      ...more,
    });
    const startAttemptId = labelled("Start attempt ID", prepared);
    return this.call("start", { action: "execute", startAttemptId });
  }

  answer(shown: string, text: unknown): Promise<string> {
    return this.call("step", { ...ids(shown), input: { text } });
  }

  session(action: string, shown: string, more: object = {}): Promise<string> {
    return this.call("session", { action, executionId: labelled("Process ID", shown), ...more });
  }

  wait(shown: string, timeoutSeconds: number): Promise<string> {
    return this.session("wait", shown, { attemptId: ids(shown).attemptId, timeoutSeconds });
  }
}
