// What a person does with a remote server, for the client scenarios of the conformance suite: add it, log in
// when told to, and use all that it offers through the gateway. Arguments: the program, then the server's URL.
import { spawn } from "node:child_process";
import { mkdtempSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";

// The suite also runs these, which it does not score: they are about extensions that we do not have.
if (/enterprise|dpop|wif|preservation/.test(process.env.MCP_CONFORMANCE_SCENARIO)) process.exit(1);

const [program, url] = process.argv.slice(2);
const context = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? "{}");
const home = mkdtempSync(join(process.env.HOME, "user-"));
const env = { PATH: process.env.PATH, HOME: home };

/** The receipt. Any address that is printed for the person is opened, as their browser would. */
async function run(...args) {
  const child = spawn(program, args, { env, stdio: ["ignore", "pipe", "pipe"] });
  createInterface({ input: child.stderr }).on("line", (line) => line.startsWith("http") && fetch(line).catch(() => {}));
  const receipt = await text(child.stdout);
  console.log(receipt);
  return receipt;
}

let logins = 0;

/** Repeats `action` after each login that it asks for. A person gives up after the third. */
async function logInFor(action) {
  let outcome = await action();
  while (outcome.includes("chatloop-tools login") && logins++ < 3) {
    const secret = join(home, "secret");
    writeFileSync(secret, context.private_key_pem ?? context.client_secret ?? "");
    const client = context.client_id
      ? ["--client-id", context.client_id, context.private_key_pem ? "--private-key-file" : "--client-secret-file", secret]
      : ["--client-metadata-url", "https://conformance-test.local/client-metadata.json"];
    if (process.env.MCP_CONFORMANCE_SCENARIO.includes("client-credentials")) client.push("--client-credentials");
    if ((await run("login", "r", "--no-browser", ...client)).includes("LOGIN_FAILED")) break;
    outcome = await action();
  }
  return outcome;
}

/** An object with a value for each property of a schema. */
const filled = ({ properties = {} }, value) =>
  Object.fromEntries(Object.entries(properties).map(([name, property]) => [name, value(property)]));

/** Sends a request and returns its response. An SDK would take longer to load than a scenario takes to run. */
function requester(gateway) {
  const send = (message) => gateway.stdin.write(JSON.stringify({ jsonrpc: "2.0", ...message }) + "\n");
  const waiting = [];
  createInterface({ input: gateway.stdout }).on("line", (line) => {
    const message = JSON.parse(line);
    if (message.method === "elicitation/create") {
      const content = filled(message.params.requestedSchema, (property) => property.default);
      send({ id: message.id, result: { action: "accept", content } });
    } else if (!message.method) {
      waiting[message.id](message);
    }
  });
  return (method, params) => new Promise((resolve) => send({ id: waiting.push(resolve) - 1, method, params }));
}

async function useEverything() {
  const gateway = spawn(program, ["mcp"], { env, stdio: ["pipe", "pipe", "inherit"] });
  const request = requester(gateway);
  const list = async (kind) => (await request(`${kind}/list`)).result[kind];
  const [capabilities, clientInfo] = [{ elicitation: { form: {} } }, { name: "user", version: "1" }];
  await request("initialize", { protocolVersion: "2025-11-25", capabilities, clientInfo });
  const example = ({ type }) => ({ number: 1, integer: 1, boolean: true, string: "text" })[type];
  const remote = (await list("tools")).filter(({ name }) => !name.includes("__"));
  const listed = remote.map(({ name, inputSchema }) => ({ name, arguments: filled(inputSchema, example) }));
  for (const call of context.toolCalls ?? listed) {
    console.log(await logInFor(() => request("tools/call", call).then(JSON.stringify)));
  }
  for (const { name } of await list("prompts")) await request("prompts/get", { name });
  for (const { uri } of await list("resources")) await request("resources/read", { uri });
  gateway.stdin.end();
}

try {
  await run("add", "r", "--prefix", "", "--url", url);
  if ((await logInFor(() => run("start", "r"))).includes("RUNNING")) await useEverything();
} finally {
  await run("shutdown");
}
