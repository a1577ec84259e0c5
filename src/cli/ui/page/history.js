// A server's log and its latest events.

import { ask } from "./api.js";
import { h, patch } from "./dom.js";
import { clock, words } from "./format.js";
import { empty, faint, section, table } from "./parts.js";

/** The members that every event of one server has, or that mean nothing to a person. */
const UNSHOWN = ["version", "time", "event", "tool", "sha256"];

/** @param {string} id */
export function historySections(id) {
  const [log, events] = [h("pre", { class: "log", tabindex: 0, role: "region", "aria-label": "Log" }), h("div")];
  return {
    content: [section("Log", log), section("Events", events)],
    async refresh() {
      const answer = await ask("logs", { id });
      const isAtEnd = log.scrollTop + log.clientHeight >= log.scrollHeight - 4;
      const lines = answer.lines.map(({ time, text }) => h("div", {}, time && faint(`${clock(time)}  `), text));
      patch(log, lines.length > 0 ? lines : faint("It has written nothing besides its messages."));
      if (isAtEnd) log.scrollTop = log.scrollHeight;
      patch(events, answer.events.length > 0 ? eventTable(answer.events) : empty("Nothing has happened to it yet."));
    },
  };
}

/** @param {Answers["logs"]["events"]} events */
function eventTable(events) {
  const details = (/** @type {Untrusted} */ event) =>
    Object.entries(event)
      .filter(([name, value]) => value !== "" && !UNSHOWN.includes(name))
      .map(([name, value]) => `${name}: ${value}`);
  return table(
    [
      ["Time", (it) => clock(it.time), "time"],
      ["Event", (it) => words(it.event)],
      ["Details", (it) => details(it).join(", "), "name"],
    ],
    events,
  );
}
