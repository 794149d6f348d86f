import { type DatabaseServer, eventually, startMariadb } from "@rowtide/testkit";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { createReader, isMariadb, rowsOf, startFollowing, Trial } from "./trial.ts";

const T = "CREATE TABLE t (id int PRIMARY KEY, v int)";
const GTIDS = process.env.ROWTIDE_TEST_GTID === "on";
let server: DatabaseServer;
let mariadb: boolean;

beforeAll(async () => {
  const gtids = { gtid_mode: "ON", enforce_gtid_consistency: "ON" };
  // MySQL asks for TLS at sign-in.
  const tls = "ROWTIDE_TEST_MYSQLD" in process.env;
  server = await startMariadb({ tls, settings: GTIDS ? gtids : {} });
  mariadb = await isMariadb(server);
  await createReader(server);
});
afterAll(() => server.stop());

const following = (setup = T, ...tables: string[]) => startFollowing(server, setup, tables);

describe("changes", () => {
  test("arrive once, in commit order, with their old rows and their place in the log", async () => {
    const { database, trial, run } = await following(`${T}; CREATE TABLE n (a int)`);
    const other = await database.connect();
    await other.query("BEGIN; INSERT INTO n VALUES (1), (1)");
    await run("INSERT INTO t VALUES (1, NULL); UPDATE t SET id = 2, v = 5; FLUSH BINARY LOGS; DELETE FROM t");
    await other.query("DELETE FROM n LIMIT 1; COMMIT; TRUNCATE t");
    await other.close();
    const { lines, batches, doubts } = await trial.sync();
    expect(lines).toEqual([
      ...["insert t 1|null", "before t 1|null", "update t 2|5", "delete t 2|5"],
      ...["insert n 1", "insert n 1", "delete n 1", "truncate t"],
    ]);
    expect(doubts).toEqual([]);
    const { time, log } = batches.n![0]!.commits[0]!;
    expect(Math.abs(time / 1000 - Date.now())).toBeLessThan(600_000);
    expect(log).toEqual([trial.position!.file, expect.stringMatching(/^\d+$/)]);
    expect(await trial.sync()).toMatchObject({ lines: [], boundaries: [trial.position] });
  });

  test("stop exactly at the position asked for, and go on from any boundary", async () => {
    const { trial, run } = await following();
    if (GTIDS) await run("SET gtid_next = 'AUTOMATIC:tagged'");
    await run("INSERT INTO t VALUES (1, 1); FLUSH BINARY LOGS");
    const until = await trial.withSession((session) => session.currentPosition());
    await run("INSERT INTO t VALUES (2, 2); FLUSH BINARY LOGS; INSERT INTO t VALUES (3, 3)");
    expect((await trial.sync({ until })).lines).toEqual(["insert t 1|1"]);
    expect(trial.position).toEqual(until);
    const { boundaries } = await trial.sync();
    trial.position = boundaries[0]!;
    expect((await trial.sync()).lines).toEqual(["insert t 3|3"]);
  });

  test("meet the copy with no gap or overlap while the table is written to", async () => {
    const database = await server.createDatabase();
    await database.query(T);
    let written = 0;
    let writing = true;
    const writer = (async () => {
      while (writing) await database.query(`INSERT INTO t VALUES (${++written}, 0)`);
    })();
    const trials = [new Trial(database), new Trial(database), new Trial(database)];
    const copies = await Promise.all(trials.map((trial) => trial.copy()));
    writing = false;
    await writer;
    const synced = await Promise.all(trials.map((trial) => trial.sync()));
    for (const [index, { batches }] of synced.entries()) {
      const ids = rowsOf([...copies[index]!.t!, ...(batches.t ?? [])]).map(([id]) => Number(id));
      expect(ids).toEqual(Array.from({ length: written }, (_, n) => n + 1));
    }
  });

  test("of a large transaction arrive in bounded batches, and so does a copy", async () => {
    const { trial, run } = await following("CREATE TABLE t (v longtext)");
    await run(
      `BEGIN; INSERT INTO t VALUES (REPEAT('x', 20000)); ${"INSERT INTO t SELECT * FROM t;".repeat(11)} COMMIT`,
    );
    const { tables, position } = trial;
    await trial.withSession(async (session) => {
      const snapshot = await session.snapshot(tables, { positioned: true });
      const request = { tables, present: tables, appended: [], from: position!, until: snapshot.position! };
      const sizes = { streamed: [] as number[], copied: [] as number[] };
      for await (const event of session.changes(request)) {
        if (event.kind === "batch") sizes.streamed.push(event.batch.rowCount);
        await run("DO SLEEP(0.05)");
      }
      for await (const batch of snapshot.read(tables[0]!, tables[0]!.columns)) sizes.copied.push(batch.rowCount);
      for (const rows of Object.values(sizes)) {
        expect(rows.reduce((sum, count) => sum + count)).toBe(2048);
        expect(Math.max(...rows)).toBeLessThan(512);
      }
    });
  });

  test("are read from compressed events, and with checksums off", async () => {
    const { after } = await following("CREATE TABLE t (id int PRIMARY KEY, v text)");
    const compress = (on: number) =>
      mariadb ? `SET GLOBAL log_bin_compress = ${on}` : `SET binlog_transaction_compression = ${on}`;
    const long = "ab".repeat(30_000);
    const { lines } = await after(`${compress(1)}; INSERT INTO t VALUES (1, '${long}');
      SET GLOBAL binlog_checksum = NONE; BEGIN; UPDATE t SET id = 2; UPDATE t SET id = 3; DELETE FROM t; COMMIT;
      TRUNCATE /* ${long} */ t; SET GLOBAL binlog_checksum = CRC32; ${compress(0)}; INSERT INTO t VALUES (4, 'ab')`);
    expect(lines.map((line) => line.replace(long, "long"))).toEqual([
      ...["insert t 1|long", "before t 1|long", "update t 2|long", "before t 2|long", "update t 3|long"],
      ...["delete t 3|long", "truncate t", "insert t 4|ab"],
    ]);
  });

  test("keep any name a name, whatever the client's character set and SQL mode", async () => {
    const { after } = await following('CREATE TABLE `é ?.``"x` (`a?``` int PRIMARY KEY)');
    const { lines } = await after(`INSERT INTO \`é ?.\`\`"x\` VALUES (1); SET NAMES latin1, sql_mode = 'ANSI_QUOTES';
      SET @s = CONCAT('TRUNCATE "', _latin1 x'e9', ' ?.\`""x"'); PREPARE s FROM @s; EXECUTE s`);
    expect(lines).toEqual(['insert é ?.`"x 1', 'truncate é ?.`"x']);
  });
});

describe("what the binlog holds in another form", () => {
  test("a partial image has absent cells, which is a gap where whole rows are needed", async () => {
    const { trial, run, after } = await following(
      "CREATE TABLE t (id int PRIMARY KEY, a int, b int DEFAULT 4); INSERT INTO t VALUES (1, 1, 1)",
    );
    const start = trial.position;
    await run("SET binlog_row_image = MINIMAL; UPDATE t SET a = 2");
    expect(await trial.sync()).toMatchObject({ lines: [], doubts: ["t gap"] });
    trial.position = start;
    expect((await trial.sync({ mirror: true })).lines).toEqual(["before t 1|absent|absent", "update t 1|2|absent"]);
    expect((await after("INSERT INTO t (id) VALUES (2)", { mirror: true })).doubts).toEqual(["t gap"]);
  });

  test("a statement logged in place of its rows is a gap", async () => {
    const { after, database } = await following(`${T}; CREATE TABLE u (id int)`);
    const elsewhere = await server.createDatabase();
    await elsewhere.query(`${T}; SET binlog_format = STATEMENT; INSERT INTO t VALUES (1, 1)`);
    expect((await after("DO 1")).doubts).toEqual([]);
    await elsewhere.query(`INSERT INTO ${database.name}.t VALUES (1, 1)`);
    expect((await after("DO 1")).doubts).toEqual(["t gap", "u unlogged"]);
  });

  test("rows undone by a savepoint never pass for committed", async () => {
    const { after } = await following(`${T}; CREATE TABLE flat (a int) ENGINE = MyISAM`);
    const undo = (id: number, also: string) => `BEGIN; INSERT INTO t VALUES (${id}, 0); SAVEPOINT s;
      INSERT INTO t VALUES (9, 9); ${also} ROLLBACK TO s; COMMIT`;
    expect(await after(undo(1, ""))).toMatchObject({ lines: ["insert t 1|0"], doubts: [] });
    // Only MariaDB leaves the undone row in its binlog. With GTIDs, MySQL refuses such a transaction.
    const mixed = mariadb ? { doubts: ["t gap"] } : { lines: ["insert t 2|0"], doubts: [] };
    if (!GTIDS) expect(await after(undo(2, "INSERT INTO flat VALUES (1);"))).toMatchObject(mixed);
  });

  test("an XA transaction's rows arrive when it commits, also in a later sync", async () => {
    const { after, trial, run } = await following();
    const xa = (id: number) => `XA START 'x${id}'; INSERT INTO t VALUES (${id}, 0); XA END 'x${id}';`;
    const decided = await after(`${xa(1)} XA PREPARE 'x1'; XA ROLLBACK 'x1'; ${xa(2)} XA PREPARE 'x2'; XA COMMIT 'x2';
      ${xa(3)} XA COMMIT 'x3' ONE PHASE; ${xa(4)} XA PREPARE 'x4'`);
    expect(decided).toMatchObject({ lines: ["insert t 2|0", "insert t 3|0"], doubts: [] });
    expect(await after("XA COMMIT 'x4'")).toMatchObject({ lines: ["insert t 4|0"], doubts: [] });
    expect(trial.position).not.toHaveProperty("prepared");

    await run(`${xa(5)} XA PREPARE 'x5'`);
    trial.position = await trial.withSession((session) => session.currentPosition());
    expect((await after("XA COMMIT 'x5'")).doubts).toEqual(["t gap"]);
  });
});

test("DDL after a snapshot fails its copy, and on MySQL need not wait for tables that are done", async () => {
  const { trial, run } = await following(`${T}; CREATE TABLE u (a int)`);
  await trial.withSession(async (session) => {
    const snapshot = await session.snapshot(trial.tables, { positioned: true });
    const read = async (index: number) => {
      const table = snapshot.tables[index]!;
      for await (const _ of snapshot.read(table, table.columns));
    };
    await read(0);
    if (!mariadb) await run("SET lock_wait_timeout = 20; ALTER TABLE t ADD z int");
    await run("ALTER TABLE u ADD z int");
    await expect(read(1)).rejects.toMatchObject({ code: "MYSQL_TABLE_CHANGED", retryable: true });
  });
});

test("a server without TLS is refused when TLS is required, and otherwise sees no failed handshake", async ({
  skip,
}) => {
  const [tls] = await server.query("SHOW VARIABLES LIKE 'have_ssl'");
  skip(tls?.Value !== "DISABLED", "this server makes a certificate of its own");
  const aborted = () => server.query("SHOW GLOBAL STATUS LIKE 'Aborted_connects'");
  const before = await aborted();
  await following();
  expect(await aborted()).toEqual(before);
  const { source } = new Trial(await server.createDatabase(), { ssl_mode: { mode: "required" } });
  expect(await source.check()).toMatchObject([{ status: "failed", code: "MYSQL_TLS_FAILED" }]);
});

test("a cancelled job stops waiting, and a killed session is a fault that can pass", async () => {
  const { trial, database, run } = await following();
  const waiting = () =>
    eventually(async () => {
      const sql = "SELECT ID FROM information_schema.PROCESSLIST WHERE USER = 'reader' AND STATE LIKE 'Waiting for%'";
      return (await run(sql))[0]?.ID ?? false;
    });
  const locker = await database.connect();
  const readLocked = (signal?: AbortSignal) =>
    trial
      .withSession(async (session) => {
        const snapshot = await session.snapshot(trial.tables, { positioned: false });
        await locker.query("LOCK TABLES t WRITE");
        for await (const _ of snapshot.read(trial.tables[0]!, []));
      }, signal)
      .catch((error) => error);

  const killed = readLocked();
  await run(`KILL ${await waiting()}`);
  expect(await killed).toMatchObject({ name: "RowtideError", retryable: true });
  await locker.query("UNLOCK TABLES");

  const job = new AbortController();
  const cancelled = readLocked(job.signal);
  await waiting();
  job.abort("cancelled");
  expect(await cancelled).toBe("cancelled");
  await locker.close();
});

test("the binlog continues across a restart of the server, also with another id", async () => {
  const { run, after } = await following();
  await run("INSERT INTO t VALUES (1, 1)");
  await server.restart({ server_id: 2 });
  expect(await after("INSERT INTO t VALUES (2, 2)")).toMatchObject({ lines: ["insert t 1|1", "insert t 2|2"] });
});

test("a purged or reset binlog, and another server, are told from one that continues", async () => {
  const { trial, run } = await following();
  const continuity = (from = trial.position) => trial.withSession((session) => session.follow([], from));
  expect(await continuity({ ...trial.position!, server: "another", host: "elsewhere" })).toMatchObject({
    state: "foreign",
  });
  await run("FLUSH BINARY LOGS");
  expect(await continuity()).toEqual({ state: "intact" });
  const newest = (await run("SHOW BINARY LOGS")).at(-1)!.Log_name;
  // A file is purged only once no dump thread lingers on it and its transactions are on disk.
  await eventually(async () => (await run(`PURGE BINARY LOGS TO '${newest}'; SHOW BINARY LOGS`)).length === 1);
  expect(await continuity()).toMatchObject({ state: "lost", reason: expect.stringContaining("purged") });

  const reset = () => eventually(() => run(mariadb ? "RESET MASTER" : "RESET BINARY LOGS AND GTIDS"));
  await reset();
  await trial.copy();
  await reset();
  await run("INSERT INTO t VALUES (1, 1)");
  expect(await continuity()).toMatchObject({ state: "lost", reason: expect.stringContaining("reset") });
});
