// An agent's own sign-in, with a person at the browser.

import assert from "node:assert/strict";
import { createInterface } from "node:readline";
import { authorize } from "../browser.ts";
import { type Home, PROGRAMS } from "./home.ts";

const IN_A_TERMINAL = "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))";

export async function signInWithOAuth(home: Home, agent: "claude" | "codex", email: string): Promise<void> {
  const login = home.start("python", ["-c", IN_A_TERMINAL, PROGRAMS[agent], "mcp", "login", "clew"], { BROWSER: "true" });
  const visits: Promise<URL>[] = [];
  createInterface(login.stdout).on("line", (line) => {
    const url = line.match(/http:[\w/.:]+\/oauth\/authorize\?[!-~]+/);
    if (url) visits.push(authorize(url[0], email));
  });
  await login.ended;
  assert.equal((await Promise.all(visits)).length, 1);
}
