import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { eventually, startMariadb, startPostgres } from "@rowtide/testkit";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { newDestination } from "../destinations.ts";
import { connect, createSource, intercepted, numbers, sorted } from "../pipeline.ts";
import { beforeEachRange, startStreaming } from "../streaming.ts";

const servers = {};
beforeAll(async () => {
  [servers.postgres, servers.mysql] = await Promise.all([startPostgres(), startMariadb()]);
});
afterAll(() => Promise.all(Object.values(servers).map((server) => server.stop())));

async function setUp(source, { sql = "", type = "postgres", streams = [], settings = {}, configuration = {} } = {}) {
  const db = await servers[source].createDatabase();
  await db.query(`CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 1), (2, 2); ${sql}`);
  const place = await newDestination(type, servers.postgres);
  const connection = await connect(
    createSource(source, { ...db.configuration, ...configuration }),
    place,
    streams,
    settings,
  );
  const isEqual = async (table, ...columns) => {
    const [landed, rows] = [await place.rows(table), await db.query(`SELECT * FROM ${table}`)];
    expect(String(sorted(landed, ...columns))).toBe(String(sorted(rows, ...columns)));
  };
  return { db, place, connection, isEqual };
}

function readLedgers(folder) {
  const files = readdirSync(folder, { recursive: true }).filter((name) => name.endsWith(".json"));
  return files.map((name) => readFileSync(join(folder, name), "utf8")).join();
}

describe.concurrent.each(["postgres", "mysql"])("an idle connection from %s", (source) => {
  test("moves its checkpoint past the log that the source may free, and reports no lag", async (context) => {
    const { db, place, connection } = await setUp(source, { type: "local-json" });
    const run = startStreaming(connection, context);
    await run.caughtUp();
    await db.query("CREATE TABLE other (id int); INSERT INTO other VALUES (1)");
    if (source === "postgres") {
      const [{ lsn }] = await db.query("SELECT pg_current_wal_lsn() AS lsn");
      const freed =
        "SELECT FROM pg_replication_slots WHERE database = current_database() AND confirmed_flush_lsn >= $1";
      await run.until(async () => (await db.query(freed, [lsn])).length > 0);
    } else {
      await db.query("FLUSH BINARY LOGS");
      const [{ File }] = await db.query("SHOW MASTER STATUS");
      await run.until(() => readLedgers(place.folder).includes(File));
    }
    await run.until(() => expect(run.lag).toEqual({ seconds: 0, bytes: 0 }));
  });
});

describe.each(["postgres", "mysql"])("a continuous sync from %s", (source) => {
  test.each(["postgres", "duckdb"])("into %s passes on changes and DDL, and goes on after a stop", async (type) => {
    const { db, connection, isEqual } = await setUp(source, { type });
    // Reading a DuckDB file in the process that writes it would go around its lock.
    const whenStopped = async (run, rows, ...columns) => {
      await run.until(() => run.progress.get("t").committedRows >= rows);
      await run.stop();
      await isEqual("t", ...columns);
    };
    const first = startStreaming(connection);
    await first.caughtUp();
    await db.query("INSERT INTO t VALUES (3, 3); UPDATE t SET v = 10 WHERE id = 1; DELETE FROM t WHERE id = 2");
    await db.query("ALTER TABLE t RENAME COLUMN v TO w; INSERT INTO t VALUES (4, 4)");
    await whenStopped(first, 6, "id", "w");
    await db.query("INSERT INTO t VALUES (5, 5)");
    await whenStopped(startStreaming(connection), 1, "id", "w");
    expect(connection.schemaChanges.map(({ kind }) => kind)).toContain("column_renamed");
    expect(connection.logs.join()).not.toContain("copied again");
  });

  test("notices DDL that no row follows, a truncate, and a table that comes back", async () => {
    const { db, connection, isEqual } = await setUp(source, { sql: "CREATE TABLE u (id int PRIMARY KEY)" });
    const run = startStreaming(connection);
    await run.caughtUp();
    await db.query("ALTER TABLE t ADD c int NOT NULL DEFAULT 7; DROP TABLE u");
    await run.until(() => isEqual("t", "id", "c"));
    await run.until(() => run.progress.get("u").state === "gone");
    await db.query("TRUNCATE TABLE t; INSERT INTO t VALUES (9, 9, 9)");
    await db.query("CREATE TABLE u (id int PRIMARY KEY); INSERT INTO u VALUES (1)");
    await run.until(() => isEqual("u", "id"));
    await db.query("INSERT INTO u VALUES (2)");
    await run.until(() => isEqual("u", "id"));
    await isEqual("t", "id", "c");
  });

  test("applies nothing in a new layout that awaits review", async () => {
    const { db, place, connection } = await setUp(source, { settings: { schemaPolicy: "disable_connection" } });
    const run = startStreaming(connection);
    await run.caughtUp();
    await db.query("ALTER TABLE t ADD c int; INSERT INTO t VALUES (3, 3, 3)");
    await run.ended;
    expect(run.error).toMatchObject({ code: "SCHEMA_CHANGE_NEEDS_REVIEW" });
    expect(sorted(await place.rows("t"), "id")).toEqual([[1], [2]]);
  });

  test("copies a new stream while the others, and its own changes, go on", async () => {
    const sql = `CREATE TABLE big (id varchar(20) PRIMARY KEY, v int); INSERT INTO big SELECT concat('k', n), n FROM ${numbers(21_000)}`;
    const { db, place, connection, isEqual } = await setUp(source, { sql, streams: [{ name: "t" }] });
    await connection.sync();
    await connection.choose([]);
    let ranges = 0;
    connection.source = beforeEachRange(connection.source, async () => {
      const n = ++ranges;
      await db.query(`UPDATE big SET v = -v WHERE v % 50 = ${n}; DELETE FROM big WHERE v % 50 = ${20 + n};
        UPDATE big SET id = concat('${n % 2 ? "a" : "z"}', id) WHERE v % 500 = ${40 + n}; INSERT INTO t VALUES (${10 + n}, 0)`);
      await eventually(() => isEqual("t", "id"));
      expect(await place.names()).not.toContain("big");
    });
    const run = startStreaming(connection);
    await run.caughtUp();
    expect(ranges).toBeGreaterThan(3);
    await isEqual("big", "id", "v");
  });

  test("copies a full-refresh stream at its own interval, and polls a cursor", async () => {
    const settings = { continuous: { refreshSeconds: 1, pollSeconds: 1 } };
    const streams = [{ name: "t" }, { name: "r", syncMode: "full_refresh_overwrite" }];
    const logged = await setUp(source, { sql: "CREATE TABLE r (v int)", streams, settings });
    const configuration = { replication_method: { method: "Standard" } };
    const polled = await setUp(source, { streams: [{ name: "t", cursorField: "v" }], configuration });
    const runs = [startStreaming(logged.connection), startStreaming(polled.connection)];
    for (const run of runs) await run.caughtUp();
    await logged.db.query("INSERT INTO r VALUES (1); INSERT INTO t VALUES (3, 3)");
    await polled.db.query("INSERT INTO t VALUES (3, 3)");
    await runs[0].until(() => Promise.all([logged.isEqual("r", "v"), logged.isEqual("t", "id")]));
    await runs[1].until(() => polled.isEqual("t", "id"));
  });
});

test("changes go on while a snapshot waits for an open transaction", async () => {
  const sql = "CREATE TABLE u (id int PRIMARY KEY); CREATE TABLE other (id int)";
  const { db, connection, isEqual } = await setUp("postgres", { sql, streams: [{ name: "t" }] });
  await connection.sync();
  await connection.choose([{ name: "t" }, { name: "u" }]);
  const open = await db.connect();
  await open.query("BEGIN; INSERT INTO other VALUES (1)");
  const run = startStreaming(connection);
  await db.query("INSERT INTO t VALUES (3, 3); INSERT INTO u VALUES (1)");
  await run.until(() => isEqual("t", "id"));
  await open.close();
  await run.caughtUp();
  await isEqual("u", "id");
});

test("a table that is dropped at the destination is made anew", async () => {
  const { db, place, connection, isEqual } = await setUp("postgres", { sql: "CREATE TABLE u (id int PRIMARY KEY)" });
  const run = startStreaming(connection);
  await run.caughtUp();
  await place.drop("t");
  await db.query("INSERT INTO t VALUES (3, 3)");
  await run.until(() => isEqual("t", "id"));
});

test("the lag grows while the destination holds a commit up", async () => {
  const { db, connection } = await setUp("postgres");
  let held = null;
  connection.destination = intercepted(connection.destination, (name, call) =>
    name === "commit" && held ? held.then(call) : call(),
  );
  const run = startStreaming(connection);
  await run.caughtUp();
  held = run.until(() => run.lag?.seconds > 0.5 && run.lag.bytes > 0);
  await db.query("INSERT INTO t VALUES (3, 3)");
  await held;
  await run.until(() => run.lag.seconds === 0);
});
