import { setTimeout as sleep } from "node:timers/promises";
import { type DatabaseServer, eventually, startGate, startMariadb, startPostgres, startRedis } from "@rowtide/testkit";
import { startWorker } from "@rowtide/worker";
import { afterAll, beforeAll, describe, test, vi } from "vitest";
import { openTestPlatform } from "../../packages/control/test/platform.ts";
import { newDestination } from "../destinations.ts";
import { APPEND, connect, createSource, intercepted, pick } from "../pipeline.ts";

// These run at default settings and do little but wait, so they all wait together.
vi.setConfig({ maxConcurrency: 30, testTimeout: 150_000 });

/** Longer than it takes to give up a connection that is silent from the start of a statement. */
const LONG_WAIT_MS = 30_000;

const servers: Record<string, DatabaseServer> = {};
beforeAll(async () => {
  // A new slot waits for every open transaction on its server, so the destinations have one of their own.
  [servers.postgres, servers.warehouse, servers.mysql] = await Promise.all([
    startPostgres({ tls: true }),
    startPostgres({ tls: true }),
    startMariadb(),
  ]);
});
afterAll(() => Promise.all(Object.values(servers).map((server) => server.stop())));

/** A table of one row that is appended to PostgreSQL, with a gate before each server. */
async function setUp({ onTestFinished }, type, tls = false) {
  const db = await servers[type].createDatabase();
  await db.query("CREATE TABLE t (id int PRIMARY KEY, note text); INSERT INTO t VALUES (1, 'first row')");
  const [source, destination] = await Promise.all([startGate(servers[type].port), startGate(servers.warehouse.port)]);
  onTestFinished(() => void [source.close(), destination.close()]);
  const through = ({ port }, off) => ({ port, ...(!tls && { ssl_mode: { mode: off } }) });
  const place = await newDestination("postgres", servers.warehouse, through(destination, "disable"));
  const settings = { ...db.configuration, ...through(source, type === "mysql" ? "disabled" : "disable") };
  const connection = await connect(createSource(type, settings), place, [{ name: "t", syncMode: APPEND }]);
  return { db, place, connection, source, destination, ids: async () => pick(await place.rows("t"), "id").flat() };
}

const LOST = { code: "CONNECTION_LOST", retryable: true };

describe.concurrent("a silent connection ends in an error that can pass, and the next attempt loses nothing", () => {
  test.for([
    ["postgres", "source", "control", "pg_replication_slots", "streaming"],
    ["postgres", "source", "snapshot", "CREATE_REPLICATION_SLOT", "copying"],
    ["postgres", "source", "copy", "first row", "copying"],
    ["postgres", "source", "replication", "second row", "streaming"],
    ["postgres", "destination", "load", "second row", "streaming"],
    ["postgres", "destination", "commit", "COMMIT", "streaming"],
    ["mysql", "source", "control", "SHOW GLOBAL VARIABLES", "streaming"],
    ["mysql", "source", "copy", "first row", "copying"],
    ["mysql", "source", "binlog", "second row", "streaming"],
  ])("%s %s: %s", async ([type, side, , text, phase], context) => {
    const { db, connection, ids, [side]: gate } = await setUp(context, type);
    if (phase === "streaming") await connection.sync();
    await db.query("INSERT INTO t VALUES (2, 'second row')");
    let armed = true;
    // More than once, since a binlog is also opened just for its first event.
    const hold = () => gate.holdAt((bytes) => armed && bytes.includes(text)).then(hold);
    void hold();
    await context.expect(connection.sync()).rejects.toMatchObject(LOST);
    armed = false;
    // This would wait for ever behind a session that the server still took to be in use.
    await db.query("ALTER TABLE t ADD extra int");
    await connection.sync();
    context.expect((await ids()).sort()).toEqual([1, 2]);
  });

  test.for([
    ["postgres", "source"],
    ["postgres", "destination"],
    ["mysql", "source"],
  ])("%s %s: new connections too, with TLS where the server has it", async ([type, side], context) => {
    const { connection, ids, [side]: gate } = await setUp(context, type, true);
    const { destination } = connection;
    connection.destination = intercepted(destination, (name, call) => {
      if (name === "stage") gate.silence(true);
      return call();
    });
    await context.expect(connection.sync()).rejects.toMatchObject(LOST);
    gate.cut();
    connection.destination = destination;
    await connection.sync();
    context.expect(await ids()).toEqual([1]);
  });
});

describe.concurrent("a long wait with a reason is not taken for silence", () => {
  test("a destination's table is locked", async (context) => {
    const { db, place, connection, ids } = await setUp(context, "postgres", true);
    await connection.sync();
    await db.query("INSERT INTO t VALUES (2, 'second row')");
    await place.query("BEGIN; LOCK TABLE t");
    await Promise.all([connection.sync(), sleep(LONG_WAIT_MS).then(() => place.query("COMMIT"))]);
    context.expect(await ids()).toEqual([1, 2]);
    context.expect(connection.logs.filter((line) => line.includes("pg_terminate_backend"))).toHaveLength(1);
  });

  test.for([
    ["postgres", `SELECT 7 AS id FROM pg_sleep(${LONG_WAIT_MS / 1000})`],
    ["mysql", `SELECT 7 + sleep(${LONG_WAIT_MS / 1000}) AS id FROM t`],
  ])("a view in %s is slow", async ([type, select], context) => {
    const { db, place, connection } = await setUp(context, type);
    await db.query(`CREATE VIEW slow AS ${select}`);
    await connection.choose([{ name: "slow", syncMode: "full_refresh_overwrite" }]);
    await connection.sync();
    context.expect(await place.rows("slow")).toMatchObject([{ id: 7 }]);
  });
});

describe.concurrent("a job is finished unaided after all connections have fallen silent", () => {
  test.for(["the store, with the queue in it", "Redis"])("to %s", async (part, { expect, onTestFinished }) => {
    const redis = part === "Redis" ? await startRedis() : undefined;
    const gate = await startGate(redis?.port ?? servers.warehouse.port);
    const gated = (url) => url.replace(/:\d+(?=\/|$)/, `:${gate.port}`);
    const store = await servers.warehouse.createDatabase();
    const urls = redis ? { redisUrl: gated(redis.url) } : { databaseUrl: gated(store.url) };
    const { platform, config, addCars, call, ok, run } = await openTestPlatform(servers.warehouse, urls);
    const worker = await startWorker(config);
    onTestFinished(async () => {
      gate.cut("silent");
      await worker.close();
      await platform.close();
      gate.close();
      await redis?.stop();
    });
    const { database, connectionId, rows } = await addCars({}, servers.postgres);
    await run(connectionId);
    await database.query("INSERT INTO cars VALUES (3, 'c')");
    // Leaves several connections in the pool.
    await Promise.all([1, 2, 3, 4].map(() => ok("GET", "/jobs")));

    expect(gate.silence()).toBeGreaterThan(2);
    const patience = { timeoutMs: 100_000, intervalMs: 250 };
    const { jobId } = await eventually(() => ok("POST", "/jobs", { connectionId }), patience);
    await eventually(async () => (await call("GET", `/jobs/${jobId}`)).body.status === "succeeded", patience);
    expect(pick(rows(), "id").flat()).toEqual([1, 2, 3]);
  });
});
