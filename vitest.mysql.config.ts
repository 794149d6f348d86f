import { defineConfig, type TestProjectInlineConfiguration } from "vitest/config";

const MYSQL = "packages/connectors/src/mysql";
const SOURCE_SUITE = [`${MYSQL}/**/*.test.ts`, "tests/sources/source-conformance.test.ts"];
const DESTINATION_SUITE = [
  "tests/destinations/{mysql-destination,destination-conformance}.test.ts",
  "tests/syncs/history.test.ts",
];
/** Running these twice would show nothing more: they choose the form of the binlog themselves, or do not read it. */
const ONLY_GTID_ON = [`${MYSQL}/binlog/**`];
const ONLY_GTID_OFF = [`${MYSQL}/{preflight,cursor}.test.ts`];

function project(
  name: string,
  include: string[],
  exclude: string[],
  env: Record<string, string>,
): TestProjectInlineConfiguration {
  return { test: { name, include, exclude, env, testTimeout: 240_000, hookTimeout: 240_000 } };
}

/** The tests of the MySQL source and destination on Oracle's server, in place of MariaDB. */
export default defineConfig({
  test: {
    globalSetup: "packages/testkit/src/mysql-setup.ts",
    maxWorkers: "100%",
    projects: [
      project("gtid-off", [...SOURCE_SUITE, "tests/values/mysql.test.ts", ...DESTINATION_SUITE], ONLY_GTID_ON, {}),
      project("gtid-on", SOURCE_SUITE, ONLY_GTID_OFF, { ROWTIDE_TEST_GTID: "on" }),
    ],
  },
});
