// Plots of the rate and the latency of calls. Each period is one unit wide, and the greatest value is at the top.

import { h, svg } from "./dom.js";
import { counted, duration, latency, whole } from "./format.js";
import { faint } from "./parts.js";

const HEIGHT = 100;

/** @param {CallSelection} selection */
export function ratePlot(selection) {
  const periods = selection.periods.toReversed();
  const most = Math.max(1, ...periods.map((it) => it.calls));
  const bars = (/** @type {"calls" | "errors"} */ key) => {
    // A single call among thousands still shows.
    const bar = (/** @type {Summary} */ period, /** @type {number} */ x) =>
      period[key] > 0 ? `M${x + 0.1},${HEIGHT}v${-Math.max(2, (HEIGHT * period[key]) / most)}h0.8V${HEIGHT}z` : "";
    return svg("path", { class: `bars ${key}`, d: periods.map(bar).join("") });
  };
  const title = `Calls per ${duration(selection.periodSeconds)}`;
  return figure(selection, title, whole(most), { calls: "all", errors: "failed" }, [bars("calls"), bars("errors")]);
}

/** @param {CallSelection} selection */
export function latencyPlot(selection) {
  const periods = selection.periods.toReversed();
  const most = Math.max(1, ...periods.map((it) => it.p95Micros ?? 0));
  const line = (/** @type {"p50Micros" | "p95Micros"} */ key, /** @type {string} */ name) => {
    // The line has a gap where there was no call. A period with no neighbour shows as a dash.
    const step = (/** @type {Summary} */ period, /** @type {number} */ x) =>
      period.calls > 0
        ? `${periods[x - 1]?.calls ? "L" : "M"}${x + 0.25},${HEIGHT * (1 - (period[key] ?? 0) / most)}h0.5`
        : "";
    return svg("path", { class: `line ${name}`, d: periods.map(step).join("") });
  };
  const legend = { calls: "median", slow: "95th percentile" };
  return figure(selection, "Latency", latency(most), legend, [line("p95Micros", "slow"), line("p50Micros", "calls")]);
}

/**
 * @param {CallSelection} selection
 * @param {string} title
 * @param {string} top the value at the top of the plot
 * @param {Record<string, string>} legend the name for each class of marks
 * @param {Element[]} marks
 */
function figure({ periods, periodSeconds }, title, top, legend, marks) {
  const tips = periods.toReversed().map(({ calls, errors, p50Micros, p95Micros }, x) => {
    const tip = `${counted(calls, "call")}, ${errors} failed; median ${latency(p50Micros)}, p95 ${latency(p95Micros)}`;
    return calls > 0 && svg("rect", { class: "tip", x, y: 0, width: 1, height: HEIGHT }, svg("title", {}, tip));
  });
  const keys = Object.entries(legend).map(([kind, name]) => h("span", { class: `key ${kind}` }, name));
  const frame = { viewBox: `0 0 ${periods.length} ${HEIGHT}`, preserveAspectRatio: "none" };
  return h(
    "figure",
    {},
    h("figcaption", {}, h("strong", {}, title), keys),
    faint(top),
    svg("svg", { ...frame, role: "img", "aria-label": `${title}, at most ${top}` }, marks, tips),
    h("div", { class: "axis" }, faint(`${duration(periods.length * periodSeconds)} ago`), faint("now")),
  );
}
