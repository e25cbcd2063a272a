// These hooks ask Clew over Claude Code's own connection, so they need no credential. Claude Code
// skips a hook that throws, so whatever goes wrong here lets Claude stop.

import { atom, type EngineInterface, type Register, read, update } from "claude-code";
import type { ClewRun } from "./state";

const MAX_RUNS = 20;
const MAX_ATTEMPTS = 200;
/** A refused answer opens a new attempt, so once for each attempt is not yet a bound. */
const MAX_REMINDERS_IN_A_TURN = 3;
const PATIENCE_MS = 5000;

const TOOL = /^mcp__(.+)__(start|step|session)$/;
const IDS = /^Process ID: ([0-9a-f-]{36})(?:\nStep attempt ID: ([0-9a-f-]{36}))?/;
/** It is tried right after the ids, since no text of a user's can stand there. */
const TASK = /^\n\n(?:Your next task|NOTIFICATION): /;
const FAILURE = "\n\nYour next task: ERROR: Node '";
const BRANCHES = "\n\n**Branches**: ";
const LISTED_ID = /(?<=: )[0-9a-f-]{36}$/gm;
const LIVE = ["waiting-agent", "waiting-user", "locked"];

/** A run, with what `execution_context` says of it. */
type LiveRun = ClewRun & {
  displayStatus: string;
  parentExecutionId: string | null;
  errors: { errorType: string }[];
};

/** The one that came to its step last is the first. */
const runs = atom({ plugin: "clew", key: "runs" } as const, []);
const remindedOf = atom({ plugin: "clew", key: "remindedOf" } as const, []);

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

async function thoseLive($: EngineInterface, all: ClewRun[]): Promise<LiveRun[]> {
  const details = await Promise.all(all.map((run) => ask($, run, { action: "execution_context" })));
  return all
    .map((run, index): LiveRun => ({ ...JSON.parse(details[index] || "{}"), ...run }))
    .filter((run) => LIVE.includes(run.displayStatus));
}

/** Whether the run still waits for an agent's answer to its `attempt`. */
async function isOpen($: EngineInterface, run: LiveRun): Promise<boolean> {
  // The status `waiting-agent` also covers evidence, timers and pools. `wait` tells them apart.
  const step = await ask($, run, { action: "wait", attemptId: run.attempt, timeoutSeconds: 0 });
  const [ids = "", , attempt] = IDS.exec(step) ?? [];
  // A node that has failed takes an answer too, but its step says to tell the person.
  const hasFailed =
    run.errors.some(({ errorType }) => errorType !== "validation") && step.includes(FAILURE);
  return attempt === run.attempt && TASK.test(step.slice(ids.length)) && !hasFailed;
}

/** The branches that the run's step gives to its own agent, each at its current step. */
async function branchesOf($: EngineInterface, parent: ClewRun): Promise<LiveRun[]> {
  const step = await ask($, parent, { action: "current_step" });
  // A user's text can add to these, so each must also name the run as its parent.
  const ids = new Set(step.slice(step.indexOf(BRANCHES)).match(LISTED_ID));
  const listed = Array.from(ids, async (id) => {
    const shown = await ask($, { ...parent, id }, { action: "current_step" });
    return { server: parent.server, id, attempt: IDS.exec(shown)?.[2] ?? "" };
  });
  const live = await thoseLive($, await Promise.all(listed));
  return live.filter((run) => run.parentExecutionId === parent.id);
}

/** The run, or those of its branches, whose step is Claude's to answer now. */
async function openSteps($: EngineInterface, run: LiveRun, known: LiveRun[]): Promise<ClewRun[]> {
  if (run.displayStatus !== "waiting-agent") return [];
  const { fanOut } =
    JSON.parse((await ask($, run, { action: "branches", limit: 1 })) || "null") ?? {};
  if (fanOut?.status === "running") {
    const branches = await branchesOf($, run);
    return (await Promise.all(branches.map((branch) => openSteps($, branch, known)))).flat();
  }
  // A child that Claude has worked on since it came to this step is a part of the step.
  const place = known.findIndex(({ id }) => id === run.id);
  const later = place < 0 ? known : known.slice(0, place);
  if (later.some(({ parentExecutionId }) => parentExecutionId === run.id)) return [];
  return fanOut !== undefined && (await isOpen($, run)) ? [run] : [];
}

function howToRead(all: ClewRun[]): string {
  return Array.from(
    new Set(all.map(({ id }) => id)),
    (id) => `- session({ action: "current_step", executionId: "${id}" })`,
  ).join("\n");
}

export const register: Register = (on) => {
  let reminders = 0;

  on("tool.call", { tool: TOOL }, async ($, event, next) => {
    const result = await next(event);
    const [, server, tool] = TOOL.exec(event.tool) ?? [];
    const [, id, attempt] = IDS.exec(result.text ?? "") ?? [];
    // A plugin's calls show Claude nothing, and a subagent may have been given only one step.
    if (server && id && next.origin.plugin === "engine" && !event.agentId) {
      const note = (all: ClewRun[]): ClewRun[] => {
        const known = all.find((run) => run.id === id);
        if (known?.attempt === attempt) return all;
        const others = all.filter((run) => run !== known);
        // To look at a run is not to take it on.
        const isOurs = attempt && (known || tool !== "session");
        return isOurs ? [{ server, id, attempt }, ...others].slice(0, MAX_RUNS) : others;
      };
      await update($, runs, note, { lasts: "transcript" });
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

    const [live, reminded] = [await thoseLive($, await read($, runs)), await read($, remindedOf)];
    const steps = await Promise.all(live.map((run) => openSteps($, run, live)));
    const open = steps.flat().filter(({ attempt }) => !reminded.includes(attempt));
    if (open.length === 0) return result;

    reminders += 1;
    const attempts = [...open.map(({ attempt }) => attempt), ...reminded].slice(0, MAX_ATTEMPTS);
    await update($, remindedOf, () => attempts, { lasts: "transcript" });
    const block = `Clew still waits for your answer to a step. Finish it, and answer with \`step\`. This shows it again:
${howToRead(open)}
If you need the person first, or they told you to stop, say so and end your turn. Never answer for them.`;
    return { ...result, block };
  });

  on("classic.SessionStart", { source: "compact" }, async ($, event, next) => {
    const result = await next(event);
    const live = await thoseLive($, event.agent_id ? [] : await read($, runs));
    if (live.length === 0) return result;

    const reminder = `You are partway through a Clew workflow, and the summary may have lost its step. Before you go on with it, read the step, and use the Step attempt ID that you find there:
${howToRead(live)}`;
    return { ...result, additionalContext: [...(result.additionalContext ?? []), reminder] };
  });
};
