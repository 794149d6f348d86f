import { type DatabaseServer, startMariadb } from "@rowtide/testkit";
import { afterAll } from "vitest";

/** None of these may show in the result. */
const ODD_SETTINGS = {
  default_time_zone: "-03:30",
  sql_mode: "PAD_CHAR_TO_FULL_LENGTH",
  character_set_server: "latin1",
  local_infile: "OFF",
  max_allowed_packet: "16M",
  innodb_flush_log_at_trx_commit: 1,
};

let started: Promise<DatabaseServer> | undefined;
afterAll(async () => (await started)?.stop());

/** The test file's server for MySQL destinations, which starts when it is first asked for. */
export function mysqlDestinationServer(): Promise<DatabaseServer> {
  started ??= startMariadb({ settings: { ...ODD_SETTINGS, performance_schema: "ON" } });
  return started;
}

const quoted = (name) => `"${name.replaceAll('"', '""')}"`;

export async function newMysqlDestination(settings = {}) {
  const database = await (await mysqlDestinationServer()).createDatabase();
  const query = (sql) => database.query(`SET sql_mode = 'ANSI_QUOTES'; ${sql}`);
  return {
    ...{ type: "mysql", database, query },
    configuration: { ...database.configuration, ...settings },
    async rows(name) {
      const rows = await query(`SELECT * FROM ${quoted(name)}`);
      const parsed = rows.map((row) => ({ ...row, _airbyte_meta: JSON.parse(row._airbyte_meta) }));
      return parsed.sort((a, b) => a._ab_cdc_cursor - b._ab_cdc_cursor);
    },
    async names() {
      const names = (await query("SHOW TABLES")).flatMap(Object.values);
      return names.filter((name) => !/^_rowtide_(connections|checkpoints|tables)$/.test(name)).sort();
    },
    drop: (name) => query(`DROP TABLE ${quoted(name)}`),
  };
}
