// `.ci/run` copies this beside the linter that it installs, so that the imports resolve.
import js from "@eslint/js";
import globals from "globals";

export default [js.configs.recommended, { languageOptions: { globals: globals.browser } }];
