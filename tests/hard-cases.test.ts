import { type DatabaseServer, startPostgres } from "@rowtide/testkit";
import { afterAll, beforeAll, expect, test } from "vitest";
import { newDestination } from "./destinations.ts";
import { connect, createDestination, createSource } from "./pipeline.ts";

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
