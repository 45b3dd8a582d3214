// `.ci/run` copies this beside the linter that it installs, so that the imports resolve.
import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  { files: ["examples/**"], languageOptions: { globals: globals.browser } },
  { files: ["**/tests/**"], languageOptions: { globals: globals.node } },
];
