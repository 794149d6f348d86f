import { type DatabaseServer, eventually, startPostgres } from "@rowtide/testkit";
import fc from "fast-check";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { DATABASE_TYPES, newDestination } from "../destinations.ts";
import { APPEND, connect, createSource, pick, sorted } from "../pipeline.ts";
import { wrapSession } from "../streaming.ts";

let postgres: DatabaseServer;
beforeAll(async () => {
  postgres = await startPostgres({ settings: { max_replication_slots: 200 } });
});
afterAll(() => postgres.stop());

const T = "CREATE TABLE t (id int PRIMARY KEY, a text, b text); INSERT INTO t VALUES (1, 'a1', 'b1'), (2, 'a2', 'b2')";
const RANDOM_ROUNDS = Number(process.env.ROWTIDE_TEST_RUNS ?? 10);
const SOFT = { cdc_deletion_mode: "Soft delete" };

async function setUp(type, sql = T, { streams, place: placeSettings, ...settings } = {}) {
  const db = await postgres.createDatabase();
  await db.query(sql);
  const place = await newDestination(type, postgres, placeSettings);
  const connection = await connect(createSource("postgres", db.configuration), place, streams, settings);
  await connection.sync();
  return { db, place, connection };
}

const kinds = (connection) => connection.schemaChanges.map(({ kind }) => kind);
const copies = (connection) => connection.logs.filter((line) => line.includes(": copied ")).length - 1;
const ownColumns = (row) =>
  Object.keys(row)
    .filter((name) => !name.startsWith("_"))
    .sort();

async function expectMirrored(db, place, table = "t") {
  const rows = (await db.query(`SELECT to_json(r) AS row FROM ${table} r`)).map(({ row }) => row);
  const columns = Object.keys(rows[0] ?? {});
  const live = (await place.rows("t")).filter((row) => row._ab_cdc_deleted_at === null);
  expect(sorted(live, ...columns)).toEqual(sorted(rows, ...columns));
}

/** `kept` is what the row with the id 1 holds in columns that the source no longer has. */
const CASES = {
  "a column is added": {
    steps: ["ALTER TABLE t ADD c int", "INSERT INTO t VALUES (3, 'a', 'b', 3)"],
    kinds: ["column_added"],
  },
  "a column is added with a default": {
    steps: [
      "ALTER TABLE t ADD c int NOT NULL DEFAULT 7",
      "INSERT INTO t VALUES (3, 'a', 'b', 3)",
      "ALTER TABLE t ALTER c DROP DEFAULT",
    ],
    kinds: ["column_added"],
    recopies: true,
  },
  "a column is added with a value for each row": {
    steps: ["ALTER TABLE t ADD c serial"],
    kinds: ["column_added"],
    recopies: true,
  },
  "a column is dropped": {
    steps: ["UPDATE t SET b = 'last'", "ALTER TABLE t DROP b", "UPDATE t SET a = 'later'"],
    kinds: ["column_dropped"],
    kept: { b: "last" },
  },
  "a column is renamed twice": {
    steps: ["ALTER TABLE t RENAME a TO x", "INSERT INTO t VALUES (3, 'x3', 'b3')", "ALTER TABLE t RENAME x TO y"],
    kinds: ["column_renamed", "column_renamed"],
  },
  "two columns swap their names": {
    steps: [
      "UPDATE t SET a = 'first' WHERE id = 2",
      "ALTER TABLE t RENAME a TO x; ALTER TABLE t RENAME b TO a; ALTER TABLE t RENAME x TO b",
      "INSERT INTO t VALUES (3, 'is b', 'is a')",
    ],
    kinds: ["column_renamed", "column_renamed"],
  },
  "the key's column is renamed": {
    steps: ["ALTER TABLE t RENAME id TO key", "UPDATE t SET key = 5 WHERE key = 2", "ALTER TABLE t RENAME key TO id"],
    kinds: ["column_renamed", "column_renamed"],
  },
  "a column is dropped, and another takes its name": {
    steps: ["ALTER TABLE t DROP a", "ALTER TABLE t ADD a int", "INSERT INTO t VALUES (3, 'b3', 3)"],
    kinds: ["column_dropped", "column_added"],
    kept: { a_old: "a1" },
    recopiesIfBehind: true,
  },
  "a column is replaced by way of a new one": {
    steps: [
      "ALTER TABLE t ADD c int",
      "UPDATE t SET c = id * 10",
      "ALTER TABLE t DROP a; ALTER TABLE t RENAME c TO a",
      "UPDATE t SET a = 0 WHERE id = 2",
    ],
    kinds: ["column_added", "column_dropped", "column_renamed"],
    kept: { a_old: "a1", c: 10 },
  },
  "a column's type changes": {
    steps: [
      "ALTER TABLE t ALTER id TYPE bigint, ALTER a TYPE int USING length(a)",
      "INSERT INTO t VALUES (5000000000, 1, 'b')",
    ],
    kinds: ["column_retyped", "column_retyped"],
    recopies: true,
    keptBySoftDelete: { a_old: "a1" },
  },
  "the key changes": {
    steps: [
      "DELETE FROM t WHERE id = 2",
      "ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (a)",
      "INSERT INTO t VALUES (1, 'a2', 'twin')",
      "UPDATE t SET b = 'new'",
    ],
    kinds: ["key_changed"],
    recopies: true,
  },
  "the table is truncated": {
    steps: ["INSERT INTO t VALUES (3)", "TRUNCATE t", "INSERT INTO t VALUES (1)"],
    kinds: [],
  },
  "the table is renamed": {
    steps: ["INSERT INTO t VALUES (3)", "ALTER TABLE t RENAME TO u", "INSERT INTO u VALUES (4)"],
    kinds: ["table_renamed"],
    table: "u",
  },
  "the table is swapped for another": {
    steps: [
      "CREATE TABLE next (id int PRIMARY KEY, a text); INSERT INTO next VALUES (1, 'new'), (9, 'nine')",
      "ALTER TABLE t RENAME TO former; ALTER TABLE next RENAME TO t",
      "INSERT INTO former VALUES (7); INSERT INTO t VALUES (8)",
    ],
    kinds: ["table_replaced", "column_dropped"],
    recopies: true,
    kept: { b: "b1" },
  },
};

const MIRRORS = [
  { type: "postgres", keepsUp: true },
  { type: "postgres" },
  { type: "postgres", settings: SOFT },
  { type: "duckdb", keepsUp: true },
  { type: "duckdb", settings: SOFT },
];

test.each(Object.entries(CASES))(
  "mirrors follow, up to date or far behind, when %s",
  async (_, { steps, table, kept, ...expected }) => {
    const db = await postgres.createDatabase();
    await db.query(T);
    const mirrors = [];
    for (const mirror of MIRRORS) {
      const place = await newDestination(mirror.type, postgres, mirror.settings);
      const connection = await connect(createSource("postgres", db.configuration), place);
      await connection.sync();
      mirrors.push({ ...mirror, place, connection });
    }
    for (const step of steps) {
      await db.query(step);
      for (const { keepsUp, connection } of mirrors) if (keepsUp) await connection.sync();
    }
    const [source] = await db.query(`SELECT * FROM ${table ?? "t"}`);
    for (const { place, connection, settings, keepsUp } of mirrors) {
      if (!keepsUp) await connection.sync();
      await expectMirrored(db, place, table);
      expect(kinds(connection)).toEqual(expected.kinds);
      expect(copies(connection)).toBe(expected.recopies || (expected.recopiesIfBehind && !keepsUp) ? 1 : 0);
      const extra = { ...kept, ...(settings && expected.keptBySoftDelete) };
      const first = (await place.rows("t")).find(({ id }) => id === 1);
      expect(first).toMatchObject(extra);
      expect(ownColumns(first)).toEqual(ownColumns({ ...source, ...extra }));
    }
    await db.query(`DELETE FROM ${table ?? "t"} WHERE id = 1`);
    for (const { place, connection } of mirrors) {
      await connection.sync();
      await expectMirrored(db, place, table);
    }
  },
);

describe.each(DATABASE_TYPES)("a mirror in %s", (type) => {
  test("keeps a dropped table's rows, says so once, and takes the table that comes in its place", async () => {
    const { db, place, connection } = await setUp(type);
    await db.query("INSERT INTO t VALUES (3); DROP TABLE t");
    await connection.sync();
    await connection.sync();
    expect(sorted(await place.rows("t"), "id")).toEqual([[1], [2], [3]]);
    expect(kinds(connection)).toEqual(["table_dropped"]);
    await db.query(T);
    await connection.sync();
    await expectMirrored(db, place);
    expect(kinds(connection)).toEqual(["table_dropped", "table_replaced"]);
  });

  test("with soft deletes keeps deleted rows that do not fit a new key", async () => {
    const { db, place, connection } = await setUp(type, `${T}, (3, 'a2', 'b3')`, { place: SOFT });
    await db.query("DELETE FROM t WHERE id > 1");
    await connection.sync();
    await db.query("ALTER TABLE t DROP id, ADD code uuid PRIMARY KEY DEFAULT gen_random_uuid()");
    await connection.sync();
    await db.query("UPDATE t SET b = 'changed'; INSERT INTO t VALUES ('a4', 'b4')");
    await connection.sync();
    await connection.sync({ type: "refresh" });
    await expectMirrored(db, place);
    const rows = (await place.rows("t")).map((row) => [row.id, row.b, row._ab_cdc_deleted_at !== null]);
    expect(rows.sort()).toEqual([
      [null, "b4", false],
      [1, "changed", false],
      [2, "b2", true],
      [3, "b3", true],
    ]);
  });

  test("with no key keeps a dropped column's values through a new copy", async () => {
    const keyless = "CREATE TABLE t (a text, b text); ALTER TABLE t REPLICA IDENTITY FULL";
    const { db, place, connection } = await setUp(
      type,
      `${keyless}; INSERT INTO t VALUES ('x', '1'), ('x', '2'), ('y', '3')`,
    );
    await db.query("ALTER TABLE t DROP b, ADD c int DEFAULT 5");
    await connection.sync();
    expect(sorted(await place.rows("t"), "a", "b", "c")).toEqual([
      ["x", "1", 5],
      ["x", "2", 5],
      ["y", "3", 5],
    ]);
  });

  test("equals its table after random DDL and changes, however seldom it is synced", async () => {
    const name = fc.constantFrom("a", "b", "c", "d");
    const step = fc.oneof(
      fc
        .tuple(name, fc.constantFrom("text", "int", "int DEFAULT 7"))
        .map(([column, type]) => `ALTER TABLE t ADD ${column} ${type}`),
      name.map((column) => `ALTER TABLE t DROP ${column}`),
      fc.tuple(name, name).map(([from, to]) => `ALTER TABLE t RENAME ${from} TO ${to}`),
      name.map((column) => `ALTER TABLE t ALTER ${column} DROP DEFAULT, ALTER ${column} TYPE text`),
      {
        weight: 3,
        arbitrary: fc
          .tuple(name, fc.nat(999), fc.nat(3))
          .map(([column, value, id]) => `UPDATE t SET ${column} = '${value}' WHERE id % 4 = ${id}`),
      },
      fc.nat(9).map((id) => `INSERT INTO t (id) SELECT ${id} WHERE NOT EXISTS (SELECT FROM t WHERE id = ${id})`),
    );
    for (const sql of [T, `${T.replace("PRIMARY KEY", "")}; ALTER TABLE t REPLICA IDENTITY FULL`]) {
      const { db, place, connection } = await setUp(type, sql);
      for (const steps of fc.sample(fc.array(step, { minLength: 3, maxLength: 14 }), {
        seed: 3,
        numRuns: RANDOM_ROUNDS,
      })) {
        // A step that names a missing column, or one that exists, does nothing.
        for (const sql of steps) await db.query(sql).catch((error) => expect(["42701", "42703"]).toContain(error.code));
        await connection.sync();
        await expectMirrored(db, place);
      }
    }
  });
});

describe.each(["local-json", ...DATABASE_TYPES])("an append stream in %s", (type) => {
  const appended = { streams: [{ name: "t", syncMode: APPEND }] };

  test("has each change under its column's name, through renames that it was far behind", async () => {
    const { db, place, connection } = await setUp(type, T, appended);
    await db.query("ALTER TABLE t RENAME a TO x; INSERT INTO t VALUES (3, 'a3', 'b3')");
    await db.query("ALTER TABLE t RENAME x TO y; ALTER TABLE t RENAME TO u; INSERT INTO u VALUES (4, 'a4', 'b4')");
    await connection.sync();
    const rows = await place.rows("t");
    // A line of JSON keeps the names that it was written with.
    const names = type === "local-json" ? ["a", "a", "x", "y"] : ["y", "y", "y", "y"];
    expect(rows.map((row, index) => row[names[index]])).toEqual(["a1", "a2", "a3", "a4"]);
  });

  test("has a value under the column that has its name, where one was dropped and added again", async () => {
    const { db, place, connection } = await setUp(type, T, appended);
    await db.query("ALTER TABLE t DROP b; ALTER TABLE t ADD b text; INSERT INTO t VALUES (3, 'a3', 'new')");
    await connection.sync();
    expect((await place.rows("t")).map((row) => [row.b_old ?? null, row.b]).slice(1)).toEqual([
      type === "local-json" ? [null, "b2"] : ["b2", null],
      [null, "new"],
    ]);
  });

  test("keeps the values of a column whose new type cannot hold them", async () => {
    const { db, place, connection } = await setUp(type, T, appended);
    await db.query("INSERT INTO t VALUES (3, 'a3')");
    await db.query(
      "ALTER TABLE t ALTER a TYPE int USING 0, ALTER id TYPE numeric(12,1); INSERT INTO t VALUES (4.5, 4)",
    );
    await connection.sync();
    const rows = await place.rows("t");
    expect(rows.map((row) => [row.id, row.a_old ?? row.a])).toEqual([
      [1, "a1"],
      [2, "a2"],
      [3, "a3"],
      [4.5, 4],
    ]);
  });

  test("gets the last changes of a table that is swapped out, and then a copy of its successor", async () => {
    const streams = ["t", "u"].map((name) => ({ name, syncMode: APPEND }));
    const { db, place, connection } = await setUp(
      type,
      `${T}; CREATE TABLE u (LIKE t INCLUDING ALL); INSERT INTO u VALUES (10)`,
      { streams },
    );
    await db.query("INSERT INTO t VALUES (3)");
    await db.query("ALTER TABLE t RENAME TO x; ALTER TABLE u RENAME TO t; ALTER TABLE x RENAME TO u");
    await db.query("INSERT INTO t VALUES (11); INSERT INTO u VALUES (4)");
    await connection.sync();
    await db.query("INSERT INTO t VALUES (12); INSERT INTO u VALUES (5)");
    await connection.sync();
    expect(pick(await place.rows("t"), "id").flat()).toEqual([1, 2, 3, 10, 11, 12]);
    expect(pick(await place.rows("u"), "id").flat()).toEqual([10, 1, 2, 3, 4, 5]);
  });

  test.each([
    ["gets the changes of a table that is renamed and then dropped", "DROP TABLE u", [1, 2, 3]],
    ["gets none of those once another table has its name", "DROP TABLE u; CREATE TABLE t (id int PRIMARY KEY)", [1, 2]],
  ])("%s", async (_, ending, ids) => {
    const { db, place, connection } = await setUp(type, T, { streams: [{ name: "t", syncMode: APPEND }] });
    await db.query(`ALTER TABLE t RENAME TO u; INSERT INTO u VALUES (3); ${ending}`);
    await connection.sync();
    expect(pick(await place.rows("t"), "id").flat()).toEqual(ids);
  });
});

test("a value that is read late is found under the names that its table and key have by then", async () => {
  const sql = "CREATE TABLE t (id int PRIMARY KEY, n int, twice int GENERATED ALWAYS AS (n * 2) STORED)";
  const { db, place, connection } = await setUp("postgres", sql);
  await db.query("INSERT INTO t VALUES (1, 2), (2, 1)");
  await db.query("ALTER TABLE t RENAME id TO x; ALTER TABLE t RENAME n TO id; ALTER TABLE t RENAME TO u");
  await connection.sync();
  await expectMirrored(db, place, "u");
  expect(copies(connection)).toBe(0);
});

test.each(DATABASE_TYPES)("%s takes deletes, marks and new columns in one transaction", async (type) => {
  const { db, place, connection } = await setUp(type, T, { place: SOFT });
  await db.query(`DELETE FROM t WHERE id = 1; ALTER TABLE t ADD c int; INSERT INTO t VALUES (1, 'a', 'b', 1);
    TRUNCATE t; ALTER TABLE t RENAME a TO x; INSERT INTO t VALUES (2)`);
  await connection.sync();
  await db.query("ALTER TABLE t DROP b");
  await connection.sync();
  await db.query("UPDATE t SET x = 'x'; ALTER TABLE t ADD b int; INSERT INTO t VALUES (3, 'x', 3, 3)");
  await connection.sync();
  await expectMirrored(db, place);
});

test("a renamed table that becomes a stream of its own gets all its changes", async () => {
  const { db, place, connection } = await setUp("postgres");
  await db.query("ALTER TABLE t RENAME TO u");
  await connection.sync();
  const [followed] = connection.settings.streams;
  await connection.choose([]);
  connection.settings.streams.push(followed);
  await connection.sync();
  await db.query("INSERT INTO u VALUES (3)");
  await connection.sync();
  expect(await place.rows("u")).toHaveLength(3);
  expect(await place.rows("t")).toHaveLength(2);
});

test("a choice of fields follows its columns to new names, and takes in no other", async () => {
  const { db, place, connection } = await setUp("postgres", T, {
    streams: [{ name: "t", selectedFields: ["id", "a"] }],
  });
  await db.query("ALTER TABLE t RENAME a TO chosen; ALTER TABLE t RENAME b TO a; INSERT INTO t VALUES (3, 'a3', 'b3')");
  await connection.sync();
  await connection.sync({ type: "refresh" });
  const rows = await place.rows("t");
  expect(ownColumns(rows[0])).toEqual(["chosen", "id"]);
  expect(sorted(rows, "chosen").flat()).toEqual(["a1", "a2", "a3"]);
});

test("under ignore the destination's columns stay as they are, a renamed one goes on, and all is reported", async () => {
  const { db, place, connection } = await setUp("postgres", T, { schemaPolicy: "ignore" });
  await db.query("ALTER TABLE t RENAME a TO x; ALTER TABLE t ADD c int; INSERT INTO t VALUES (3, 'a3', 'b3', 3)");
  await connection.sync();
  expect(ownColumns((await place.rows("t"))[0])).toEqual(["a", "b", "id"]);
  expect(sorted(await place.rows("t"), "a").flat()).toEqual(["a1", "a2", "a3"]);
  expect(kinds(connection)).toEqual(["column_renamed", "column_added"]);

  connection.settings.schemaPolicy = "propagate_columns";
  await connection.sync();
  await expectMirrored(db, place);
});

test.each([
  ["an exclusion", { mappers: [{ type: "field-filtering", mapperConfiguration: { targetField: "b" } }] }],
  ["a choice of fields", { selectedFields: ["id", "a"] }],
])("under ignore a column comes in when %s is removed, and a new one stays out", async (_, settings) => {
  const streams = [{ name: "t", ...settings }];
  const { db, place, connection } = await setUp("postgres", T, { streams, schemaPolicy: "ignore" });
  await db.query("ALTER TABLE t ADD c int");
  await connection.sync();
  await db.query("ALTER TABLE t RENAME c TO d");
  await connection.choose([{ name: "t" }]);
  await connection.sync();
  expect(ownColumns((await place.rows("t"))[0])).toEqual(["a", "b", "id"]);
  expect(sorted(await place.rows("t"), "b").flat()).toEqual(["b1", "b2"]);
});

test("under disable_connection nothing is applied until what is there has been approved", async () => {
  const { db, place, connection } = await setUp("postgres", T, { schemaPolicy: "disable_connection" });
  const refusal = () =>
    connection.sync().then(
      () => expect.unreachable(),
      (error) => error,
    );
  await db.query("ALTER TABLE t ADD c int; INSERT INTO t VALUES (3)");
  const first = await refusal();
  expect(first).toMatchObject({ code: "SCHEMA_CHANGE_NEEDS_REVIEW", changes: [{ kind: "column_added" }] });
  connection.settings.approvedLayouts = first.layouts;
  await db.query("ALTER TABLE t DROP a");
  connection.settings.approvedLayouts = (await refusal()).layouts;
  expect(await place.rows("t")).toHaveLength(2);
  await connection.sync();
  await expectMirrored(db, place);

  await db.query("DROP TABLE t");
  connection.settings.approvedLayouts = (await refusal()).layouts;
  await connection.sync();
  connection.settings.approvedLayouts = [];
  expect(await connection.sync()).toBe(0);
});

test("columns that swap their names between the snapshot and its copy are not mixed up", async () => {
  const { db, place, connection } = await setUp("postgres");
  const { source } = connection;
  const swap = "ALTER TABLE t RENAME a TO x; ALTER TABLE t RENAME b TO a; ALTER TABLE t RENAME x TO b";
  connection.source = wrapSession(
    source,
    "snapshot",
    (take) =>
      (...args) =>
        take(...args).finally(() => db.query(swap)),
  );
  await expect(connection.sync({ type: "refresh" })).rejects.toMatchObject({ retryable: true });
  connection.source = source;
  await connection.sync();
  await expectMirrored(db, place);
});

describe("under a user's view and a long-running reader", () => {
  async function reading() {
    const context = await setUp("postgres");
    await context.place.query("CREATE VIEW mine AS SELECT id, a FROM t");
    const reader = await context.place.database.connect();
    await reader.query("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT * FROM mine");
    return { ...context, reader };
  }

  test("a refresh does not wait, and the reader keeps its rows", async () => {
    const { db, place, connection, reader } = await reading();
    await db.query("DELETE FROM t WHERE id = 1");
    await connection.sync({ type: "refresh" });
    expect(await reader.query("SELECT * FROM mine")).toHaveLength(2);
    expect(await place.query("SELECT * FROM mine")).toEqual([{ id: 2, a: "a2" }]);
    await reader.close();
  });

  test("a new column waits for the reader, names it, and lets other readers through meanwhile", async () => {
    const { db, place, connection, reader } = await reading();
    await db.query("ALTER TABLE t RENAME a TO x; ALTER TABLE t ADD c int DEFAULT 7");
    const sync = connection.sync();
    await eventually(() => expect(connection.logs.join()).toContain("Waiting for process"));
    expect(await place.query("SELECT * FROM mine")).toHaveLength(2);
    await reader.close();
    await sync;
    await expectMirrored(db, place);
    expect(sorted(await place.query("SELECT * FROM mine"), "a").flat()).toEqual(["a1", "a2"]);
  });
});
