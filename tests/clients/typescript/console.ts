// A person at the console, and the checks that every page must pass.

import assert from "node:assert/strict";
import axe from "axe-core";
import type { Browser, Page } from "playwright-core";
import { newPage, signIn } from "./browser.ts";
import { mcpUrl, type Owner } from "./server.ts";

/** It would run, or at least become an element, if a page took it for markup. */
export const MARKUP = `</script></title></textarea>"'><img src=x onerror=alert(1) class=planted>`;

/** The sections that have to be scrolled sideways. */
const SPILLING = `[...document.querySelectorAll("section:not(.graph)")]
  .filter((it) => it.scrollWidth > it.clientWidth).map((it) => it.innerText.slice(0, 80))`;

export const at = (path: string): string => new URL(path, mcpUrl).href;

export interface Visitor {
  page: Page;
  /** Checks the page as it stands. With `TEST_SCREENSHOTS`, it also keeps pictures in that folder. */
  inspect(name: string): Promise<void>;
  open(path: string, name: string): Promise<void>;
}

export async function visit(browser: Browser, owner?: Owner): Promise<Visitor> {
  const page = await newPage(browser);
  const errors: string[] = [];
  page.on("pageerror", (error) => errors.push(error.message));
  page.on("console", (message) => {
    // The browser also reports a form that the server has refused.
    if (message.type() === "error" && !/status of 40[09]/.test(message.text())) {
      errors.push(message.text());
    }
  });
  if (owner) {
    await page.goto(at("/"));
    await signIn(page, owner.email);
    await page.getByRole("heading", { name: "Runs" }).waitFor();
  }

  async function inspect(name: string): Promise<void> {
    await page.waitForLoadState();
    await page.evaluate(axe.source);
    for (const [width, colorScheme] of [
      [375, "dark"],
      [1280, "light"],
    ] as const) {
      await page.setViewportSize({ width, height: 820 });
      await page.emulateMedia({ colorScheme });
      const { violations } = await page.evaluate<axe.AxeResults>("axe.run()");
      const serious = violations.filter(
        ({ impact }) => impact === "serious" || impact === "critical",
      );
      const found = serious.map(({ id, nodes }) => `${id}: ${nodes[0]?.html}`);
      assert.deepEqual(found, [], `${name}, ${colorScheme}`);
      assert.equal(await page.evaluate("document.documentElement.scrollWidth"), width, name);
      assert.deepEqual(await page.evaluate(SPILLING), [], `${name}, at ${width}`);
      const folder = process.env.TEST_SCREENSHOTS;
      if (folder) await page.screenshot({ path: `${folder}/${name}-${width}.png` });
    }
    assert.equal(await page.locator(".planted").count(), 0, name);
    assert.deepEqual(errors, [], name);
  }

  async function open(path: string, name: string): Promise<void> {
    assert.equal((await page.goto(at(path)))?.status(), 200, path);
    await inspect(name);
  }
  return { page, inspect, open };
}

export interface Presented {
  executionId: string;
  step: { attemptId: string; nodeId: string; outcome: string } | null;
  text: string;
}

/** An agent that works over REST. */
export class Driver {
  readonly #token: string;

  constructor(owner: Owner) {
    this.#token = owner.token;
  }

  async call<T>(method: string, path: string, body?: object): Promise<T> {
    const headers = { authorization: `Bearer ${this.#token}` };
    const init = { method, headers, body: body ? JSON.stringify(body) : null };
    const response = await fetch(at(`/api/v1${path}`), init);
    const text = await response.text();
    assert.ok(response.ok, text);
    return JSON.parse(text) as T;
  }

  async start(workflowId: string, more: object = {}): Promise<Presented> {
    const request = { workflowId, ...more };
    const start = await this.call<{ startAttemptId: string }>("POST", "/starts", request);
    return this.call("POST", `/starts/${start.startAttemptId}/execute`);
  }

  answer({ executionId, step }: Presented, input: object): Promise<Presented> {
    return this.call("PUT", `/runs/${executionId}/attempts/${step?.attemptId}`, { input });
  }
}
