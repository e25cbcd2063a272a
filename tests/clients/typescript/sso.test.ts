// Single sign-on against a real OpenID Connect provider, in a real browser.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { after, test } from "node:test";
import Provider from "oidc-provider";
import { allow, insist, launch, newPage, press, signIn } from "./browser.ts";
import { mcpUrl, newOwner } from "./server.ts";

const SECRET = "the provider's secret for Clew";
const browser = await launch();
after(() => browser.close());
const at = (path: string) => new URL(path, mcpUrl).href;

/** Its login form takes any `subject email`, with a third word if the address is unverified. */
async function startProvider(t, slug: string): Promise<string> {
  const server = createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  const issuer = `http://127.0.0.1:${server.address().port}`;
  const redirect_uris = [at(`/sso/${slug}/callback`)];
  const provider = new Provider(issuer, {
    clients: [{ client_id: "clew", client_secret: SECRET, redirect_uris }],
    claims: { email: ["email", "email_verified"], profile: ["name"] },
    pkce: { required: () => true },
    findAccount: (_, accountId) => {
      const [name, email, doubt] = accountId.split(" ");
      return { accountId, claims: () => ({ sub: accountId, name, email, email_verified: !doubt }) };
    },
  });
  server.on("request", provider.callback());
  return issuer;
}

/** A tenant whose owner has set its provider up in the console. Returns the owner's page too. */
async function tenantWithProvider(t, joinAs: string) {
  const owner = await newOwner();
  const page = await newPage(browser);
  await page.goto(at("/settings/sso"));
  await signIn(page, owner.email);
  const issuer = await startProvider(t, owner.slug);
  await page.getByLabel("Issuer", { exact: true }).fill(`${issuer}/mistyped`);
  await page.getByLabel("Client id").fill("clew");
  await page.getByLabel("Email domains").fill("staff.example");
  await page.getByLabel("no invitation").selectOption(joinAs);
  await press(page, "Save");
  assert.match(await page.getByRole("alert").innerText(), /404.*Check Issuer/);

  await page.getByLabel("Issuer", { exact: true }).fill(issuer);
  for (const [secret, outcome] of [
    ["mistyped", /The test failed.*invalid_client/],
    [SECRET, /The test went through/],
  ]) {
    await page.getByLabel("Client secret").fill(secret);
    await press(page, "Save");
    await page.getByText("The issuer answered").waitFor();
    await press(page, "Test");
    await page.getByText(outcome).waitFor();
  }
  return { ...owner, page };
}

async function arrive(slug: string, account: string, from = at("/members")) {
  const page = await newPage(browser);
  await page.goto(from);
  await page.getByText("Use single sign-on").click();
  await page.getByLabel("Organization").fill(slug);
  await press(page, "Continue to your provider");
  await page.locator("[name=login]").fill(account);
  await page.locator("[name=password]").fill("any");
  await press(page, "Sign-in");
  await press(page, "Continue");
  await page.waitForURL((url) => url.origin === mcpUrl.origin);
  return page;
}

async function authorizationUrl(): Promise<string> {
  const redirect_uris = ["http://127.0.0.1:9876/callback"];
  const body = JSON.stringify({ redirect_uris, token_endpoint_auth_method: "none" });
  const { client_id } = await (await fetch(at("/oauth/register"), { method: "POST", body })).json();
  const query = new URLSearchParams({
    client_id,
    response_type: "code",
    code_challenge: "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM",
    code_challenge_method: "S256",
  });
  return at(`/oauth/authorize?${query}`);
}

test("people of the tenant's domain join through its provider, and others do not", async (t) => {
  const { slug, page: owners } = await tenantWithProvider(t, "member");
  const person = `Newcomer ${slug}@staff.example`;
  const page = await arrive(slug, person, await authorizationUrl());
  assert.ok((await allow(page)).searchParams.has("code"));

  for (const [account, why] of [
    ["Outsider outsider@elsewhere.example", /is no member/],
    ["Doubted doubted@staff.example unverified", /has not verified/],
    [`Successor ${slug}@staff.example`, /another account/],
  ]) {
    assert.match(await (await arrive(slug, account)).getByRole("alert").innerText(), why);
  }

  await owners.goto(at("/settings/sso"));
  assert.equal(await owners.locator(".deliveries code", { hasText: "sign-in" }).count(), 4);
  await owners.goto(at("/members"));
  await owners.getByRole("link", { name: "Newcomer" }).click();
  await insist(owners, "Block");
  await owners.getByText("blocked", { exact: true }).waitFor();
  assert.match(await (await arrive(slug, person)).getByRole("alert").innerText(), /blocked/);
});

test("an owner tests both ways in, and passwords then stop", async (t) => {
  const { slug, email } = await tenantWithProvider(t, "");
  const page = await arrive(slug, `Owner ${email}`, at("/runs"));
  await page.getByRole("heading", { name: "It will be required" }).waitFor();
  await press(page, "Make a recovery key");
  const key = await page.locator("#secret").innerText();
  await page.getByRole("link", { name: "sign in with it" }).click();
  await page.getByLabel("Recovery key").fill(key);
  await press(page, "Sign in");
  await page.getByRole("heading", { name: "It is required" }).waitFor();

  await page.goto(at("/login"));
  await signIn(page, email);
  assert.match(await page.getByRole("alert").innerText(), /requires single sign-on/);
});

test("a tenant's provider opens no other tenant of the person whom it names", async (t) => {
  const victim = await tenantWithProvider(t, "");
  const { slug, page: owners } = await tenantWithProvider(t, "");
  await owners.goto(at("/members"));
  await owners.getByLabel("Email").fill(victim.email);
  await press(owners, "Invite");
  await owners.getByText("invited", { exact: true }).waitFor();

  const page = await arrive(slug, `Impostor ${victim.email}`, await authorizationUrl());
  const offered = await page.getByRole("group").innerText();
  assert.ok(offered.includes(slug) && !offered.includes(victim.slug), offered);

  // Nor can it pass a browser on to the other tenant's provider, and have that answer taken.
  const away = await page.request.get(at(`/sso?organization=${slug}`), { maxRedirects: 0 });
  const state = new URL(away.headers().location).searchParams.get("state");
  await page.goto(at(`/sso/${victim.slug}/callback?code=any&state=${state}`));
  assert.match(await page.getByRole("alert").innerText(), /began in another browser/);
});
