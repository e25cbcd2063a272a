// A person with a real browser.

import { type Browser, chromium, type Page } from "playwright-core";
import { PASSWORD, setting } from "./server.ts";

export function launch(): Promise<Browser> {
  return chromium.launch({ executablePath: setting("TEST_BROWSER") });
}

/** A fresh profile, which can reach nothing but this machine. */
export async function newPage(browser: Browser): Promise<Page> {
  const page = await browser.newPage();
  await page.route(
    (url) => !["127.0.0.1", "localhost"].includes(url.hostname),
    (route) => route.abort(),
  );
  return page;
}

export async function press(page: Page, name: string): Promise<void> {
  await page.getByRole("button", { name, exact: true }).click();
  // The page that it leads to shows before its script has run.
  await page.waitForLoadState("domcontentloaded");
}

/** Presses a button, and then says yes to the question that it leads to. */
export async function insist(page: Page, name: string): Promise<void> {
  await press(page, name);
  await page.locator("button[name=sure]").click();
  await page.waitForLoadState("domcontentloaded");
}

export async function signIn(page: Page, email: string): Promise<void> {
  await page.getByLabel("Email").fill(email);
  await page.getByLabel("Password").fill(PASSWORD);
  await press(page, "Sign in");
}

/** Presses Allow, and returns the URL that the browser then goes to. */
export async function allow(page: Page): Promise<URL> {
  const back = page.waitForRequest((request) => new URL(request.url()).searchParams.has("code"));
  await page.getByRole("button", { name: "Allow" }).click({ noWaitAfter: true });
  const request = await back;
  await request.response();
  return new URL(request.url());
}

/** All that a person does for a client: open its URL, sign in, and allow it. */
export async function authorize(url: string, email: string): Promise<URL> {
  const browser = await launch();
  try {
    const page = await newPage(browser);
    await page.goto(url);
    await signIn(page, email);
    await page.getByRole("button", { name: "Allow" }).waitFor();
    return await allow(page);
  } finally {
    await browser.close();
  }
}
