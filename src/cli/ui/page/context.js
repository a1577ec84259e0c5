// The view of what each server costs a model in tokens, and which of its tools have not been called.

import { ask } from "./api.js";
import { h, patch } from "./dom.js";
import { clock, counted, whole } from "./format.js";
import { empty, faint, pill, serverLink, table, tile } from "./parts.js";

/** @returns {View} */
export function contextView() {
  const body = h("div", {}, empty("Loading…"));
  return {
    title: "Context",
    content: body,
    async refresh() {
      patch(body, draw(await ask("costs")));
    },
  };
}

/** @param {Answers["costs"]} answer */
function draw({ costs, callsSince }) {
  if (costs.length === 0) return empty("No server with tools is registered, or open in a client.");
  const sum = (/** @type {(cost: Cost) => number} */ of) => whole(costs.reduce((total, it) => total + of(it), 0));
  const [tokens, idleTokens] = [sum((it) => it.estimatedTokens), sum((it) => (it.calls ? 0 : it.estimatedTokens))];
  const [tools, idleTools] = [sum((it) => it.toolCount), sum((it) => it.neverCalled.length)];
  const since = callsSince ? `Calls count from ${clock(callsSince)}, where the audit log begins.` : "";
  return [
    h(
      "div",
      { class: "tiles" },
      tile("Tokens", tokens, "for a client that has all servers"),
      tile("Of servers never called", idleTokens, "tokens"),
      tile("Tools never called", idleTools, `of ${tools}`),
    ),
    empty(`Tokens are an estimate of what the definitions and instructions take of each conversation. ${since}`),
    table(
      [
        ["Server", (it) => [serverLink(it.toolId), it.behindRun && faint(" (run)")], "name"],
        ["Tokens", (it) => whole(it.estimatedTokens), "number"],
        ["Tools", (it) => whole(it.toolCount), "number wide"],
        ["Calls", (it) => whole(it.calls), "number wide"],
        ["Never called", neverCalled, "name"],
      ],
      costs,
      (it) => `${it.toolId} ${it.behindRun}`,
    ),
  ];
}

/** @param {Cost} cost */
function neverCalled({ calls, neverCalled: names }) {
  if (calls === 0) return pill("warning", "all");
  if (names.length === 0) return null;
  return h("details", {}, h("summary", {}, counted(names.length, "tool")), names.join(", "));
}
