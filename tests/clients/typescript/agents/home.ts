// Where a real agent runs: in a home of its own, with no network but loopback.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { networkInterfaces, tmpdir } from "node:os";
import { join } from "node:path";
import type { Readable } from "node:stream";
import type { TestContext } from "node:test";
import { fileURLToPath } from "node:url";
import { mcpUrl, setting } from "../server.ts";

const isSealed =
  "TEST_IN_NAMESPACE" in process.env && Object.keys(networkInterfaces()).join() === "lo";

/** The options of every test that runs an agent. */
export const SEALED = { skip: !isSealed && "there is no network namespace", timeout: 900_000 };

const installed = (path: string): string =>
  fileURLToPath(new URL(`../../node_modules/${path}`, import.meta.url));

export const PROGRAMS = {
  clew: setting("TEST_CLEW"),
  // The package's own launcher is put in place by a script, and we run none.
  claude: installed(`@anthropic-ai/claude-code-linux-${process.arch}/claude`),
  codex: installed(".bin/codex"),
  gemini: installed(".bin/gemini"),
  python: setting("PYTHON"),
};

export type Variables = Record<string, string>;

export interface Running {
  stdout: Readable;
  /** All that it printed. It must exit with 0. */
  ended: Promise<string>;
}

export class Home {
  readonly path = mkdtempSync(join(tmpdir(), "clew-agent-"));
  readonly #ends: (() => Promise<unknown>)[] = [];

  constructor(t: TestContext) {
    assert.ok(isSealed);
    for (const folder of ["project", "tmp"]) mkdirSync(join(this.path, folder));
    t.after(async () => {
      await Promise.all(this.#ends.map((end) => end()));
      rmSync(this.path, { recursive: true, maxRetries: 5 });
    });
  }

  start(program: keyof typeof PROGRAMS, args: string[], variables: Variables = {}): Running {
    const env = {
      PATH: setting("PATH"),
      HOME: this.path,
      TMPDIR: join(this.path, "tmp"),
      CLEW_SERVER: mcpUrl.origin,
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
      ...variables,
    };
    const cwd = join(this.path, "project");
    const child = spawn(PROGRAMS[program], args, { cwd, env, stdio: ["ignore", "pipe", "pipe"] });
    let output = "";
    for (const stream of [child.stdout, child.stderr]) {
      stream.setEncoding("utf8").on("data", (text) => (output += text));
    }
    const exited = once(child, "exit");
    this.#ends.push(async () => child.kill() && exited);
    const ended = once(child, "close").then(([code]) => {
      assert.equal(code, 0, `${program} ${args.join(" ")}\n${output}`);
      return output;
    });
    // A test that has failed no longer waits for it.
    ended.catch(() => {});
    return { stdout: child.stdout, ended };
  }

  run(program: keyof typeof PROGRAMS, args: string[], variables?: Variables): Promise<string> {
    return this.start(program, args, variables).ended;
  }
}
