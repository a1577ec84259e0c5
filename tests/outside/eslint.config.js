import js from "@eslint/js";

const globals = { console: "readonly", process: "readonly", AbortController: "readonly", fetch: "readonly" };

export default [
  js.configs.recommended,
  { languageOptions: { globals } },
  // The type checker knows the names that a browser defines.
  { files: ["src/**"], rules: { "no-undef": "off" } },
];
