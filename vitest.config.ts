import { defineConfig } from "vitest/config";

const SAMPLES = "**/*.samples.test.ts";
const onlySamples =
  process.env.npm_lifecycle_event === "test:samples" || process.argv.some((arg) => arg.includes(".samples."));

export default defineConfig({
  test: {
    include: [onlySamples ? SAMPLES : "{apps,packages,scripts}/**/*.test.ts"],
    exclude: ["**/node_modules/**", "**/.next/**", ...(onlySamples ? [] : [SAMPLES])],
    globalSetup: "packages/testkit/src/global-setup.ts",
    // Tests spend much of their time waiting for servers, so vitest's one worker on two cores would idle.
    maxWorkers: "100%",
    testTimeout: 120_000,
    hookTimeout: 120_000,
  },
});
