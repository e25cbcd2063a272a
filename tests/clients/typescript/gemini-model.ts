// A model on loopback, which speaks the Gemini API from a script.

import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";

/** What the model says next, given all that it has been sent, as JSON. */
export type Reply = (request: string) => object;

export const USAGE = { promptTokenCount: 1000, candidatesTokenCount: 10, totalTokenCount: 1010 };

export async function startModel(key: string, script: Reply[]) {
  const requests: string[] = [];
  const server = createServer(async (request, response) => {
    const body = await text(request);
    const isTurn = request.url?.endsWith(":streamGenerateContent?alt=sse");
    const reply = isTurn && request.headers["x-goog-api-key"] === key && script[requests.length];
    if (!reply) {
      const error = { code: 400, message: "Not in the script", status: "INVALID_ARGUMENT" };
      response.writeHead(400, { "content-type": "application/json" });
      response.end(JSON.stringify({ error }));
      return;
    }
    requests.push(body);
    const candidate = { content: { role: "model", parts: [reply(body)] }, finishReason: "STOP" };
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.end(
      `data: ${JSON.stringify({ candidates: [candidate], usageMetadata: USAGE })}\r\n\r\n`,
    );
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, requests };
}
