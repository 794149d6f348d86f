import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type DatabaseServer, eventually, startMariadb, startPostgres } from "@rowtide/testkit";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { newDestination } from "../../../../tests/destinations.ts";
import { APPEND, connect, intercepted, MIRROR, pick, sorted } from "../../../../tests/pipeline.ts";
import { createReader, isMariadb, Trial } from "./trial.ts";

const T = "CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 1)";
let server: DatabaseServer;
let postgres: DatabaseServer;
let mariadb: boolean;

beforeAll(async () => {
  [server, postgres] = await Promise.all([startMariadb(), startPostgres()]);
  mariadb = await isMariadb(server);
  await createReader(server);
});
afterAll(() => Promise.all([server.stop(), postgres.stop()]));

const ROUTES = {
  mirror: ["postgres", MIRROR, {}],
  "soft delete": ["duckdb", MIRROR, { cdc_deletion_mode: "Soft delete" }],
  append: ["local-json", APPEND, {}],
} as const;

/** A connection, as the documented user, that has made its first copy. */
async function synced(route: keyof typeof ROUTES, setup = T, streams: object[] = [{ name: "t" }]) {
  const [type, syncMode, settings] = ROUTES[route];
  const database = await server.createDatabase();
  await database.query(setup);
  const place = await newDestination(type, postgres, settings);
  const chosen = streams.map((stream) => ({ ...stream, syncMode }));
  const connection = await connect(new Trial(database).source, place, chosen);
  await connection.sync();
  const after = async (sql: string) => {
    await database.query(sql);
    connection.logs.length = 0;
    return connection.sync();
  };
  const expectEqual = async (name = "t") => {
    const rows = await database.query(`SELECT * FROM ${name}`);
    const fields = Object.keys(rows[0]!);
    const landed = (await place.rows(name)).filter((row) => row._ab_cdc_deleted_at === null);
    expect(sorted(landed, ...fields)).toEqual(sorted(rows, ...fields));
  };
  const copiedAgain = () => connection.logs.flatMap((line) => /\.(\w+) is copied again/.exec(line)?.[1] ?? []);
  return { database, place, connection, after, expectEqual, copiedAgain };
}

describe.each(["mirror", "soft delete"] as const)("a %s", (route) => {
  test("equals its table after each kind of DDL, and is copied again only if rows or the key changed", async () => {
    const { after, expectEqual, copiedAgain } = await synced(route);
    for (const [copies, sql] of [
      [
        true,
        "INSERT INTO t VALUES (2, 2); ALTER TABLE t ADD a int NOT NULL DEFAULT 7 FIRST; UPDATE t SET v = 5 LIMIT 1",
      ],
      [false, "ALTER TABLE t RENAME COLUMN v TO w; INSERT INTO t VALUES (3, 3, 3); ALTER TABLE t MODIFY a int AFTER w"],
      [false, "ALTER TABLE t CHANGE a w int, CHANGE w a int; INSERT INTO t VALUES (4, 5, 6); ALTER TABLE t ADD b text"],
      [
        false,
        "ALTER TABLE t DROP a, DROP b, ADD a int; RENAME TABLE t TO u; UPDATE u SET w = 1 LIMIT 1; RENAME TABLE u TO t",
      ],
      [true, "ALTER TABLE t DROP PRIMARY KEY, ADD PRIMARY KEY (w, id); UPDATE t SET w = 8 LIMIT 1"],
      [true, "CREATE TABLE n LIKE t; INSERT INTO n SELECT id, 9, 9 FROM t LIMIT 2; RENAME TABLE t TO o, n TO t"],
      [true, "DROP TABLE t; CREATE TABLE t (id int PRIMARY KEY, w int); INSERT INTO t VALUES (5, 5)"],
    ] as const) {
      await after(sql);
      expect(copiedAgain(), sql).toEqual(copies ? ["t"] : []);
      await expectEqual();
      await after("UPDATE t SET id = id + 10");
      expect(copiedAgain()).toEqual([]);
      await expectEqual();
    }
    await after("DROP TABLE t");
    await after("CREATE TABLE t (id int PRIMARY KEY, z text); INSERT INTO t VALUES (6, 'six')");
    await after("TRUNCATE t; INSERT INTO t VALUES (7, 'seven')");
    await expectEqual();
  });

  test("tells keys apart by their bytes, and needs none", async () => {
    const { after, expectEqual } = await synced(
      route,
      `CREATE TABLE t (id varchar(5) PRIMARY KEY, v int); CREATE TABLE u (id varchar(5) UNIQUE, v int);
       INSERT INTO t VALUES ('a', 1), ('b', 2); INSERT INTO u VALUES ('a', 1), (NULL, 2), (NULL, 2)`,
      [{ name: "t" }, { name: "u" }],
    );
    await after(`UPDATE t SET id = 'A' WHERE id = 'a'; REPLACE INTO t VALUES ('B', 3); REPLACE INTO u VALUES ('A', 4);
      UPDATE u SET v = 5 WHERE id IS NULL LIMIT 1`);
    await expectEqual("t");
    await expectEqual("u");
  });

  test("follows composite and prefix keys as they change, and equal rows of a table with none", async () => {
    const { after, expectEqual, copiedAgain } = await synced(
      route,
      `CREATE TABLE t (a date, b varchar(3), v int, PRIMARY KEY (b, a)); CREATE TABLE u (id text, v int, PRIMARY KEY (id(3)));
       CREATE TABLE w (f double, s char(2)); INSERT INTO t VALUES ('2024-01-01', 'x', 1), ('2024-01-02', 'x', 2);
       INSERT INTO u VALUES ('abcd', 1), ('abd', 2); INSERT INTO w VALUES (0.1, 'a'), (0.1, 'a'), (0.1, 'A'), (NULL, NULL)`,
      [{ name: "t" }, { name: "u" }, { name: "w" }],
    );
    await after(`UPDATE t SET a = a + INTERVAL 1 DAY ORDER BY a DESC; UPDATE t SET b = 'x ' WHERE v = 1;
      INSERT INTO t VALUES ('2024-01-03', 'X', 0) ON DUPLICATE KEY UPDATE b = 'X', v = 3;
      UPDATE u SET id = 'abce' WHERE v = 1; REPLACE INTO u VALUES ('ABDX', 3); INSERT INTO w SELECT * FROM w;
      DELETE FROM w WHERE s = 'a' LIMIT 3; UPDATE w SET f = 2 WHERE f IS NULL LIMIT 1`);
    expect(copiedAgain()).toEqual([]);
    for (const name of ["t", "u", "w"]) await expectEqual(name);
  });
});

test.each([
  ["cp1250", "'ž?'", "x'9e81'"],
  ["cp932", "'髙'", "x'eee0'"],
  ["sjis", "x'5c'", "x'815f'"],
])(
  "a %s key that is the same as another in Unicode stops a mirror, by log and by copy",
  async (charset, usual, odd) => {
    const setup = `CREATE TABLE t (id char(3) COLLATE ${charset}_bin PRIMARY KEY); INSERT INTO t VALUES (${usual})`;
    const { after, expectEqual, connection } = await synced("mirror", setup);
    await expectEqual();
    const refusal = { code: "KEY_NOT_STORABLE", message: expect.stringContaining("NOT_EXACT_IN_UNICODE") };
    // The later change must not hide the earlier.
    await expect(after(`DELETE FROM t; INSERT INTO t VALUES (${odd}), (${usual})`)).rejects.toMatchObject(refusal);
    await expect(connection.sync({ type: "refresh" })).rejects.toMatchObject(refusal);
  },
);

test("a mirror equals its table whatever a session makes of the binlog", async () => {
  const { after, expectEqual, copiedAgain } = await synced("mirror", `${T}; ALTER TABLE t ADD w int DEFAULT 7`);
  for (const [copies, sql] of [
    [false, "INSERT INTO t (id) VALUES (2); TRUNCATE t; INSERT INTO t (id) VALUES (3)"],
    [false, "XA START 'x'; INSERT INTO t (id) VALUES (9); XA END 'x'; XA PREPARE 'x'; XA ROLLBACK 'x'"],
    [false, "SET binlog_row_image = MINIMAL; UPDATE t SET v = 2"],
    [true, "SET binlog_format = STATEMENT; UPDATE t SET v = 1"],
  ] as const) {
    await after(sql);
    expect(copiedAgain(), sql).toEqual(copies ? ["t"] : []);
    await expectEqual();
  }
});

test("streams follow their table to a new name, and take on the table that then gets the old one", async () => {
  const [mirror, append] = [await synced("mirror"), await synced("append")];
  const both = (sql: string) => Promise.all([mirror.after(sql), append.after(sql)]);
  await both(
    "RENAME TABLE t TO u; INSERT INTO u VALUES (2, 2); ALTER TABLE u RENAME TO w; INSERT INTO w VALUES (3, 3)",
  );
  await both("UPDATE w SET v = 4 WHERE id = 1");
  expect(sorted(await mirror.place.rows("t"), "id", "v")).toEqual([
    [1, 4],
    [2, 2],
    [3, 3],
  ]);
  expect(mirror.connection.logs.join()).not.toContain("copied");
  await both("DELETE FROM w WHERE id = 2; CREATE TABLE t LIKE w; INSERT INTO t VALUES (5, 5)");
  await both(
    "CREATE TABLE n LIKE t; INSERT INTO n VALUES (6, 6); INSERT INTO t VALUES (7, 7); RENAME TABLE t TO o, n TO t",
  );
  await both("INSERT INTO t VALUES (8, 8)");
  await mirror.expectEqual();
  expect(pick(await append.place.rows("t"), "id").flat()).toEqual([1, 2, 3, 1, 2, 5, 7, 6, 8]);
});

test("DDL that commits while a sync runs is followed by the next one", async () => {
  const { database, connection, after, expectEqual } = await synced("mirror");
  const { destination } = connection;
  connection.destination = intercepted(destination, (name, call) =>
    name === "merge"
      ? database.query("ALTER TABLE t ADD a int DEFAULT 7 FIRST; UPDATE t SET v = 3").then(call)
      : call(),
  );
  await after("INSERT INTO t VALUES (2, 2)");
  expect(await database.query("SELECT a FROM t")).toHaveLength(2);
  connection.destination = destination;
  await connection.sync();
  await expectEqual();
});

test("an append stream keeps to its selected fields as columns come and go over several syncs", async () => {
  const { after, place } = await synced("append", T, [{ name: "t", selectedFields: ["id", "v"] }]);
  await after("ALTER TABLE t ADD secret int FIRST; INSERT INTO t VALUES (9, 2, 2)");
  await after("INSERT INTO t VALUES (9, 3, 3); ALTER TABLE t MODIFY secret int AFTER id");
  await after("INSERT INTO t VALUES (4, 9, 4); CREATE TABLE n LIKE t; RENAME TABLE t TO o, n TO t");
  await after("INSERT INTO t VALUES (5, 9, 5); ALTER TABLE t DROP secret; INSERT INTO t VALUES (6, 6)");
  expect(pick(await place.rows("t"), "id", "v", "secret")).toEqual([1, 2, 3, 4, 5, 6].map((n) => [n, n, undefined]));
});

test("selected fields may have names that the stream has yet to read of in the binlog", async () => {
  const setup = "CREATE TABLE t (id int PRIMARY KEY, v int, w int); INSERT INTO t VALUES (1, 1, 9)";
  const { database, connection, place } = await synced("append", setup, [
    { name: "t", selectedFields: ["id", "v", "w"] },
  ]);
  await database.query(`INSERT INTO t VALUES (2, 2, 9); ALTER TABLE t RENAME COLUMN v TO x; INSERT INTO t VALUES (3, 3, 9);
    ALTER TABLE t CHANGE x y int AFTER secret, RENAME COLUMN w TO secret; INSERT INTO t VALUES (4, 9, 4)`);
  await connection.choose([{ name: "t", syncMode: APPEND, selectedFields: ["id", "y"] }]);
  await connection.sync();
  const values = (await place.rows("t")).map((row) => Object.entries(row).filter(([name]) => !/^(_|id)/.test(name)));
  expect(values.slice(1)).toEqual([[["v", 2]], [["x", 3]], [["y", 4]]]);
});

test("an append stream follows a migration that adds a column, fills it and then constrains it", async () => {
  const { after, place } = await synced("append", `${T}; CREATE TABLE kinds (name varchar(9) PRIMARY KEY)`);
  await after(`INSERT INTO kinds VALUES ('é'); ALTER TABLE t ADD kind varchar(9) NULL AFTER id; UPDATE t SET kind = 'é';
    ALTER TABLE t MODIFY kind VARCHAR(9) NOT NULL DEFAULT ''; UPDATE t SET v = -2;
    ALTER TABLE t ADD FOREIGN KEY (kind) REFERENCES kinds (name) ON DELETE CASCADE; UPDATE t SET v = 3;
    ALTER TABLE t CHANGE v v bigint; UPDATE t SET v = 5000000000; ALTER TABLE t ADD z int`);
  expect(pick(await place.rows("t"), "kind", "v").slice(1)).toEqual([1, -2, 3, 5e9].map((v) => ["é", v]));

  await after(`ALTER TABLE t ADD n int; UPDATE t SET n = -1; ALTER TABLE t MODIFY n bigint FIRST; DELETE FROM t;
    ALTER TABLE t MODIFY n int unsigned; INSERT INTO t SET id = 2, kind = 'é', n = 4294967295; ALTER TABLE t DROP n`);
  expect(pick(await place.rows("t"), "n").slice(5)).toEqual([[-1], [-1], [4294967295]]);
});

test("a mirror is copied again for a cascade, but not for DDL that cannot reach its rows", async () => {
  const { after, expectEqual, copiedAgain } = await synced(
    "mirror",
    `CREATE TABLE p (id int PRIMARY KEY, name varchar(5)); INSERT INTO p VALUES (1, 'a'), (2, 'b');
     CREATE TABLE t (id int PRIMARY KEY, p int, q int, FOREIGN KEY (p) REFERENCES p (id) ON DELETE SET NULL);
     INSERT INTO t VALUES (1, 1, 2), (2, 2, 2)`,
  );
  await after(`ALTER TABLE p MODIFY name varchar(50); ALTER TABLE t ADD CONSTRAINT k FOREIGN KEY (q) REFERENCES p (id);
    ALTER TABLE t DROP FOREIGN KEY k`);
  expect(copiedAgain()).toEqual([]);
  await after("DELETE FROM p WHERE id = 1");
  await expectEqual();
  await after(`ALTER TABLE t ADD CONSTRAINT k FOREIGN KEY (q) REFERENCES p (id) ON UPDATE CASCADE;
    UPDATE t SET p = NULL; UPDATE p SET id = 3; ALTER TABLE t DROP FOREIGN KEY k`);
  expect(copiedAgain()).toContain("t");
  await expectEqual();
});

/** For tests that count on the binlog holding a row's own bytes. */
async function logPlainly(database) {
  if (!mariadb) await database.query("SET binlog_transaction_compression = OFF");
}

test.each([
  ["a changed byte", (file: Buffer) => file.fill(7, file.indexOf("marker"), file.indexOf("marker") + 1)],
  ["a file cut short", (file: Buffer) => file.subarray(0, file.indexOf("marker"))],
])("after %s in the binlog a mirror mends itself, and a refresh mends an append stream", async (_, damage) => {
  const setup = "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a')";
  const [mirror, append] = [await synced("mirror", setup), await synced("append", setup)];
  for (const { database } of [mirror, append]) await logPlainly(database);
  const [{ folder }] = await server.query("FLUSH BINARY LOGS; SELECT @@datadir AS folder");
  const path = join(folder, (await server.query("SHOW BINARY LOGS")).at(-1)!.Log_name);
  for (const { database } of [mirror, append]) await database.query("INSERT INTO t VALUES (2, concat('mark', 'er'))");
  await server.query("FLUSH BINARY LOGS");
  writeFileSync(path, damage(readFileSync(path)));

  await mirror.connection.sync();
  await mirror.expectEqual();
  await expect(append.connection.sync()).rejects.toMatchObject({ code: "LOG_GAP" });
  await append.connection.sync({ type: "refresh" });
  await append.after("INSERT INTO t VALUES (3, 'c')");
  expect(pick(await append.place.rows("t"), "id").flat()).toEqual([1, 1, 2, 3]);
});

test("a sync that loses its binlog reader in a large transaction is tried again, and doubles nothing", async () => {
  const { database, connection, after, place } = await synced("append", "CREATE TABLE t (v mediumtext)");
  const { destination } = connection;
  await logPlainly(database);
  const killReaders = async () => {
    const sql = "SELECT ID FROM information_schema.PROCESSLIST WHERE COMMAND = 'Binlog Dump'";
    for (const { ID } of await database.query(sql)) await database.query(`KILL ${ID}`).catch(() => "it has left");
  };
  connection.destination = intercepted(destination, (name, call) =>
    name === "append" ? killReaders().then(call) : call(),
  );
  const doubling = "INSERT INTO t SELECT * FROM t;".repeat(6);
  const broken = after(`BEGIN; INSERT INTO t VALUES (REPEAT('x', 1000000)); ${doubling} COMMIT`);
  await expect(broken).rejects.toMatchObject({ retryable: true });
  connection.destination = destination;
  await connection.sync();
  expect(place.lines("t").length).toBe(64);
});

test("a binlog that is reset right after a sync is not taken for the same one", async () => {
  const { database, connection, after, expectEqual } = await synced("mirror");
  const reset = () => eventually(() => server.query(mariadb ? "RESET MASTER" : "RESET BINARY LOGS AND GTIDS"));
  await eventually(() => Date.now() % 1000 < 100);
  await reset();
  await database.query("INSERT INTO t VALUES (2, 2)");
  await connection.sync();
  await reset();
  // The new file reaches the stored offset with one transaction of the same size.
  await after("INSERT INTO t VALUES (3, 3)");
  await expectEqual();

  await after(`${"FLUSH BINARY LOGS; ".repeat(5)} DELETE FROM t WHERE id = 1`);
  await reset();
  await after("INSERT INTO t VALUES (9, 9)");
  await expectEqual();
});

test("after a purge a mirror is copied again, and an append stream stops until it is refreshed", async () => {
  const [mirror, append] = [await synced("mirror"), await synced("append")];
  await mirror.database.query("UPDATE t SET id = 2; FLUSH BINARY LOGS");
  const newest = (await server.query("SHOW BINARY LOGS")).at(-1)!.Log_name;
  await eventually(async () => (await server.query(`PURGE BINARY LOGS TO '${newest}'; SHOW BINARY LOGS`)).length === 1);
  await mirror.connection.sync();
  await mirror.expectEqual();
  await expect(append.connection.sync()).rejects.toMatchObject({ code: "LOG_LOST" });
  await append.connection.sync({ type: "refresh" });
  expect(await append.after("INSERT INTO t VALUES (2, 2)")).toBe(1);
});
