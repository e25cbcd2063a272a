// These hooks ask Clew over Claude Code's own connection, so they need no credential. Claude Code
// skips a hook that throws, so whatever goes wrong here lets Claude stop.

import { atom, type EngineInterface, type Register, read, update } from "claude-code";
import type { ClewRun } from "./state";

const MAX_RUNS = 20;
/** A refused answer opens a new attempt, so once for each attempt is not yet a bound. */
const MAX_REMINDERS_IN_A_TURN = 3;
const PATIENCE_MS = 5000;

const TOOL = /^mcp__(.+)__(start|step|session)$/;
const IDS = /^Process ID: ([0-9a-f-]{36})(?:\nStep attempt ID: ([0-9a-f-]{36}))?/;
const LIVE = ["waiting-agent", "waiting-user", "locked"];

/** The latest comes first. */
const runs = atom({ plugin: "clew", key: "runs" } as const, []);

async function change($: EngineInterface, edit: (all: ClewRun[]) => ClewRun[]): Promise<void> {
  await update($, runs, edit, { lasts: "transcript" });
}

/** Gives "" for an error, and when the server is down or slow. */
async function ask($: EngineInterface, run: ClewRun, request: object): Promise<string> {
  const done = new AbortController();
  const answer = await Promise.race([
    $.mcp.call(run.server, "session", { executionId: run.id, ...request }),
    $.clock.sleep(PATIENCE_MS, { signal: done.signal }),
  ]).catch(() => undefined);
  done.abort();
  return answer && !answer.isError ? (answer.content[0]?.text ?? "") : "";
}

async function statusOf($: EngineInterface, run: ClewRun): Promise<string> {
  const detail = await ask($, run, { action: "execution_context" });
  return detail && JSON.parse(detail).displayStatus;
}

/** Whether the run still waits for Claude's answer to the step that Claude was shown. */
async function isOpen($: EngineInterface, run: ClewRun): Promise<boolean> {
  if (run.remindedOf === run.attempt || (await statusOf($, run)) !== "waiting-agent") return false;
  // That status also covers evidence, timers and pools, for which `wait` says STILL WAITING.
  const step = await ask($, run, { action: "wait", attemptId: run.attempt, timeoutSeconds: 0 });
  // A node that has failed takes an answer too, but its step says to tell the person.
  const isTask = /^Your next task: (?!ERROR: )/m.test(step) && !step.includes("STILL WAITING");
  return isTask && IDS.exec(step)?.[2] === run.attempt;
}

function howToRead(all: ClewRun[]): string {
  return all
    .map(({ id }) => `- session({ action: "current_step", executionId: "${id}" })`)
    .join("\n");
}

export const register: Register = (on) => {
  let reminders = 0;

  on("tool.call", { tool: TOOL }, async ($, event, next) => {
    const result = await next(event);
    const [, server, tool] = TOOL.exec(event.tool) ?? [];
    const [, id, attempt] = IDS.exec(result.text ?? "") ?? [];
    // A plugin's calls show Claude nothing, and a subagent may have been given only one step.
    if (server && id && next.origin.plugin === "engine" && !event.agentId) {
      await change($, (all) => {
        const [known, others] = [
          all.find((run) => run.id === id),
          all.filter((run) => run.id !== id),
        ];
        // To look at a run is not to take it on.
        const isOurs = attempt && (known || tool !== "session");
        return isOurs ? [{ ...known, server, id, attempt }, ...others].slice(0, MAX_RUNS) : others;
      });
    }
    return result;
  });

  on("classic.Stop", async ($, event, next) => {
    const result = await next(event);
    if (!event.stop_hook_active) reminders = 0;
    const willWake = event.background_tasks?.length || event.session_crons?.length;
    const isDecided = result.block || result.preventContinuation;
    const isPlanning = event.permission_mode === "plan";
    if (isDecided || willWake || isPlanning || reminders >= MAX_REMINDERS_IN_A_TURN) return result;

    const all = await read($, runs);
    const areOpen = await Promise.all(all.map((run) => isOpen($, run)));
    const open = all.filter((_, index) => areOpen[index]);
    if (open.length === 0) return result;

    reminders += 1;
    const isAmongThem = (run: ClewRun): boolean => open.some(({ id }) => id === run.id);
    await change($, (now) =>
      now.map((run) => (isAmongThem(run) ? { ...run, remindedOf: run.attempt } : run)),
    );
    const block = `Clew still waits for your answer to a step. Finish it, and answer with \`step\`. This shows it again:
${howToRead(open)}
If you need the person first, or they told you to stop, say so and end your turn. Never answer for them.`;
    return { ...result, block };
  });

  on("classic.SessionStart", { source: "compact" }, async ($, event, next) => {
    const result = await next(event);
    const all = event.agent_id ? [] : await read($, runs);
    const statuses = await Promise.all(all.map((run) => statusOf($, run)));
    const live = all.filter((_, index) => LIVE.includes(statuses[index] ?? ""));
    if (live.length === 0) return result;

    const reminder = `You are partway through a Clew workflow, and the summary may have lost its step. Before you go on with it, read the step, and use the Step attempt ID that you find there:
${howToRead(live)}`;
    return { ...result, additionalContext: [...(result.additionalContext ?? []), reminder] };
  });
};
