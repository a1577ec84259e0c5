// The view of all servers: what runs, for whom, and what that has saved.

import { actionButtons } from "./actions.js";
import { ask } from "./api.js";
import { h, patch } from "./dom.js";
import { counted, latency, memory, whole } from "./format.js";
import {
  empty,
  faint,
  faultBox,
  labelled,
  noteBox,
  pill,
  prose,
  serverLink,
  statePill,
  table,
  tile,
  userName,
} from "./parts.js";

const MAX_USERS = 3;
/** Of the servers that need attention, which have their own state in the table too. */
const MAX_PROBLEMS = 3;

/** @returns {View} */
export function serversView() {
  const [top, list, search] = [h("div"), h("div", {}, empty("Loading…")), h("input", { type: "search" })];
  /** @type {Server[]} */
  let servers = [];
  const drawList = () => patch(list, listing(servers, search.value.trim().toLowerCase()));
  search.addEventListener("input", drawList);
  return {
    title: "Servers",
    content: [top, h("div", { class: "filters" }, labelled("Find a server, client or project", search)), list],
    async refresh() {
      const answer = await ask("ps");
      servers = answer.servers;
      patch(top, tiles(answer), problems(servers));
      drawList();
    },
  };
}

/** @param {Server} server */
const isUnused = ({ source, state, traffic }) =>
  source === "BUILTIN" && (state === "DISABLED" || state === "STOPPED") && traffic.calls === 0;

/** @param {Answers["ps"]} answer */
function tiles({ servers, saved }) {
  const sum = (/** @type {(server: Server) => number} */ of) => servers.reduce((total, it) => total + of(it), 0);
  const [running, errors] = [sum((it) => Number(it.state === "RUNNING")), sum((it) => it.traffic.errors)];
  const failures = h("a", { href: "#/calls?failed=on&seconds=86400" }, `${whole(errors)} failed`);
  return h(
    "div",
    { class: "tiles" },
    tile(
      "Running",
      whole(running),
      `of ${counted(
        sum((it) => Number(!isUnused(it))),
        "server",
      )}`,
    ),
    tile(
      "Memory",
      memory(sum((it) => it.memoryBytes ?? 0)),
      `in ${counted(
        sum((it) => it.pids.length),
        "copy",
        "copies",
      )}`,
    ),
    tile(
      "Saved",
      counted(saved.processes, "copy", "copies"),
      saved.bytes > 0 ? `about ${memory(saved.bytes)}` : "by sharing and starting late",
    ),
    tile("Calls in 24 hours", whole(sum((it) => it.traffic.calls)), errors > 0 ? failures : "none failed"),
  );
}

/** @param {Server[]} servers */
function problems(servers) {
  const troubled = servers.filter((it) => it.error || it.drifted || it.notes.length > 0);
  troubled.sort((one, other) => Number(!one.error) - Number(!other.error));
  const boxes = troubled.map(({ toolId, error, drifted, notes }) => {
    const link = serverLink(toolId);
    if (drifted) return noteBox(link, " no longer offers what was pinned. Open it to review the change.");
    return error ? faultBox(error, [link, ": "]) : noteBox(link, ": ", prose(notes.join(" ")));
  });
  const rest = boxes.splice(MAX_PROBLEMS);
  return [boxes, rest.length > 0 && h("details", {}, h("summary", {}, `${rest.length} more need attention`), rest)];
}

/**
 * @param {Server[]} servers
 * @param {string} word in lower case
 */
function listing(servers, word) {
  const names = (/** @type {Server} */ it) => [it.toolId, ...it.users.flatMap((user) => [user.client, user.project])];
  const found = servers.filter((it) => names(it).some((name) => name?.toLowerCase().includes(word)));
  const [used, unused] = [found.filter((it) => word || !isUnused(it)), found.filter((it) => !word && isUnused(it))];
  const none = word
    ? "No server matches."
    : "No server of yours is here yet. `chatloop-tools setup` takes on the servers of your clients, which appear " +
      "once a client opens them. `chatloop-tools add` registers one.";
  const summary = h("summary", {}, `Built in, and not running (${unused.length})`);
  return [
    used.length > 0 ? serverTable(used) : empty(none),
    unused.length > 0 && h("details", {}, summary, serverTable(unused)),
  ];
}

/** @param {Server[]} servers */
function serverTable(servers) {
  return table(
    [
      ["Server", (it) => (it.source === "SHADOWED_RUN" ? [it.toolId, faint(" (run)")] : serverLink(it.toolId)), "name"],
      [
        "State",
        (it) => [statePill(it), it.sandbox && pill("neutral", "sandboxed"), it.drifted && pill("warning", "changed")],
      ],
      ["Used by", users, "wide"],
      ["Memory", (it) => memory(it.memoryBytes), "number wide"],
      ["Calls", (it) => whole(it.traffic.calls), "number wide"],
      ["Failed", (it) => h("span", { class: it.traffic.errors > 0 && "bad" }, whole(it.traffic.errors)), "number wide"],
      ["p95", (it) => latency(it.traffic.p95Micros), "number wide"],
      ["Actions", actionButtons, "actions"],
    ],
    servers,
    (it) => `${it.toolId} ${it.source}`,
  );
}

/** @param {Server} server */
function users({ users, clients }) {
  if (users.length === 0) return clients ? counted(clients, "client") : null;
  const more = users.length - MAX_USERS;
  return [users.slice(0, MAX_USERS).map((user) => h("div", {}, userName(user))), more > 0 && faint(`and ${more} more`)];
}
