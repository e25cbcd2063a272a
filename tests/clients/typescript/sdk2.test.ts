import assert from "node:assert/strict";
import { test } from "node:test";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { TasksClientExtension } from "@modelcontextprotocol/client/ext/tasks";
import { ask, labelled, line } from "./agents/runs.ts";
import { Driver } from "./console.ts";
import { checkCatalog, completeQuickTask } from "./scenario.ts";
import { mcpUrl, newOwner, newTenant } from "./server.ts";

const CASES = [
  { mode: "legacy", era: "legacy", version: "2025-11-25" },
  { mode: "auto", era: "modern", version: "2026-07-28" },
] as const;

for (const { mode, era, version } of CASES) {
  test(`@modelcontextprotocol/client completes a run in the ${era} era`, async (t) => {
    const requestInit = { headers: await newTenant() };
    const client = new Client(
      { name: "clew-tests", version: "1.0.0" },
      { versionNegotiation: { mode } },
    );
    t.after(() => client.close());
    await client.connect(new StreamableHTTPClientTransport(mcpUrl, { requestInit }));

    assert.equal(client.getProtocolEra(), era);
    assert.equal(client.getNegotiatedProtocolVersion(), version);
    await checkCatalog(client);
    await completeQuickTask(client);
  });

  test(`it is offered an approval's page in the ${era} era, and waits though it declines`, async (t) => {
    const owner = await newOwner();
    const rest = new Driver(owner);
    await rest.call(
      "POST",
      "/workflows",
      line("ship", ask("pack", "Pack it"), { id: "review", type: "approval", subject: "Ship?" }),
    );
    const gate = await rest.answer(await rest.start("ship"), { text: "Packed" });

    const client = new Client(
      { name: "clew-tests", version: "1.0.0" },
      { versionNegotiation: { mode }, capabilities: { elicitation: { url: {} } } },
    );
    t.after(() => client.close());
    const offered: string[] = [];
    client.setRequestHandler("elicitation/create", async ({ params }) => {
      offered.push(params.url);
      return { action: "decline" };
    });
    const requestInit = { headers: { authorization: `Bearer ${owner.token}` } };
    await client.connect(new StreamableHTTPClientTransport(mcpUrl, { requestInit }));

    const wait = { action: "wait", executionId: gate.executionId, timeoutSeconds: 1 };
    const { content } = await client.callTool({ name: "session", arguments: wait });
    assert.match(content[0].text, /STILL WAITING/);
    assert.deepEqual(offered, [labelled("Approval link", gate.text)]);
  });
}

test("with the tasks extension, its wait is a task that ends with the next step", async (t) => {
  const owner = await newOwner();
  const rest = new Driver(owner);
  const pause = { id: "pause", type: "wait", signal: "go" };
  await rest.call("POST", "/workflows", line("later", pause, ask("ship", "Ship it")));
  const { executionId } = await rest.start("later");

  const tasks = new TasksClientExtension();
  const client = new Client(
    { name: "clew-tests", version: "1.0.0" },
    { versionNegotiation: { mode: "auto" }, extensions: [tasks] },
  );
  t.after(() => client.close());
  const requestInit = { headers: { authorization: `Bearer ${owner.token}` } };
  await client.connect(new StreamableHTTPClientTransport(mcpUrl, { requestInit }));

  const wait = { action: "wait", executionId };
  const { task } = await tasks.callTool({ name: "session", arguments: wait });
  assert.equal((await tasks.get(task.taskId)).status, "working");
  await rest.call("POST", `/runs/${executionId}/signals/go`, {});
  const { result } = await tasks.waitFor(task.taskId, { pollIntervalMs: 100 });
  assert.match(result.content[0].text, /Your next task: Ship it/);
});
