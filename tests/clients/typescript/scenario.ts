// What every client must be able to do. python/scenario.py holds the same checks.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

/** The part of a connected client that both SDKs have in common. */
export interface Client {
  getInstructions(): string | undefined;
  listTools(): Promise<{ tools: { name: string }[] }>;
  callTool(call: { name: string; arguments: Fields }): Promise<Fields>;
  listPrompts(): Promise<{ prompts: { name: string }[] }>;
  getPrompt(call: {
    name: string;
    arguments: Fields;
  }): Promise<{ messages: { content: Fields }[] }>;
  listResources(): Promise<{ resources: { uri: string }[] }>;
  readResource(call: { uri: string }): Promise<{ contents: Fields[] }>;
}

type Fields = Record<string, unknown>;

interface Trace {
  task: string;
  steps: { directive: string; completionCondition: string; input: Fields }[];
}

const TOOLS = [
  "artifacts",
  "context",
  "help",
  "list",
  "lock",
  "manage",
  "notes",
  "session",
  "settings",
  "start",
  "step",
  "token",
];

function crateFile(path: string): string {
  return readFileSync(new URL(`../../../crates/${path}`, import.meta.url), "utf8");
}

async function call(client: Client, name: string, args: Fields): Promise<string> {
  const result = await client.callTool({ name, arguments: args });
  assert.ok(!result.isError, JSON.stringify(result));
  const [block, ...others] = result.content as { type: string; text: string }[];
  assert.equal(block?.type, "text");
  assert.deepEqual(others, []);
  return block.text;
}

function labelled(label: string, reply: string): string {
  const id = reply.match(new RegExp(`^${label}: (\\S+)$`, "m"))?.[1];
  assert.ok(id, `no ${label} in:\n${reply}`);
  return id;
}

function assertHolds(reply: string, text: string): void {
  assert.ok(reply.includes(text), `expected:\n${text}\n\nin:\n${reply}`);
}

export async function checkCatalog(client: Client): Promise<void> {
  const instructions = client.getInstructions() ?? "";
  assert.ok(instructions.startsWith(crateFile("core/briefing/texts/protocol.md").trim()));
  const { tools } = await client.listTools();
  assert.deepEqual(tools.map((tool) => tool.name).sort(), TOOLS);

  assert.ok((await client.listPrompts()).prompts.some(({ name }) => name === "quick-task"));
  const { messages } = await client.getPrompt({
    name: "quick-task",
    arguments: { task: "Tidy up" },
  });
  assertHolds(String(messages[0]?.content.text), "Tidy up");

  const { resources } = await client.listResources();
  const page = resources.find(({ uri }) => uri.startsWith("clew://manual/quickstart"));
  assert.ok(page);
  const { contents } = await client.readResource({ uri: page.uri });
  assertHolds(String(contents[0]?.text), "# A first run");
}

/** Follows a recorded run of quick-task, with one refused answer and one replay on the way. */
export async function completeQuickTask(client: Client): Promise<void> {
  const trace = JSON.parse(
    crateFile("domain/library/builtin/traces/quick-task.complete.json"),
  ) as Trace;
  const workflowId = "clew/quick-task";
  const listed = JSON.parse(await call(client, "list", {})) as { workflows: { id: string }[] };
  assert.ok(listed.workflows.some((workflow) => workflow.id === workflowId));

  const prepared = await call(client, "start", { action: "prepare", workflowId, task: trace.task });
  const processId = labelled("Process ID", prepared);
  const startAttemptId = labelled("Start attempt ID", prepared);
  let reply = await call(client, "start", { action: "execute", startAttemptId });
  const answer = (shown: string, input: Fields) =>
    call(client, "step", { processId, attemptId: labelled("Step attempt ID", shown), input });

  for (const [index, step] of trace.steps.entries()) {
    assertHolds(reply, `Your next task: ${step.directive}`);
    assertHolds(reply, `Success criteria: ${step.completionCondition}`);
    if (index === 0) {
      const refusal = await answer(reply, { ...step.input, goal: 7 });
      assertHolds(refusal, "VALIDATION ERROR");
      assert.notEqual(labelled("Step attempt ID", refusal), labelled("Step attempt ID", reply));
      reply = refusal;
    }
    const next = await answer(reply, step.input);
    if (index === 1) {
      assert.equal(await answer(reply, step.input), next);
    }
    reply = next;
  }
  assertHolds(reply, "Workflow completed successfully");

  // The history must show the refusal, and nothing for the replay.
  const history = await call(client, "session", { action: "history", executionId: processId });
  const { entries } = JSON.parse(history) as { entries: { kind: string; outcome: string }[] };
  assert.deepEqual(
    entries.filter((entry) => entry.kind === "step").map((entry) => entry.outcome),
    ["refused", ...trace.steps.map(() => "accepted")],
  );
}
