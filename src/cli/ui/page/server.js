// The view of one server.

import { actionButtons } from "./actions.js";
import { ask } from "./api.js";
import { h, patch, replace } from "./dom.js";
import { counted, duration, latency, memory } from "./format.js";
import { historySections } from "./history.js";
import { empty, faint, faultBox, noteBox, prose, statePill } from "./parts.js";
import { reviewSection } from "./review.js";
import { trialSection } from "./trial.js";

const SOURCES = {
  BUILTIN: "built in",
  REGISTERED: "registered",
  RUN: "in a client's own configuration, behind `run`",
  SHADOWED_RUN: "behind `run`",
};

/**
 * @param {string} id
 * @param {() => void} refreshNow
 * @returns {View}
 */
export function serverView(id, refreshNow) {
  const [facts, offers, history] = [h("div", {}, empty("Loading…")), h("div"), historySections(id)];
  const trial = trialSection(id);
  const review = reviewSection(id, () => {
    trial.load();
    refreshNow();
  });
  return {
    title: id,
    content: [facts, offers, history.content],
    async refresh() {
      const [{ servers }] = await Promise.all([ask("ps"), history.refresh()]);
      const server = servers.find((it) => it.toolId === id);
      patch(facts, server ? overview(server) : empty("No such server is registered, and no client has one open."));
      // Only the gateway pins and calls tools, and it serves only those that are registered and enabled.
      const isOffered = server !== undefined && server.source !== "RUN" && server.state !== "DISABLED";
      if (isOffered === offers.hasChildNodes()) return;
      replace(offers, isOffered ? [review, trial.element] : []);
      if (isOffered) trial.load();
    },
  };
}

/** @param {Server} server */
function overview(server) {
  const { toolId, pids, users, saved, traffic } = server;
  const callsLink = h("a", { href: `#/calls?tool=${toolId}&seconds=86400` }, counted(traffic.calls, "call"));
  const user = (/** @type {Server["users"][0]} */ it) =>
    h("div", {}, it.client ?? "unnamed", it.project && faint(` in ${it.project}`));
  /** @type {[string, Content][]} */
  const facts = [
    ["Defined", prose(SOURCES[server.source])],
    ["Process", pids.length > 0 && `pid ${pids.join(", ")}, up for ${duration(server.uptimeSeconds)}`],
    ["Memory", server.memoryBytes !== null && memory(server.memoryBytes)],
    ["Used by", users.length > 0 && users.map(user)],
    [
      "Saved",
      saved.processes > 0 && [
        counted(saved.processes, "copy", "copies"),
        saved.bytes > 0 && `, about ${memory(saved.bytes)}`,
      ],
    ],
    [
      "Last 24 hours",
      [callsLink, traffic.calls > 0 && `, ${traffic.errors} failed, median ${latency(traffic.p50Micros)}`],
    ],
    ["Sandbox", server.sandbox ? grants(server.sandbox) : server.state === "RUNNING" && "none"],
  ];
  return [
    h("div", { class: "toolbar" }, statePill(server), actionButtons(server)),
    server.state === "DISABLED" && empty(`\`chatloop-tools enable ${toolId}\` lists it again.`),
    server.error && faultBox(server.error),
    server.drifted && !server.error && noteBox("It differed from its snapshot when it last ran."),
    h(
      "div",
      {},
      server.notes.map((note) => noteBox(prose(note))),
    ),
    h(
      "dl",
      {},
      facts.map(([name, value]) => value && [h("dt", {}, name), h("dd", {}, value)]),
    ),
  ];
}

/** @param {Sandbox} sandbox */
function grants({ files, network, hosts }) {
  const reach = { NONE: "no network", ALL: "the whole network", HOSTS: hosts.join(", ") }[network];
  const paths = (/** @type {string[]} */ granted) => granted.join(", ") || "only its own files";
  return [`reads ${paths(files.read)}`, `writes ${paths(files.write)}`, `reaches ${reach}`].map((it) =>
    h("div", {}, it),
  );
}
