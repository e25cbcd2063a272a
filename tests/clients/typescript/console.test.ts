// The console, in a real browser.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, test } from "node:test";
import { allow, insist, launch, press } from "./browser.ts";
import { at, Driver, MARKUP, visit } from "./console.ts";
import { newOwner, setting } from "./server.ts";

const browser = await launch();
after(() => browser.close());

const task = (id, directive, properties, next) => ({
  id,
  type: "agent-directive",
  directive,
  completionCondition: "Answered",
  inputSchema: { type: "object", properties, required: Object.keys(properties) },
  connections: { success: next },
});

const release = {
  slug: "release",
  metadata: { name: MARKUP, version: "1.0.0", description: MARKUP },
  nodes: [
    { id: "start", type: "start", connections: { default: "draft" } },
    task("draft", "Draft the notes", { text: { type: "string" } }, "confirm"),
    {
      ...task(
        "confirm",
        "Ship {{draft.text}}?",
        { ship: { type: "boolean" }, why: { type: "string", minLength: 5 } },
        "end",
      ),
      humanGate: { label: MARKUP },
    },
    { id: "end", type: "end" },
  ],
};

test("a newcomer watches a run arrive and move, and answers the step that waits", async () => {
  const owner = await newOwner();
  const [agent, { page, inspect, open }] = [new Driver(owner), await visit(browser, owner)];
  await page.getByText("claude mcp add").waitFor();
  await inspect("first-visit");

  await agent.call("POST", "/workflows", release);
  let run = await agent.start("release", { note: MARKUP });
  await page.getByRole("link", { name: MARKUP }).waitFor();
  await inspect("runs");
  await page.getByRole("link", { name: MARKUP }).click();
  await page.locator(".node.current", { hasText: "draft" }).waitFor();

  run = await agent.answer(await agent.answer(run, { [MARKUP]: 1 }), { text: MARKUP });
  await page.locator(".node.current", { hasText: "confirm" }).waitFor();
  assert.equal(await page.locator(".edge.taken").count(), 2);
  await page.locator("summary", { hasText: "claimed" }).click();
  await page.locator("summary", { hasText: "refused" }).click();
  await page.locator("#entry3 dd", { hasText: MARKUP }).waitFor();
  await inspect("run");

  await open("/inbox", "inbox");
  await page.getByRole("link", { name: MARKUP }).click();
  await page.getByLabel("ship").selectOption("Yes");
  await page.getByLabel("why").fill("ok");
  await press(page, "Send the answer");
  await page.getByRole("alert").getByText("why").waitFor();
  assert.equal(await page.getByLabel("why").inputValue(), "ok");
  await inspect("gate");
  await page.getByLabel("why").fill("It is ready");
  await press(page, "Send the answer");
  await page.getByRole("heading", { name: "completed" }).waitFor();
  await assert.rejects(agent.answer(run, { ship: false, why: "Too late" }), /ATTEMPT_CONFLICT/);

  const other = await agent.start("release");
  await page.goto(at(`/runs/${other.executionId}`));
  await page.getByLabel("Reason").fill(MARKUP);
  await insist(page, "Stop for good");
  await page.getByText(`Stopped: ${MARKUP}`).waitFor();
  for (const [query, count] of [
    ["status=stopped", 1],
    ["search=ONERROR", 1],
    ["status=running", 0],
  ]) {
    await page.goto(at(`/runs?${query}`));
    assert.equal(await page.locator("tbody tr").count(), count, query);
  }

  // Opening the audit history seals it, and the figures are added up with each seal.
  await open("/audit", "audit");
  await open(`/workflows/${owner.slug}%2Frelease/insights`, "insights");
  const cells = await page.locator("tr", { hasText: "draft" }).locator("td").allInnerTexts();
  assert.deepEqual(
    cells.slice(3).map((it) => it.trim()),
    ["0%", "1", "0", "1 + 0"],
  );
  await page.locator("section", { hasText: /^Completed50%/ }).waitFor();
});

test("an author edits a workflow, is shown its faults, and compares and shares it", async () => {
  const owner = await newOwner();
  const [agent, { page, inspect, open }] = [new Driver(owner), await visit(browser, owner)];
  await agent.call("POST", "/workflows", release);
  await open("/workflows", "workflows");
  await page.getByRole("link", { name: MARKUP }).click();
  await page.getByRole("link", { name: "Source" }).click();

  const editor = page.getByLabel("Source");
  const source = await editor.inputValue();
  await editor.fill(source.replace("success: confirm", "success: confrim"));
  const line = source.split("\n").findIndex((text) => text.includes("success: confirm")) + 1;
  await page.locator(`[data-line="${line}"]`, { hasText: "confrim" }).waitFor();
  assert.ok((await page.locator(".editor .bad").allInnerTexts()).includes(String(line)));
  await inspect("editor");
  await editor.fill(source.replace("Draft the notes", "Draft them well"));
  await press(page, "Save");
  await page.getByText("This is revision 2").waitFor();

  await page.getByRole("link", { name: "Versions" }).click();
  await page.locator("ins", { hasText: "Draft them well" }).waitFor();
  await inspect("versions");
  await page.getByRole("link", { name: "Revision 1" }).click();
  await press(page, "Restore revision 1");
  await page.locator("del", { hasText: "Draft them well" }).waitFor();
  await page.getByRole("link", { name: "Sharing" }).click();
  await press(page, "Make an invite");
  await page.getByText("An unused invite").waitFor();
  await inspect("sharing");

  await open("/workflows/robust-task", "graph");
  const view = () => page.locator(".graph > svg").getAttribute("viewBox");
  const before = await view();
  await page.getByLabel("Find a node").fill("escal");
  await page.locator(".node.found").first().waitFor();
  await page.locator(".graph > svg").press("+");
  assert.notEqual(await view(), before);
  await page.getByRole("link", { name: "escalate", exact: true }).click();
  await page.locator("#node", { hasText: "Decide on a stuck item" }).waitFor();
  await inspect("node");
  // A drag that begins on a node moves the graph, and opens nothing.
  const [marked, node] = [await view(), await page.locator(".node.found").boundingBox()];
  await page.evaluate("window.isSamePage = true");
  await page.mouse.move(node.x + 20, node.y + 10);
  await page.mouse.down();
  await page.mouse.move(node.x + 20, node.y + 90, { steps: 4 });
  await page.mouse.up();
  assert.ok((await view()) !== marked && (await page.evaluate("window.isSamePage")));
});

test("an administrator makes a trigger, tries an event, and watches a firing come", async () => {
  const owner = await newOwner();
  const [agent, { page, inspect, open }] = [new Driver(owner), await visit(browser, owner)];
  await agent.call("POST", "/service-accounts", { name: "robot" });
  await open("/triggers", "triggers");
  await page.getByRole("link", { name: "Start runs on events" }).click();
  await page.getByLabel("Name", { exact: true }).fill("issues");
  await page.getByLabel("Events from").selectOption("gitlab");
  await page.getByLabel("Workflow", { exact: true }).fill("quick-task");
  await page.getByLabel("Service account").fill("robot");
  await page.getByLabel("Task, as a template").fill("{{event.title}}");
  await page.getByText("More settings").click();
  await inspect("trigger-new");
  await press(page, "Make the trigger");
  const [url, secret] = [await page.innerText("#url"), await page.innerText("#secret")];

  await page.getByText("Try it, and start nothing").click();
  await page.getByLabel("Event, as its provider").fill(JSON.stringify({ title: MARKUP }));
  await press(page, "Try it");
  await page.locator("#trial pre", { hasText: MARKUP }).waitFor();
  for (const event of [{ object_kind: MARKUP }, { title: MARKUP }]) {
    const headers = { "X-Gitlab-Token": secret };
    await fetch(url, { method: "POST", headers, body: JSON.stringify(event) });
  }
  await page.getByText("The event has no").waitFor();
  await inspect("trigger");
  await page.getByRole("link", { name: /^Run / }).click();
  await page.getByText("Started by the trigger").waitFor();
});

test("the pages for administrators and the operator, and the manual", async () => {
  const owner = await newOwner();
  const { page, inspect, open } = await visit(browser, owner);
  await page.goto(at("/webhooks"));
  await page.getByLabel("URL").fill("http://127.0.0.1:9/hook");
  await press(page, "Add");
  await page.getByText("whsec_").waitFor();
  await press(page, "Test");
  await page.getByText("The test failed").waitFor();
  await page.getByText("Recent deliveries").click();
  await inspect("webhooks");
  await page.goto(at("/settings/evidence"));
  await page.getByLabel("Name").first().fill("ci");
  await page.getByLabel("URL").fill(`${at("/oauth/jwks")}?sha={commit}`);
  await press(page, "Save the endpoint");
  await page.getByLabel("A real commit").fill("abc");
  await press(page, "Test");
  await page.getByText("The test went through").waitFor();
  await page.goto(at("/account"));
  await page.locator("summary", { hasText: "Webhook" }).click();
  await page.getByLabel("URL", { exact: true }).fill("http://127.0.0.1:9/mine");
  await page.getByRole("button", { name: "Save" }).click();
  await page.locator("summary", { hasText: "Webhook" }).click();
  await press(page, "Test");
  await page.locator(".tag", { hasText: "failing" }).waitFor();
  await inspect("account");
  for (const path of [
    "members",
    "settings/sso",
    "settings/provisioning",
    "settings/evidence",
    "protection",
    "proposals",
    "pools",
    "spend",
    "usage",
    "docs/nodes",
  ]) {
    await open(`/${path}`, path.replace("/", "-"));
  }
  await page.getByRole("link", { name: "API reference" }).click();
  await page.getByRole("heading", { name: "POST /starts", exact: true }).waitFor();

  const client = { client_name: MARKUP, redirect_uris: [at("/docs")] };
  const registered = await fetch(at("/oauth/register"), {
    method: "POST",
    body: JSON.stringify({ ...client, token_endpoint_auth_method: "none" }),
  });
  const { client_id } = await registered.json();
  const [code_verifier, code_challenge] = [
    "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk",
    "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM",
  ];
  const query = new URLSearchParams({
    client_id,
    response_type: "code",
    code_challenge,
    code_challenge_method: "S256",
  });
  await open(`/oauth/authorize?${query}`, "consent");
  await page.getByText(MARKUP).first().waitFor();
  const code = (await allow(page)).searchParams.get("code");
  const body = new URLSearchParams({
    grant_type: "authorization_code",
    client_id,
    code,
    code_verifier,
  });
  assert.equal((await fetch(at("/oauth/token"), { method: "POST", body })).status, 200);
  await page.waitForURL(/docs\/introduction/);
  await open("/connections", "connections");
  await page.getByText(MARKUP).first().waitFor();

  await open("/operator", "operator");
  const token = readFileSync(setting("TEST_OPERATOR_TOKEN_FILE"), "utf8").trim();
  await page.getByLabel("Operator's token").fill(token);
  await press(page, "Sign in");
  await page.getByRole("link", { name: owner.slug }).click();
  await press(page, "Make a reset link");
  assert.match(await page.innerText("#secret"), /\/reset\//);
  await page.getByLabel("liveRuns").fill("7");
  await press(page, "Save");
  await insist(page, "Suspend");
  await page.getByRole("button", { name: "Resume" }).waitFor();
  assert.equal(await page.getByLabel("liveRuns").inputValue(), "7");
  await inspect("tenant");
  await open("/runs", "login");
  assert.match(page.url(), /\/login/);
});

test("a person returns work and approves it, then migrates and forks a run", async () => {
  const owner = await newOwner();
  const [agent, { page, inspect, open }] = [new Driver(owner), await visit(browser, owner)];
  const connections = { approved: "end", returned: "draft" };
  const review = {
    id: "confirm",
    type: "approval",
    subject: "Notes:\n{{draft.text}}",
    connections,
  };
  const reviewed = { ...release, nodes: release.nodes.with(2, review) };
  await agent.call("POST", "/workflows", reviewed);
  const { executionId } = await agent.answer(await agent.start("release"), { text: "Typo" });

  await page.goto(at("/inbox"));
  await page.getByRole("link", { name: "release" }).click();
  await page.getByLabel("Comment").fill(MARKUP);
  await press(page, "Return");
  await page.locator("h1", { hasText: "returned" }).waitFor();
  await agent.answer(await agent.call("GET", `/runs/${executionId}/step`), { text: MARKUP });
  await page.goto(at("/inbox"));
  await page.getByRole("link", { name: "release" }).click();
  await page.locator("del", { hasText: "Typo" }).waitFor();
  await inspect("approval");
  await press(page, "Approve");
  await page.locator("h1", { hasText: "approved" }).waitFor();
  await page.goto(at(`/runs/${executionId}`));
  const tags = await page.locator(".timeline summary .tag").allInnerTexts();
  assert.deepEqual(tags, ["approved", "claimed", "returned", "claimed", "start"]);

  await page.locator("#entry2 summary").first().click();
  await press(page, "Fork from here");
  await page.getByRole("heading", { name: "running" }).waitFor();
  await page.getByLabel("A note that binds the agent").fill(MARKUP);
  await press(page, "Add a note");
  await page.getByText("Binding, from").waitFor();
  await inspect("decisions");
  await insist(page, "Withdraw");
  await page.locator(".tag", { hasText: "Withdrawn" }).waitFor();

  await agent.call("PATCH", "/workflows/release", { systemReminder: "Be brief" });
  await open("/workflows/release/migration", "migration");
  await page.getByText("can move").waitFor();
  await press(page, "Move the chosen to revision 2");
  await page.locator(".tag", { hasText: "moved" }).waitFor();
});

test("knowledge and prompts are edited, compared, previewed and reset", async () => {
  const { page, inspect, open } = await visit(browser, await newOwner());
  await page.goto(at("/knowledge/item"));
  await page.getByLabel("Path").fill("docs/house.md");
  await page.getByLabel("Text").fill(`We write plainly. ${MARKUP}`);
  await press(page, "Save");
  await page.getByLabel("Text").fill(`We write very plainly. ${MARKUP}`);
  await press(page, "Save");
  await page.getByRole("link", { name: "Version 1" }).click();
  await page.locator("ins", { hasText: "very plainly" }).waitFor();
  await inspect("knowledge-item");
  await open("/knowledge", "knowledge");

  await open("/prompts", "prompts");
  await page.getByRole("link", { name: "completion", exact: true }).click();
  await page.getByLabel("Text").fill("Finish what you start.");
  await press(page, "Save");
  await page.locator("ins", { hasText: "Finish what you start." }).waitFor();
  await inspect("prompt");
  await open("/workflows/quick-task/preview", "preview");
  assert.match(await page.locator("pre").innerText(), /Finish what you start.*very plainly/s);
  await page.getByRole("heading", { name: "of 48000 bytes" }).waitFor();
  await page.goto(at("/prompts/completion"));
  await insist(page, "Reset");
  await page.getByText("Nothing has changed").waitFor();
});
