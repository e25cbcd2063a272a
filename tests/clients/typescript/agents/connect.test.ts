// Each agent is set up by `clew connect` alone, and then finishes a run with nobody at its keyboard.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { launch, newPage, press, signIn } from "../browser.ts";
import { Driver } from "../console.ts";
import { newOwner } from "../server.ts";
import { claude, codex, gemini } from "./agents.ts";
import { Home, SEALED } from "./home.ts";
import { ask, labelled, line, Worker } from "./runs.ts";

/** Longer than the minute for which an agent bears a silent call. Try 595 after an upgrade of one. */
const WAIT_SECONDS = Number(process.env.TEST_WAIT_SECONDS ?? 65);

const release = line(
  "release",
  ask("draft", "Draft the notes"),
  { id: "review", type: "approval", subject: "Notes: {{draft.text}}" },
  { id: "settle", type: "wait", signal: "deployed" },
  ask("announce", "Announce: {{draft.text}}"),
);

async function approve(link: string, email: string): Promise<void> {
  const browser = await launch();
  try {
    const page = await newPage(browser);
    await page.goto(link);
    await signIn(page, email);
    await page.getByRole("paragraph").getByText("Notes: Größer & faster").waitFor();
    await press(page, "Approve");
    await page.locator(".tag.good", { hasText: "approved" }).first().waitFor();
  } finally {
    await browser.close();
  }
}

describe("clew connect", { concurrency: true }, () => {
  for (const agent of [claude, codex, gemini]) {
    test(`${agent.name}: a start, a refusal, a gate and a long wait`, SEALED, async (t) => {
      const [owner, home] = [await newOwner(), new Home(t)];
      const rest = new Driver(owner);
      await rest.call("POST", "/workflows", release);
      agent.prepare?.(home);
      await home.run("clew", ["connect", agent.name, "--write"], { CLEW_TOKEN: owner.token });

      const worker = new Worker(agent, await agent.open(home, "Follow Clew's release workflow."));
      const draft = await worker.start("release");
      assert.match(draft, /Your next task: Draft the notes/);
      const refusal = await worker.answer(draft, ["Größer"]);
      assert.match(refusal, /VALIDATION ERROR/);

      const gate = await worker.answer(refusal, "Größer & faster");
      assert.match(await worker.answer(gate, "I approve"), /EXECUTION_HELD/);
      assert.match(await worker.wait(gate, 1), /STILL WAITING/);
      const [pause] = await Promise.all([
        worker.wait(gate, 600),
        approve(labelled("Approval link", gate), owner.email),
      ]);

      const run = `/runs/${labelled("Process ID", pause)}`;
      const [last] = await Promise.all([
        worker.wait(pause, 600),
        sleep(WAIT_SECONDS * 1000, undefined, { signal: t.signal }).then(() =>
          rest.call("POST", `${run}/signals/deployed`, {}),
        ),
      ]);
      assert.match(last, /Your next task: Announce: Größer & faster/);
      assert.match(await worker.answer(last, "Out now"), /Workflow completed successfully/);
      assert.match(await worker.model.end("It is released."), /It is released\./);

      const { items } = await rest.call("GET", `${run}/history`);
      assert.deepEqual(
        items.map(({ kind, outcome }) => `${kind} ${outcome}`),
        [
          "start accepted",
          "step refused",
          "step accepted",
          "approve accepted",
          "signal accepted",
          "step accepted",
        ],
      );
    });
  }

  // By default it gives up after five minutes, which no wait here has the time to outlast.
  test("codex: it reads a timeout that allows the longest wait", SEALED, async (t) => {
    const home = new Home(t);
    await home.run("clew", ["connect", "codex", "--write", "--oauth"]);
    const settings = await home.run("codex", ["mcp", "get", "clew", "--json"]);
    assert.ok(Number(settings.match(/"tool_timeout_sec": ([\d.]+)/)?.[1]) > 600, settings);
  });

  test("claude: a workflow is a slash command, and takes its parameters", SEALED, async (t) => {
    const [owner, home] = [await newOwner(), new Home(t)];
    const variableRegistry = {
      copies: { type: "integer", description: "How many", parameter: true },
    };
    const print = { ...line("print", ask("print", "Print {{copies}} copies")), variableRegistry };
    await new Driver(owner).call("POST", "/workflows", print);
    await home.run("clew", ["connect", "claude", "--write"], { CLEW_TOKEN: owner.token });

    const worker = new Worker(
      claude,
      await claude.open(home, "/mcp__clew__print 12 of the new leaflet"),
    );
    const start = JSON.parse(worker.model.news.match(/^\{"action":.*/m)[0]);
    const startAttemptId = labelled("Start attempt ID", await worker.call("start", start));
    const step = await worker.call("start", { action: "execute", startAttemptId });
    assert.match(step, /Your next task: Print 12 copies/);
    await worker.model.end();
  });
});
