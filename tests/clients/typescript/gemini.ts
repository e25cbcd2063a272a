// The scenario of `gemini.test.ts`. It has a server of its own, since it can reach no other.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { networkInterfaces, tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { type Reply, startModel, USAGE } from "./gemini-model.ts";
import { setting } from "./server.ts";

assert.deepEqual(Object.keys(networkInterfaces()), ["lo"]);

const SERVER = "http://127.0.0.1:8400";
const KEY = "the-key-of-the-model";
const MODEL = "gemini-2.5-pro";
const clew = setting("TEST_CLEW");
const gemini = fileURLToPath(new URL("../node_modules/.bin/gemini", import.meta.url));
const home = mkdtempSync(join(tmpdir(), "clew-gemini-"));
const env = { PATH: setting("PATH"), HOME: home };

// biome-ignore lint/suspicious/noExplicitAny: the assertions check each field that is read.
async function call(token: string, method: string, path: string, body?: object): Promise<any> {
  const response = await fetch(`${SERVER}/api/v1/${path}`, {
    method,
    headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
    body: body && JSON.stringify(body),
  });
  const text = await response.text();
  assert.ok(response.ok, `${path}: ${text}`);
  return JSON.parse(text);
}

function ask(id: string, directive: string, next: string) {
  const inputSchema = {
    type: "object",
    properties: { text: { type: "string" } },
    required: ["text"],
  };
  const node = { id, type: "agent-directive", directive, completionCondition: "Done", inputSchema };
  return { ...node, connections: { success: next } };
}

const say =
  (text: string): Reply =>
  () => ({ text });
const use =
  (name: string, args: object): Reply =>
  () => ({ functionCall: { name, args } });

/** As a model would, it takes an id from the last step that it was shown. */
function last(label: string, request: string) {
  return [...request.matchAll(new RegExp(`${label}: ([0-9a-f-]{36})`, "g"))].at(-1)?.[1];
}

const answer =
  (text: string): Reply =>
  (request) => {
    const ids = {
      processId: last("Process ID", request),
      attemptId: last("Step attempt ID", request),
    };
    return use("mcp_clew_step", { ...ids, input: { text } })(request);
  };

async function scenario() {
  const operator = readFileSync(join(home, "data/operator-token"), "utf8").trim();
  const tenant = { slug: "acme", owner: { email: "owner@example.com" } };
  const owner = (await call(operator, "POST", "tenants", tenant)).token;
  const bot = await call(owner, "POST", "service-accounts", { name: "bot" });
  const member = (await call(owner, "POST", `service-accounts/${bot.id}/tokens`, { name: "t" }))
    .token;
  await call(owner, "PUT", "pools/coders", { members: [bot.id] });
  const nodes = [
    { id: "start", type: "start", connections: { default: "write" } },
    ask("write", "Write greeting.txt", "report"),
    ask("report", "You said: {{write.text}}", "end"),
    { id: "end", type: "end" },
  ];
  const metadata = { name: "Greeting", version: "1.0.0", description: "For a test" };
  const workflow = await call(owner, "POST", "workflows", { metadata, nodes });

  mkdirSync(join(home, ".gemini"));
  const settings = {
    privacy: { usageStatisticsEnabled: false },
    general: { enableAutoUpdate: false },
  };
  writeFileSync(join(home, ".gemini/settings.json"), JSON.stringify(settings));

  async function run(script: Reply[], variables: object) {
    const start = { workflowId: workflow.workflowId, pool: "coders" };
    const id = (await call(owner, "POST", "runs", start)).executionId;
    const model = await startModel(KEY, script);
    const runner = ["runner", "--pool", "coders", "--once", "--workspaces", join(home, "work")];
    const agent = ["--acp", "--allow", "cp", "--", gemini, "--acp", "--model", MODEL];
    const keys = { CLEW_TOKEN: member, GEMINI_API_KEY: KEY, GOOGLE_GEMINI_BASE_URL: model.url };
    await promisify(execFile)(clew, [...runner, ...agent], {
      env: { ...env, ...keys, ...variables, CLEW_SERVER: SERVER },
      timeout: 240_000,
    });
    const { claims, spent } = await call(owner, "GET", `runs/${id}/claims`);
    const output = (await call(owner, "GET", `runs/${id}/claims/${claims[0].claimId}/output`)).text;
    assert.deepEqual([claims.length, claims[0].ending, claims[0].answers], [1, "completed", 2]);
    assert.equal(model.requests.length, script.length, output);
    assert.deepEqual(
      [spent.inputTokens, spent.outputTokens, spent.usd],
      [USAGE.promptTokenCount * script.length, USAGE.candidatesTokenCount * script.length, null],
    );
    return { output, requests: model.requests, workspace: join(home, "work/coders", id, "work") };
  }

  const trusted = await run(
    [
      use("write_file", { file_path: "greeting.txt", content: "Hello\n" }),
      use("run_shell_command", { command: "cp greeting.txt copy.txt" }),
      use("run_shell_command", { command: "rm copy.txt" }),
      answer("It is written"),
      say("I am stopping early."),
      answer("Goodbye"),
      say("All done."),
    ],
    { GEMINI_CLI_TRUST_WORKSPACE: "true" },
  );
  assert.equal(readFileSync(join(trusted.workspace, "copy.txt"), "utf8"), "Hello\n");
  assert.match(trusted.requests[5] ?? "", /The run is not finished.*You said: It is written/);
  assert.match(trusted.output, /\[refused, [^\]]*\] rm copy\.txt\n.*\nAll done\.\n/s);
  assert.doesNotMatch(trusted.output, /dropped the MCP server/);

  // In a folder that it does not trust, it drops the server without a word.
  const answerInShell: Reply = (request) => {
    const command = `clew run answer --attempt ${last("Step attempt ID", request)} '{"text": "Hi"}'`;
    return use("run_shell_command", { command })(request);
  };
  const untrusted = await run(
    [say("I have no such tool."), answerInShell, say("Sent."), answerInShell, say("Sent.")],
    {},
  );
  assert.doesNotMatch(untrusted.requests[0] ?? "", /mcp_clew_step/);
  assert.match(untrusted.output, /dropped the MCP server/);
}

// PostgreSQL runs as another user when we are root.
chmodSync(home, 0o711);
const server = spawn(clew, ["up", "--data-dir", join(home, "data")], {
  env: { ...env, CLEW_POSTGRES_BIN_DIR: setting("CLEW_POSTGRES_BIN_DIR") },
  stdio: ["ignore", "ignore", "inherit"],
});
const ended = once(server, "exit");
try {
  while (!(await fetch(`${SERVER}/readyz`).catch(() => undefined))?.ok) {
    assert.equal(server.exitCode, null, "the server has ended");
    await sleep(100);
  }
  await scenario();
} finally {
  server.kill();
  await ended;
  rmSync(home, { recursive: true });
}
