import { type DatabaseServer, startMariadb } from "@rowtide/testkit";
import { afterAll, beforeAll, expect, test } from "vitest";
import { createReader, isMariadb, rowsOf, Trial } from "./trial.ts";

let server: DatabaseServer;
let mariadb: boolean;

beforeAll(async () => {
  server = await startMariadb({ tls: true, settings: { max_allowed_packet: "64M" } });
  mariadb = await isMariadb(server);
  await createReader(server);
});
afterAll(() => server.stop());

test("a value larger than a packet arrives whole, by copy and by stream", async () => {
  const database = await server.createDatabase();
  await database.query("CREATE TABLE t (id int PRIMARY KEY, v longtext)");
  const trial = new Trial(database);
  await trial.copy();
  await database.query("INSERT INTO t VALUES (1, CONCAT(REPEAT('ab', 9000000), 'z'))");
  const rows = [...rowsOf((await trial.sync()).batches.t!), ...rowsOf((await trial.copy()).t!)];
  expect(rows.map(([, v]) => v === `${"ab".repeat(9_000_000)}z`)).toEqual([true, true]);
});

test("generated, invisible and hidden columns keep every value in its place", async () => {
  const database = await server.createDatabase();
  const hidden = mariadb ? "UNIQUE (note)" : "INDEX ((a + 1))";
  await database.query(`CREATE TABLE t (id int PRIMARY KEY, a int, secret int INVISIBLE, note text,
    twice int AS (a * 2) VIRTUAL, thrice int AS (a * 3) STORED, ${hidden}); ALTER TABLE t ADD z bigint DEFAULT 9`);
  const trial = new Trial(database);
  await trial.copy();
  await database.query("INSERT INTO t (id, a, secret, note) VALUES (1, 2, 3, 'n'); UPDATE t SET a = 5");
  await database.query("UPDATE t SET z = 8");
  expect((await trial.sync()).lines).toEqual([
    "insert t 1|2|3|n|4|6|9",
    "before t 1|2|3|n|4|6|9",
    "update t 1|5|3|n|10|15|9",
    "before t 1|5|3|n|10|15|9",
    "update t 1|5|3|n|10|15|8",
  ]);
  expect(rowsOf((await trial.copy()).t!).join()).toBe("1,5,3,n,10,15,8");
});

test("what cannot be followed exactly says why, and can still be copied", async () => {
  const database = await server.createDatabase();
  await database.query(`CREATE TABLE plain (a int, b int, PRIMARY KEY (b, a)); INSERT INTO plain VALUES (1, 2);
    CREATE TABLE keyless (a int NOT NULL UNIQUE); CREATE VIEW seen AS SELECT a + b AS total FROM plain;
    CREATE TABLE flat (a int) ENGINE = MyISAM`);
  if (mariadb) {
    await database.query(`CREATE TABLE versioned (a int) WITH SYSTEM VERSIONING; CREATE SEQUENCE s;
      SET GLOBAL mysql56_temporal_format = OFF; CREATE TABLE old (a time(2)); INSERT INTO old VALUES ('-1:2:3.4');
      SET GLOBAL mysql56_temporal_format = ON`);
  }
  const trial = new Trial(database);
  const tables = await trial.source.discover();
  expect(Object.fromEntries(tables.map((table) => [table.name, table.captureObstacle?.code ?? table.key]))).toEqual({
    plain: ["b", "a"],
    keyless: [],
    seen: "MYSQL_VIEW",
    flat: "MYSQL_NOT_TRANSACTIONAL",
    ...(mariadb && { old: "MYSQL_UNSUPPORTED_COLUMN", versioned: "MYSQL_SYSTEM_VERSIONED" }),
  });
  const copied = await trial.copy();
  expect([rowsOf(copied.seen!), rowsOf(copied.old ?? [])]).toEqual([[["3"]], mariadb ? [["-01:02:03.4"]] : []]);
});
