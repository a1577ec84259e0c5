// Makes a form of a tool's input schema. The server checks the arguments; the form only helps to write them.

import { Failure } from "./api.js";
import { h } from "./dom.js";
import { faint } from "./parts.js";

/** @typedef {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} Control */

/** @param {unknown} value */
export function asObject(value) {
  return /** @type {Untrusted} */ (typeof value === "object" && value !== null ? value : {});
}

/** @param {unknown} value */
export const asArray = (value) => /** @type {unknown[]} */ (Array.isArray(value) ? value : []);

/** @param {unknown} value */
export const asText = (value) => (typeof value === "string" ? value : "");

/**
 * Reads "this or null", in either spelling, as "this".
 * @param {Untrusted} schema
 * @returns {Untrusted}
 */
function withoutNull(schema) {
  const [branch, ...otherBranches] = asArray(schema.anyOf)
    .map(asObject)
    .filter((it) => it.type !== "null");
  const [type, ...otherTypes] = asArray(schema.type).filter((it) => it !== "null");
  if (branch && otherBranches.length === 0) return { ...branch, ...schema };
  return type && otherTypes.length === 0 ? { ...schema, type } : schema;
}

/**
 * The control for one value, and whether that holds JSON or the text of a string.
 * @param {Untrusted} schema
 * @returns {{control: Control, isJson: boolean}}
 */
function controlFor(schema) {
  const show = (/** @type {unknown} */ value) => (typeof value === "string" ? value : JSON.stringify(value));
  const placeholder = schema.default === undefined || schema.default === null ? "" : show(schema.default);
  const choices = schema.type === "boolean" ? [true, false] : asArray(schema.enum);
  if (choices.length > 0) {
    const options = choices.map((choice) => h("option", { value: JSON.stringify(choice) }, show(choice)));
    const unset = h("option", { value: "" }, placeholder && `(default: ${placeholder})`);
    return { control: h("select", {}, unset, options), isJson: true };
  }
  if (schema.type === "number" || schema.type === "integer") {
    return { control: h("input", { inputmode: "decimal", placeholder }), isJson: true };
  }
  if (schema.format === "password") return { control: h("input", { type: "password" }), isJson: false };
  return { control: h("textarea", { rows: 1, spellcheck: "false", placeholder }), isJson: schema.type !== "string" };
}

/**
 * @param {string} name
 * @param {Untrusted} schema
 * @param {boolean} isRequired
 */
function field(name, schema, isRequired) {
  const { control, isJson } = controlFor(schema);
  // An empty text is a value too.
  control.required = isRequired && isJson;
  const type = asText(schema.type) + (isJson && control instanceof HTMLTextAreaElement ? " as JSON" : "");
  const label = h("span", {}, h("code", {}, name), faint(` ${type}${isRequired ? ", required" : ""}`));
  return {
    element: h("label", {}, label, control, h("small", { class: "faint" }, asText(schema.description))),
    /** The value as JSON text, in which a number keeps all its digits. Null if it is left out. */
    read() {
      if (control.value === "" && !isRequired) return null;
      if (!isJson) return JSON.stringify(control.value);
      try {
        JSON.parse(control.value);
        return control.value;
      } catch {
        control.focus();
        const hint = 'Write a number, a "text" in quotes, a [list] or an {object}. Nothing was called.';
        throw new Failure({ message: `the value of ${name} is not JSON`, hint });
      }
    },
  };
}

/**
 * `read` returns the arguments as JSON text, or throws a `Failure`.
 * @param {unknown} inputSchema
 * @returns {{content: Content, read: () => string}}
 */
export function formFor(inputSchema) {
  const { properties, required } = asObject(inputSchema);
  if (properties === undefined) {
    const all = field("arguments", { type: "object" }, false);
    return { content: all.element, read: () => all.read() ?? "{}" };
  }
  const fields = Object.entries(asObject(properties)).map(([name, schema]) => ({
    name,
    ...field(name, withoutNull(asObject(schema)), asArray(required).includes(name)),
  }));
  const members = () => fields.map(({ name, read }) => [JSON.stringify(name), read()]).filter(([, value]) => value);
  return {
    content: fields.map(({ element }) => element),
    read: () => `{${members().map((member) => member.join(":"))}}`,
  };
}
