import { spawn } from "node:child_process";
import { once } from "node:events";
import { findConnection, readerOf, sourceOf } from "@rowtide/control/worker-api";
import { eventually, startMariadb, startPostgres, startWebhookReceiver } from "@rowtide/testkit";
import { afterAll, afterEach, expect, onTestFinished, test } from "vitest";
import { openWatched } from "../test/watched.ts";

const MIB = 2 ** 20;
const TABLE = "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b')";
const CHANGES = "DELETE FROM t WHERE id = 1; UPDATE t SET v = 'c'; INSERT INTO t VALUES (3, 'd')";
const [postgres, server, mariadb] = await Promise.all([startPostgres(), startPostgres(), startMariadb()]);
const rowtide = await openWatched(postgres);
const { ok, look, until, told, alertsOf, backdate } = rowtide;
afterEach(() => rowtide.deleteConnections());
afterAll(() => rowtide.close().then(() => Promise.all([postgres.stop(), server.stop(), mariadb.stop()])));

const writeWal = (mebibytes) =>
  server.query(`SELECT pg_logical_emit_message(true, 'x', repeat('x', ${mebibytes * MIB}))`);
const slotsOf = ({ database }) =>
  database.query("SELECT FROM pg_replication_slots WHERE database = current_database()");
const logOf = async (route) => (await route.show()).sourceLog;
const rowsOf = (database) => database.query("SELECT id, v FROM t ORDER BY id");
const expectEqual = (route) =>
  eventually(async () => expect(await rowsOf(route.warehouse)).toEqual(await rowsOf(route.database)));

/** The source is on a server of its own, whose WAL only the test moves. */
async function addRoute({ connection = {}, source = {}, continuous = false, ...options } = {}) {
  return (continuous ? rowtide.addContinuous : rowtide.addRoute)(TABLE, {
    ...options,
    server,
    source: { sourceType: "postgres", ...source },
    connection: { monitoring: { walBudgetBytes: 4 * MIB }, ...connection },
  });
}

async function standStill(route, minutes) {
  await look();
  await look();
  await backdate(route, "log", "movedAt", minutes);
  await look();
}

async function lock({ warehouse }) {
  const session = await warehouse.connect();
  await session.query("BEGIN; LOCK t IN EXCLUSIVE MODE");
  return () => session.close();
}

test("a paused mirror is warned, gives up its slot only over budget and after 30 minutes, and ends up equal", async () => {
  const route = await addRoute({ connection: { monitoring: {} } });
  await route.sync();
  await route.edit({ status: "inactive" });
  await route.database.query(CHANGES);
  await writeWal(6);
  await standStill(route, 29);
  const { retainedBytes, ...log } = await logOf(route);
  expect(retainedBytes).toBeGreaterThan(6 * MIB);
  expect(log).toMatchObject({ budgetBytes: 10 * 2 ** 30, level: "ok" });

  await route.edit({ monitoring: { walBudgetBytes: Math.round(retainedBytes * 1.5) } });
  await until(() => told(route).length === 1);
  await route.edit({ monitoring: { walBudgetBytes: 4 * MIB } });
  await until(() => told(route).length === 2);
  expect(await slotsOf(route)).toHaveLength(1);
  await route.edit({ monitoring: { walBudgetBytes: 2 ** 30 } });
  await standStill(route, 2);
  expect(await slotsOf(route)).toHaveLength(1);
  await until(() => told(route).length === 3);

  await route.edit({ monitoring: { walBudgetBytes: 4 * MIB } });
  await until(async () => (await logOf(route)).givenUpAt !== undefined && told(route).at(-1) === "wal SLOT_GIVEN_UP");
  expect(await slotsOf(route)).toEqual([]);
  await route.edit({ status: "active" });
  await route.sync();
  await expectEqual(route);
  await until(() => told(route).at(-1) === "recovery SLOT_GIVEN_UP");
  expect(told(route).slice(0, 3)).toEqual(["wal WAL_GROWING", "wal WAL_OVER_BUDGET", "recovery WAL_OVER_BUDGET"]);
});

test("a slot stays, with one alert, wherever a new copy would not make up for it", async () => {
  const receiver = await startWebhookReceiver();
  onTestFinished(() => receiver.stop());
  const withStream = (stream) => addRoute({ connection: { configurations: { streams: [{ name: "t", ...stream }] } } });
  const soft = await addRoute();
  await ok("PATCH", `/destinations/${soft.destinationId}`, { configuration: { cdc_deletion_mode: "Soft delete" } });
  const foreign = await addRoute({ source: { replication_method: { replication_slot: "mine", publication: "mine" } } });
  await foreign.database.query("CREATE PUBLICATION mine FOR TABLE t");
  await foreign.database.query("SELECT pg_create_logical_replication_slot('mine', 'pgoutput')");
  const cases = Object.entries({
    "soft deletes of public.t": soft,
    "did not create it": foreign,
    "history of public.t": await withStream({ syncMode: "incremental_history" }),
    "appended changes of public.t": await withStream({ syncMode: "incremental_append" }),
    "takes no copy": await withStream({ initialCopy: false }),
    "events of public.t": await addRoute({ destination: { destinationType: "webhook", ...receiver.configuration } }),
    "fail on a lost log": await addRoute({
      source: { replication_method: { invalid_cdc_cursor_position_behavior: "Fail sync" } },
    }),
  });
  for (const [, route] of cases) await route.edit({ monitoring: { walBudgetBytes: 2 ** 30 } }).then(route.sync);
  await writeWal(5);
  await look();
  await look();
  for (const [, route] of cases) {
    await route.edit({ monitoring: { walBudgetBytes: 4 * MIB } });
    await backdate(route, "log", "movedAt", 60);
  }
  await until(() => cases.every(([, route]) => told(route).length > 0));
  await look();
  for (const [reason, route] of cases) {
    expect(await slotsOf(route), reason).toHaveLength(1);
    expect(alertsOf(route)).toMatchObject([
      { incident: { code: "WAL_OVER_BUDGET", hint: expect.stringContaining(reason) } },
    ]);
  }
});

test("a slot that has moved, or whose connection is copying, stays", async () => {
  const route = await addRoute();
  await route.sync();
  await look();
  await look();
  await backdate(route, "log", "movedAt", 60);
  await route.database.query(CHANGES);
  await route.sync();
  await writeWal(5);
  await look();
  expect(await logOf(route)).toMatchObject({ level: "critical", retainedBytes: expect.any(Number) });

  const unlock = await lock(route);
  await route.database.query("ALTER TABLE t ALTER v TYPE text USING v || '!'");
  const job = await rowtide.request(route.connectionId);
  await eventually(async () => (await ok("GET", `/jobs/${job.jobId}`)).streams[0].rows === 2);
  await writeWal(5);
  await standStill(route, 60);
  expect(await slotsOf(route)).toHaveLength(1);
  await unlock();
  expect((await rowtide.reached(job)).status).toBe("succeeded");
  expect(told(route)).not.toContain("wal SLOT_GIVEN_UP");
});

test("a stream that hangs on its destination tells of the lock, gives up its slot, and ends up equal", async () => {
  const route = await addRoute({ continuous: true });
  await route.edit({ monitoring: { lockWaitSeconds: 1 } });
  await route.reaches("streaming");
  const unlock = await lock(route);
  await route.database.query(CHANGES);
  await writeWal(5);
  await until(() => told(route).includes("lock_wait LOCK_WAIT"));
  expect(alertsOf(route).find(({ event }) => event === "lock_wait").text).toContain("pg_terminate_backend");
  await standStill(route, 31);
  await until(() => told(route).includes("wal SLOT_GIVEN_UP"));
  await route.database.query("INSERT INTO t VALUES (4, 'while there was no slot')");
  await unlock();
  await expectEqual(route);
  await route.edit({ status: "inactive" });
  await until(() => told(route).includes("recovery LOCK_WAIT"));
  expect(told(route).filter((alert) => alert.startsWith("lock_wait"))).toHaveLength(1);
});

test("a sync whose slot goes just before its snapshot does not read on from a new one", async () => {
  const route = await addRoute();
  await route.sync();
  const connection = await findConnection(rowtide.services.store, route.connectionId);
  const source = sourceOf(rowtide.services, connection.source);
  const session = await source.open(readerOf(connection), { signal: new AbortController().signal, log: console });
  onTestFinished(() => session.close());
  const tables = await session.describe([{ namespace: "public", name: "t" }]);
  const from = await session.currentPosition();
  expect(await session.follow(tables, from)).toEqual({ state: "intact" });
  await route.database.query(CHANGES);
  await source.giveUpLog(readerOf(connection));
  const snapshot = await session.snapshot(tables, { positioned: true });
  await snapshot.close();
  const changes = session.changes({ tables, present: tables, from, until: snapshot.position, appended: [] });
  await expect(changes[Symbol.asyncIterator]().next()).rejects.toMatchObject({ code: "PG_SLOT_LOST", retryable: true });
});

test.each([
  ["a table's lock", "LOCK TABLES t READ", "*"],
  ["a row's lock", "BEGIN; SELECT * FROM t FOR UPDATE", "*"],
  ["a row's lock, by an account without PROCESS,", "BEGIN; SELECT * FROM t FOR UPDATE"],
])("a wait for %s on MySQL is told too", async (_, locking, scope) => {
  const warehouse = await mariadb.createDatabase();
  const account = { username: warehouse.name, password: "secret" };
  await mariadb.query(`SET GLOBAL innodb_lock_wait_timeout = 1; CREATE USER ${account.username} IDENTIFIED BY 'secret';
    GRANT ALL ON ${scope ?? warehouse.name}.* TO ${account.username}`);
  const destination = { destinationType: "mysql", ...warehouse.configuration, ...account };
  const route = await addRoute({ destination, connection: { monitoring: { lockWaitSeconds: 1 } } });
  await route.sync();
  await route.database.query(CHANGES);
  await warehouse.query(locking);
  const job = await rowtide.request(route.connectionId);
  await until(() => told(route).length === 1);
  await warehouse.query("COMMIT; UNLOCK TABLES");
  expect(await rowtide.reached(job)).toMatchObject({ status: "succeeded", attempts: 1 });
  await until(() => told(route).length === 2);
  expect(told(route)).toEqual(["lock_wait LOCK_WAIT", "recovery LOCK_WAIT"]);
});

test("so is a wait for a DuckDB file that another program has open", async () => {
  const destination = { destinationType: "duckdb", destination_path: "held.duckdb" };
  const route = await addRoute({ destination, connection: { monitoring: { lockWaitSeconds: 1 } } });
  await route.sync();
  const script = `require("@duckdb/node-api").DuckDBInstance.create(process.argv[1]).then((held) => {
    process.stdin.on("end", () => held.closeSync()).resume();
    console.log("open");
  })`;
  const holder = spawn(process.execPath, ["-e", script, `${rowtide.config.localRoot}/held.duckdb`]);
  await once(holder.stdout, "data");
  const job = await rowtide.request(route.connectionId);
  await until(() => told(route).length === 1).finally(() => holder.stdin.end());
  expect(alertsOf(route)).toMatchObject([{ event: "lock_wait", text: expect.stringContaining("held.duckdb") }]);
  expect((await rowtide.reached(job)).status).toBe("succeeded");
});

test("a continuous connection that keeps failing is told once, and still shows its WAL", async () => {
  const route = await addRoute({ continuous: true, connection: { monitoring: {} } });
  await route.reaches("streaming");
  await route.warehouse.query("ALTER TABLE t ADD CONSTRAINT small CHECK (id < 3)");
  await route.database.query(CHANGES);
  await writeWal(2);
  await route.reaches("retrying");
  await look();
  expect(told(route)).toEqual([]);
  await until(async () => {
    await rowtide.store.query(`UPDATE live SET report = report || '{"since": "2020-01-01T00:00:00Z"}'`);
    return told(route).length > 0;
  });
  expect((await logOf(route)).retainedBytes).toBeGreaterThan(2 * MIB);
  await rowtide.restartWorker();
  await look();
  await route.reaches("retrying");
  await route.warehouse.query("ALTER TABLE t DROP CONSTRAINT small");
  await until(() => told(route).length > 1);
  expect(alertsOf(route).map(({ event }) => event)).toEqual(["failure", "recovery"]);
});

test("the server's own limit is warned of, and so is the slot's loss", async () => {
  const route = await addRoute({ connection: { monitoring: {} } });
  await route.sync();
  await server.query("ALTER SYSTEM SET max_slot_wal_keep_size = '32MB'");
  onTestFinished(() => server.query("ALTER SYSTEM RESET max_slot_wal_keep_size").then(() => server.restart()));
  await server.query("SELECT pg_reload_conf()");
  await writeWal(26);
  await until(() => told(route).length === 1);
  await writeWal(40);
  await server.query("CHECKPOINT");
  await until(() => told(route).at(-1) === "wal LOG_LOST");
  expect(told(route)[0]).toBe("wal WAL_NEAR_SERVER_LIMIT");
});

test("a paused connection shows its binlog's remaining time, is warned ahead, and told of a purge", async () => {
  await mariadb.query("SET GLOBAL binlog_expire_logs_seconds = 6000");
  const route = await rowtide.addRoute(TABLE, { server: mariadb });
  await route.sync();
  await route.edit({ status: "inactive" });
  await route.database.query(CHANGES);
  const measure = () => ok("GET", `${route.path}/log-status`);
  expect(await measure()).toMatchObject({
    retentionSeconds: 6000,
    remainingSeconds: expect.closeTo(5800, -3),
    level: "ok",
  });

  // The next file's first event then says that this one was closed an hour ago.
  await mariadb.query("SET timestamp = UNIX_TIMESTAMP() - 3600; FLUSH BINARY LOGS; SET timestamp = DEFAULT");
  await until(() => told(route).length === 1);
  expect(await logOf(route)).toMatchObject({ remainingSeconds: expect.closeTo(2200, -3), level: "warning" });
  await until(async () => {
    await mariadb.query(`PURGE BINARY LOGS TO '${(await mariadb.query("SHOW MASTER STATUS"))[0].File}'`);
    return told(route).length === 2;
  });
  expect(await measure()).toMatchObject({ remainingSeconds: 0, level: "critical" });
  await route.edit({ status: "active" });
  await route.sync();
  await expectEqual(route);
  await until(() => told(route).length === 3);
  expect(told(route)).toEqual(["wal BINLOG_EXPIRING", "wal LOG_LOST", "recovery LOG_LOST"]);
});
