// The view of recent calls: what was called, how long it took, and what failed.

import { ask } from "./api.js";
import { h, patch } from "./dom.js";
import { clock, counted, latency, whole, words } from "./format.js";
import { empty, labelled, pill, serverLink, table, tile, userName } from "./parts.js";
import { latencyPlot, ratePlot } from "./plots.js";

const SPANS = { 300: "5 minutes", 3600: "hour", 86400: "24 hours" };

/**
 * The filter lives in the address, so it survives a reload and can be linked to.
 * @param {URLSearchParams} query
 * @param {() => void} refreshNow
 * @returns {View}
 */
export function callsView(query, refreshNow) {
  const [tool, client] = [h("select", { name: "tool" }), h("select", { name: "client" })];
  const text = h("input", { name: "text", type: "search", value: query.get("text") ?? "" });
  const failed = h("input", { name: "failed", type: "checkbox", checked: query.has("failed") });
  const spans = Object.entries(SPANS).map(([value, name]) =>
    h("option", { value, selected: value === (query.get("seconds") ?? "3600") }, name),
  );
  const seconds = h("select", { name: "seconds" }, spans);
  offer(tool, [], query.get("tool") ?? "");
  offer(client, [], query.get("client") ?? "");
  const form = h(
    "form",
    { class: "filters" },
    labelled("Last", seconds),
    labelled("Server", tool),
    labelled("Client", client),
    labelled("Name, outcome or project", text),
    h("label", { class: "check" }, failed, "Only failed"),
  );
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", () => {
    const chosen = [...new FormData(form)].filter(([, value]) => value).map(([name, value]) => [name, String(value)]);
    history.replaceState(null, "", `#/calls?${new URLSearchParams(chosen)}`);
    refreshNow();
  });
  const results = h("div", {}, empty("Loading…"));
  return {
    title: "Calls",
    content: [form, results],
    async refresh() {
      const filter = { tool: tool.value, client: client.value, text: text.value, failed: failed.checked };
      const selection = await ask("calls", { ...filter, seconds: Number(seconds.value) });
      offer(tool, selection.tools, tool.value);
      offer(client, selection.clients, client.value);
      patch(results, draw(selection));
    },
  };
}

/**
 * @param {HTMLSelectElement} select
 * @param {string[]} names
 * @param {string} chosen stays on offer
 */
function offer(select, names, chosen) {
  const values = [...new Set(["", ...names, chosen])];
  patch(
    select,
    values.map((value) => h("option", { value, "data-key": `=${value}` }, value || "All")),
  );
  if (select.value !== chosen) select.value = chosen;
}

/** @param {CallSelection} selection */
function draw(selection) {
  const { summary, calls, tools, clients } = selection;
  if (summary.calls === 0) {
    return tools.length + clients.length > 0
      ? empty("No call matches. Look further back, or clear a filter.")
      : empty("No call was made in the last 24 hours. One appears here a moment after it has ended.");
  }
  return [
    h(
      "div",
      { class: "tiles" },
      tile("Calls", whole(summary.calls)),
      tile("Failed", whole(summary.errors)),
      tile("Median", latency(summary.p50Micros)),
      tile("95th percentile", latency(summary.p95Micros)),
    ),
    h("div", { class: "plots" }, ratePlot(selection), latencyPlot(selection)),
    table(
      [
        ["Time", (it) => clock(it.time), "time"],
        ["Client", userName, "name wide"],
        ["Server", (it) => (it.tool === null ? null : serverLink(it.tool)), "name wide"],
        ["Call", (it) => (it.method === "tools/call" ? it.name : `${it.method} ${it.name ?? ""}`), "name"],
        ["Took", (it) => latency(it.micros), "number"],
        ["Outcome", (it) => pill(it.failed ? "bad" : "neutral", `${words(it.outcome)} ${it.code ?? ""}`.trim())],
      ],
      calls,
      (it) => `${it.time} ${it.micros}`,
    ),
    calls.length < summary.calls && empty(`These are the latest ${calls.length} of ${counted(summary.calls, "call")}.`),
  ];
}
