import { readFileSync, writeFileSync } from "node:fs";
import { PostgresConnection, withConnection } from "@rowtide/postgres";
import { type DatabaseServer, startPostgres } from "@rowtide/testkit";
import { afterAll, beforeAll, expect, test } from "vitest";
import { newDestination } from "../destinations.ts";
import { connect, createDestination, createSource, intercepted, TOASTED } from "../pipeline.ts";

let postgres: DatabaseServer;
beforeAll(async () => {
  postgres = await startPostgres();
});
afterAll(() => postgres.stop());

async function setUp(type, sql, streams = [], settings = {}) {
  const db = await postgres.createDatabase();
  await db.query(sql);
  const place = await newDestination(type, postgres);
  return { db, place, connection: await connect(createSource("postgres", db.configuration), place, streams, settings) };
}

test("texts whose lines look like rows of CSV arrive whole in DuckDB", async () => {
  const { place, connection } = await setUp(
    "duckdb",
    "CREATE TABLE t AS SELECT id, repeat(E'1,abc,\\n', 3000 + id) AS v FROM generate_series(1, 900) id",
  );
  await connection.sync();
  const whole = "SELECT count(*)::int AS rows, bool_and(length(v) = 7 * (3000 + id)) AS whole FROM t";
  expect(await place.query(whole)).toEqual([{ rows: 900, whole: true }]);
});

test("a schema with the name of one of DuckDB's catalogs gets another, and is refused as a setting", async () => {
  const sql = ["temp", "Memory", "system"].map((name) => `CREATE SCHEMA "${name}"; CREATE TABLE "${name}".t (id int);`);
  const { place, connection } = await setUp("duckdb", sql.join(""), [], { namespaceDefinition: "source" });
  await connection.sync();
  const made = await place.query("SELECT table_schema FROM information_schema.tables WHERE table_name = 't'");
  expect(made.map((row) => row.table_schema.replace(/_\w{8}$/, "_*")).sort()).toEqual([
    "Memory_*",
    "system_*",
    "temp_*",
  ]);
  const configuration = { ...place.configuration, schema: "Temp" };
  expect(() => createDestination({ ...place, configuration })).toThrow(/DuckDB keeps this name/);
});

test("large values that are read late come in batches of bounded size", async () => {
  const { db, place, connection } = await setUp(
    "local-json",
    `CREATE TABLE t (id int PRIMARY KEY, body text, n int); ALTER TABLE t ALTER body SET STORAGE EXTERNAL;
     INSERT INTO t SELECT id, id || repeat('x', 100000), 0 FROM generate_series(1, 400) id`,
  );
  await connection.sync();
  await db.query("UPDATE t SET n = 1, id = CASE id % 3 WHEN 0 THEN -id ELSE id END");
  const totals = [0];
  await connection.sync({ onProgress: ({ bytes }) => totals.push(bytes) });
  expect(Math.max(...totals.slice(1).map((total, index) => total - totals[index]))).toBeLessThan(12_000_000);
  const updated = (await place.rows("t")).filter((row) => row.n === 1);
  expect(updated.map((row) => row.body === Math.abs(row.id) + "x".repeat(100_000))).toEqual(Array(400).fill(true));
});

test("a column that is not selected is not read late", async () => {
  const { db, place, connection } = await setUp(
    "local-json",
    `CREATE TABLE t (id int PRIMARY KEY, secret text, n int); INSERT INTO t VALUES (1, ${TOASTED}, 0)`,
    [{ name: "t", selectedFields: ["id", "n"] }],
  );
  await connection.sync();
  await db.query("UPDATE t SET n = 1");
  await connection.sync();
  expect((await place.rows("t"))[1]).toMatchObject({ n: 1, _airbyte_meta: null });
});

test("old keys of a partitioned table are not taken for whole rows once its identity has become FULL", async () => {
  const { db, place, connection } = await setUp(
    "postgres",
    `CREATE TABLE t (id int PRIMARY KEY, body text) PARTITION BY RANGE (id); CREATE TABLE rest PARTITION OF t DEFAULT;
     INSERT INTO t VALUES (1, ${TOASTED})`,
  );
  await connection.sync();
  await db.query("UPDATE t SET id = 2");
  await db.query("ALTER TABLE rest REPLICA IDENTITY FULL");
  await connection.sync();
  expect(await place.query("SELECT id, length(body) FROM t")).toEqual([{ id: 2, length: 16000 }]);
});

test("a table that becomes a partition is parked, since its changes now go by its parent's name", async () => {
  const { db, place, connection } = await setUp(
    "postgres",
    "CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE parent (id int PRIMARY KEY) PARTITION BY RANGE (id)",
  );
  await connection.sync();
  await db.query("ALTER TABLE parent ATTACH PARTITION t DEFAULT; INSERT INTO t VALUES (1)");
  await expect(connection.sync()).rejects.toMatchObject({ code: "PG_IS_PARTITION" });
  expect(await place.rows("parent")).toHaveLength(1);
  await connection.choose([]);
  expect(await connection.sync()).toBe(0);
});

test("a PostgreSQL destination that publishes all its tables takes overwrites, clears and new keys", async () => {
  const { db, place, connection } = await setUp(
    "postgres",
    `CREATE TABLE t (id int PRIMARY KEY, a int, b int); INSERT INTO t VALUES (1, 2, 3); CREATE TABLE keyless AS SELECT 1 AS n`,
  );
  await place.query("CREATE PUBLICATION onward FOR ALL TABLES");
  await connection.sync();
  await db.query("ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (a), DROP b");
  await connection.sync();
  expect(await place.query("SELECT id, a, b, n FROM t, keyless")).toEqual([{ id: 1, a: 2, b: 3, n: 1 }]);
  expect(await place.query("SELECT relreplident FROM pg_class WHERE relname = 't'")).toEqual([{ relreplident: "d" }]);
  await connection.sync({ type: "clear" });
  expect(await place.rows("keyless")).toEqual([]);
});

test("a source column named like a change column can be selected, and survives a switch to CDC", async () => {
  const stream = { name: "t", selectedFields: ["id", "_ab_cdc_lsn", "_ab_cdc_cursor"] };
  const { place, connection } = await setUp(
    "postgres",
    "CREATE TABLE t (id int PRIMARY KEY, _ab_cdc_lsn text); INSERT INTO t VALUES (1, 'mine')",
    [{ ...stream, syncMode: "full_refresh_overwrite" }],
  );
  await connection.sync();
  await connection.choose([stream]);
  await connection.sync();
  expect(await place.rows("t")).toMatchObject([{ source_ab_cdc_lsn: "mine", _ab_cdc_lsn: expect.any(Number) }]);
});

test("a refresh gets an append stream past a change that cannot be read", async () => {
  await postgres.query("CREATE DATABASE bytes TEMPLATE template0 ENCODING 'WIN1252' LOCALE 'C'");
  const configuration = { ...(await postgres.createDatabase()).configuration, database: "bytes" };
  const run = (sql) => withConnection({ ...configuration, ssl_mode: { mode: "disable" } }, {}, (db) => db.run(sql));
  await run("CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a')");
  const place = await newDestination("local-json");
  const connection = await connect(createSource("postgres", configuration), place);
  await connection.sync();
  // This byte stands for no character.
  await run("UPDATE t SET v = E'caf\\x81'");
  await expect(connection.sync()).rejects.toMatchObject({ code: "PG_ENCODING", retryable: false });
  await expect(connection.sync({ type: "refresh" })).rejects.toMatchObject({ code: "PG_ENCODING" });
  await run("UPDATE t SET v = 'café'");
  await connection.sync({ type: "refresh" });
  expect((await place.rows("t")).map((row) => row.v)).toEqual(["a", "café"]);
  expect(connection.logs.join()).toContain("changes of public.t since the last sync are skipped");
});

test.each(["DROP TABLE t", "ALTER TABLE t DROP v"])("%s between snapshot and copy is tried again", async (change) => {
  const { db, connection } = await setUp("local-json", "CREATE TABLE t (id int PRIMARY KEY, v text)");
  const { destination } = connection;
  connection.destination = intercepted(destination, (name, call) =>
    name === "stage" ? db.query(change).then(call) : call(),
  );
  await expect(connection.sync()).rejects.toMatchObject({ code: "PG_TABLE_REWRITTEN", retryable: true });
  connection.destination = destination;
  expect(await connection.sync()).toBe(0);
});

test.each(["postgres", "duckdb"])("a user's table in the place of a removed one is left alone in %s", async (type) => {
  const { place, connection } = await setUp(type, "CREATE TABLE t (id int PRIMARY KEY)");
  await connection.sync();
  await place.query("DROP TABLE t; CREATE TABLE t AS SELECT 7 AS id");
  await expect(connection.sync({ type: "clear" })).rejects.toMatchObject({ code: "DESTINATION_NAME_TAKEN" });
  expect(await place.query("SELECT id FROM t")).toEqual([{ id: 7 }]);
});

test("in DuckDB, a name that another connection has taken in another letter case is that connection's", async () => {
  const { db, place, connection } = await setUp("duckdb", "CREATE TABLE t (id int PRIMARY KEY)");
  await connection.sync();
  await place.drop("t");
  const streams = [{ name: "t", destinationObjectName: "T" }];
  await (await connect(createSource("postgres", db.configuration), place, streams)).sync();
  await expect(connection.sync()).rejects.toMatchObject({ code: "DESTINATION_NAME_TAKEN" });
});

test("a JSONL file that a user made longer is refused, not cut", async () => {
  const { place, connection } = await setUp(
    "local-json",
    "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)",
  );
  await connection.sync();
  const [line] = place.lines("t");
  for (const edited of [`${line.replace('"id":1', '"id":1000')}\n`, `${line}\n{"my":"note"}\n`]) {
    writeFileSync(place.file("t"), edited);
    await expect(connection.sync()).rejects.toMatchObject({ code: "FILE_EDITED" });
    expect(readFileSync(place.file("t"), "utf8")).toBe(edited);
  }
});

test("an attempt that ends late leaves the slot's next reader alone", async () => {
  const { db, connection } = await setUp("local-json", "CREATE TABLE t (id int PRIMARY KEY)");
  await connection.sync();
  const { source, reader } = connection;
  const context = { signal: new AbortController().signal, log: { info() {}, warn() {} } };
  const stale = await source.open(reader, context);
  await stale.acknowledge(await stale.currentPosition());
  const { slot } = await source.logStatus(reader);
  const next = await PostgresConnection.open(
    { ...db.configuration, ssl_mode: { mode: "disable" } },
    { replication: true },
  );
  const start = `START_REPLICATION SLOT ${slot} LOGICAL 0/0 (proto_version '1', publication_names '${slot}')`;
  await new Promise((resolve) => next.copyOut(start, { message: resolve }).catch(() => {}));
  await stale.close();
  const readers = await db.query("SELECT active_pid FROM pg_replication_slots WHERE slot_name = $1", [slot]);
  await next.close();
  expect(readers).toEqual([{ active_pid: next.processId }]);
});

test("the rows of a partition that came and went between two syncs do not stay in the mirror", async () => {
  const { db, place, connection } = await setUp(
    "postgres",
    `CREATE TABLE t (id int PRIMARY KEY) PARTITION BY LIST (id); CREATE TABLE one PARTITION OF t FOR VALUES IN (1)`,
  );
  await connection.sync();
  await db.query("CREATE TABLE two PARTITION OF t FOR VALUES IN (2); INSERT INTO t VALUES (1), (2)");
  await db.query("DROP TABLE two");
  await connection.sync();
  expect(await place.query("SELECT id FROM t")).toEqual([{ id: 1 }]);
});

test("rows that were loaded while a table was unlogged reach the mirror", async () => {
  const { db, place, connection } = await setUp(
    "postgres",
    "CREATE TABLE t (id int PRIMARY KEY); CREATE PUBLICATION everything FOR ALL TABLES",
  );
  connection.source = createSource("postgres", {
    ...db.configuration,
    replication_method: { publication: "everything" },
  });
  await connection.sync();
  await db.query("ALTER TABLE t SET UNLOGGED; INSERT INTO t VALUES (1); ALTER TABLE t SET LOGGED");
  await connection.sync();
  expect(await place.query("SELECT id FROM t")).toEqual([{ id: 1 }]);
});

test("a soft-deleted key can come back in another spelling", async () => {
  const { db, place, connection } = await setUp(
    "postgres",
    "CREATE TABLE t (id numeric PRIMARY KEY); INSERT INTO t VALUES (1.0)",
  );
  const configuration = { ...place.configuration, cdc_deletion_mode: "Soft delete" };
  connection.destination = createDestination({ ...place, configuration });
  await connection.sync();
  await db.query("DELETE FROM t; INSERT INTO t VALUES (1.00)");
  await connection.sync();
  expect(await place.query("SELECT id, _ab_cdc_deleted_at FROM t")).toEqual([{ id: "1.00", _ab_cdc_deleted_at: null }]);
});

test("a row appended between two changes of layout has its generated column", async () => {
  const { db, place, connection } = await setUp(
    "local-json",
    "CREATE TABLE t (id int PRIMARY KEY, twice int GENERATED ALWAYS AS (id * 2) STORED)",
  );
  await connection.sync();
  await db.query("ALTER TABLE t ADD a int; INSERT INTO t (id, a) VALUES (1, 5); ALTER TABLE t ADD b int");
  await connection.sync();
  expect(await place.rows("t")).toMatchObject([{ id: 1, a: 5, twice: 2 }]);
});

test("the remedy for a mirror that was altered by hand works", async () => {
  const { db, place, connection } = await setUp("postgres", "CREATE TABLE t (id int PRIMARY KEY, v int)");
  await connection.sync();
  await place.query("ALTER TABLE t DROP v");
  await db.query("INSERT INTO t VALUES (1, 1)");
  await expect(connection.sync()).rejects.toMatchObject({ hint: expect.stringContaining("drop the table") });
  await place.drop("t");
  expect(await connection.sync()).toBe(1);
});
