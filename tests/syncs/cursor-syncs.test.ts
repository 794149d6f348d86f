import { startMariadb, startPostgres } from "@rowtide/testkit";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { DATABASE_TYPES, DESTINATION_TYPES, newDestination } from "../destinations.ts";
import { APPEND, connect, createSource, MIRROR, numbers, pick, sorted } from "../pipeline.ts";

const servers = {};
beforeAll(async () => {
  [servers.postgres, servers.mysql] = await Promise.all([
    startPostgres({ settings: { wal_level: "replica" } }),
    startMariadb({ settings: { skip_log_bin: "" } }),
  ]);
});
afterAll(() => Promise.all(Object.values(servers).map((server) => server.stop())));

const T = "CREATE TABLE t (id int PRIMARY KEY, v int, changed timestamp(6) NULL)";

async function setUp(source, type, sql, stream) {
  const db = await servers[source].createDatabase();
  await db.query(sql);
  const place = await newDestination(type, servers.postgres);
  const standard = createSource(source, { ...db.configuration, replication_method: { method: "Standard" } });
  return { db, place, connection: await connect(standard, place, [{ name: "t", cursorField: "changed", ...stream }]) };
}

describe.each(["postgres", "mysql"])("a cursor on %s", (source) => {
  test.each(DESTINATION_TYPES)("appends each row to %s once: ties, late commits and nulls too", async (type) => {
    const { db, place, connection } = await setUp(source, type, `${T}; INSERT INTO t VALUES (5, 0, '2024-01-01')`, {
      syncMode: APPEND,
    });
    expect(await connection.sync()).toBe(1);
    await db.query("INSERT INTO t VALUES (2, 0, '2024-01-01'), (3, 0, NULL)");
    expect(await connection.sync()).toBe(2);
    const late = await db.connect();
    await late.query("BEGIN; INSERT INTO t VALUES (6, 0, now())");
    await db.query("INSERT INTO t VALUES (7, 0, now()); UPDATE t SET v = 1 WHERE id = 2");
    expect(await connection.sync()).toBe(2);
    await late.query("COMMIT");
    await late.close();
    expect(await connection.sync()).toBe(1);
    expect(await connection.sync()).toBe(0);
    const rows = await place.rows("t");
    expect(sorted(rows, "id", "v")).toEqual([
      [2, 0],
      [2, 1],
      [3, 0],
      [5, 0],
      [6, 0],
      [7, 0],
    ]);
    expect(Object.keys(rows[0]).filter((name) => name.startsWith("_ab_cdc_"))).toEqual([]);
  });

  test("finds a row that commits after many syncs, however many rows have passed it, and then moves on", async () => {
    const sql = `CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t SELECT n FROM ${numbers(15_000)}`;
    const { db, place, connection } = await setUp(source, "postgres", sql, { syncMode: APPEND, cursorField: "id" });
    const floor = async () => {
      const [{ value }] = await place.query("SELECT value FROM _rowtide_checkpoints WHERE entry <> 'head'");
      return Number(JSON.parse(value).cursor.floor);
    };
    await connection.sync();
    const late = await db.connect();
    await late.query("BEGIN; INSERT INTO t VALUES (15001)");
    for (const base of [20_000, 40_000]) {
      await db.query(`INSERT INTO t SELECT n + ${base} FROM ${numbers(15_000)}`);
      expect(await connection.sync()).toBe(15_000);
    }
    await late.query("COMMIT");
    await late.close();
    expect(await connection.sync()).toBe(1);
    expect(await floor()).toBe(45_000);
    expect(await connection.sync()).toBe(0);
  });

  test.each(DATABASE_TYPES)("keeps a mirror in %s up to date, through new and dropped columns", async (type) => {
    const { db, place, connection } = await setUp(
      source,
      type,
      `${T}; INSERT INTO t VALUES (1, 1, '2024-01-01'), (2, 2, '2024-01-01')`,
    );
    expect(connection.settings.streams[0].syncMode).toBe(MIRROR);
    await connection.sync();
    await db.query(
      "UPDATE t SET v = 20, changed = '2024-01-02' WHERE id = 2; INSERT INTO t VALUES (3, 3, '2024-01-02')",
    );
    expect(await connection.sync()).toBe(2);
    expect(await connection.sync()).toBe(0);
    await db.query("ALTER TABLE t ADD c int DEFAULT 7, DROP v");
    await connection.sync();
    expect(sorted(await place.rows("t"), "id", "v", "c")).toEqual([
      [1, 1, 7],
      [2, 20, 7],
      [3, 3, 7],
    ]);
  });

  test.each(DATABASE_TYPES)(
    "mirrors a view in %s by a key that the user names, keeping each key's latest row",
    async (type) => {
      const sql = `${T.replace("TABLE t", "TABLE base")}; CREATE VIEW t AS SELECT * FROM base;
      INSERT INTO base VALUES (1, 1, '2024-01-03'), (2, 1, '2024-01-01'), (3, 2, '2024-01-01')`;
      const { db, place, connection } = await setUp(source, type, sql, { primaryKey: ["v"] });
      await connection.sync();
      await db.query("INSERT INTO base VALUES (4, 1, '2024-01-02'), (5, 2, '2024-01-04')");
      await connection.sync();
      expect(sorted(await place.rows("t"), "v", "id")).toEqual([
        [1, 1],
        [2, 5],
      ]);
      await db.query("INSERT INTO base VALUES (6, NULL, '2024-01-05')");
      await expect(connection.sync()).rejects.toMatchObject({ code: "KEY_IS_NULL" });
    },
  );

  test("does not let an old row with a null cursor overwrite its key's later row", async () => {
    const sql = `CREATE TABLE base (id int PRIMARY KEY, v int, changed int); CREATE VIEW t AS SELECT * FROM base;
      INSERT INTO base SELECT n, n, n FROM ${numbers(11_000)}; INSERT INTO base VALUES (-1, 1, NULL), (0, 0, NULL)`;
    const { db, place, connection } = await setUp(source, "postgres", sql, { primaryKey: ["v"] });
    await connection.sync();
    await connection.sync();
    // Both sources then give the new row first.
    await db.query(
      "DELETE FROM base WHERE id <= 0; INSERT INTO base VALUES (-2, -2, NULL), (-1, 1, NULL), (0, 0, NULL)",
    );
    await connection.sync();
    const rows = await place.query("SELECT v, id FROM t WHERE v <= 1 ORDER BY v");
    expect(rows).toEqual([-2, 0, 1].map((n) => ({ v: n, id: n })));
  });

  test("counts the equal rows of a table with no key", async () => {
    const sql = "CREATE TABLE t (changed date); INSERT INTO t VALUES ('2024-01-01'), ('2024-01-01')";
    const { db, connection } = await setUp(source, "local-json", sql);
    expect(await connection.sync()).toBe(2);
    await db.query("INSERT INTO t VALUES ('2024-01-01')");
    expect(await connection.sync()).toBe(1);
  });

  test("appends nothing twice for a dropped column, and says so when the cursor itself is dropped", async () => {
    const { db, connection } = await setUp(source, "local-json", `${T}; INSERT INTO t VALUES (1, 1, '2024-01-01')`);
    await connection.sync();
    await db.query("ALTER TABLE t DROP v; INSERT INTO t VALUES (2, '2024-01-01')");
    expect(await connection.sync()).toBe(1);
    await db.query("ALTER TABLE t DROP changed");
    await expect(connection.sync()).rejects.toMatchObject({ code: "CURSOR_REQUIRED" });
  });
});

test("on PostgreSQL a cursor follows its column to a new name", async () => {
  const { db, place, connection } = await setUp("postgres", "postgres", `${T}; INSERT INTO t VALUES (1, 1, now())`, {
    syncMode: APPEND,
  });
  await connection.sync();
  await db.query("ALTER TABLE t RENAME changed TO touched; INSERT INTO t VALUES (2, 2, now())");
  expect(await connection.sync()).toBe(1);
  expect(pick(await place.rows("t"), "touched").flat()).toEqual([expect.any(String), expect.any(String)]);
});

test("a stream that lacks a cursor or a key is refused with the remedy", async () => {
  const { connection } = await setUp("postgres", "postgres", "CREATE TABLE t (changed date, doc json)");
  const refusal = (stream) => expect(connection.choose([{ name: "t", ...stream }])).rejects;
  await refusal({ syncMode: APPEND }).toMatchObject({
    code: "CURSOR_REQUIRED",
    hint: expect.stringContaining("(changed)"),
  });
  await refusal({ cursorField: "doc" }).toMatchObject({ code: "CURSOR_REQUIRED" });
  await refusal({ cursorField: " Changed", syncMode: MIRROR }).toMatchObject({ code: "KEY_REQUIRED" });
  await refusal({ cursorField: "changed", selectedFields: ["doc"] }).toMatchObject({ code: "KEY_NOT_SELECTED" });
});
