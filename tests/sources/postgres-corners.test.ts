import { PostgresConnection, withConnection } from "@rowtide/postgres";
import { expect, test } from "vitest";
import { newDestination } from "../destinations.ts";
import { postgres, setUp } from "../from-postgres.ts";
import { connect, createSource, intercepted, TOASTED } from "../pipeline.ts";

test("large values that are read late come in batches of bounded size", async () => {
  const { db, place, connection } = await setUp(
    "local-json",
    `CREATE TABLE t (id int PRIMARY KEY, body text, n int); ALTER TABLE t ALTER body SET STORAGE EXTERNAL;
     INSERT INTO t SELECT id, id || repeat('x', 100000), 0 FROM generate_series(1, 400) id`,
  );
  await connection.sync();
  await db.query("UPDATE t SET n = 1, id = CASE id % 3 WHEN 0 THEN -id ELSE id END");
  const totals = [0];
  await connection.sync({ onProgress: ({ bytes }) => totals.push(bytes) });
  expect(totals.at(-1)).toBeGreaterThan(12_000_000);
  expect(Math.max(...totals.slice(1).map((total, index) => total - totals[index]))).toBeLessThan(12_000_000);
  const updated = (await place.rows("t")).filter((row) => row.n === 1);
  expect(updated.map((row) => row.body === Math.abs(row.id) + "x".repeat(100_000))).toEqual(Array(400).fill(true));
});

test("a column that is not selected is not read late", async () => {
  const { db, place, connection } = await setUp(
    "local-json",
    `CREATE TABLE t (id int PRIMARY KEY, secret text, n int); INSERT INTO t VALUES (1, ${TOASTED}, 0)`,
    [{ name: "t", selectedFields: ["id", "n"] }],
  );
  await connection.sync();
  await db.query("UPDATE t SET n = 1");
  await connection.sync();
  expect((await place.rows("t"))[1]).toMatchObject({ n: 1, _airbyte_meta: null });
});

test("old keys of a partitioned table are not taken for whole rows once its identity has become FULL", async () => {
  const { db, place, connection } = await setUp(
    "postgres",
    `CREATE TABLE t (id int PRIMARY KEY, body text) PARTITION BY RANGE (id); CREATE TABLE rest PARTITION OF t DEFAULT;
     INSERT INTO t VALUES (1, ${TOASTED})`,
  );
  await connection.sync();
  await db.query("UPDATE t SET id = 2");
  await db.query("ALTER TABLE rest REPLICA IDENTITY FULL");
  await connection.sync();
  expect(await place.query("SELECT id, length(body) FROM t")).toEqual([{ id: 2, length: 16000 }]);
});

test("a table that becomes a partition is parked, since its changes now go by its parent's name", async () => {
  const { db, place, connection } = await setUp(
    "postgres",
    "CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE parent (id int PRIMARY KEY) PARTITION BY RANGE (id)",
  );
  await connection.sync();
  await db.query("ALTER TABLE parent ATTACH PARTITION t DEFAULT; INSERT INTO t VALUES (1)");
  await expect(connection.sync()).rejects.toMatchObject({ code: "PG_IS_PARTITION" });
  expect(await place.rows("parent")).toHaveLength(1);
  await connection.choose([]);
  expect(await connection.sync()).toBe(0);
});

test("a refresh gets an append stream past a change that cannot be read", async () => {
  await postgres.query("CREATE DATABASE bytes TEMPLATE template0 ENCODING 'WIN1252' LOCALE 'C'");
  const configuration = { ...(await postgres.createDatabase()).configuration, database: "bytes" };
  const run = (sql) => withConnection({ ...configuration, ssl_mode: { mode: "disable" } }, {}, (db) => db.run(sql));
  await run("CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a')");
  const place = await newDestination("local-json");
  const connection = await connect(createSource("postgres", configuration), place);
  await connection.sync();
  // This byte stands for no character.
  await run("UPDATE t SET v = E'caf\\x81'");
  await expect(connection.sync()).rejects.toMatchObject({ code: "PG_ENCODING", retryable: false });
  await expect(connection.sync({ type: "refresh" })).rejects.toMatchObject({ code: "PG_ENCODING" });
  await run("UPDATE t SET v = 'café'");
  await connection.sync({ type: "refresh" });
  expect((await place.rows("t")).map((row) => row.v)).toEqual(["a", "café"]);
  expect(connection.logs.join()).toContain("changes of public.t since the last sync are skipped");
});

test.each(["DROP TABLE t", "ALTER TABLE t DROP v"])("%s between snapshot and copy is tried again", async (change) => {
  const { db, connection } = await setUp("local-json", "CREATE TABLE t (id int PRIMARY KEY, v text)");
  const { destination } = connection;
  connection.destination = intercepted(destination, (name, call) =>
    name === "stage" ? db.query(change).then(call) : call(),
  );
  await expect(connection.sync()).rejects.toMatchObject({ code: "PG_TABLE_REWRITTEN", retryable: true });
  connection.destination = destination;
  expect(await connection.sync()).toBe(0);
});

test("an attempt that ends late leaves the slot's next reader alone", async () => {
  const { db, connection } = await setUp("local-json", "CREATE TABLE t (id int PRIMARY KEY)");
  await connection.sync();
  const { source, reader } = connection;
  const context = { signal: new AbortController().signal, log: { info() {}, warn() {} } };
  const stale = await source.open(reader, context);
  await stale.acknowledge(await stale.currentPosition());
  const { slot } = await source.logStatus(reader);
  const next = await PostgresConnection.open(
    { ...db.configuration, ssl_mode: { mode: "disable" } },
    { replication: true },
  );
  const start = `START_REPLICATION SLOT ${slot} LOGICAL 0/0 (proto_version '1', publication_names '${slot}')`;
  await new Promise((resolve) => next.copyOut(start, { message: resolve }).catch(() => {}));
  await stale.close();
  const readers = await db.query("SELECT active_pid FROM pg_replication_slots WHERE slot_name = $1", [slot]);
  await next.close();
  expect(readers).toEqual([{ active_pid: next.processId }]);
});

test("the rows of a partition that came and went between two syncs do not stay in the mirror", async () => {
  const { db, place, connection } = await setUp(
    "postgres",
    `CREATE TABLE t (id int PRIMARY KEY) PARTITION BY LIST (id); CREATE TABLE one PARTITION OF t FOR VALUES IN (1)`,
  );
  await connection.sync();
  await db.query("CREATE TABLE two PARTITION OF t FOR VALUES IN (2); INSERT INTO t VALUES (1), (2)");
  await db.query("DROP TABLE two");
  await connection.sync();
  expect(await place.query("SELECT id FROM t")).toEqual([{ id: 1 }]);
});

test("rows that were loaded while a table was unlogged reach the mirror", async () => {
  const { db, place, connection } = await setUp(
    "postgres",
    "CREATE TABLE t (id int PRIMARY KEY); CREATE PUBLICATION everything FOR ALL TABLES",
  );
  connection.source = createSource("postgres", {
    ...db.configuration,
    replication_method: { publication: "everything" },
  });
  await connection.sync();
  await db.query("ALTER TABLE t SET UNLOGGED; INSERT INTO t VALUES (1); ALTER TABLE t SET LOGGED");
  await connection.sync();
  expect(await place.query("SELECT id FROM t")).toEqual([{ id: 1 }]);
});

test("a row appended between two changes of layout has its generated column", async () => {
  const { db, place, connection } = await setUp(
    "local-json",
    "CREATE TABLE t (id int PRIMARY KEY, twice int GENERATED ALWAYS AS (id * 2) STORED)",
  );
  await connection.sync();
  await db.query("ALTER TABLE t ADD a int; INSERT INTO t (id, a) VALUES (1, 5); ALTER TABLE t ADD b int");
  await connection.sync();
  expect(await place.rows("t")).toMatchObject([{ id: 1, a: 5, twice: 2 }]);
});
