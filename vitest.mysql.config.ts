import { defineConfig, type TestProjectInlineConfiguration } from "vitest/config";

const SOURCE_SUITE = ["packages/connectors/src/mysql/**/*.test.ts", "tests/source-conformance.test.ts"];

function project(name: string, env: Record<string, string>): TestProjectInlineConfiguration {
  return { test: { name, env, include: SOURCE_SUITE, testTimeout: 240_000, hookTimeout: 240_000 } };
}

/** The MySQL source's tests on Oracle's server, in place of MariaDB. */
export default defineConfig({
  test: {
    globalSetup: "packages/testkit/src/mysql-setup.ts",
    maxWorkers: "100%",
    projects: [project("gtid-off", {}), project("gtid-on", { ROWTIDE_TEST_GTID: "on" })],
  },
});
