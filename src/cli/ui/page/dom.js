// Builds and updates elements. A string only ever becomes a text node or the value of an attribute.

/** What a person would not see, but for line breaks, tabs, and the selector that follows an emoji. */
const INVISIBLE = /(?![\n\t ]|(?<=\p{Extended_Pictographic})\ufe0f)[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}]/gu;

/**
 * Writes invisible characters as JSON escapes, as the commands do.
 * @param {string} text
 */
function visible(text) {
  const escape = (/** @type {string} */ unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return text.replace(INVISIBLE, (character) => character.split("").map(escape).join(""));
}

/**
 * What is left out still takes a place, so that its siblings keep theirs in `patch`.
 * @param {Content} content
 * @returns {Node[]}
 */
function nodes(content) {
  if (Array.isArray(content)) return content.flatMap(nodes);
  return [content instanceof Node ? content : new Text(visible(content || ""))];
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {Content} content
 */
function filled(element, attributes, content) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : String(value));
  }
  element.append(...nodes(content));
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Content[]} content
 */
export function h(tag, attributes = {}, ...content) {
  return filled(document.createElement(tag), attributes, content);
}

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes} attributes
 * @param {Content[]} content
 */
export function svg(tag, attributes, ...content) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, content);
}

/** @param {string} id of an element of index.html */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * Gives `parent` this content, and keeps none of its own.
 * @param {Element} parent
 * @param {Content[]} content
 */
export function replace(parent, ...content) {
  parent.replaceChildren(...nodes(content));
}

/**
 * Makes `parent` look as if it had this content, but keeps the nodes that it has where it can, and with them the focus,
 * the selection and the scroll position. Nodes match by `data-key`, or else by place. Listeners are not carried over.
 * @param {Element} parent
 * @param {Content[]} content
 */
export function patch(parent, ...content) {
  const key = (/** @type {Node} */ node, /** @type {number} */ place) =>
    `${node.nodeName} ${(node instanceof HTMLElement && node.dataset.key) || place}`;
  const old = new Map([...parent.childNodes].map((node, place) => [key(node, place), node]));
  const wanted = nodes(content).map((node, place) => {
    const match = old.get(key(node, place));
    old.delete(key(node, place));
    return match ? updated(match, node) : node;
  });
  const kept = new Set(wanted);
  [...parent.childNodes].filter((node) => !kept.has(node)).forEach((node) => node.remove());
  let next = parent.firstChild;
  for (const node of wanted) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/**
 * @param {Node} node
 * @param {Node} model of the same name
 */
function updated(node, model) {
  if (node.isEqualNode(model)) return node;
  if (node instanceof Element && model instanceof Element) {
    // Whether a `details` is open is up to the user.
    const surplus = node.getAttributeNames().filter((name) => name !== "open" && !model.hasAttribute(name));
    surplus.forEach((name) => node.removeAttribute(name));
    for (const { name, value } of model.attributes) node.setAttribute(name, value);
    patch(node, [...model.childNodes]);
  } else {
    node.nodeValue = model.nodeValue;
  }
  return node;
}
