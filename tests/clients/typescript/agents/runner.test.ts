// A real ACP agent finishes a run that `clew runner` has claimed.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { Driver } from "../console.ts";
import { newOwner } from "../server.ts";
import { GEMINI_MODEL, gemini } from "./agents.ts";
import { google, USAGE } from "./apis.ts";
import { Home, PROGRAMS, SEALED, type Variables } from "./home.ts";
import { Conversation, KEY } from "./model.ts";
import { ask, ids, line, Worker } from "./runs.ts";

const greeting = line(
  "greeting",
  ask("write", "Write greeting.txt"),
  ask("report", "You said: {{write.text}}"),
);

async function claim(t: TestContext, variables: Variables) {
  const [rest, home] = [new Driver(await newOwner()), new Home(t)];
  const bot = await rest.call("POST", "/service-accounts", { name: "bot" });
  const { token } = await rest.call("POST", `/service-accounts/${bot.id}/tokens`, { name: "t" });
  await rest.call("PUT", "/pools/coders", { members: [bot.id] });
  await rest.call("POST", "/workflows", greeting);
  const { executionId } = await rest.call("POST", "/runs", {
    workflowId: "greeting",
    pool: "coders",
  });

  gemini.prepare?.(home);
  const runner = ["runner", "--pool", "coders", "--once", "--workspaces", join(home.path, "work")];
  const agent = ["--acp", "--allow", "cp", "--", PROGRAMS.gemini, "--acp", "--model", GEMINI_MODEL];
  const model = await Conversation.open(google, (url) => {
    const keys = { CLEW_TOKEN: token, GEMINI_API_KEY: KEY, GOOGLE_GEMINI_BASE_URL: url };
    return home.start("clew", [...runner, ...agent], { ...keys, ...variables });
  });

  /** Gives what the runner kept of the agent's output. */
  async function finish(): Promise<string> {
    await model.end("All done.");
    const { claims, spent } = await rest.call("GET", `/runs/${executionId}/claims`);
    assert.deepEqual([claims.length, claims[0].ending, claims[0].answers], [1, "completed", 2]);
    assert.deepEqual(
      [spent.inputTokens, spent.outputTokens, spent.usd],
      [USAGE.input * model.turns, USAGE.output * model.turns, null],
    );
    return (await rest.call("GET", `/runs/${executionId}/claims/${claims[0].claimId}/output`)).text;
  }
  const shell = (command: string) => model.play({ tool: "run_shell_command", input: { command } });
  return { model, shell, finish, workspace: join(home.path, "work/coders", executionId, "work") };
}

test("Gemini CLI finishes a run through clew runner --acp", SEALED, async (t) => {
  const { model, shell, finish, workspace } = await claim(t, {
    GEMINI_CLI_TRUST_WORKSPACE: "true",
  });
  const [worker, first] = [new Worker(gemini, model), model.news];
  await model.play({
    tool: "write_file",
    input: { file_path: "greeting.txt", content: "Hello\n" },
  });
  await shell("cp greeting.txt copy.txt");
  await shell("rm copy.txt");
  await worker.answer(first, "It is written");
  const reminder = await model.play({ text: "I am stopping early." });
  assert.match(reminder, /The run is not finished.*You said: It is written/s);
  await worker.answer(reminder, "Goodbye");

  const output = await finish();
  assert.equal(readFileSync(join(workspace, "copy.txt"), "utf8"), "Hello\n");
  assert.match(output, /\[refused, [^\]]*\] rm copy\.txt\n.*\nAll done\.\n/s);
  assert.doesNotMatch(output, /dropped the MCP server/);
});

test("in a folder that it does not trust, it answers in the shell", SEALED, async (t) => {
  const { model, shell, finish } = await claim(t, {});
  assert.doesNotMatch(JSON.stringify(model.request), /mcp_clew_step/);
  for (const text of ["I have no such tool.", "Sent."]) {
    const { attemptId } = ids(await model.play({ text }));
    await shell(`clew run answer --attempt ${attemptId} '{"text": "Hi"}'`);
  }
  assert.match(await finish(), /dropped the MCP server/);
});
