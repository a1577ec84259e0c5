// Calls one of a server's tools, and shows the result.

import { ask, faultOf } from "./api.js";
import { h, replace } from "./dom.js";
import { asArray, asObject, asText, formFor } from "./form.js";
import { counted } from "./format.js";
import { empty, faint, faultBox, labelled, pill, section } from "./parts.js";

/** In characters. A browser takes seconds to lay out much more. */
const MAX_SHOWN = 200_000;

/** @param {string} id */
export function trialSection(id) {
  const body = h("div");
  return {
    element: section("Try a tool", body),
    async load() {
      const drawn = ask("tools", { id }).then(({ tools, problems }) => [
        problems.map((problem) => faultBox(problem)),
        tools.length > 0 ? chooser(id, tools) : empty("It offers no tool."),
      ]);
      replace(body, await drawn.catch((error) => faultBox(faultOf(error))));
    },
  };
}

/**
 * @param {string} id
 * @param {Answers["tools"]["tools"]} tools
 */
function chooser(id, tools) {
  const choice = h(
    "select",
    {},
    h("option", {}, "Choose…"),
    tools.map(({ name }) => h("option", {}, name)),
  );
  const chosen = h("div");
  choice.addEventListener("change", () => {
    const tool = tools[choice.selectedIndex - 1];
    replace(chosen, tool && trial(id, tool));
  });
  return [h("div", { class: "filters" }, labelled("Tool", choice)), chosen];
}

/**
 * @param {string} id
 * @param {Answers["tools"]["tools"][0]} tool
 */
function trial(id, { name, description, inputSchema }) {
  const fields = formFor(inputSchema);
  const [submit, cancel] = [
    h("button", { class: "primary" }, "Call"),
    h("button", { type: "button", hidden: true }, "Cancel"),
  ];
  const warning = faint("The call is real, and is not undone.");
  const form = h(
    "form",
    { autocomplete: "off" },
    fields.content,
    h("div", { class: "toolbar" }, submit, cancel, warning),
  );
  const outcome = h("div", { "aria-live": "polite" });
  /** @type {AbortController | null} */
  let underWay = null;
  cancel.addEventListener("click", () => {
    underWay?.abort();
    submit.focus();
  });
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (underWay) return;
    underWay = new AbortController();
    [submit.ariaDisabled, cancel.hidden] = ["true", false];
    replace(outcome, empty("Calling…"));
    try {
      const { result } = await ask("call", { id, name, arguments: fields.read() }, underWay.signal);
      replace(outcome, drawResult(result));
    } catch (error) {
      replace(outcome, faultBox(faultOf(error)));
    }
    [underWay, submit.ariaDisabled, cancel.hidden] = [null, "false", true];
  });
  return [h("p", { class: "description" }, asText(description)), form, outcome];
}

/** @param {string} text */
function excerpt(text) {
  const rest = text.length - MAX_SHOWN;
  const note = rest > 0 && empty(`${counted(rest, "more character")}. \`chatloop-tools call\` prints all.`);
  return [h("pre", {}, text.slice(0, MAX_SHOWN).replaceAll("\r\n", "\n")), note];
}

/** @param {string} json which is no longer valid if a secret in it was a number */
function drawResult(json) {
  let result;
  try {
    result = asObject(JSON.parse(json));
  } catch {
    return excerpt(json);
  }
  const texts = asArray(result.content)
    .map(asObject)
    .map((block) => {
      const holder = asObject(block.resource ?? block);
      return typeof holder.text === "string"
        ? holder.text
        : `[${[block.type, holder.mimeType, holder.uri].filter(asText).join(" ")}]`;
    });
  return [
    h("p", {}, result.isError === true ? pill("bad", "failed") : pill("good", "succeeded")),
    texts.length > 0 && excerpt(texts.join("\n")),
    h("details", { open: texts.length === 0 }, h("summary", {}, "The whole result"), excerpt(json)),
  ];
}
