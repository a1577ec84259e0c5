// A server of the HTTP+SSE transport on the TypeScript SDK. The path of its URL says how it answers a POST there:
// with that status, with a `stream` as it answers a GET, or with `silence`. Prints its port.
import { createServer } from "node:http";

import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { SSEServerTransport } from "@modelcontextprotocol/sdk/server/sse.js";

const transports = new Map();
const listener = createServer(async (request, response) => {
  const [path, session] = request.url.slice(1).split("?sessionId=");
  if (session) {
    await transports.get(session).handlePostMessage(request, response);
  } else if (request.method === "GET" || path === "stream") {
    const [server, transport] = [new McpServer({ name: "sse", version: "1" }), new SSEServerTransport("/messages", response)];
    server.registerTool("hello", {}, () => ({ content: [{ type: "text", text: "hello" }] }));
    transports.set(transport.sessionId, transport);
    await server.connect(transport);
  } else if (path !== "silence") {
    response.writeHead(Number(path)).end();
  }
});
listener.listen(0, "127.0.0.1", () => console.log(String(listener.address().port)));
