import { readdirSync } from "node:fs";
import { startMariadb, startPostgres } from "@rowtide/testkit";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { DESTINATION_TYPES, newDestination } from "../destinations.ts";
import { connect, createSource, intercepted, numbers, TOASTED } from "../pipeline.ts";

const servers = {};
beforeAll(async () => {
  [servers.postgres, servers.mysql] = await Promise.all([startPostgres(), startMariadb()]);
});
afterAll(() => Promise.all(Object.values(servers).map((server) => server.stop())));

const ROWS = 35_000;
const STANDARD = { replication_method: { method: "Standard" } };

async function setUp(source, type, { sql = "", stream = {}, settings = {} } = {}) {
  const db = await servers[source].createDatabase();
  await db.query(
    `CREATE TABLE t (id int PRIMARY KEY, v int, body text); INSERT INTO t (id, v) SELECT n, n FROM ${numbers(ROWS)}; ${sql}`,
  );
  const place = await newDestination(type, servers.postgres);
  const connection = await connect(createSource(source, { ...db.configuration, ...settings }), place, [
    { name: "t", ...stream },
  ]);
  return { db, place, connection };
}

/** Cancels a job once it has committed this many rows and written more. The destination commits whenever it may. */
async function interrupt(connection, rows, job = {}) {
  const { destination } = connection;
  const cancel = new AbortController();
  connection.destination = intercepted(destination, (name, call) => name === "isDue" || call());
  const onProgress = (step) => step.committedRows >= rows && cancel.abort(new Error("cancelled"));
  await expect(connection.sync({ ...job, signal: cancel.signal, onProgress })).rejects.toThrow("cancelled");
  connection.destination = destination;
}

/** An append stream is replayed, and must never insert a row twice or delete one that it does not have. */
async function expectEqual(db, place) {
  const state = new Map();
  for (const row of await place.rows("t")) {
    if (row._ab_cdc_deleted_at) expect(state.delete(row.id)).toBe(true);
    else {
      if (state.get(row.id)?.v === row.v) expect.unreachable(`${row.id} came twice`);
      state.set(row.id, row);
    }
  }
  const text = (rows) =>
    rows
      .map(({ id, v, body, c }) => `${id} ${v} ${body?.length} ${c}`)
      .sort()
      .join();
  expect(text([...state.values()]) === text(await db.query("SELECT * FROM t"))).toBe(true);
  expect(await place.names()).toEqual(["t"]);
}

describe.each(["postgres", "mysql"])("a copy from %s", (source) => {
  test.each(DESTINATION_TYPES)(
    "into %s goes on with the rest, while the rows that it has keep changing",
    async (type) => {
      const { db, place, connection } = await setUp(source, type);
      await interrupt(connection, 10_000);
      expect(await place.names()).not.toContain("t");
      await db.query("UPDATE t SET v = -v WHERE id IN (5, 34000); DELETE FROM t WHERE id IN (6, 34001)");
      await db.query(
        "UPDATE t SET id = 90000 WHERE id = 7; UPDATE t SET id = -1 WHERE id = 34002; INSERT INTO t VALUES (0, 0, '')",
      );
      await interrupt(connection, 10_000);
      await db.query("UPDATE t SET v = v - 1 WHERE id IN (5, 15000); DELETE FROM t WHERE id = 0");
      expect(await connection.sync()).toBeLessThan(15_100);
      await db.query("UPDATE t SET v = 1 WHERE id = 8");
      expect(await connection.sync()).toBe(1);
      await expectEqual(db, place);
    },
  );

  test.each(["local-json", "postgres"])("by cursor into %s goes on likewise", async (type) => {
    const { db, place, connection } = await setUp(source, type, { settings: STANDARD, stream: { cursorField: "v" } });
    await interrupt(connection, 20_000);
    await db.query("UPDATE t SET v = 50000 WHERE id IN (5, 34000); INSERT INTO t VALUES (0, 35000, '')");
    expect(await connection.sync()).toBeLessThan(15_100);
    await connection.sync();
    await expectEqual(db, place);
  });

  test.each(["TRUNCATE t; INSERT INTO t (id) VALUES (1)", "ALTER TABLE t ADD c int"])(
    "starts again after %s",
    async (sql) => {
      const { db, place, connection } = await setUp(source, "postgres");
      await interrupt(connection, 10_000);
      await db.query(sql);
      await connection.sync();
      await expectEqual(db, place);
    },
  );
});

test("a large value that an update leaves out stays, also when its row moves into the part that is copied", async () => {
  const { db, place, connection } = await setUp("postgres", "postgres", {
    sql: `UPDATE t SET body = ${TOASTED} WHERE id IN (5, 34000)`,
  });
  await interrupt(connection, 10_000);
  await db.query("UPDATE t SET id = -5 WHERE id = 5");
  await interrupt(connection, 10_000);
  await db.query("UPDATE t SET id = -1 WHERE id = 34000");
  await connection.sync();
  await expectEqual(db, place);
});

test("an interrupted refresh leaves the old rows visible, and the next sync ends it", async () => {
  const { db, place, connection } = await setUp("postgres", "postgres");
  await connection.sync();
  await db.query("DELETE FROM t WHERE id = 1");
  await interrupt(connection, 20_000, { type: "refresh" });
  expect(await place.query("SELECT count(*)::int AS rows FROM t")).toEqual([{ rows: ROWS }]);
  expect(await connection.sync()).toBeLessThan(15_000);
  await expectEqual(db, place);
});

test("a staging table that a user has dropped is copied anew", async () => {
  const { db, place, connection } = await setUp("postgres", "duckdb");
  await interrupt(connection, 10_000);
  await place.drop((await place.names())[0]);
  expect(await connection.sync()).toBe(ROWS);
  await expectEqual(db, place);
});

test.each(DESTINATION_TYPES)("clearing removes what was staged in %s", async (type) => {
  const { place, connection } = await setUp("postgres", type);
  await interrupt(connection, 10_000);
  await connection.sync({ type: "clear" });
  expect(await place.names()).toEqual([]);
  expect(readdirSync(place.localRoot, { recursive: true }).filter((name) => name.endsWith(".staged"))).toEqual([]);
  expect(await connection.sync()).toBe(ROWS);
});

test.each(["postgres", "mysql"])(
  "a copy from %s stops only between two values of a key's first column",
  async (source) => {
    const db = await servers[source].createDatabase();
    await db.query(`CREATE TABLE t (body text, id int, shop bigint, v int, PRIMARY KEY (shop, id));
    INSERT INTO t SELECT NULL, n, n % 9 - 4, n FROM ${numbers(ROWS)}`);
    const place = await newDestination("postgres", servers.postgres);
    const connection = await connect(createSource(source, db.configuration), place);
    await interrupt(connection, 10_000);
    expect(await connection.sync()).toBeLessThan(ROWS - 10_000);
    await expectEqual(db, place);
  },
);

test("a copy by an oid past 2^31 takes the changes of the rows that it has", async () => {
  const db = await servers.postgres.createDatabase();
  await db.query(`CREATE TABLE t (id oid PRIMARY KEY, v int, body text);
    INSERT INTO t SELECT 3000000000 + n, n FROM ${numbers(ROWS)}`);
  const place = await newDestination("postgres", servers.postgres);
  const connection = await connect(createSource("postgres", db.configuration), place);
  await interrupt(connection, 10_000);
  await db.query("UPDATE t SET v = -1 WHERE v = 1; DELETE FROM t WHERE v = 2");
  await connection.sync();
  await expectEqual(db, place);
});

test.each(DESTINATION_TYPES)("a copy into %s of which no column is left still has its rows", async (type) => {
  const db = await servers.postgres.createDatabase();
  await db.query(`CREATE TABLE t (a int, b int); ALTER TABLE t REPLICA IDENTITY FULL;
    INSERT INTO t SELECT n, n FROM ${numbers(600)}`);
  const place = await newDestination(type, servers.postgres);
  const connection = await connect(createSource("postgres", db.configuration), place, [
    { name: "t", syncMode: "incremental_append" },
  ]);
  connection.settings.streams = connection.settings.streams.map((stream) => ({ ...stream, selectedFields: ["a"] }));
  await db.query("ALTER TABLE t DROP a");
  await connection.sync();
  expect(await place.rows("t")).toHaveLength(600);
});
