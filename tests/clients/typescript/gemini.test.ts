// A real ACP agent finishes a run. `gemini.ts` has the scenario, which runs where it can reach nothing
// but loopback.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { setting } from "./server.ts";

const LOOPBACK_UP = `import fcntl, os, socket, struct, sys
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 1))  # SIOCSIFFLAGS, IFF_UP
os.execvp(sys.argv[1], sys.argv[1:])`;

function inNamespace(command: string[]) {
  // Root needs no user namespace, and in one it could not run PostgreSQL as another user.
  const user = process.getuid?.() === 0 ? [] : ["--map-current-user", "--keep-caps"];
  const words = [...user, "--net", setting("PYTHON"), "-c", LOOPBACK_UP, ...command];
  return spawnSync("unshare", words, { encoding: "utf8" });
}

const skip = inNamespace(["true"]).status !== 0 && "this machine gives no network namespace";

test("Gemini CLI finishes a run through clew runner --acp", { skip }, () => {
  const scenario = fileURLToPath(new URL("gemini.ts", import.meta.url));
  const { status, stdout, stderr } = inNamespace([process.execPath, scenario]);
  assert.equal(status, 0, stdout + stderr);
});
