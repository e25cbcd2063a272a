// Claude Code's own sign-in, with a person at the browser.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { authorize } from "../browser.ts";
import { mcpUrl } from "../server.ts";
import { type Home, PROGRAMS } from "./home.ts";

const IN_A_TERMINAL =
  "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))";

/** Its usual client id is a document on the internet, which this server cannot fetch. */
async function register(home: Home): Promise<void> {
  const client = {
    redirect_uris: ["http://localhost/callback"],
    token_endpoint_auth_method: "none",
  };
  const body = JSON.stringify(client);
  const response = await fetch(new URL("/oauth/register", mcpUrl), { method: "POST", body });
  const { client_id } = (await response.json()) as { client_id: string };
  const file = join(home.path, ".claude.json");
  const settings = JSON.parse(readFileSync(file, "utf8"));
  settings.mcpServers.clew.oauth = { clientId: client_id };
  writeFileSync(file, JSON.stringify(settings));
}

export async function signInWithOAuth(home: Home, email: string): Promise<void> {
  await register(home);
  const command = [PROGRAMS.claude, "mcp", "login", "clew"];
  const login = home.start("python", ["-c", IN_A_TERMINAL, ...command], { BROWSER: "true" });
  for await (const line of createInterface(login.stdout)) {
    const url = line.match(/http:[\w/.:]+\/oauth\/authorize\?[!-~]+/);
    if (url) await authorize(url[0], email);
  }
  assert.match(await login.ended, /Authenticated/);
}
