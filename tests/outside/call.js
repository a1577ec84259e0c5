// Lists through the gateway with the TypeScript SDK 1, and makes one call. Usage: call.js GATEWAY NAME JSON [FLAG...]
import { connect } from "./connect.js";

const [gateway, name, json, ...flags] = process.argv.slice(2);
const client = await connect(gateway, ["mcp", ...flags]);
const names = (await client.listTools()).tools.map((tool) => tool.name);
console.log(JSON.stringify({ names, result: await client.callTool({ name, arguments: JSON.parse(json) }) }));
await client.close();
