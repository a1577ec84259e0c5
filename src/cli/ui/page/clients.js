// The view of the clients on this machine, and which of their servers start through `run`.

import { ask } from "./api.js";
import { h, patch } from "./dom.js";
import { words } from "./format.js";
import { empty, faint, faultBox, noteBox, pill, prose, section, table } from "./parts.js";

/** Reading the files of all clients runs git, and they seldom change. */
const MAX_AGE_MS = 15_000;

/** @type {Record<string, string | undefined>} */
const SHARING = { project: "Shared by the windows of a project.", all: "Shared by all windows." };

/** @returns {View} */
export function clientsView() {
  const list = h("div", {}, empty("Loading…"));
  let readAt = 0;
  return {
    title: "Clients",
    content: list,
    async refresh() {
      if (Date.now() - readAt < MAX_AGE_MS) return;
      patch(list, draw((await ask("setup")).results));
      readAt = Date.now();
    },
  };
}

/** @param {ClientServer[]} results */
function draw(results) {
  if (results.length === 0) {
    return empty("No client with MCP servers was found. `chatloop-tools setup FILE` takes on those of any file.");
  }
  const advice = "`chatloop-tools setup` takes on the servers that are not set up, and asks first.";
  const files = [...Map.groupBy(results, (it) => it.file)].map(([file, servers]) =>
    section(servers[0]?.client ?? "Another client", h("p", { class: "faint name" }, file), serversOf(servers)),
  );
  return [results.some((it) => it.outcome === "WOULD_PREFIX") && noteBox(prose(advice)), files];
}

/** @param {ClientServer[]} servers of one file */
function serversOf(servers) {
  const fault = servers.find((it) => it.error)?.error;
  if (fault) return faultBox(fault);
  return table(
    [
      ["Server", (it) => [it.name ?? "(the file)", it.project && faint(` in ${it.project}`)], "name third"],
      ["State", state, "third"],
      ["Details", (it) => prose(it.reason ?? SHARING[it.share ?? ""] ?? "")],
    ],
    servers,
  );
}

/** @param {ClientServer} server */
function state({ outcome, share }) {
  if (outcome === "UNCHANGED" && share) return pill("good", "set up");
  if (outcome === "WOULD_PREFIX") return pill("warning", "not set up");
  if (outcome === "WOULD_RESTORE") return pill("bad", "set up wrongly");
  return pill("neutral", outcome === "REMOTE" ? words(outcome) : "left alone");
}
