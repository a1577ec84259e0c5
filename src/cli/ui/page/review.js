// Shows how a server differs from its snapshot, and pins it.

import { faultOf, operate } from "./api.js";
import { h, replace } from "./dom.js";
import { empty, faultBox, noteBox, section } from "./parts.js";

/** @type {Record<string, string | undefined>} */
const LINE_CLASSES = { "+": "added", "-": "removed", "@": "faint" };

/**
 * @param {string} id
 * @param {() => void} onChange is called when the snapshot, or what is known of it, may have changed
 */
export function reviewSection(id, onChange) {
  const compare = h("button", { type: "button" }, "Compare with the snapshot");
  const outcome = h("div", { "aria-live": "polite" });

  /**
   * @param {"diff" | "pin"} command
   * @param {(diff: Diff) => Content} draw
   */
  async function run(command, draw) {
    if (compare.ariaDisabled === "true") return;
    compare.ariaDisabled = "true";
    compare.focus();
    replace(outcome, empty("Asking the server…"));
    const drawn = operate(command, id).then(({ diff }) => diff && draw(diff));
    replace(outcome, await drawn.catch((error) => faultBox(faultOf(error))));
    compare.ariaDisabled = "false";
    onChange();
  }

  /** @param {Diff} reviewed */
  function review(reviewed) {
    if (!reviewed.text) return h("p", { class: "box good" }, "It offers what was pinned.");
    const accept = h("button", { type: "button", class: "primary" }, "Accept and pin");
    accept.addEventListener("click", () => run("pin", (pinned) => confirmation(reviewed, pinned)));
    return [difference(reviewed), accept];
  }

  compare.addEventListener("click", () => run("diff", review));
  const explanation = "Clients get the tools as they were pinned. A comparison runs the server if it is stopped.";
  return section("Definition", h("p", { class: "faint" }, explanation), compare, outcome);
}

/**
 * `pin` asks the server anew.
 * @param {Diff} reviewed
 * @param {Diff} pinned
 */
function confirmation(reviewed, pinned) {
  if (pinned.text === reviewed.text) return h("p", { class: "box good" }, "Pinned, as you have reviewed it.");
  if (!pinned.text) return noteBox("It has changed since your review, and the snapshot already matched it.");
  return [noteBox("It has changed again since your review. This is what was pinned:"), difference(pinned)];
}

/** @param {Diff} diff */
function difference({ added, removed, changed, text }) {
  const lists = Object.entries({ Added: added, Removed: removed, Changed: changed }).filter(
    ([, names]) => names.length,
  );
  const lines = text
    .trimEnd()
    .split("\n")
    .map((line) => h("div", { class: LINE_CLASSES[line.charAt(0)] }, line));
  return [
    h(
      "dl",
      {},
      lists.map(([label, names]) => [h("dt", {}, label), h("dd", {}, names.join(", "))]),
    ),
    h("pre", { class: "diff" }, lines),
  ];
}
