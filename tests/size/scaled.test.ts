import { createHash } from "node:crypto";
import { startMariadb, startPostgres } from "@rowtide/testkit";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { DESTINATION_TYPES, newDestination } from "../destinations.ts";
import { APPEND, connect, createSource, MIRROR, sorted, TOASTED } from "../pipeline.ts";
import { largeValue, MARIADB_SETTINGS, manyColumns, manyTables, oneTransaction, SOURCE_TYPES } from "./cases.ts";

const servers = {};
beforeAll(async () => {
  [servers.postgres, servers.mysql] = await Promise.all([
    startPostgres(),
    startMariadb({ settings: MARIADB_SETTINGS }),
  ]);
});
afterAll(() => Promise.all([servers.postgres.stop(), servers.mysql.stop()]));

async function syncing(type, setup, streams = []) {
  const source = await servers[type].createDatabase();
  await source.query(setup);
  const place = await newDestination("postgres", servers.postgres);
  const connection = await connect(createSource(type, source.configuration), place, streams);
  const after = (sql) => source.query(sql).then(() => connection.sync());
  return { source, place, connection, after };
}

describe.each(SOURCE_TYPES)("from %s into PostgreSQL, DuckDB and JSONL", (type) => {
  test.each([
    ["one large transaction", oneTransaction(type, 60_000)],
    // Just past the size from which a row is gathered, borrowed and freed in its own way.
    ["a large value", largeValue(type, "bytes", (type === "mysql" ? 17 : 9) * 2 ** 20)],
    ["a long JSON value", largeValue(type, "json", 2 ** 20)],
    ["the most columns", manyColumns(type)],
    ["many tables", manyTables(20)],
  ])("%s", async (_title, { steps, compare }) => {
    const source = await servers[type].createDatabase();
    const places = await Promise.all(DESTINATION_TYPES.map((kind) => newDestination(kind, servers.postgres)));
    const connections = new Map();
    for (const [step, sql] of Object.entries(steps)) {
      await source.query(sql);
      for (const place of places) {
        if (!connections.has(place))
          connections.set(place, await connect(createSource(type, source.configuration), place));
        await connections.get(place).sync();
        await compare(source, place, step);
      }
    }
  });
});

test.each(SOURCE_TYPES)("a row of %s past the limit stops its table with its key, until it is mended", async (type) => {
  const table = `CREATE TABLE t (id int PRIMARY KEY, v ${type === "mysql" ? "longtext" : "text"})`;
  const { source, place, connection, after } = await syncing(type, `${table}; CREATE TABLE u (id int PRIMARY KEY)`);
  await connection.sync();
  await expect(
    after("INSERT INTO t VALUES (7, repeat(repeat('x', 1000), 270000)); INSERT INTO u VALUES (1)"),
  ).rejects.toMatchObject({
    code: "ROW_TOO_LARGE",
    message: expect.stringMatching(/\.t, the row with id = 7 takes more than 256 MB/),
  });
  expect(connection.logs.join()).toContain("copied again: the row with id = 7 takes more");
  expect(sorted(await place.rows("u"), "id")).toEqual([[1]]);
  await source.query("TRUNCATE t; INSERT INTO t VALUES (8, 'x')");
  await connection.sync({ resumesParked: true });
  expect(sorted(await place.rows("t"), "id")).toEqual([[8]]);
});

test("rows of megabytes on one line each all arrive in DuckDB", async () => {
  const source = await servers.postgres.createDatabase();
  await source.query(
    "CREATE TABLE t AS SELECT id, repeat('x', 4200000 - id * 1000) AS v FROM generate_series(1, 5) id",
  );
  const place = await newDestination("duckdb", servers.postgres);
  await (await connect(createSource("postgres", source.configuration), place)).sync();
  const lengths = "SELECT id, length(v)::int AS length FROM t ORDER BY id";
  expect(await place.query(lengths)).toEqual(await source.query(lengths));
});

describe("into PostgreSQL", () => {
  const numbered = (count, make) => Array.from({ length: count }, (_, at) => make(at + 1));
  const wide = (more) => `CREATE TABLE t (${numbered(1580, (n) => `c${n} int2`)}, a text, b text, body text ${more})`;
  const overflowOf = async (place) =>
    sorted(await place.rows("t"), "id", "_rowtide_overflow", "_rowtide_overflow_kept");

  test("columns that overflow keep unchanged values, and follow renames and drops", async () => {
    const { source, place, connection, after } = await syncing(
      "postgres",
      `${wide(", id int PRIMARY KEY")}; INSERT INTO t (id, a, b, body) VALUES (1, 'a', 'b', ${TOASTED}), (2, '"', '1.50', NULL)`,
    );
    await connection.sync();
    expect(connection.logs.join()).toContain("_rowtide_overflow holds 4 columns, from c1580 to body");
    const [{ body }] = await source.query("SELECT body FROM t WHERE id = 1");
    await after("UPDATE t SET id = 3, a = NULL, c1580 = 5 WHERE id = 1");
    expect(await overflowOf(place)).toEqual([
      [2, { a: '"', b: "1.50" }, undefined],
      [3, { b: "b", body, c1580: "5" }, undefined],
    ]);
    await after(
      "ALTER TABLE t RENAME a TO z; ALTER TABLE t DROP b; ALTER TABLE t ADD n int; UPDATE t SET n = 1 WHERE id = 2",
    );
    const reshaped = [
      [2, { z: '"', n: "1" }, { b: "1.50" }],
      [3, { body, c1580: "5" }, { b: "b" }],
    ];
    expect(await overflowOf(place)).toEqual(reshaped);
    await connection.sync({ type: "refresh" });
    expect(await overflowOf(place)).toEqual(reshaped);
  });

  test.each([
    [MIRROR, ["x"]],
    [APPEND, ["x", "y", "y"]],
  ])("rows with no key are told apart by what overflows, in the mode %s", async (syncMode, expected) => {
    const setup = `${wide("")}; ALTER TABLE t REPLICA IDENTITY FULL; INSERT INTO t (c1, a) VALUES (1, 'x'), (1, 'y')`;
    const { place, connection, after } = await syncing("postgres", setup, [{ name: "t", syncMode }]);
    await connection.sync();
    await after("DELETE FROM t WHERE a = 'y'");
    expect((await place.rows("t")).map((row) => row._rowtide_overflow.a).sort()).toEqual(expected);
  });

  test("a row that no longer fits a page with Rowtide's columns keeps its last values in its notes", async () => {
    const insert = (id, value) => `INSERT INTO t VALUES (${id}, ${numbered(800, () => `'${value}'`)})`;
    const table = `CREATE TABLE t (id int PRIMARY KEY, ${numbered(800, (n) => `c${n} text`)})`;
    const { place, connection, after } = await syncing(
      "postgres",
      `${table}; ${insert(1, "nine long")}; ${insert(2, "short")}`,
    );
    await connection.sync();
    await after(`${insert(3, "nine long")}; UPDATE t SET c1 = c2 WHERE id < 3`);
    const rows = await place.rows("t");
    expect(rows).toHaveLength(3);
    for (const row of rows) {
      const notes = row._airbyte_meta?.changes ?? [];
      expect(notes.length > 0).toBe(row.id !== 2);
      for (const { field, original } of notes) row[field] = original;
      expect(numbered(800, (n) => row[`c${n}`])).toEqual(Array(800).fill(row.id === 2 ? "short" : "nine long"));
    }
  });

  test("a key that is too long for an index is named, and one that compresses is not too long", async () => {
    const setup =
      "CREATE TABLE t (k varchar(3000) CHARSET ascii PRIMARY KEY); INSERT INTO t VALUES (repeat('k', 2900))";
    const { connection, after } = await syncing("mysql", setup);
    expect(await connection.sync()).toBe(1);
    const key = createHash("shake256", { outputLength: 2250 }).update("key").digest("base64");
    const refusal = {
      code: "KEY_TOO_LONG",
      message: expect.stringContaining(`of 3000 bytes, is that of the row with k = ${key.slice(0, 20)}`),
    };
    await expect(after(`INSERT INTO t VALUES ('${key}')`)).rejects.toMatchObject(refusal);
    await expect(connection.sync({ type: "refresh" })).rejects.toMatchObject(refusal);
  });
});
