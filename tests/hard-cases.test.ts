import { type DatabaseServer, startPostgres } from "@rowtide/testkit";
import { afterAll, beforeAll, expect, test } from "vitest";
import { newDestination } from "./destinations.ts";
import { connect, createSource } from "./pipeline.ts";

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
