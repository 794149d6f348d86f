import { setTimeout as sleep } from "node:timers/promises";
import { BATCH_BYTES } from "@rowtide/core";
import { type DatabaseServer, eventually, startPostgres } from "@rowtide/testkit";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { newDestination } from "../destinations.ts";
import { APPEND, connect, createSource, intercepted, MIRROR, pick } from "../pipeline.ts";

const SENDER_TIMEOUT_MS = 1000;

let postgres: DatabaseServer;
beforeAll(async () => {
  postgres = await startPostgres({ settings: { wal_sender_timeout: SENDER_TIMEOUT_MS } });
});
afterAll(() => postgres.stop());

/** A synced table with the row 1. */
async function setUp(syncMode = APPEND) {
  const db = await postgres.createDatabase();
  await db.query("CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1)");
  const place = await newDestination("postgres", postgres);
  const connection = await connect(createSource("postgres", db.configuration), place, [{ name: "t", syncMode }]);
  await connection.sync();
  const { destination } = connection;
  return {
    ...{ db, connection },
    ids: async () => pick(await place.query("SELECT id FROM t ORDER BY _ab_cdc_cursor, id"), "id").flat(),
    slot: async () => (await db.query("SELECT * FROM pg_replication_slots WHERE database = current_database()"))[0],
    syncWith(hook) {
      connection.destination = intercepted(destination, hook);
      return connection.sync().finally(() => Object.assign(connection, { destination }));
    },
  };
}

/** Waits until the server has heard the reader's status twice more. */
async function untilStatusIsSent(db) {
  const times = new Set();
  await eventually(async () => {
    const sql = "SELECT reply_time::text AS time FROM pg_stat_replication WHERE reply_time IS NOT NULL";
    for (const { time } of await db.query(sql)) times.add(time);
    return times.size > 2;
  });
}

/** One transaction with more than the reader takes in while the destination is busy. */
const FLOOD = `INSERT INTO t SELECT n, repeat('x', ${BATCH_BYTES}) FROM generate_series(10, 19) n`;
const FLOODED = [10, 11, 12, 13, 14, 15, 16, 17, 18, 19];

test("what was read but not stored is never confirmed, however long the write takes to fail", async () => {
  const { db, connection, ids, slot, syncWith } = await setUp();
  const [{ lsn }] = await db.query("INSERT INTO t VALUES (2) RETURNING pg_current_wal_insert_lsn() AS lsn");
  await db.query(FLOOD);
  const failing = syncWith((name, call) =>
    name === "append" ? untilStatusIsSent(db).then(() => Promise.reject(new Error("injected"))) : call(),
  );
  await expect(failing).rejects.toThrow("injected");
  const confirmed = (await slot()).confirmed_flush_lsn;
  expect(await db.query("SELECT $1::pg_lsn <= $2 AS stays", [confirmed, lsn])).toEqual([{ stays: true }]);
  await connection.sync();
  expect(await ids()).toEqual([1, 2, ...FLOODED]);
});

test("a commit that directly follows the last confirmed one is not skipped", async () => {
  const { db, connection, ids, syncWith } = await setUp();
  const [first, second] = await Promise.all([db.connect(), db.connect()]);
  // The first fills a batch, so that it is committed alone.
  await first.query(`BEGIN; INSERT INTO t VALUES (2, repeat('x', ${BATCH_BYTES}))`);
  await second.query("BEGIN; INSERT INTO t VALUES (3)");
  for (const session of [first, second]) await session.query("COMMIT");
  let appends = 0;
  const failing = syncWith((name, call) =>
    name === "append" && ++appends === 2 ? Promise.reject(new Error("injected")) : call(),
  );
  await expect(failing).rejects.toThrow("injected");
  expect(await ids()).toEqual([1, 2]);
  await connection.sync();
  expect(await ids()).toEqual([1, 2, 3]);
});

test("a destination that is blocked for longer than wal_sender_timeout does not cost the connection", async () => {
  const { db, ids, syncWith } = await setUp();
  await db.query(FLOOD);
  let blocked: Promise<void> | undefined;
  await syncWith((name, call) => {
    if (name !== "append") return call();
    blocked ??= sleep(2 * SENDER_TIMEOUT_MS).then(() => untilStatusIsSent(db));
    return blocked.then(call);
  });
  expect(await ids()).toEqual([1, ...FLOODED]);
});

test("WAL of other tables and databases neither ends a sync early nor stays held", async () => {
  const { db, connection, ids, slot } = await setUp();
  const noise = "CREATE TABLE noise AS SELECT generate_series(1, 200000)";
  await db.query(noise);
  await db.query("INSERT INTO t VALUES (2)");
  expect(await connection.sync()).toBe(1);
  expect(await ids()).toEqual([1, 2]);

  await (await postgres.createDatabase()).query(noise);
  const [{ lsn }] = await db.query("SELECT pg_current_wal_lsn() AS lsn");
  expect(await connection.sync()).toBe(0);
  const confirmed = (await slot()).confirmed_flush_lsn;
  expect(await db.query("SELECT $1::pg_lsn >= $2 AS follows", [confirmed, lsn])).toEqual([{ follows: true }]);
});

test("a slot that nears the server's WAL limit is reported, and one that passes it leaves no silent gap", async () => {
  const [mirror, append] = [await setUp(MIRROR), await setUp(APPEND)];
  onTestFinished(() => postgres.restart({ max_slot_wal_keep_size: -1 }));
  await postgres.restart({ max_slot_wal_keep_size: "48MB" });
  const fillSegments = async (count) => {
    for (let left = count; left > 0; left--) await postgres.query("SELECT txid_current(); SELECT pg_switch_wal()");
  };
  await fillSegments(3);
  const { source, reader } = mirror.connection;
  const findings = await source.check({ reader, longestPauseSeconds: 60 });
  expect(findings.find(({ code }) => code === "PG_WAL_MAY_BE_PURGED")?.message).toContain("over half");

  for (const { db } of [mirror, append]) await db.query("DELETE FROM t; INSERT INTO t VALUES (2)");
  await fillSegments(5);
  await postgres.query("CHECKPOINT");
  expect(await mirror.slot()).toMatchObject({ wal_status: "lost" });
  await mirror.connection.sync();
  expect(await mirror.ids()).toEqual([2]);
  await expect(append.connection.sync()).rejects.toMatchObject({ code: "LOG_LOST", retryable: false });
  await append.connection.sync({ type: "refresh" });
  expect(await append.ids()).toEqual([1, 2]);
});
