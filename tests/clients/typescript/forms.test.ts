// The rules that hold for every page and form of the console, in a real browser.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { launch } from "./browser.ts";
import { at, Driver, visit } from "./console.ts";
import { newOwner } from "./server.ts";

const browser = await launch();
after(() => browser.close());

const UNFOLD = `document.querySelectorAll("main details").forEach((it) => { it.open = true; })`;

/** An organization with one of each thing, and the pages that show them. */
async function furnished() {
  const owner = await newOwner();
  const [agent, visitor] = [new Driver(owner), await visit(browser, owner)];
  const robot = await agent.call("POST", "/service-accounts", { name: "robot" });
  await agent.call("POST", "/webhooks", { url: "http://127.0.0.1:9/hook" });
  await agent.call("PUT", "/pools/coders", { members: ["robot"] });
  const nightly = {
    workflowId: "quick-task",
    runAs: "robot",
    task: "Tidy",
    on: { cron: "@yearly" },
  };
  await agent.call("PUT", "/triggers/nightly", nightly);
  const { executionId } = await agent.start("quick-task");
  const pages = [
    ...["/connections", "/account", "/members", `/members/${robot.id}`, "/webhooks"],
    ...["/settings/sso", "/settings/evidence", "/pools", "/pools/coders", "/triggers/nightly"],
    ...["/triggers?from=schedule", `/runs/${executionId}`, "/workflows/quick-task/start"],
    ...["/knowledge/item", "/workflows/new"],
  ];
  return { agent, pages, ...visitor };
}

test("each button that ends something asks first, and each refused form keeps its input", async () => {
  const { agent, pages, page, inspect } = await furnished();
  const deeds = async () => (await agent.call("GET", "/audit?outcome=ok&limit=100")).items.length;
  const open = async (path) => {
    await page.goto(at(path));
    await page.evaluate(UNFOLD);
  };
  const [before, asked, refused] = [await deeds(), [], []];
  for (const path of pages) {
    await open(path);
    const buttons = page.locator("main button.danger");
    for (let index = 0; index < (await buttons.count()); index++) {
      await buttons.nth(index).evaluate((it) => it.form.setAttribute("novalidate", ""));
      await buttons.nth(index).click();
      await page.locator(".effects li").first().waitFor();
      if (asked.push(await page.innerText("h1")) === 1) await inspect("question");
      await page.getByRole("link", { name: "Cancel" }).click();
      await page.waitForURL((url) => url.pathname === path);
      await page.evaluate(UNFOLD);
    }
  }
  assert.deepEqual(asked, [
    ...["Revoke the token?", "Block the member?", "Remove the member?", "Delete the webhook?"],
    ...["Delete the pool?", "Delete the trigger?", "Stop the run?"],
  ]);
  assert.equal(await deeds(), before);

  // Each control is changed, and each text made too long for any field.
  const spoil = (form) => {
    form.noValidate = true;
    for (const it of form.querySelectorAll("input:not([type=hidden]), textarea, select")) {
      if (it.type === "checkbox") it.checked = !it.checked;
      else if (it.options) it.selectedIndex = it.options.length - 1;
      else it.value = it.type === "number" ? "-99" : `{{${"x".repeat(2100)}`;
    }
  };
  const inputOf = (form) =>
    [...form.querySelectorAll("input:not([type=hidden], [type=password]), textarea, select")].map(
      (it) => `${it.name}: ${it.type === "checkbox" ? it.checked : it.value.slice(0, 9)}`,
    );
  // A channel's fields are secrets, which are never written into a page.
  for (const path of pages.filter((it) => it !== "/account")) {
    await open(path);
    const forms = page.locator("main form[method=post]:has(input:not([type=hidden]), textarea)");
    for (let index = 0; index < (await forms.count()); index++) {
      const form = forms.nth(index);
      await form.evaluate(spoil);
      const [input, action] = [await form.evaluate(inputOf), await form.getAttribute("action")];
      const loaded = page.waitForEvent("load");
      await form.locator("button").first().click();
      await loaded;
      if (await page.getByRole("alert").count()) {
        const kept = await page.evaluate(
          `[...document.querySelectorAll("main form")].map(${inputOf})`,
        );
        const isWhole = kept.some((form) => input.every((it) => form.includes(it)));
        assert.ok(isWhole, `${action ?? path} had ${input}, and has ${kept.join(" | ")}`);
        refused.push(action ?? path);
      }
      await open(path);
    }
  }
  assert.ok(refused.length >= 14, refused.join());
});

test("a double click and a reload repeat nothing, and an open page stays true", async () => {
  const owner = await newOwner();
  const [agent, { page, inspect, open }] = [new Driver(owner), await visit(browser, owner)];
  await page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
  await page.goto(at("/connections"));
  await page.getByText("New token").click();
  await page.getByLabel("Name").fill("Only one");
  await page.getByRole("button", { name: "Create the token" }).evaluate((it) => {
    it.click();
    setTimeout(() => it.click());
  });
  await page.getByRole("status").getByRole("button", { name: "Copy" }).click();
  await page.getByRole("button", { name: "Copied" }).waitFor();
  assert.equal(
    await page.evaluate("navigator.clipboard.readText()"),
    await page.innerText("#secret"),
  );
  await inspect("new-token");
  await page.reload();
  assert.equal(page.url(), at("/connections"));
  assert.equal(await page.getByText("Only one").count(), 1);

  await agent.start("quick-task", { note: "First" });
  await page.clock.install();
  await page.goto(at("/runs"));
  await page.getByLabel("Search").fill("half a wor");
  await page.getByLabel("Status").selectOption("locked");
  await page.locator("h1").click();
  await agent.start("quick-task", { note: "Second" });
  await page.getByRole("link", { name: "Second" }).waitFor();
  assert.equal(await page.getByLabel("Search").inputValue(), "half a wor");
  assert.equal(await page.getByLabel("Status").inputValue(), "locked");
  await page.clock.fastForward("05:00");
  await page.getByText("5 min ago").first().waitFor();

  await page.goto(at("/docs/introduction"));
  await page.getByLabel("Search the manual").fill("Recovery KEY");
  await page.keyboard.press("Enter");
  await page.locator("main a[href^='/docs/sign-on#']").first().waitFor();
  await inspect("search");
  await open("/inbox", "empty-inbox");
  await page.context().setOffline(true);
  await page.getByText("The server does not answer").waitFor();
  await page.context().setOffline(false);
  await page.getByText("The server does not answer").waitFor({ state: "hidden" });
  assert.equal((await page.goto(at("/nowhere"))).status(), 404);
  await page.getByRole("link", { name: "your inbox" }).waitFor();
});

test("no page has a dead link", async () => {
  const { pages, page } = await furnished();
  const [waiting, seen, dead] = [pages.map(at), new Set(), []];
  for (const url of waiting) {
    const response = await page.request.get(url, { headers: { accept: "text/html" } });
    if (!response.ok()) dead.push(`${response.status()} ${url}`);
    if (!response.headers()["content-type"].startsWith("text/html")) continue;
    for (const [, target] of (await response.text()).matchAll(/<a [^>]*href="([^"#]+)/g)) {
      const next = new URL(target.replaceAll(/&amp;|&#38;/g, "&"), response.url());
      // One workflow, one prompt and one filter stand for the others.
      const kind = `${next.pathname.replace(/^\/(workflows|prompts)\/(?!new)[^/]+/, "$1")}?${[...next.searchParams.keys()]}`;
      if (next.origin === new URL(url).origin && !seen.has(kind)) waiting.push(next.href);
      seen.add(kind);
    }
  }
  assert.deepEqual(dead, []);
  assert.ok(seen.has("/docs/values.yaml?") && seen.has("/usage?"), [...seen].join());
});
