import { type DatabaseServer, startPostgres } from "@rowtide/testkit";
import { afterAll, beforeAll, expect, test } from "vitest";
import { DATABASE_TYPES, newDestination } from "../destinations.ts";
import { APPEND, connect, createSource, MIRROR, sorted } from "../pipeline.ts";

let postgres: DatabaseServer;
beforeAll(async () => {
  postgres = await startPostgres();
});
afterAll(() => postgres.stop());

const T = "CREATE TABLE t (id int PRIMARY KEY, a text, n int); INSERT INTO t VALUES (1, 'a1', 1), (2, 'a2', 2)";
const STANDARD = { replication_method: { method: "Standard" } };

async function setUp(type, { sql = T, stream = {}, source = {}, place: settings = {} } = {}) {
  const db = await postgres.createDatabase();
  await db.query(sql);
  const place = await newDestination(type, postgres, settings);
  const from = createSource("postgres", { ...db.configuration, ...source });
  const connection = await connect(from, place, [{ name: "t", ...stream }]);
  await connection.sync();
  return { db, place, connection };
}

test.each(DATABASE_TYPES)("a mirror in %s goes from the log to a cursor", async (type) => {
  const { db, place, connection } = await setUp(type);
  connection.source = createSource("postgres", { ...db.configuration, ...STANDARD });
  await connection.choose([{ name: "t", syncMode: MIRROR, cursorField: "n" }]);
  await connection.sync();
  await db.query("UPDATE t SET a = 'new', n = 3 WHERE id = 1; INSERT INTO t VALUES (3, 'a3', 4)");
  await connection.sync();
  expect(sorted(await place.rows("t"), "a").flat()).toEqual(["a2", "a3", "new"]);
});

test.each(DATABASE_TYPES)("a row that is soft-deleted in %s takes no values from an earlier key's", async (type) => {
  const { db, place, connection } = await setUp(type, {
    sql: `${T}; INSERT INTO t SELECT n, 'a1', n FROM generate_series(3, 4) n`,
    place: { cdc_deletion_mode: "Soft delete" },
  });
  await db.query("DELETE FROM t WHERE id > 2");
  await connection.sync();
  await db.query("ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (a)");
  await connection.sync();
  await db.query("DELETE FROM t");
  await connection.sync();
  expect(sorted(await place.rows("t"), "n").flat()).toEqual([1, 2, 3, 4]);
});

test.each(DATABASE_TYPES)("a mirror in %s loses no row to a key that was wider for a while", async (type) => {
  const { db, place, connection } = await setUp(type);
  await db.query("ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (id, n)");
  await db.query("INSERT INTO t VALUES (1, 'twin', 9)");
  await db.query("DELETE FROM t WHERE n = 1");
  await db.query("ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (id)");
  await connection.sync();
  expect(sorted(await place.rows("t"), "a").flat()).toEqual(["a2", "twin"]);
});

test.each(["before", "after"])(
  "a cursor that is given its new name %s a sync sees it doubles nothing",
  async (when) => {
    const { db, connection } = await setUp("local-json", {
      source: STANDARD,
      stream: { syncMode: APPEND, cursorField: "n" },
    });
    await db.query("ALTER TABLE t RENAME n TO m");
    if (when === "after") await connection.sync();
    await connection.choose([{ name: "t", syncMode: APPEND, cursorField: "m" }]);
    await db.query("INSERT INTO t VALUES (3, 'a3', 3)");
    expect(await connection.sync()).toBe(1);
    await connection.choose([{ name: "t", syncMode: APPEND, cursorField: "id" }]);
    expect(await connection.sync()).toBe(3);
  },
);

test("a field that is selected by its new name has its values in the changes before the rename", async () => {
  const { db, place, connection } = await setUp("postgres", {
    stream: { syncMode: APPEND, selectedFields: ["id", "a"] },
  });
  await db.query("INSERT INTO t VALUES (3, 'a3')");
  await db.query("ALTER TABLE t RENAME a TO x; INSERT INTO t VALUES (4, 'a4')");
  await connection.choose([{ name: "t", syncMode: APPEND, selectedFields: ["id", "x"] }]);
  await connection.sync();
  expect(sorted(await place.rows("t"), "x").flat()).toEqual(["a1", "a2", "a3", "a4"]);
});

test("a mirror whose chosen key is dropped asks for another", async () => {
  const { db, connection } = await setUp("postgres", {
    sql: `${T}; ALTER TABLE t DROP CONSTRAINT t_pkey`,
    source: STANDARD,
    stream: { syncMode: MIRROR, cursorField: "n", primaryKey: ["id"] },
  });
  await db.query("ALTER TABLE t DROP id");
  await expect(connection.sync()).rejects.toMatchObject({ code: "KEY_REQUIRED" });
});

test("a mirror that its user has renamed in PostgreSQL stays, and is created anew", async () => {
  const { db, place, connection } = await setUp("postgres");
  await place.query("ALTER TABLE t RENAME TO backup");
  await db.query("DELETE FROM t WHERE id = 1");
  await connection.sync();
  expect(await place.rows("t")).toHaveLength(1);
  expect(await place.rows("backup")).toHaveLength(2);
});

test("the floor of a cursor does not outlast its table", async () => {
  const fill = (from) =>
    `CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t SELECT ${from} + generate_series(1, 10100)`;
  const { db, connection } = await setUp("local-json", {
    sql: fill(1_000_000),
    source: STANDARD,
    stream: { syncMode: APPEND, cursorField: "id" },
  });
  await db.query(`DROP TABLE t; ${fill(0)}`);
  const open = await db.connect();
  await open.query("BEGIN; SELECT 1");
  expect(await connection.sync()).toBe(10_100);
  await open.close();
  await db.query("INSERT INTO t VALUES (20000)");
  expect(await connection.sync()).toBe(1);
});

test("an enum label that is added costs no copy, and one that is also renamed reaches the mirror", async () => {
  const sql = "CREATE TYPE mood AS ENUM ('glad'); CREATE TABLE t (id int PRIMARY KEY, v mood)";
  const { db, place, connection } = await setUp("postgres", { sql });
  await db.query("ALTER TYPE mood ADD VALUE 'sad'");
  await db.query("INSERT INTO t VALUES (1, 'sad')");
  await connection.sync();
  expect(connection.logs.join()).not.toContain("copied again");
  await db.query("ALTER TYPE mood ADD VALUE 'cross'");
  await db.query("INSERT INTO t VALUES (2, 'cross'); ALTER TYPE mood RENAME VALUE 'cross' TO 'angry'");
  await connection.sync();
  expect(sorted(await place.rows("t"), "id", "v").flat()).toEqual([1, "sad", 2, "angry"]);
});
