// Shows the view that the address names, and keeps it up to date.

import { listenForActions } from "./actions.js";
import { faultOf, takeToken } from "./api.js";
import { callsView } from "./calls.js";
import { clientsView } from "./clients.js";
import { contextView } from "./context.js";
import { byId, h, patch, replace } from "./dom.js";
import { faultBox } from "./parts.js";
import { serverView } from "./server.js";
import { serversView } from "./servers.js";

const REFRESH_MS = 2000;

/** Ends the pause before the present view's next refresh. */
let refreshNow = () => {};
let leaveView = () => {};

/**
 * @param {URL} address
 * @returns {[name: string, view: View]}
 */
function viewAt({ pathname, searchParams }) {
  const [, name, id] = pathname.split("/");
  if (name === "calls") return [name, callsView(searchParams, () => refreshNow())];
  if (name === "context") return [name, contextView()];
  if (name === "clients") return [name, clientsView()];
  return ["servers", id ? serverView(id, () => refreshNow()) : serversView()];
}

/** Returns the view's heading. */
function show() {
  takeToken();
  leaveView();
  const [name, view] = viewAt(URL.parse(location.hash.slice(1), location.origin) ?? new URL(location.origin));
  const heading = h("h1", { tabindex: -1 }, view.title);
  document.title = `${view.title} · chatloop-tools`;
  for (const link of document.querySelector("nav")?.querySelectorAll("a") ?? []) {
    link.ariaCurrent = link.hash === `#/${name}` ? "page" : null;
  }
  replace(byId("view"), heading, view.content);
  keepFresh(view);
  return heading;
}

/**
 * Refreshes a view until it is left. A failure is shown until a refresh succeeds again.
 * @param {View} view
 */
async function keepFresh(view) {
  let isShown = true;
  leaveView = () => (isShown = false);
  while (isShown) {
    const { promise: pause, resolve } = Promise.withResolvers();
    refreshNow = () => resolve(null);
    const fault = document.hidden ? null : await view.refresh().then(() => null, faultOf);
    if (!isShown) return;
    patch(byId("trouble"), fault && faultBox(fault));
    byId("view").classList.toggle("stale", fault !== null);
    setTimeout(resolve, REFRESH_MS);
    await pause;
  }
}

listenForActions(() => refreshNow());
window.addEventListener("hashchange", () => show().focus());
document.addEventListener("visibilitychange", () => refreshNow());
show();
