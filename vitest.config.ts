import { availableParallelism } from "node:os";
import { defineConfig, type TestProjectInlineConfiguration } from "vitest/config";

const E2E = "**/*.e2e.test.ts";
const SAMPLES = "**/*.samples.test.ts";
const SOAK = "**/*.soak.test.ts";
const SIZE = "**/*.size.test.ts";
const PACKAGE = "tests/package/tarball.test.ts";
const GIT_INSTALL = "tests/package/git-url.test.ts";
/** These need Oracle's server: see vitest.mysql.config.ts. */
const MYSQL = "**/*.mysql.test.ts";
/** These repeat one case for many inputs or wait out timeouts, and would take `npm test` past ten minutes. */
const SLOW = [
  "**/*.slow.test.ts",
  "tests/size/{scaled,duckdb}.test.ts",
  "tests/faults/{silence,model.e2e}.test.ts",
  "tests/syncs/{schema-changes,resumed-copy,row-identity,shards}.test.ts",
  "tests/destinations/duckdb-vacuum.test.ts",
  "tests/debezium/topics.test.ts",
  "tests/values/{names,postgres,mysql}.test.ts",
  "apps/worker/src/schema-policies.test.ts",
  "apps/cli/src/{crash,docs}.e2e.test.ts",
];
const BUILD = ["scripts/setup-build.js"];

function project(
  name: string,
  include: string | string[],
  exclude: string[],
  globalSetup: string[],
): TestProjectInlineConfiguration {
  const ignored = ["**/node_modules/**", "**/.next/**", ...exclude];
  return {
    test: {
      name,
      include: [include].flat(),
      exclude: ignored,
      globalSetup,
      testTimeout: 120_000,
      hookTimeout: 120_000,
    },
  };
}

export default defineConfig({
  test: {
    globalSetup: "packages/testkit/src/global-setup.ts",
    // Tests spend much of their time waiting for servers, so one worker for each core would leave them idle.
    maxWorkers: availableParallelism() + 1,
    // A project's set-up runs only if one of its files does, so a plain test never waits for a build.
    projects: [
      project("source", "**/*.test.ts", [E2E, SAMPLES, SOAK, SIZE, PACKAGE, GIT_INSTALL, MYSQL, ...SLOW], []),
      project("slow", SLOW, [], BUILD),
      project("e2e", E2E, SLOW, BUILD),
      project("samples", SAMPLES, [], BUILD),
      project("soak", SOAK, [], BUILD),
      project("size", SIZE, [], BUILD),
      project("package", PACKAGE, [], BUILD),
      project("git-install", GIT_INSTALL, [], []),
    ],
  },
});
