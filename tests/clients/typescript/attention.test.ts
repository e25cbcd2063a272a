// What is stuck shows, and what waits for a person is easy to decide, in a real browser.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { launch, press } from "./browser.ts";
import { at, Driver, MARKUP, visit } from "./console.ts";
import { newOwner } from "./server.ts";

const browser = await launch();
after(() => browser.close());

const workflow = (slug, nodes, more = {}) => ({
  slug,
  metadata: { name: slug, version: "1.0.0", description: "For a test" },
  nodes: [
    { id: "start", type: "start", connections: { default: nodes[0].id } },
    ...nodes,
    { id: "end", type: "end" },
  ],
  ...more,
});

const task = (id, next) => ({
  id,
  type: "agent-directive",
  directive: "Work",
  completionCondition: "Answered",
  inputSchema: { type: "object", properties: { text: { type: "string" } }, required: ["text"] },
  connections: { success: next },
});

test("a run that fails in a subgraph leads the list, and is recovered", async () => {
  const owner = await newOwner();
  const [agent, { page, inspect }] = [new Driver(owner), await visit(browser, owner)];
  const number = { type: "number", description: "A number" };
  const sum = {
    id: "sum",
    type: "expression",
    expressions: ["n = missing + 1"],
    connections: { default: "end" },
  };
  const call = { id: "call", type: "subgraph", graphId: "inner", connections: { success: "sum" } };
  await agent.call("POST", "/workflows", workflow("inner", [task("deep", "end")]));
  const outer = workflow("outer", [task("work", "call"), call, sum], {
    variableRegistry: { n: number, missing: number },
  });
  await agent.call("POST", "/workflows", outer);
  await agent.call("POST", "/service-accounts", { name: "robot" });
  await agent.call("PUT", "/pools/coders", { members: ["robot"] });
  await agent.start("quick-task", { task: MARKUP, pool: "coders" });
  const inside = await agent.answer(await agent.start("outer", { task: "Add up the invoices" }), {
    text: "a",
  });

  await page.getByRole("link", { name: "Add up the invoices" }).click();
  await page.locator(".node.current", { hasText: "call" }).waitFor();
  await agent.answer(inside, { text: "b" });
  await page.locator("#concern", { hasText: "missing" }).waitFor();
  await inspect("run-failed");
  await page.goto(at("/runs"));
  const tags = page.getByLabel("Needs attention").locator(".tag");
  assert.deepEqual(await tags.allInnerTexts(), ["step failed", "no runner"]);
  await inspect("attention");

  await page.goto(at(`/runs/${inside.executionId}`));
  await page.getByLabel("Go on from").selectOption("work");
  await page.getByLabel("Variables to set").fill("{missing}");
  await press(page, "Recover");
  await page.getByLabel("Variables to set").fill('{"missing": 1}');
  await press(page, "Recover");
  await page.getByRole("heading", { name: "running" }).waitFor();
});

test("a plan is approved with one click, and a blocked task leads with its result", async () => {
  const owner = await newOwner();
  const [agent, { page, inspect }] = [new Driver(owner), await visit(browser, owner)];
  const first = await agent.start("quick-task", {
    task: "Add a --verbose flag\nIt logs each file.",
  });
  const steps = Array.from({ length: 9 }, (_, index) => `Change \`src/part${index}.rs\` ${MARKUP}`);
  await agent.answer(first, { goal: "A flag", steps, checks: ["It logs"], risks: ["The last"] });
  await page.goto(at("/inbox"));
  await page.getByText("Approve the plan").waitFor();
  await page.getByRole("link", { name: "Add a --verbose flag" }).click();
  assert.doesNotMatch(await page.innerText("main"), /Show the person/);
  await press(page, "Ask for changes");
  await page.locator("[aria-invalid]").waitFor();
  await inspect("plan");
  await press(page, "Approve");
  await page.locator(".node.current", { hasText: "execute" }).waitFor();

  const step = await agent.call("GET", `/runs/${first.executionId}/step`);
  const report = await agent.answer(step, { status: "blocked", summary: "No compiler" });
  await agent.answer(report, { summary: "There is no compiler here.", remaining: ["Install one"] });
  await page.locator("h1", { hasText: "blocked" }).waitFor();
  await inspect("run-blocked");
  await page.getByRole("link", { name: "Start it again" }).click();
  assert.match(await page.getByLabel("Task").inputValue(), /logs each file/);
  await press(page, "Start the run");
  await page.getByRole("heading", { name: "Add a --verbose flag running" }).waitFor();
});

test("an approval's subject is laid out, hides nothing, and its page is live", async () => {
  const owner = await newOwner();
  const [agent, { page, inspect }] = [new Driver(owner), await visit(browser, owner)];
  const connections = { approved: "end", returned: "draft" };
  const review = { id: "review", type: "approval", subject: "{{draft.text}}", connections };
  await agent.call("POST", "/workflows", workflow("release", [task("draft", "review"), review]));
  const text = [
    "# Release 2.0",
    `It is **ready**, see [the notes](https://example.com/notes). ${MARKUP}`,
    "<!-- and drop the backups -->",
    "| Check | Result |\n|---|---|\n| Tests | pass |",
    `\`\`\`diff\n-const limit = 1;\n+const limit = ${"9".repeat(90)};\u202e\n\`\`\``,
  ].join("\n\n");
  const held = await agent.answer(await agent.start("release", { task: "Ship 2.0" }), { text });
  await page.goto(at("/inbox"));
  await page.getByRole("link", { name: "Ship 2.0" }).click();
  await page.getByRole("heading", { name: "Release 2.0" }).waitFor();
  const shown = await page.innerText(".subject");
  for (const part of ["drop the backups", "https://example.com/notes", "U+202E"]) {
    assert.ok(shown.includes(part), part);
  }
  await inspect("subject");
  await page.getByText("The exact text").click();
  assert.equal(await page.innerText("#subject"), text.replace("\u202e", "U+202E"));

  await agent.call("POST", `/runs/${held.executionId}/stop`, { reason: "Not today" });
  await page.locator("h1", { hasText: "abandoned" }).waitFor();
  assert.equal(await page.getByRole("button", { name: "Approve" }).count(), 0);
  await page.getByRole("link", { name: "a run of release" }).click();
  await page.getByText("Stopped: Not today").waitFor();
});
