// The scenarios of the official conformance suite that need no fixture tools on the server.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:net";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { authorize } from "./browser.ts";
import { startProxy } from "./proxy.ts";
import { mcpUrl, newOwner, newTenant } from "./server.ts";

const SCENARIOS = {
  "2025-06-18": ["server-initialize", "ping", "tools-list"],
  "2025-11-25": [
    "server-initialize",
    "ping",
    "tools-list",
    "prompts-list",
    "resources-list",
    "dns-rebinding-protection",
  ],
  "2026-07-28": [
    "tools-list",
    "prompts-list",
    "resources-list",
    "sep-2164-resource-not-found",
    "dns-rebinding-protection",
    "http-header-validation",
    "server-stateless",
    "caching",
  ],
};

const file = (path: string) => fileURLToPath(new URL(path, import.meta.url));

function conformance(role: string, options: Record<string, string>, onUrl?: (url: string) => void) {
  const program = file("../node_modules/@modelcontextprotocol/conformance/dist/index.js");
  const args = Object.entries(options).flatMap(([name, value]) => [`--${name}`, value]);
  return new Promise<{ failed: boolean; output: string }>((resolve) => {
    const suite = execFile(process.execPath, [program, role, ...args], (error, stdout, stderr) =>
      resolve({ failed: error !== null, output: stdout + stderr }),
    );
    createInterface(suite.stdout).on("line", (line) => {
      const url = line.match(/http\S+\/oauth\/authorize\?\S+/);
      if (url) onUrl?.(url[0]);
    });
  });
}

function assertPassed(t, { failed, output }) {
  assert.ok(!failed, output);
  // The suite also exits with 0 when it skips a scenario.
  const tally = output.match(/(Passed|Total): [1-9].*/);
  assert.ok(tally, output);
  t.diagnostic(tally[0]);
}

for (const [version, scenarios] of Object.entries(SCENARIOS)) {
  for (const scenario of scenarios) {
    test(`conformance: ${scenario} at ${version}`, async (t) => {
      const proxy = await startProxy(mcpUrl, await newTenant());
      t.after(() => proxy.close());
      const options = {
        url: proxy.url.href,
        scenario,
        "spec-version": version,
        "expected-failures": file("../expected-failures.yml"),
      };
      assertPassed(t, await conformance("server", options));
    });
  }
}

async function freePort(): Promise<number> {
  const server = createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

// The code grant reads what the metadata scenario has found, so they run as one.
test("conformance: the authorization server", async (t) => {
  const { email } = await newOwner();
  const redirect_uris = ["http://127.0.0.1/callback"];
  const body = JSON.stringify({ redirect_uris, token_endpoint_auth_method: "none" });
  const registered = await fetch(new URL("/oauth/register", mcpUrl), { method: "POST", body });
  const options = {
    url: mcpUrl.origin,
    "client-id": (await registered.json()).client_id,
    resource: mcpUrl.href,
    port: String(await freePort()),
  };
  const visits = [];
  const result = await conformance("authorization", options, (url) =>
    visits.push(authorize(url, email)),
  );
  assert.equal((await Promise.all(visits)).length, 1);
  assertPassed(t, result);
});
