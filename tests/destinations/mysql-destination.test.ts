import { Connection } from "@rowtide/mysql";
import { type DatabaseServer, eventually, startPostgres } from "@rowtide/testkit";
import { afterAll, afterEach, beforeAll, expect, test, vi } from "vitest";
import { mysqlDestinationServer, newMysqlDestination } from "../mysql-destination.ts";
import { APPEND, connect, createDestination, createSource, pick, sorted, TOASTED } from "../pipeline.ts";

let postgres: DatabaseServer;
let mysql: DatabaseServer;
beforeAll(async () => {
  [postgres, mysql] = await Promise.all([startPostgres(), mysqlDestinationServer()]);
});
afterAll(() => postgres.stop());
afterEach(() => vi.restoreAllMocks());

const T = "CREATE TABLE t (id int PRIMARY KEY, a text, b text); INSERT INTO t VALUES (1, 'a1', 'b1'), (2, 'a2', 'b2')";

async function setUp(sql, { streams, source = "postgres", settings } = {}) {
  const db = await (source === "postgres" ? postgres : mysql).createDatabase();
  await db.query(sql);
  const place = await newMysqlDestination(settings);
  return { db, place, connection: await connect(createSource(source, db.configuration), place, streams) };
}

const primaryKey = async (place, table) =>
  (await place.query(`SHOW INDEX FROM ${table} WHERE Key_name = 'PRIMARY'`)).map((row) => row.Column_name);
const ownColumns = (row) => Object.keys(row).filter((name) => !/^_a/.test(name));

/** Breaks the connection just after the destination's `nth` statement that commits, or just before its COMMIT. */
function crashAt(nth) {
  const { query } = Connection.prototype;
  let points = 0;
  return vi.spyOn(Connection.prototype, "query").mockImplementation(async function (sql, values) {
    if (sql === "COMMIT" && ++points === nth) this.close();
    const rows = await query.call(this, sql, values);
    if (/^(ALTER|RENAME|DROP|COMMIT)/.test(sql) && ++points === nth) this.close();
    return rows;
  });
}

test.each([
  {
    what: "columns that swap, come and widen within a transaction",
    syncMode: APPEND,
    change: `INSERT INTO t VALUES (3, 'a3', 'b3'); ALTER TABLE t RENAME a TO x; ALTER TABLE t RENAME b TO a;
      ALTER TABLE t RENAME x TO b; ALTER TABLE t ADD c int, ALTER id TYPE numeric(12,1); INSERT INTO t VALUES (4.5, 'a4', 'b4', 4)`,
    rows: [
      ["1.0", "b1", "a1", null],
      ["2.0", "b2", "a2", null],
      ["3.0", "b3", "a3", null],
      ["4.5", "b4", "a4", 4],
    ],
  },
  {
    what: "a new copy under another key",
    change:
      "ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (a), ALTER id TYPE text, ADD c int DEFAULT 7; INSERT INTO t (a) VALUES ('a3')",
    prepare: "ALTER TABLE t ALTER id SET DEFAULT 3",
    rows: [
      ["1", "a1", "b1", 7],
      ["2", "a2", "b2", 7],
      ["3", "a3", null, 7],
    ],
  },
])(
  "a crash at any statement that commits loses and doubles nothing: $what",
  async ({ syncMode, change, prepare, rows }) => {
    let crashes = 0;
    for (let crashed = true; crashed; crashes += Number(crashed)) {
      const { db, place, connection } = await setUp(`${T}; ${prepare ?? ""}`, { streams: [{ name: "t", syncMode }] });
      await connection.sync();
      await db.query(change);
      const spy = crashAt(crashes + 1);
      crashed = await connection.sync().then(
        () => false,
        (error) => error.code === "CONNECTION_LOST" || Promise.reject(error),
      );
      spy.mockRestore();
      expect([2, rows.length]).toContain((await place.rows("t")).length);
      await connection.sync();
      const landed = await place.rows("t");
      expect(sorted(landed, "id", "a", "b", "c")).toEqual(rows);
      expect([await place.names(), ownColumns(landed[0]).sort()]).toEqual([["t"], ["a", "b", "c", "id"]]);
    }
    expect(crashes).toBeGreaterThanOrEqual(4);
  },
);

test("a first copy appears whole or not at all, wherever it crashes", async () => {
  for (const nth of [1, 2, 3]) {
    const { place, connection } = await setUp(T, { streams: [{ name: "t", syncMode: "full_refresh_append" }] });
    const spy = crashAt(nth);
    await expect(connection.sync({ id: "job" })).rejects.toMatchObject({ code: "CONNECTION_LOST" });
    spy.mockRestore();
    if ((await place.names()).includes("t")) expect(await place.rows("t")).toHaveLength(2);
    await connection.sync({ id: "job" });
    expect([await place.names(), sorted(await place.rows("t"), "id")]).toEqual([["t"], [[1], [2]]]);
  }
});

test("keys stay apart that differ in case, accents, trailing spaces, or only after a kilobyte", async () => {
  const keys = "unnest(ARRAY['a', 'A', 'á', 'a ', '', ' ']) k";
  const { db, place, connection } = await setUp(`CREATE TABLE short (k varchar(9) PRIMARY KEY, n int);
    CREATE TABLE long (k text PRIMARY KEY, n int);
    INSERT INTO short SELECT k, 0 FROM ${keys}; INSERT INTO long SELECT repeat('x', 5000) || k, 0 FROM ${keys}`);
  await connection.sync();
  expect([await primaryKey(place, "short"), await primaryKey(place, '"long"')]).toEqual([["k"], ["_rowtide_row"]]);
  for (const table of ["short", "long"]) {
    await db.query(`UPDATE ${table} SET n = 1 WHERE k ~ 'a$'; DELETE FROM ${table} WHERE k ~ 'A$'`);
  }
  await connection.sync();
  await db.query("ALTER TABLE short ALTER k TYPE text; INSERT INTO short VALUES (repeat('y', 300), 2)");
  await connection.sync();
  for (const table of ["short", "long"]) {
    expect(sorted(await place.rows(table), "k", "n")).toEqual(sorted(await db.query(`TABLE ${table}`), "k", "n"));
  }
});

test("a wider integer stays the primary key, and the user's index and column stay too", async () => {
  const { db, place, connection } = await setUp(`${T}; ALTER TABLE t ADD price numeric(4,1)`);
  await connection.sync();
  await place.query(`ALTER TABLE t ADD mine int DEFAULT 5, ADD INDEX by_price (price); UPDATE t SET mine = 6`);
  await db.query("UPDATE t SET a = 'new' WHERE id = 1");
  await connection.sync();
  expect(sorted(await place.rows("t"), "a", "mine")).toEqual([
    ["a2", 6],
    ["new", 6],
  ]);
  await db.query(
    "ALTER TABLE t ALTER id TYPE bigint, ALTER price TYPE numeric(9,1); INSERT INTO t VALUES (5000000000)",
  );
  await connection.sync();
  expect([await primaryKey(place, "t"), sorted(await place.rows("t"), "id").flat()]).toEqual([["id"], [1, 2, 5e9]]);

  await db.query("ALTER TABLE t ALTER price TYPE text");
  await expect(connection.sync()).rejects.toThrow("out of the index by_price");
  await place.query("ALTER TABLE t DROP INDEX by_price");
  await db.query("ALTER TABLE t ADD mine text");
  await expect(connection.sync()).rejects.toThrow("has a column mine that Rowtide did not add");
});

test("a clash in a unique index of the user's is an error, not another row overwritten", async () => {
  const { db, place, connection } = await setUp(T, { settings: { cdc_deletion_mode: "Soft delete" } });
  await connection.sync();
  await place.query("ALTER TABLE t ADD UNIQUE (a(9))");
  await db.query("INSERT INTO t VALUES (3, 'a1', 'b3')");
  await expect(connection.sync()).rejects.toThrow("Duplicate entry");
  expect(sorted(await place.rows("t"), "b").flat()).toEqual(["b1", "b2"]);
});

test("readers go on while a change of columns waits for an open transaction", async () => {
  const { db, place, connection } = await setUp(T);
  await connection.sync();
  const reader = await place.database.connect();
  await reader.query("BEGIN; SELECT * FROM t");
  await db.query("ALTER TABLE t ADD c int; UPDATE t SET c = id");
  const syncing = connection.sync();
  await eventually(() => connection.logs.some((line) => line.startsWith("Waiting to alter")));
  expect(await place.rows("t")).toHaveLength(2);
  await reader.close();
  await syncing;
  expect(sorted(await place.rows("t"), "c")).toEqual([[1], [2]]);
});

test("rows and transactions larger than max_allowed_packet arrive, and a value past it names the setting", async () => {
  await mysql.query("SET GLOBAL max_allowed_packet = 1048576");
  const { db, place, connection } = await setUp("CREATE TABLE t (id int PRIMARY KEY, a text, b bytea)");
  try {
    await connection.sync();
    await db.query(`INSERT INTO t VALUES (0, repeat('é''😀', 140000), decode(repeat('00ff27', 340000), 'hex'));
      INSERT INTO t SELECT n, repeat(n || ' ', 20000) FROM generate_series(1, 150) n`);
    await connection.sync();
    const digests = "SELECT id, md5(a) AS a, md5(b) AS b FROM t ORDER BY id";
    expect(await place.query(digests)).toEqual(await db.query(digests));
    await db.query("UPDATE t SET a = repeat('x', 1100000) WHERE id = 1");
    await expect(connection.sync()).rejects.toMatchObject({
      code: "VALUE_TOO_LARGE",
      hint: expect.stringContaining("max_allowed_packet = 2097152"),
    });
  } finally {
    await mysql.query("SET GLOBAL max_allowed_packet = 16777216");
  }
  await connection.sync();
  expect(await place.query("SELECT length(a) AS size FROM t WHERE id = 1")).toEqual([{ size: 1100000 }]);
});

test("an update that leaves a large value out keeps it, and brings its own notes", async () => {
  const { db, place, connection } = await setUp(`CREATE TABLE t (id int PRIMARY KEY, body text, day date, n float8);
    INSERT INTO t VALUES (1, ${TOASTED}, 'infinity', 'NaN')`);
  await connection.sync();
  await db.query("UPDATE t SET day = '0044-03-15 BC', n = 1");
  await connection.sync();
  const [{ body }] = await db.query("SELECT body FROM t");
  const changes = [{ field: "day", change: "NULLED", reason: "DATE_OUT_OF_RANGE", original: "0044-03-15 BC" }];
  expect(pick(await place.rows("t"), "body", "day", "_airbyte_meta")).toEqual([[body, null, { changes }]]);
});

test("a table of many text columns arrives, and one past MySQL's limit is refused by name", async () => {
  const table = (count, type) => `(id int PRIMARY KEY, ${Array.from({ length: count }, (_, n) => `c${n} ${type}`)})`;
  const sql = `CREATE TABLE wide ${table(400, "text DEFAULT 'x'")}; CREATE TABLE wider ${table(1100, "int")}; INSERT INTO wide VALUES (1)`;
  const { place, connection } = await setUp(sql);
  await expect(connection.sync()).rejects.toMatchObject({ code: "TABLE_TOO_WIDE" });
  await connection.choose([{ name: "wide" }]);
  await connection.sync();
  expect(pick(await place.rows("wide"), "c399")).toEqual([["x"]]);
});

test("names that MySQL cannot hold or tell apart are changed, and stay apart", async () => {
  const columns = `id int PRIMARY KEY, "É" int, "é" int, "a " int, "a😀" int, "a_" int, db_row_id int, "a\\" int, "\`?" int`;
  const tables = ['"t "', '"t😀"', `"${"-".repeat(60)}"`, '"#mysql50#t"'];
  const { db, place, connection } = await setUp(tables.map((name) => `CREATE TABLE ${name} (${columns})`).join(";"));
  await connection.sync();
  for (const name of tables)
    await db.query(`INSERT INTO ${name} VALUES (0, 1, 2, 3, 4, 5, 6, 7, 8); UPDATE ${name} SET id = 9`);
  await connection.sync();
  const names = await place.names();
  expect(names).toHaveLength(tables.length);
  for (const name of names) {
    const [row] = await place.rows(name);
    expect(ownColumns(row).map((column) => row[column])).toEqual([9, 1, 2, 3, 4, 5, 6, 7, 8]);
  }
});

test.each([{}, { cdc_deletion_mode: "Soft delete" }])(
  "MySQL's cascades reach a mirror in MySQL (%o)",
  async (settings) => {
    const sql = `CREATE TABLE a (id bigint PRIMARY KEY); INSERT INTO a VALUES (9007199254740993), (9007199254740992);
    CREATE TABLE b (id int PRIMARY KEY, a bigint, FOREIGN KEY (a) REFERENCES a (id) ON DELETE CASCADE);
    CREATE TABLE c (id int PRIMARY KEY, b int, FOREIGN KEY (b) REFERENCES b (id) ON DELETE CASCADE);
    CREATE TABLE d (id int PRIMARY KEY, c int, FOREIGN KEY (c) REFERENCES c (id) ON DELETE SET NULL);
    INSERT INTO b VALUES (1, 9007199254740993), (2, 9007199254740992); INSERT INTO c VALUES (1, 1), (2, 2); INSERT INTO d VALUES (1, 1), (2, 2)`;
    const { db, place, connection } = await setUp(sql, { source: "mysql", settings });
    await connection.sync();
    await db.query("BEGIN; INSERT INTO c VALUES (3, 1); DELETE FROM a WHERE id <> 9007199254740992; COMMIT");
    await connection.sync();
    for (const table of ["b", "c", "d"]) {
      const live = (await place.rows(table)).filter((row) => row._ab_cdc_deleted_at === null);
      expect(sorted(live, "id", "c")).toEqual(sorted(await db.query(`SELECT * FROM ${table}`), "id", "c"));
    }
    expect(connection.logs.filter((line) => line.includes(": copied "))).toHaveLength(4);
  },
);

test("the check gives the statements that mend what is missing, and those are enough", async () => {
  await mysql.query("CREATE USER writer IDENTIFIED BY 'secret'; GRANT SELECT ON shop_copy.* TO writer");
  const settings = { database: "shop_copy", username: "writer", password: "secret" };
  const { db, place, connection } = await setUp(T, { settings });
  const failed = async () => (await createDestination(place).check()).filter(({ status }) => status === "failed");
  const [denied] = await failed();
  expect(denied.message).toContain("lacks INSERT, UPDATE, DELETE, CREATE, ALTER, DROP, CREATE TEMPORARY TABLES");
  await expect(connection.sync()).rejects.toMatchObject({ hint: expect.stringContaining(denied.sql) });
  await mysql.query(`REVOKE SELECT ON shop_copy.* FROM writer; ${denied.sql}`);
  const [missing] = await failed();
  expect(missing.code).toBe("MYSQL_NO_DATABASE");
  await mysql.query(`${missing.sql} SET GLOBAL read_only = ON`);
  expect(await failed().finally(() => mysql.query("SET GLOBAL read_only = OFF"))).toMatchObject([
    { code: "MYSQL_READ_ONLY" },
  ]);
  expect(await failed()).toEqual([]);

  await connection.sync();
  await db.query("ALTER TABLE t RENAME a TO x; UPDATE t SET x = 'x'");
  await connection.sync();
  expect(await mysql.query("SELECT x FROM shop_copy.t")).toEqual([{ x: "x" }, { x: "x" }]);
});
