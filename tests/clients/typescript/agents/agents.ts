// Each agent, headless. It is told where its model is, and nothing of Clew.

import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { anthropic, type Body, google, openai } from "./apis.ts";
import type { Home } from "./home.ts";
import { Conversation, KEY } from "./model.ts";

export interface Agent {
  /** Its name in `clew connect`. */
  name: "claude" | "codex" | "gemini";
  /** Saves what its user had set before they heard of Clew. */
  prepare?(home: Home): void;
  open(home: Home, prompt: string, more?: string[]): Promise<Conversation>;
  /** Calls one of Clew's tools, which the agent must have offered to the model. */
  call(model: Conversation, tool: string, input: object): Promise<string>;
}

function named(tools: Body[], name: string): Body {
  const found = tools.find((tool) => tool.name === name);
  assert.ok(found, `${name} is not among ${tools.map((tool) => tool.name ?? tool.type)}`);
  return found;
}

export const claude: Agent = {
  name: "claude",
  open: (home, prompt, more = []) =>
    Conversation.open(anthropic, (url) =>
      home.start("claude", ["-p", prompt, ...more], {
        ANTHROPIC_BASE_URL: url,
        ANTHROPIC_API_KEY: KEY,
      }),
    ),
  async call(model, name, input) {
    const tool = `mcp__clew__${name}`;
    // It describes a server's tools only once the model asks for them.
    if (!model.request.tools.some((offered: Body) => offered.name === tool)) {
      await model.play({ tool: "ToolSearch", input: { query: `select:${tool}` } });
    }
    named(model.request.tools, tool);
    return model.play({ tool, input });
  },
};

export const codex: Agent = {
  name: "codex",
  open: (home, prompt) =>
    Conversation.open(openai, (url) => {
      const provider = `{name="scripted", base_url="${url}/v1", wire_api="responses", env_key="KEY"}`;
      const settings = ["model_provider=scripted", `model_providers.scripted=${provider}`];
      const options = ["--model", "scripted", ...settings.flatMap((setting) => ["-c", setting])];
      return home.start("codex", ["exec", "--skip-git-repo-check", ...options, prompt], { KEY });
    }),
  call(model, tool, input) {
    const namespace = "mcp__clew";
    named(named(model.request.tools, namespace).tools, tool);
    return model.play({ namespace, tool, input });
  },
};

export const GEMINI_MODEL = "gemini-2.5-pro";

export const gemini: Agent = {
  name: "gemini",
  prepare(home) {
    const settings = {
      security: { auth: { selectedType: "gemini-api-key" } },
      privacy: { usageStatisticsEnabled: false },
      general: { enableAutoUpdate: false },
    };
    mkdirSync(join(home.path, ".gemini"));
    writeFileSync(join(home.path, ".gemini/settings.json"), JSON.stringify(settings, null, 2));
  },
  open: (home, prompt) =>
    Conversation.open(google, (url) =>
      home.start("gemini", ["--model", GEMINI_MODEL, "-p", prompt], {
        GOOGLE_GEMINI_BASE_URL: url,
        GEMINI_API_KEY: KEY,
        GEMINI_CLI_TRUST_WORKSPACE: "true",
      }),
    ),
  call(model, name, input) {
    const tool = `mcp_clew_${name}`;
    named(model.request.tools[0].functionDeclarations, tool);
    return model.play({ tool, input });
  },
};
