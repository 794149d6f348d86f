import { existsSync } from "node:fs";
import { join } from "node:path";
import { openTestPlatform } from "@rowtide/control/test-platform";
import { openServices, RETENTION } from "@rowtide/control/worker-api";
import { eventually, startMariadb, startPostgres } from "@rowtide/testkit";
import { afterAll, expect, onTestFinished, test, vi } from "vitest";
import { Attempt } from "./attempt.ts";
import { AttemptRecord } from "./attempt-record.ts";
import { startWorker } from "./index.ts";

const [postgres, other] = await Promise.all([startPostgres(), startPostgres()]);
afterAll(() => Promise.all([postgres.stop(), other.stop()]));

async function open(overrides = {}) {
  const rowtide = await openTestPlatform(postgres, overrides);
  onTestFinished(() => rowtide.platform.close());
  async function addWorker() {
    const worker = await startWorker(rowtide.config);
    onTestFinished(() => worker.close());
    return worker;
  }
  return { ...rowtide, addWorker, cleanups: async () => (await rowtide.ok("GET", "/cleanups")).data };
}

test("the slot of a deleted connection is removed once its server answers again, and its name stays taken", async () => {
  const { addCars, addWorker, run, ok, cleanups } = await open({ log: { format: "text", level: "warn" } });
  const { sourceId, destinationId, connectionId, database, slots } = await addCars();
  const worker = await addWorker();
  await run(connectionId);
  await worker.close();
  const warn = vi.spyOn(console, "warn").mockImplementation(() => {});
  onTestFinished(() => warn.mockRestore());

  await postgres.query(`ALTER DATABASE ${database.name} ALLOW_CONNECTIONS false`);
  await ok("DELETE", `/connections/${connectionId}`);
  expect(warn).toHaveBeenCalledWith(expect.stringContaining(connectionId));
  expect(await cleanups()).toMatchObject([{ connectionId, lastError: expect.stringContaining(database.name) }]);
  await postgres.query(`ALTER DATABASE ${database.name} ALLOW_CONNECTIONS true`);
  const successor = await ok("POST", "/connections", { sourceId, destinationId });
  expect((await ok("GET", `/connections/${successor.connectionId}/log-status`)).slot).toMatch(/_2$/);

  expect(await slots()).toHaveLength(1);
  await addWorker();
  await eventually(async () => (await cleanups()).length === 0);
  expect(await slots()).toEqual([]);
});

test("another name for the same server keeps the slot; another server frees it after a good sync", async () => {
  const { addCars, addWorker, run, ok, cleanups } = await open();
  const cars = await addCars();
  const { sourceId, connectionId, database, slots } = cars;
  await addWorker();
  await run(connectionId);
  await ok("PATCH", `/sources/${sourceId}`, { configuration: { host: "localhost", password: postgres.password } });
  await database.query("INSERT INTO cars VALUES (3, 'c')");
  expect((await run(connectionId)).rowsSynced).toBe(1);
  expect(await cleanups()).toMatchObject([{ nextAttemptAt: null }]);

  const moved = await other.createDatabase();
  await moved.query("CREATE TABLE cars (id int PRIMARY KEY, name text)");
  await ok("PATCH", `/sources/${sourceId}`, { configuration: moved.configuration });
  expect(await slots()).toHaveLength(1);
  await run(connectionId, "refresh");
  await eventually(async () => (await cleanups()).length === 0);
  expect(await slots()).toEqual([]);
  expect(await moved.query("SELECT FROM pg_replication_slots")).toHaveLength(1);
});

test("another database on the same server takes the slot's name over, and deleting leaves nothing in either", async () => {
  const { addCars, addWorker, run, ok, cleanups } = await open();
  const { sourceId, connectionId, database, rows } = await addCars();
  await addWorker();
  await run(connectionId);
  const moved = await postgres.createDatabase();
  await moved.query("CREATE TABLE cars (id int PRIMARY KEY, name text); INSERT INTO cars VALUES (7, 'g')");
  await ok("PATCH", `/sources/${sourceId}`, { configuration: { database: moved.name } });
  await run(connectionId, "refresh");
  await moved.query("INSERT INTO cars VALUES (8, 'h')");
  await run(connectionId);
  expect(rows().slice(-2)).toMatchObject([{ id: 7 }, { id: 8 }]);
  await ok("DELETE", `/connections/${connectionId}`);
  expect(await cleanups()).toEqual([]);
  const made =
    "SELECT FROM pg_publication UNION ALL SELECT FROM pg_replication_slots WHERE database = current_database()";
  expect([await database.query(made), await moved.query(made)]).toEqual([[], []]);
});

test("a source that stops using CDC frees its slot after a good sync", async () => {
  const { addCars, addWorker, run, ok } = await open();
  const { sourceId, connectionId, slots } = await addCars();
  await addWorker();
  await run(connectionId);
  expect(await slots()).toHaveLength(1);
  await ok("PATCH", `/sources/${sourceId}`, { configuration: { replication_method: { method: "Standard" } } });
  const streams = [{ name: "cars", syncMode: "full_refresh_append" }];
  await ok("PATCH", `/connections/${connectionId}`, { configurations: { streams } });
  await run(connectionId);
  await eventually(async () => (await slots()).length === 0);
});

test("jobs run on a store whose URL carries session options", async () => {
  const { url } = await postgres.createDatabase();
  const { addCars, addWorker, run } = await open({ databaseUrl: `${url}?options=-c%20timezone%3DAsia/Tokyo` });
  await addWorker();
  expect((await run((await addCars()).connectionId)).rowsSynced).toBe(2);
});

test("a queue that cannot make its first connection fails the start, so that it can be started again", async () => {
  const { config, store } = await open();
  const { queue, close } = await openServices(config);
  onTestFinished(close);
  await store.query("ALTER TABLE bullmq.migration RENAME version TO broken");
  const unavailable = { code: "STORE_UNAVAILABLE", message: expect.stringContaining("queue") };
  await expect(queue.consume(1, async () => {})).rejects.toMatchObject(unavailable);
  await expect(startWorker(config)).rejects.toMatchObject(unavailable);
});

test("two connections read one MySQL source, and the check weighs each one's schedule against the binlog", async () => {
  const mariadb = await startMariadb({ settings: { expire_logs_days: 3 } });
  onTestFinished(() => mariadb.stop());
  const { addCars, addWorker, run, ok, cleanups } = await open();
  const schedule = (cronExpression) => ({ schedule: { scheduleType: "cron", cronExpression } });
  const { sourceId, destinationId, connectionId, database, rows } = await addCars(schedule("0 0 1 1 *"), mariadb);
  const second = await ok("POST", "/connections", { sourceId, destinationId, prefix: "second_" });
  await addWorker();
  const syncBoth = () => Promise.all([run(connectionId), run(second.connectionId)]);
  await syncBoth();
  await database.query("DELETE FROM cars WHERE id = 2");
  await syncBoth();
  for (const stream of ["cars", "second_cars"])
    expect(rows(stream)).toMatchObject([{ id: 1 }, { id: 2 }, { id: 2, _ab_cdc_deleted_at: expect.any(String) }]);

  const retention = async (path, body?) =>
    (await ok("POST", path, body)).findings.find(({ code }) => code === "MYSQL_BINLOG_RETENTION").status;
  expect(await retention(`/connections/${connectionId}/check`)).toBe("warning");
  expect(await retention("/connections/check", { sourceId, destinationId, ...schedule("0 * * * *") })).toBe("passed");
  await ok("DELETE", `/sources/${sourceId}`);
  expect(await cleanups()).toEqual([]);
});

test("a job goes on when its query fails just before the worker learns that the store is cut off", async () => {
  const { addCars, addWorker, run, store } = await open();
  const { connectionId } = await addCars();
  await addWorker();
  const perform = vi.spyOn(Attempt.prototype, "perform").mockImplementationOnce(async () => {
    void store.query(`SELECT pg_sleep(0.1); SELECT pg_terminate_backend(pid) FROM pg_stat_activity
      WHERE datname = current_database() AND application_name = 'rowtide worker'`);
    throw new Error("Connection terminated unexpectedly");
  });
  onTestFinished(() => perform.mockRestore());
  expect(await run(connectionId)).toMatchObject({ status: "succeeded", attempts: 2, rowsSynced: 2 });
});

test("a job fails when it has lost its worker twenty times without progress", async () => {
  const { addCars, addWorker, request, reached, store } = await open();
  const afterCrashes = async (crashes) => {
    const job = await request((await addCars()).connectionId);
    await store.query("UPDATE job SET status = 'running', attempts = $2, crashes = $2 - 1 WHERE id = $1", [
      job.jobId,
      crashes,
    ]);
    return job;
  };
  const jobs = [await afterCrashes(19), await afterCrashes(20)];
  await addWorker();
  expect(await Promise.all(jobs.map((job) => reached(job)))).toMatchObject([
    { status: "succeeded" },
    { status: "failed", error: { code: "WORKER_LOST" } },
  ]);
});

test("old jobs are deleted by count and by age, but never a connection's last, nor others for routine syncs", async () => {
  const { addCars, addWorker, store } = await open();
  const [busy, idle, scheduled] = [await addCars(), await addCars(), await addCars()];
  const addJobs = ({ connectionId }, count, age, trigger = "manual") =>
    store.query(
      `INSERT INTO job (key, "connectionId", type, trigger, status, "updatedAt", "endedAt")
       SELECT gen_random_uuid(), $1, 'sync', $4, 'succeeded', now(), now() - $3::interval FROM generate_series(1, $2)`,
      [connectionId, count, age, trigger],
    );
  await addJobs(busy, 1005, "1 day");
  await addJobs(idle, 3, "40 days");
  await addJobs(scheduled, 1, "2 days");
  await addJobs(scheduled, 1005, "1 day", "schedule");
  await addWorker();
  await eventually(async () =>
    expect(await store.query(`SELECT count(*)::int, min(id) FROM job GROUP BY "connectionId" ORDER BY 2`)).toEqual([
      { count: 1000, min: 6 },
      { count: 1, min: 1008 },
      { count: 1001, min: 1009 },
    ]),
  );
});

test("a connection keeps its newest schema changes", async () => {
  const { addCars, addWorker, store, ok } = await open();
  const { connectionId } = await addCars();
  await store.query(
    `INSERT INTO schema_change ("connectionId", "jobId", namespace, name, kind, message, digest)
     SELECT $1, 1, 'public', 'cars', 'column_added', n, n FROM generate_series(1, $2) AS n`,
    [connectionId, RETENTION.schemaChangesPerConnection + 2],
  );
  await addWorker();
  await eventually(async () =>
    expect((await ok("GET", `/connections/${connectionId}/schema-changes?limit=1`)).data[0].message).toBe("3"),
  );
});

test("a job keeps the newest lines of its log, and adds up what its attempts committed", async () => {
  const { addCars, request, ok, config } = await open();
  const { jobId } = await request((await addCars()).connectionId);
  const { store, close } = await openServices(config);
  onTestFinished(close);
  async function attempt(rows, committedRows, write = (_record) => {}) {
    const job = await store.job.update({
      where: { id: jobId },
      data: { status: "running", attempts: { increment: 1 } },
    });
    const record = new AttemptRecord(store, job, () => expect.unreachable());
    for (let table = 0; table < 1000; table++) {
      const counts = { rows, committedRows, bytes: 10 * rows, committedBytes: 10 * committedRows, changedValues: 0 };
      record.progress({ namespace: "public", name: `t${table}`, state: "copying", ...counts });
    }
    write(record);
    await record.finish({ status: "incomplete" });
  }
  await attempt(9, 5, (record) => {
    for (let line = 0; line < 5000; line++) record.info(`line ${line}`);
  });
  await attempt(4, 4, (record) => record.warn(`\0${"x".repeat(9000)}`));
  expect(await ok("GET", `/jobs/${jobId}`)).toMatchObject({ rowsSynced: 9000, bytesSynced: 90_000 });
  const { data } = await ok("GET", `/jobs/${jobId}/logs`);
  expect(data).toHaveLength(RETENTION.linesPerJob);
  expect(data.at(-2).message).toBe("line 4999");
  expect(data.at(-1).message).toHaveLength(RETENTION.charactersPerLine);
});

test("the demo starts once, syncs a shop that keeps changing, and can be started again after it is deleted", async () => {
  const demoDatabaseUrl = (await postgres.createDatabase()).url;
  const { platform, addWorker, ok, run, config } = await open({ demoDatabaseUrl });
  const [{ connectionId }, again] = await Promise.all([platform.startDemo(), ok("POST", "/demo")]);
  expect(again).toEqual({ connectionId });
  expect(await ok("GET", "/demo")).toEqual({ available: true, connectionId });
  const { sourceId, lastJob, schedule } = await ok("GET", `/connections/${connectionId}`);
  expect([lastJob.status, schedule.scheduleType]).toEqual(["pending", "cron"]);
  const { username } = (await ok("GET", `/sources/${sourceId}`)).configuration;
  expect(await postgres.query("SELECT rolsuper FROM pg_roles WHERE rolname = $1", [username])).toEqual([
    { rolsuper: false },
  ]);

  await addWorker();
  await run(connectionId);
  expect(existsSync(join(config.localRoot, "demo/shop.duckdb"))).toBe(true);
  await ok("PATCH", `/connections/${connectionId}`, { schedule: { scheduleType: "manual" } });
  await run(connectionId);
  await eventually(async () => (await run(connectionId)).rowsSynced > 0, { intervalMs: 500 });

  await ok("DELETE", `/connections/${connectionId}`);
  expect(await ok("GET", "/demo")).toEqual({ available: true });
  await run((await platform.startDemo()).connectionId);
  expect((await ok("GET", "/sources")).data).toHaveLength(1);
});
