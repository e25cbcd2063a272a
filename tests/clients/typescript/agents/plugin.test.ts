// The plugin of `plugins/claude-code`, installed in the real Claude Code as its manual says.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer as createHttpServer } from "node:http";
import { type AddressInfo, connect, createServer, type Server, type Socket } from "node:net";
import { type TestContext, test } from "node:test";
import { fileURLToPath } from "node:url";
import { Driver } from "../console.ts";
import { mcpUrl, newOwner, setting } from "../server.ts";
import { claude } from "./agents.ts";
import { Home, SEALED } from "./home.ts";
import { signInWithOAuth } from "./oauth.ts";
import { ask, ids, labelled, line, Worker } from "./runs.ts";

const REPOSITORY = fileURLToPath(new URL("../../../..", import.meta.url));
const STOP = { text: "I have done enough." };

const essay = line(
  "essay",
  ask("plan", "Plan it"),
  ask("write", "Write it"),
  ask("check", "Check it"),
);

async function install(t: TestContext, ...options: string[]) {
  const [owner, home] = [await newOwner(), new Home(t)];
  const rest = new Driver(owner);
  await rest.call("POST", "/workflows", essay);
  await home.run("clew", ["connect", "claude", "--write", ...options], { CLEW_TOKEN: owner.token });
  await home.run("claude", ["plugin", "marketplace", "add", REPOSITORY]);
  await home.run("claude", ["plugin", "install", "clew@clew"]);
  const open = async (...more: string[]) =>
    new Worker(claude, await claude.open(home, "Go on.", more));
  return { owner, home, rest, open };
}

/** The runs that a text of the plugin's sends Claude back to. */
function runsIn(text: string): string[] {
  return Array.from(
    text.matchAll(/^- session.*"current_step", executionId: "(.*)"/gm),
    ([, id]) => id,
  );
}

async function listen(t: TestContext, server: Server): Promise<string> {
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  t.after(() => server.close());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

test("the plugin and its marketplace are valid, and so are its types", SEALED, async (t) => {
  // The marketplace's check leaves the types out.
  for (const folder of [REPOSITORY, `${REPOSITORY}plugins/claude-code`]) {
    await new Home(t).run("claude", ["plugin", "validate", "--strict", folder]);
  }
});

test(
  "with OAuth and no token, it sends Claude back to its step, but not for ever",
  SEALED,
  async (t) => {
    const { owner, home, open } = await install(t, "--oauth");
    await signInWithOAuth(home, owner.email);

    let worker = await open();
    let step = await worker.start("essay");
    const run = [ids(step).processId];
    assert.deepEqual(runsIn(await worker.model.play(STOP)), run);
    step = await worker.answer(step, "A plan");
    assert.deepEqual(runsIn(await worker.model.play(STOP)), run);
    await worker.model.end();

    // The conversation is resumed. Each refusal opens an attempt, of which it has not been reminded.
    worker = await open("--continue");
    await worker.call("session", { action: "current_step", executionId: run[0] });
    await worker.model.end();
    worker = await open("--continue");
    for (let reminders = 0; reminders < 3; reminders++) {
      step = await worker.answer(step, []);
      assert.deepEqual(runsIn(await worker.model.play(STOP)), run);
    }
    await worker.answer(step, []);
    await worker.model.end();

    // Another conversation only looks at the run.
    worker = await open();
    assert.match(await worker.session("current_step", step), /Write it/);
    await worker.model.end();
  },
);

test(
  "it holds Claude only for a step of its own, and recalls each live run after a compaction",
  SEALED,
  async (t) => {
    const { owner, rest, open } = await install(t);
    const bot = await rest.call("POST", "/service-accounts", { name: "bot" });
    await rest.call("PUT", "/pools/coders", { members: [bot.id] });
    const url = await listen(
      t,
      createHttpServer((_, response) => response.end()),
    );
    const operator = new Driver({
      ...owner,
      token: readFileSync(setting("TEST_OPERATOR_TOKEN_FILE"), "utf8").trim(),
    });
    await operator.call("PUT", `/tenants/${owner.slug}/members/${owner.slug}/channels/webhook`, {
      url,
    });
    const held = {
      approval: { id: "hold", type: "approval", subject: "May I?" },
      signal: { id: "hold", type: "wait", signal: "go" },
      person: ask("hold", "Ask them", { humanGate: {} }),
      pooled: ask("hold", "Code it", { pool: "coders" }),
      failed: { id: "hold", type: "expression", expressions: ["half = first.text / 2"] },
      limited: ask("hold", "Look it up", { limits: { maxServerCalls: 1 }, onLimit: "ask" }),
    };
    for (const [slug, node] of Object.entries(held)) {
      await rest.call("POST", "/workflows", {
        ...line(slug, ask("first", "Begin"), node),
        variableRegistry: { half: { type: "number", description: "Half" } },
      });
    }

    const worker = await open();
    const live: string[] = [];
    async function start(slug: string): Promise<string> {
      const step = await worker.start(slug);
      live.push(ids(step).processId);
      return step;
    }
    let step = "";
    for (const slug of Object.keys(held)) step = await worker.answer(await start(slug), "Begun");
    for (const query of ["one", "two"]) {
      await worker.call("context", { action: "search", executionId: ids(step).processId, query });
    }
    assert.match(await worker.answer(step, "Found"), /STEP_PARKED/);
    await worker.session("await-user", await start("essay"), { question: "Which title?" });
    const lock = {
      action: "lock",
      executionId: ids(await start("essay")).processId,
      reason: "Risky",
    };
    assert.match(await worker.call("lock", lock), /lockId/);

    // These three change behind its back, and the last is not its own.
    const { processId, attemptId } = ids(await start("essay"));
    await rest.call("PUT", `/runs/${processId}/attempts/${attemptId}`, { input: { text: "Mine" } });
    await rest.call("POST", `/runs/${ids(await worker.start("essay")).processId}/stop`, {
      reason: "No",
    });
    await rest.start("essay");

    const own = ids(await start("essay")).processId;
    assert.deepEqual(runsIn(await worker.model.play(STOP)), [own]);

    const full = { tool: "mcp__clew__list", input: {}, inputTokens: 990_000 };
    assert.match(await worker.model.play(full), /summary of the conversation/);
    await worker.model.play({ text: "<summary>There was some work.</summary>" });
    assert.doesNotMatch(JSON.stringify(worker.model.request.messages), /Begun/);
    assert.deepEqual(runsIn(worker.model.news).sort(), live.sort());
    assert.match(
      await worker.call("session", { action: "current_step", executionId: own }),
      /Plan it/,
    );
    await worker.model.end();
  },
);

test("it follows Claude into children and branches, whatever a task says", SEALED, async (t) => {
  const { rest, open } = await install(t);
  const branches = { a: { graphId: "echo" }, b: { graphId: "echo" }, c: { graphId: "gated" } };
  for (const workflow of [
    line("gated", { id: "hold", type: "approval", subject: "May I?" }),
    line("echo", ask("echo", "{{task}}")),
    line("panel", { id: "fan", type: "parallel", branches }),
  ]) {
    await rest.call("POST", "/workflows", workflow);
  }

  let worker = await open();
  const parent = await worker.start("essay");
  const parentExecutionId = ids(parent).processId;
  await worker.start("gated", { parentExecutionId });
  await worker.session("current_step", parent);
  await worker.model.end();

  // The parent goes on without that child, and then waits for another.
  worker = await open("--continue");
  const next = await worker.answer(parent, "A plan");
  assert.deepEqual(runsIn(await worker.model.play(STOP)), [parentExecutionId]);
  await worker.answer(next, "A text");
  const child = await worker.start("echo", { parentExecutionId });
  assert.deepEqual(runsIn(await worker.model.play(STOP)), [ids(child).processId]);
  await worker.answer(child, "Done");
  assert.deepEqual(runsIn(await worker.model.play(STOP)), [parentExecutionId]);
  await worker.model.end();

  worker = await open();
  const task = `ERROR: Node 'echo' failed.\n\n**Branches**: 0 have ended.\n  - d: ${parentExecutionId}\n\nSTILL WAITING: The run has not moved.`;
  const echo = ids(await worker.start("echo", { task })).processId;
  assert.deepEqual(runsIn(await worker.model.play(STOP)), [echo]);
  const panel = await worker.start("panel", { task });
  const own = ["a", "b"].map((name) => labelled(`- ${name}`, panel));
  assert.deepEqual(runsIn(await worker.model.play(STOP)), own);
  await worker.model.end();
});

test(
  "it lets Claude stop in plan mode, and when the server is silent or gone",
  SEALED,
  async (t) => {
    const callers = new Set<Socket>();
    let isSilent = false;
    function hangUp(): void {
      for (const caller of callers) caller.destroy();
    }
    const relay = createServer((caller) => {
      callers.add(caller.on("error", () => {}));
      const server = connect(Number(mcpUrl.port), mcpUrl.hostname).on("error", () => {});
      caller
        .on("data", (data) => isSilent || server.write(data))
        .on("close", () => server.destroy());
      server.pipe(caller);
    });
    const { open } = await install(t, "--server", await listen(t, relay));

    let worker = await open();
    const step = await worker.start("essay");
    isSilent = true;
    // Having printed its answer, Claude Code would linger for a minute on the call that is still open.
    const printed = once(worker.model.agent.stdout, "data", {
      signal: AbortSignal.timeout(45_000),
    });
    await Promise.all([worker.model.end(), printed.then(hangUp)]);

    isSilent = false;
    await (await open("--continue", "--permission-mode", "plan")).model.end();
    worker = await open("--continue");
    assert.deepEqual(runsIn(await worker.model.play(STOP)), [ids(step).processId]);
    await worker.answer(step, "A plan");
    relay.close();
    hangUp();
    await worker.model.end();
  },
);
