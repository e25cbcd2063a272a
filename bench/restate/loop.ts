// bench/loop.json as a virtual object of Restate. It neither authenticates nor checks a schema.

import { createServer } from "node:http2";
import { createEndpointHandler, type ObjectContext, object } from "@restatedev/restate-sdk";
import workflow from "../loop.json" with { type: "json" };

interface Run {
  counter: number;
  report: unknown;
}

const { total, project } = workflow.variableRegistry;
const directive: string = (workflow.nodes.find((node) => node.id === "work")?.directive ?? "")
  .replace("{{total}}", String(total.default))
  .replace("{{project}}", project.default);

// One key, so that a step is one write.
function moveTo(context: ObjectContext, run: Run): string {
  context.set("run", run);
  return run.counter < total.default
    ? `Your next task: ${directive.replace("{{counter}}", String(run.counter))}`
    : "Workflow completed successfully";
}

const loop = object({
  name: "loop",
  handlers: {
    start: async (context: ObjectContext, _request: unknown): Promise<string> =>
      moveTo(context, { counter: 0, report: null }),
    step: async (context: ObjectContext, report: unknown): Promise<string> => {
      const run = await context.get<Run>("run");
      return moveTo(context, { counter: (run?.counter ?? 0) + 1, report });
    },
  },
  // Answers are kept for their idempotency keys, and nothing needs the journal after that.
  options: { journalRetention: 0 },
});

// A step never waits for Restate, so a plain request and response serves it best.
const handler = createEndpointHandler({ services: [loop], bidirectional: false });
createServer(handler).listen(9080, "127.0.0.1");
