import { existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { queryDuckdb, readJsonl, temporaryFolder } from "@rowtide/testkit";
import { newMysqlDestination } from "./mysql-destination.ts";

export const DESTINATION_TYPES = ["local-json", "postgres", "duckdb"];
export const DATABASE_TYPES = ["postgres", "duckdb"];
/** These take a server of their own, so only the suites that every destination has to pass name them. */
export const ALL_DESTINATION_TYPES = [...DESTINATION_TYPES, "mysql"];
export const ALL_DATABASE_TYPES = [...DATABASE_TYPES, "mysql"];

/** A new, empty destination, and the means to read it as its user would. `postgres` is a test server. */
export async function newDestination(type, postgres, settings = {}, localRoot = temporaryFolder()) {
  if (type === "mysql") return newMysqlDestination(settings);
  if (type === "local-json") {
    const folder = join(localRoot, "out");
    const file = (name) => join(folder, `_airbyte_raw_${name}.jsonl`);
    const lines = (name) => readFileSync(file(name), "utf8").split("\n").slice(0, -1);
    return {
      ...{ type, localRoot, folder, file, lines },
      configuration: { destination_path: "/out", ...settings },
      rows: async (name) => readJsonl(file(name)).map((row) => ({ _airbyte_meta: null, ...row })),
      names: async () =>
        (existsSync(folder) ? readdirSync(folder) : [])
          .flatMap((name) => /^_airbyte_raw_(.*)\.jsonl$/.exec(name)?.[1] ?? [])
          .sort(),
      drop: async (name) => rmSync(file(name)),
    };
  }
  const database = type === "postgres" ? await postgres.createDatabase() : undefined;
  const path = join(localRoot, "out.duckdb");
  const query = database?.query ?? ((sql) => queryDuckdb(path, `SET TimeZone = 'UTC'; ${sql}`, "READ_WRITE"));
  const quoted = (name) => `"${name.replaceAll('"', '""')}"`;
  return {
    ...{ type, localRoot, path, database, query },
    configuration: { ...(database?.configuration ?? { destination_path: "/out.duckdb" }), ...settings },
    async rows(name) {
      const rows = await query(`SELECT to_json(whole_row)::text AS json FROM ${quoted(name)} whole_row`);
      return rows.map((row) => JSON.parse(row.json)).sort((a, b) => a._ab_cdc_cursor - b._ab_cdc_cursor);
    },
    async names() {
      const rows = await query(
        "SELECT table_name FROM information_schema.tables WHERE table_schema = current_schema()",
      );
      const own = /^_rowtide_(connections|checkpoints|tables)$/;
      return rows.flatMap((row) => (own.test(row.table_name) ? [] : row.table_name)).sort();
    },
    drop: (name) => query(`DROP TABLE ${quoted(name)}`),
  };
}
