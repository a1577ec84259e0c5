// The buttons that start, stop and restart a server, and the notice of what came of that.

import { faultOf, operate } from "./api.js";
import { byId, h, replace } from "./dom.js";
import { words } from "./format.js";
import { faultBox } from "./parts.js";

const LABELS = { start: "Start", stop: "Stop", restart: "Restart" };
const NOTICE_MS = 5000;

/** @typedef {keyof typeof LABELS} Command */

/** Each command that is under way, with its server's id. A stop need not wait for a start. */
const pending = new Set();

/** @param {Server} server */
export function actionButtons({ toolId: id, state, source }) {
  if (state === "DISABLED" || source === "SHADOWED_RUN") return [];
  /** @type {Command[]} */
  const commands = state === "STOPPED" || state === "FAILED" ? ["start"] : ["stop", "restart"];
  return commands.map((command) => {
    // A button that is `disabled` would lose the focus.
    const aria = { "aria-label": `${LABELS[command]} ${id}`, "aria-disabled": String(pending.has(`${command} ${id}`)) };
    return h("button", { type: "button", "data-command": command, "data-id": id, ...aria }, LABELS[command]);
  });
}

/** @param {() => void} refresh is called when a server may have changed */
export function listenForActions(refresh) {
  document.addEventListener("click", async ({ target }) => {
    if (!(target instanceof HTMLButtonElement)) return;
    const { command, id } = target.dataset;
    if (!command || !id || pending.has(`${command} ${id}`)) return;
    pending.add(`${command} ${id}`);
    refresh();
    await act(/** @type {Command} */ (command), id);
    pending.delete(`${command} ${id}`);
    refresh();
  });
}

/**
 * A failure stays until it is dismissed.
 * @param {Command} command
 * @param {string} id
 */
async function act(command, id) {
  const notice = h("div");
  try {
    const { outcome } = await operate(command, id);
    replace(notice, h("p", { class: "box good" }, `${id}: ${words(outcome)}`));
    setTimeout(() => notice.remove(), NOTICE_MS);
  } catch (error) {
    const [box, dismiss] = [faultBox(faultOf(error)), h("button", { type: "button" }, "Dismiss")];
    dismiss.addEventListener("click", () => notice.remove());
    box.append(dismiss);
    replace(notice, box);
  }
  replace(byId("notice"), notice);
}
