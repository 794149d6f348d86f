// vitest's set-up for the tests that run the built product.
export { build as setup } from "./prepare.js";
