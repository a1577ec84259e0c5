// The stdio server that the conformance scenarios describe, with no SDK, in the era that its argument names.
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

const stateless = process.argv[2] === "stateless";
const META = "io.modelcontextprotocol/";
const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP4z8DwHwAFAAH/VscvDQAAAABJRU5ErkJggg==";
const WAV = "UklGRiQAAABXQVZFZm10IBAAAAABAAEAQB8AAEAfAAABAAgAZGF0YQAAAAA=";

const send = (message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));
const notify = (what, params) => send({ method: `notifications/${what}`, params });
const fail = (code, message, data) => { throw { code, message, data }; };
const text = (text) => ({ type: "text", text });
const image = { type: "image", data: PNG, mimeType: "image/png" };
const resource = (uri, text) => ({ type: "resource", resource: { uri, mimeType: "text/plain", text } });
const content = (...content) => ({ content });
const messages = (...blocks) => ({ messages: blocks.map((content) => ({ role: "user", content })) });

const elicit = (message, properties) => ({
  method: "elicitation/create",
  params: { message, requestedSchema: { type: "object", properties } },
});
const form = (field, type = "string") => elicit(`Your ${field}?`, { [field]: { type } });
const sample = (prompt) => ({ method: "sampling/createMessage", params: { ...messages(text(prompt)), maxTokens: 100 } });
const roots = { method: "roots/list", params: {} };

const answers = new Map();
let lastId = 0;

/** The answers to each round of server requests in turn. A stateless call is run again for every round. */
async function ask({ inputResponses, requestState }, ...rounds) {
  let given;
  if (!stateless) {
    for (const round of rounds) {
      const put = ([key, request]) =>
        new Promise((resolve) => {
          answers.set(++lastId, (answer) => resolve([key, answer]));
          send({ id: lastId, ...request });
        });
      given = Object.fromEntries(await Promise.all(Object.entries(round).map(put)));
    }
    return given;
  }
  const states = rounds.map((_, at) => `round ${at}`);
  let at = states.indexOf(requestState ?? states[0]);
  if (at < 0) fail(-32602, "That is not my state");
  if (Object.keys(rounds[at]).every((key) => inputResponses?.[key] instanceof Object)) at += 1;
  if (at === rounds.length) return inputResponses;
  throw { result: { resultType: "input_required", inputRequests: rounds[at], requestState: states[at] } };
}

const report = (label, ...rounds) => async (params) =>
  content(text(`${label}: ${JSON.stringify(await ask(params, ...rounds))}`));
const titled = (...titles) => titles.map((title, at) => ({ const: `value${at + 1}`, title }));
const options = { type: "string", enum: ["option1", "option2", "option3"] };

async function inSteps(step) {
  for (const at of [0, 1, 2]) {
    step(at);
    await sleep(50);
  }
  return content(text("done"));
}

const log = ({ _meta }) =>
  inSteps((at) => {
    if (!stateless || _meta[META + "logLevel"]) notify("message", { level: "info", data: `step ${at}` });
  });

const listeners = [];
const change = (list, add) => () => {
  add(`added_${++lastId}`);
  if (!stateless) notify(`${list}/list_changed`, {});
  for (const id of listeners) notify(`${list}/list_changed`, { _meta: { [META + "subscriptionId"]: id } });
  return content(text("changed"));
};

const prompts = {
  test_simple_prompt: () => messages(text("This is a simple prompt for testing.")),
  test_prompt_with_arguments: ({ arguments: { arg1, arg2 } }) => messages(text(`arg1='${arg1}', arg2='${arg2}'`)),
  test_prompt_with_embedded_resource: (params) => messages(resource(params.arguments.resourceUri, "Embedded.")),
  test_prompt_with_image: () => messages(image, text("What is this?")),
  test_input_required_result_prompt: async (params) =>
    messages(text(JSON.stringify(await ask(params, { user_context: form("context") })))),
};

const tools = {
  test_simple_text: () => content(text("This is a simple text response for testing.")),
  test_image_content: () => content(image),
  test_audio_content: () => content({ type: "audio", data: WAV, mimeType: "audio/wav" }),
  test_embedded_resource: () => content(resource("test://embedded-resource", "Embedded.")),
  test_multiple_content_types: () => content(text("Several:"), image, resource("test://mixed-content-resource", "{}")),
  test_error_handling: () => ({ ...content(text("It always fails.")), isError: true }),
  test_tool_with_logging: log,
  test_logging_tool: log,
  test_tool_with_progress: ({ _meta: { progressToken } = {} }) =>
    inSteps((at) => progressToken === undefined || notify("progress", { progressToken, progress: 50 * at, total: 100 })),
  test_sampling: (params) => report("LLM response", { answer: sample(params.arguments.prompt) })(params),
  test_elicitation: (params) =>
    report("User response", {
      answer: elicit(params.arguments.message, { username: { type: "string" }, email: { type: "string" } }),
    })(params),
  test_elicitation_sep1034_defaults: report("Elicitation completed", {
    answer: elicit("Defaults", {
      name: { type: "string", default: "John Doe" },
      age: { type: "integer", default: 30 },
      score: { type: "number", default: 95.5 },
      status: { type: "string", enum: ["active", "inactive", "pending"], default: "active" },
      verified: { type: "boolean", default: true },
    }),
  }),
  test_elicitation_sep1330_enums: report("Elicitation completed", {
    answer: elicit("Choices", {
      untitledSingle: options,
      titledSingle: { type: "string", oneOf: titled("First Option", "Second Option") },
      legacyEnum: { type: "string", enum: ["opt1", "opt2"], enumNames: ["Option One", "Option Two"] },
      untitledMulti: { type: "array", items: options },
      titledMulti: { type: "array", items: { anyOf: titled("First Choice", "Second Choice") } },
    }),
  }),
  test_input_required_result_elicitation: report("Hello", { user_name: form("name") }),
  test_input_required_result_sampling: report("Sampled", { capital_question: sample("The capital of France?") }),
  test_input_required_result_list_roots: report("Roots", { client_roots: roots }),
  test_input_required_result_request_state: report("state-ok", { confirm: form("ok", "boolean") }),
  test_input_required_result_tampered_state: report("Intact", { confirm: form("ok", "boolean") }),
  test_input_required_result_multiple_inputs: report("All", {
    user_name: form("name"),
    greeting: sample("A greeting"),
    client_roots: roots,
  }),
  test_input_required_result_multi_round: report("Both", { step1: form("name") }, { step2: form("color") }),
  test_input_required_result_capabilities: (params) => {
    const canElicit = params._meta?.[META + "clientCapabilities"]?.elicitation;
    return report("Asked", { question: canElicit ? form("name") : sample("A name") })(params);
  },
  test_streaming_elicitation: report("Streamed", { user_name: form("name") }),
  test_missing_capability: ({ _meta }) =>
    _meta?.[META + "clientCapabilities"]?.sampling
      ? content(text("You have it."))
      : fail(-32021, "It takes sampling", { requiredCapabilities: { sampling: {} } }),
  test_trigger_tool_change: change("tools", (name) => (tools[name] = tools.test_simple_text)),
  test_trigger_prompt_change: change("prompts", (name) => (prompts[name] = prompts.test_simple_prompt)),
  test_region: (params) => content(text(params.arguments.region)),
};

const TASKS = META + "tasks";
const tasks = new Map();
const hasTasks = ({ _meta }) => _meta?.[META + "clientCapabilities"]?.extensions?.[TASKS];
const needTasks = (params) => hasTasks(params) || fail(-32021, "It takes tasks", { requiredCapabilities: { extensions: { [TASKS]: {} } } });
const taskOf = (params) => (needTasks(params) && tasks.get(params.taskId)) || fail(-32602, "No such task");

/** Runs `work` as a task. It gets a function that puts questions and resolves to the answers. */
function begin(params, work) {
  needTasks(params);
  const now = new Date().toISOString();
  // Ids that are easy to guess, as a careless server has them.
  const handle = { taskId: `${tasks.size + 1}`, status: "working", createdAt: now, lastUpdatedAt: now, ttlMs: 600000, pollIntervalMs: 50 };
  const task = { state: handle, answers: {}, listeners: [] };
  task.become = (status, more) => {
    if (["working", "input_required"].includes(task.state.status)) task.state = { ...handle, status, ...more };
    for (const id of task.listeners) notify("tasks", { ...task.state, _meta: { [META + "subscriptionId"]: id } });
  };
  const put = (questions) =>
    new Promise((resolve) => {
      task.settle = () => {
        const open = Object.entries(questions).filter(([key]) => !task.answers[key]);
        if (open.length) return task.become("input_required", { inputRequests: Object.fromEntries(open) });
        task.become("working");
        resolve(task.answers);
      };
      task.settle();
    });
  tasks.set(handle.taskId, task);
  work(put).then((result) => task.become("completed", { result }), (error) => task.become("failed", { error }));
  return { resultType: "task", ...handle };
}

const compute = async ({ arguments: { seconds } }) => sleep(1000 * seconds, content(text(`Computed in ${seconds} s`)));
const asking = (questions) => (params) => begin(params, async (put) => content(text(JSON.stringify(await put(questions)))));
if (stateless) {
  Object.assign(tools, {
    greet: (params) => content(text(`Hello, ${params.arguments.name}!`)),
    slow_compute: (params) => (hasTasks(params) ? begin(params, () => compute(params)) : compute(params)),
    failing_job: (params) => begin(params, () => sleep(100, tools.test_error_handling())),
    protocol_error_job: (params) => begin(params, async () => fail(-32603, "It broke")),
    confirm_delete: asking({ confirm: form("confirm", "boolean") }),
    multi_input: asking({ name: form("name"), confirm: form("confirm", "boolean") }),
    test_tool_with_task: async (params) => {
      const given = await ask(params, { user_name: form("name") });
      return begin(params, async () => content(text(JSON.stringify(given))));
    },
  });
}
const taskMethods = {
  "tasks/get": (params) => taskOf(params).state,
  "tasks/cancel": (params) => taskOf(params).become("cancelled"),
  "tasks/update": (params) => {
    const task = taskOf(params);
    Object.assign(task.answers, params.inputResponses);
    task.settle?.();
  },
};

const schemas = { test_region: { properties: { region: { type: "string", "x-mcp-header": "Region" } } } };

const resources = {
  "test://static-text": { mimeType: "text/plain", text: "This is the content of the static text resource." },
  "test://static-binary": { mimeType: "image/png", blob: PNG },
  "test://watched-resource": { mimeType: "text/plain", text: "Watched." },
};

const listChanged = true;
const capabilities = { tools: { listChanged }, prompts: { listChanged }, resources: { subscribe: true }, completions: {}, logging: {} };
const described = (items, more) => Object.keys(items).map((name) => ({ name, description: name, ...more(name) }));
const cached = (result) => (stateless ? { ...result, ttlMs: 0, cacheScope: "private" } : result);
const done = () => ({});

const methods = {
  ...(stateless
    ? {
        ...taskMethods,
        "server/discover": () => cached({ supportedVersions: ["2026-07-28"], capabilities: { ...capabilities, extensions: { [TASKS]: {} } } }),
      }
    : { initialize: () => ({ protocolVersion: "2025-11-25", capabilities, serverInfo: { name: "fixture", version: "1" } }) }),
  "logging/setLevel": done,
  "resources/subscribe": done,
  "resources/unsubscribe": done,
  "subscriptions/listen": ({ notifications }, id) => {
    if (notifications.taskIds) for (const taskId of notifications.taskIds) tasks.get(taskId).listeners.push(id);
    else listeners.push(id);
    notify("subscriptions/acknowledged", { notifications, _meta: { [META + "subscriptionId"]: id } });
    return new Promise(() => {});
  },
  "completion/complete": () => ({ completion: { values: ["paris", "park"] } }),
  "tools/list": () => cached({ tools: described(tools, (name) => ({ inputSchema: { type: "object", ...schemas[name] } })) }),
  "tools/call": (params) => tools[params.name](params),
  "prompts/list": () => cached({ prompts: described(prompts, done) }),
  "prompts/get": (params) => prompts[params.name](params),
  "resources/list": () => cached({ resources: described(resources, (uri) => ({ uri })) }),
  "resources/templates/list": () => cached({ resourceTemplates: [{ name: "data", uriTemplate: "test://template/{id}/data" }] }),
  "resources/read": ({ uri }) => {
    const id = uri.match(/^test:\/\/template\/(.+)\/data$/)?.[1];
    const found = id ? { mimeType: "application/json", text: JSON.stringify({ id }) } : resources[uri];
    return found ? cached({ contents: [{ uri, ...found }] }) : fail(stateless ? -32602 : -32002, "Resource not found", { uri });
  },
};

createInterface({ input: process.stdin }).on("line", async (line) => {
  const { id, method, params = {}, result, error } = JSON.parse(line);
  if (!method) return answers.get(id)(result ?? error);
  if (id === undefined) return;
  try {
    const result = await (methods[method] ?? (() => fail(-32601, "Method not found")))(params, id);
    send({ id, result: stateless ? { resultType: "complete", ...result } : result });
  } catch (thrown) {
    send(thrown.result ? { id, result: thrown.result } : { id, error: thrown });
  }
});
