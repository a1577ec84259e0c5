// The pieces of layout that several views have.

import { h } from "./dom.js";
import { NOTHING, folderName, words } from "./format.js";

/**
 * A message of the program, which has commands in backticks.
 * @param {string} text
 */
export const prose = (text) => text.split("`").map((part, place) => (place % 2 ? h("code", {}, part) : part));

/**
 * What has happened, the last output of the process, and the fix.
 * @param {Fault} fault
 * @param {Content} label
 */
export function faultBox({ message, hint, stderr }, label = null) {
  const output = stderr && h("pre", {}, stderr);
  return h("div", { class: "box bad" }, h("p", {}, label, prose(`${message}.`)), output, h("p", {}, prose(hint)));
}

/** @param {Content[]} content */
export const noteBox = (...content) => h("div", { class: "box warning" }, h("p", {}, content));

/** @param {string} text */
export const empty = (text) => h("p", { class: "empty" }, prose(text));

/** @param {Content} content */
export const faint = (content) => h("span", { class: "faint" }, content);

/**
 * @param {"good" | "warning" | "bad" | "neutral"} tone
 * @param {string} text
 */
export const pill = (tone, text) => h("span", { class: `pill ${tone}` }, text);

/** @param {Server} server */
export function statePill({ state, startsOnCall }) {
  if (state === "RUNNING") return pill("good", words(state));
  if (state === "STARTING" || state === "STOPPING") return pill("warning", words(state));
  if (state === "FAILED" || state === "UNKNOWN") return pill("bad", words(state));
  return pill("neutral", state === "STOPPED" && startsOnCall ? "on demand" : words(state));
}

/** @param {string} id */
export const serverLink = (id) => h("a", { href: `#/servers/${encodeURIComponent(id)}` }, id);

/** @param {{client: string | null, project: string | null}} user */
export function userName({ client, project }) {
  return h(
    "span",
    { title: project ?? undefined },
    client ?? "unnamed",
    project && faint(` in ${folderName(project)}`),
  );
}

/**
 * @param {string} label
 * @param {string} value
 * @param {Content} detail
 */
export function tile(label, value, detail = null) {
  return h("div", { class: "tile" }, h("span", {}, label), h("strong", {}, value), faint(detail));
}

/**
 * @param {string} heading
 * @param {Content[]} content
 */
export const section = (heading, ...content) => h("section", {}, h("h2", {}, heading), content);

/**
 * @param {string} label
 * @param {HTMLElement} control
 */
export const labelled = (label, control) => h("label", {}, h("span", {}, label), control);

/**
 * @template Row
 * @param {[heading: string, cell: (row: Row) => Content, classes?: string][]} columns
 * @param {Row[]} rows
 * @param {(row: Row) => string} [key] for rows that hold controls
 */
export function table(columns, rows, key) {
  const headings = columns.map(([heading, , classes]) => h("th", { class: classes, scope: "col" }, heading));
  const cells = (/** @type {Row} */ row) =>
    columns.map(([, cell, classes]) => h("td", { class: classes }, cell(row) ?? faint(NOTHING)));
  const body = rows.map((row) => h("tr", { "data-key": key?.(row) }, cells(row)));
  return h("div", { class: "table" }, h("table", {}, h("thead", {}, h("tr", {}, headings)), h("tbody", {}, body)));
}
