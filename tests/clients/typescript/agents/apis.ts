// As much of each maker's model API as its agent needs for a turn.

/** What a model says: a text, or a call of one of the agent's tools. */
export type Move = ({ text: string } | { tool: string; namespace?: string; input: object }) & {
  /** The size that it reports of the context, in place of the usual one. */
  inputTokens?: number;
};

// biome-ignore lint/suspicious/noExplicitAny: it is the agent's JSON, and a wrong guess fails the test.
export type Body = any;

export interface Api {
  isTurn(path: string): boolean;
  /** All that the agent has added since the model last spoke, as text. */
  news(body: Body): string;
  /** The events of the answer's stream. */
  events(move: Move, id: string): Body[];
}

export const USAGE = { input: 1000, output: 10 };

function texts(value: unknown): string[] {
  if (typeof value === "string") return [value];
  return typeof value === "object" && value ? Object.values(value).flatMap(texts) : [];
}

function after(items: Body[], isModels: (item: Body) => boolean): string {
  return texts(items.slice(items.findLastIndex(isModels) + 1)).join("\n");
}

export const anthropic: Api = {
  isTurn: (path) => path === "/v1/messages",
  news: (body) => after(body.messages, (message) => message.role === "assistant"),
  events(move, id) {
    const [content_block, delta, stop_reason] =
      "text" in move
        ? [{ type: "text", text: "" }, { type: "text_delta", text: move.text }, "end_turn"]
        : [
            { type: "tool_use", id: `toolu_${id}`, name: move.tool, input: {} },
            { type: "input_json_delta", partial_json: JSON.stringify(move.input) },
            "tool_use",
          ];
    const usage = { input_tokens: move.inputTokens ?? USAGE.input, output_tokens: USAGE.output };
    const message = { id: `msg_${id}`, type: "message", role: "assistant", model: "scripted" };
    return [
      { type: "message_start", message: { ...message, content: [], usage } },
      { type: "content_block_start", index: 0, content_block },
      { type: "content_block_delta", index: 0, delta },
      { type: "content_block_stop", index: 0 },
      { type: "message_delta", delta: { stop_reason }, usage },
      { type: "message_stop" },
    ];
  },
};

export const openai: Api = {
  isTurn: (path) => path === "/v1/responses",
  news: (body) =>
    after(body.input, (item) => item.role === "assistant" || item.type === "function_call"),
  events(move, id) {
    const item =
      "text" in move
        ? {
            type: "message",
            role: "assistant",
            content: [{ type: "output_text", text: move.text }],
          }
        : {
            type: "function_call",
            call_id: `call_${id}`,
            name: move.tool,
            namespace: move.namespace,
            arguments: JSON.stringify(move.input),
          };
    const response = { id: `resp_${id}` };
    return [
      { type: "response.created", response },
      { type: "response.output_item.done", item },
      { type: "response.completed", response },
    ];
  },
};

export const google: Api = {
  isTurn: (path) => path.endsWith(":streamGenerateContent"),
  news: (body) => after(body.contents, (content) => content.role === "model"),
  events(move) {
    const part =
      "text" in move
        ? { text: move.text }
        : { functionCall: { name: move.tool, args: move.input } };
    const usageMetadata = {
      promptTokenCount: USAGE.input,
      candidatesTokenCount: USAGE.output,
      totalTokenCount: USAGE.input + USAGE.output,
    };
    const candidate = { content: { role: "model", parts: [part] }, finishReason: "STOP" };
    return [{ candidates: [candidate], usageMetadata }];
  },
};
