import { startMariadb, startPostgres } from "@rowtide/testkit";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { newDestination } from "../destinations.ts";
import { connect, createSource, pick } from "../pipeline.ts";
import { testSource } from "./source-conformance.ts";

const servers = {};
beforeAll(async () => {
  [servers.postgres, servers.mysql] = await Promise.all([startPostgres(), startMariadb()]);
});
afterAll(() => Promise.all(Object.values(servers).map((server) => server.stop())));

const LOG_COLUMNS = { postgres: ["_ab_cdc_lsn"], mysql: ["_ab_cdc_log_file", "_ab_cdc_log_pos"] };

describe.each(["postgres", "mysql"])("the %s source", (type) => {
  testSource({
    postgres: () => servers.postgres,
    logColumns: LOG_COLUMNS[type],
    dialect: type,
    async setUp(sql) {
      const db = await servers[type].createDatabase();
      await db.query(sql);
      return { db, source: createSource(type, db.configuration) };
    },
  });
});

describe("values of MySQL that a database cannot hold", () => {
  test.each(["postgres", "duckdb"])("are replaced in %s by copy and by log, and the original is kept", async (type) => {
    const db = await servers.mysql.createDatabase();
    const insert = (id) =>
      db.query(
        `INSERT INTO t VALUES (${id}, '0000-00-00', '2024-00-10 01:02:03', concat('a', char(0), 'b'), '-838:59:59')`,
      );
    await db.query("SET sql_mode = ''; CREATE TABLE t (id int PRIMARY KEY, d date, dt datetime, s text, span time)");
    await insert(1);
    const place = await newDestination(type, servers.postgres);
    const connection = await connect(createSource("mysql", db.configuration), place);
    await connection.sync();
    await insert(2);
    await connection.sync();

    const text = type === "postgres" ? "a\uFFFDb" : "a\0b";
    const originals = ["0000-00-00", "2024-00-10 01:02:03", ...(type === "postgres" ? [btoa("a\0b")] : [])];
    const rows = await place.rows("t");
    expect(pick(rows, "d", "dt", "s", "span")).toEqual(Array(2).fill([null, null, text, "-838:59:59"]));
    for (const row of rows) expect(pick(row._airbyte_meta.changes, "original").flat()).toEqual(originals);
    expect(connection.logs.at(-1)).toContain(`${originals.length} values as replaced`);

    await db.query("CREATE TABLE keyed (d date PRIMARY KEY); INSERT INTO keyed VALUES ('0000-00-00')");
    await connection.choose([{ name: "keyed" }]);
    await expect(connection.sync()).rejects.toMatchObject({ code: "KEY_NOT_STORABLE" });
  });
});
