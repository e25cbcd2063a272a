// The grid of a run's branches, in a browser.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { launch } from "./browser.ts";
import { at, Driver, MARKUP, type Presented, visit } from "./console.ts";
import { newOwner } from "./server.ts";

const browser = await launch();
after(() => browser.close());

test("the grid follows the branches by itself, and a failed one is opened and run again", async () => {
  const owner = await newOwner();
  const [agent, { page, inspect }] = [new Driver(owner), await visit(browser, owner)];
  const variables = { concerns: ["Speed", MARKUP, "Naming"] };
  const { executionId } = await agent.start("clew/review-panel", { task: "The cart", variables });
  const review = async (index: number, reviewed: boolean): Promise<string> => {
    const { items } = await agent.call<{ items: Presented[] }>(
      "GET",
      `/runs/${executionId}/branches`,
    );
    const run = `/runs/${items[index]?.executionId}`;
    const usage = { model: "m", calls: 1, inputTokens: 900, outputTokens: 100, usd: 0.25 };
    await agent.call("POST", `${run}/usage`, usage);
    const step = await agent.call<Presented>("GET", `${run}/step`);
    await agent.answer(step, { reviewed, findings: [], summary: "Read." });
    return run;
  };
  const cell = (index: number) => page.locator(`[data-branch="${index}"]`);

  await page.goto(at(`/runs/${executionId}`));
  assert.equal(await page.locator('.node.current[data-kind="parallel"] rect').count(), 3);
  await review(0, true);
  await cell(0).getByText("completed").waitFor();
  await cell(0).getByText("1000 tokens · $0.25").waitFor();
  await inspect("branches");

  const failed = await review(1, false);
  await cell(2).getByText("stopped", { exact: true }).waitFor();
  await inspect("branches-failed");
  await cell(1).getByRole("link").click();
  await page.waitForURL(at(failed));
  await page.goBack();
  await cell(1).getByRole("button").click();
  await page.waitForURL((url) => !url.pathname.includes(executionId));
  const states = await page.locator(".grid .tag").allInnerTexts();
  assert.deepEqual(states, ["completed", "running", "running"]);
});
