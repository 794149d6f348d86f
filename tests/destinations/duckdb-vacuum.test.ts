import { startPostgres } from "@rowtide/testkit";
import { afterAll, expect, test } from "vitest";
import { newDestination } from "../destinations.ts";
import { connect, createSource } from "../pipeline.ts";

const server = await startPostgres();
afterAll(() => server.stop());

async function setUp(rows) {
  const db = await server.createDatabase();
  await db.query(`CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t SELECT generate_series(1, ${rows}), 0`);
  const place = await newDestination("duckdb");
  const connection = await connect(createSource("postgres", db.configuration), place);
  await connection.sync();
  const number = async (sql) => Number(Object.values((await place.query(sql))[0])[0]);
  return { db, connection, number };
}

test("small commits leave no trail of small row groups", async () => {
  const { db, connection, number } = await setUp(10);
  for (let id = 11; id <= 22; id++) {
    await db.query(`INSERT INTO t VALUES (${id}, 0)`);
    await connection.sync();
  }
  expect(await number("SELECT count(DISTINCT row_group_id) FROM pragma_storage_info('t')")).toBeLessThan(4);
});

test("the rows that bulk updates leave dead are removed in time", async () => {
  const { db, connection, number } = await setUp(250_000);
  for (let round = 0; round < 5; round++) {
    // No row group ever dies whole.
    await db.query(
      `UPDATE t SET v = v + 1 WHERE id % 4 = 0 OR (id % 4 = 1 AND id % 5 = ${round}) OR id % 28 = ${4 * round + 2}`,
    );
    await db.query(`UPDATE t SET v = v + 1 WHERE id % 4 = 3 AND id > ${round * 1000}`);
    await connection.sync();
  }
  expect(await number("SELECT sum(v) FROM t")).toBe(Number((await db.query("SELECT sum(v) FROM t"))[0].sum));
  expect(await number("SELECT estimated_size FROM duckdb_tables() WHERE table_name = 't'")).toBeLessThan(650_000);
});
