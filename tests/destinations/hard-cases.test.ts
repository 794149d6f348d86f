import { readFileSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { setUp } from "../from-postgres.ts";
import { connect, createDestination, createSource } from "../pipeline.ts";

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

test("the remedy for a mirror that was altered by hand works", async () => {
  const { db, place, connection } = await setUp("postgres", "CREATE TABLE t (id int PRIMARY KEY, v int)");
  await connection.sync();
  await place.query("ALTER TABLE t DROP v");
  await db.query("INSERT INTO t VALUES (1, 1)");
  await expect(connection.sync()).rejects.toMatchObject({ hint: expect.stringContaining("drop the table") });
  await place.drop("t");
  expect(await connection.sync()).toBe(1);
});
