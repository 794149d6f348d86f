import { openTestPlatform } from "@rowtide/control/test-platform";
import { lockKey, VIEW_KEEPER } from "@rowtide/control/worker-api";
import { eventually, startGate, startPostgres } from "@rowtide/testkit";
import { afterAll, afterEach, expect, onTestFinished, test } from "vitest";
import { startWorker } from "./index.ts";

const [postgres, other] = await Promise.all([startPostgres(), startPostgres()]);
const rowtide = await openTestPlatform(postgres);
const { ok, call, store, addContinuous, request, reached, run } = rowtide;
afterAll(() => rowtide.platform.close().then(() => Promise.all([postgres.stop(), other.stop()])));
afterEach(rowtide.deleteConnections);

const CARS = "CREATE TABLE cars (id int PRIMARY KEY, name text); INSERT INTO cars VALUES (1, 'a')";

async function addWorker(options = {}) {
  const reconnectDelays = { passingMs: [50], lastingMs: [200] };
  const worker = await startWorker(rowtide.config, { reconnectDelays, ...options });
  onTestFinished(() => worker.close());
  return worker;
}

/** How many connections each worker has, by the session that holds its locks. */
const loads = () =>
  store.query(`SELECT pid, count(*) FILTER (WHERE mode = 'ExclusiveLock')::int AS held
    FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND application_name = 'rowtide worker'
      AND (classid::int8 << 32 | objid::int8) <> ${lockKey(VIEW_KEEPER)} GROUP BY pid ORDER BY held`);

test("it starts by itself, reports what it moves, and goes on after a restart", async () => {
  const cars = await addContinuous(CARS);
  expect((await cars.show()).continuous).toMatchObject({ state: "waiting", lag: null, rowsSynced: 0 });
  const worker = await addWorker();
  await cars.reaches("streaming");
  await cars.database.query("INSERT INTO cars VALUES (2, 'b')");
  await cars.holds("cars", [1, 2]);
  await eventually(async () =>
    expect(await ok("GET", `${cars.path}/continuous`)).toMatchObject({
      state: "streaming",
      rowsSynced: 2,
      lag: { seconds: 0 },
      streams: [{ name: "cars", state: "streaming", committedRows: 2 }],
    }),
  );

  await worker.close();
  expect((await cars.show()).continuous.state).toBe("waiting");
  await cars.database.query("INSERT INTO cars VALUES (3, 'c')");
  await addWorker();
  await cars.holds("cars", [1, 2, 3]);
  await eventually(async () => (await cars.show()).continuous.rowsSynced === 3);
  for (const range of ["10m", "24h", "30d"]) {
    const { data } = await ok("GET", `${cars.path}/throughput?range=${range}`);
    expect(data.reduce((sum, { rows }) => sum + rows, 0)).toBe(3);
    expect(data[0].lagSeconds).toBeNull();
  }
  expect(await cars.log()).toContain("caught up");
  expect((await ok("GET", `/jobs?connectionId=${cars.connectionId}`)).data).toEqual([]);
});

test("a pause, an edit and a deletion have taken effect when they are answered", async () => {
  await addWorker();
  const cars = await addContinuous(CARS);
  const isReading = async () =>
    (await cars.database.query("SELECT FROM pg_replication_slots WHERE active AND database = current_database()"))
      .length > 0;
  await cars.reaches("streaming");
  expect((await cars.edit({ status: "inactive" })).continuous.state).toBe("paused");
  await cars.database.query("INSERT INTO cars VALUES (2, 'b')");
  await eventually(async () => !(await isReading()));
  expect(await cars.landed("cars")).toEqual([1]);
  for (const jobType of ["sync", "backfill"]) {
    const refused = await call("POST", "/jobs", { connectionId: cars.connectionId, jobType });
    expect([refused.status, refused.body.code]).toEqual([409, "CONNECTION_PAUSED"]);
  }
  await cars.edit({ status: "active" });
  await cars.holds("cars", [1, 2]);

  await cars.database.query("CREATE TABLE bikes (id int PRIMARY KEY); INSERT INTO bikes VALUES (7)");
  await cars.edit({ configurations: { streams: [{ name: "bikes" }] } });
  await cars.database.query("INSERT INTO cars VALUES (3, 'c')");
  await cars.holds("bikes", [7]);
  expect(await cars.landed("cars")).toEqual([1, 2]);

  await ok("PATCH", `/destinations/${cars.destinationId}`, { configuration: { schema: "moved" } });
  await eventually(async () => expect(await cars.warehouse.query("SELECT id FROM moved.bikes")).toEqual([{ id: 7 }]));

  await ok("DELETE", cars.path);
  expect(await cars.database.query("SELECT FROM pg_replication_slots WHERE database = current_database()")).toEqual([]);
  expect(await store.query("SELECT FROM live UNION ALL SELECT FROM sample UNION ALL SELECT FROM log_line")).toEqual([]);
});

test("it reconnects after a lost source and after a lasting error, and says why meanwhile", async () => {
  await addWorker();
  const gate = await startGate(postgres.port);
  onTestFinished(() => gate.close());
  const cars = await addContinuous(CARS, { source: { port: gate.port } });
  await cars.reaches("streaming");
  gate.cut();
  await cars.database.query("INSERT INTO cars VALUES (2, 'b')");
  await cars.holds("cars", [1, 2]);
  await eventually(async () => expect(await cars.log()).toContain("Trying again"));

  const role = `reader_${cars.database.name}`;
  await ok("PATCH", `/sources/${cars.sourceId}`, { configuration: { username: role, password: "pw" } });
  const retrying = await eventually(async () => {
    const { continuous } = await cars.show();
    return continuous.nextAttemptAt !== undefined && continuous;
  });
  expect(retrying).toMatchObject({ state: "retrying", error: { message: expect.stringContaining(role) } });
  expect(retrying.lag.seconds).toBeGreaterThan(0);
  await cars.database.query(`INSERT INTO cars VALUES (3, 'c'); CREATE ROLE ${role} LOGIN SUPERUSER PASSWORD 'pw'`);
  await cars.holds("cars", [1, 2, 3]);
  expect((await cars.reaches("streaming")).error).toBeUndefined();

  await ok("PATCH", `/destinations/${cars.destinationId}`, { configuration: { password: "wrong" } });
  await cars.database.query("INSERT INTO cars VALUES (4, 'd')");
  await eventually(async () => (await cars.reaches("retrying")).lag.bytes > 0);
});

test("its jobs use no slot of the queue, and streaming goes on after one and during its back-off", async () => {
  await addWorker({ concurrency: 1, retryDelaysMs: [3_600_000] });
  const gate = await startGate(postgres.port);
  onTestFinished(() => gate.close());
  const cars = await addContinuous(CARS, { source: { port: gate.port } });
  await cars.reaches("streaming");
  await cars.database.query("INSERT INTO cars SELECT generate_series(2, 2000)");
  await cars.sync();
  expect(await cars.landed("cars")).toHaveLength(2000);
  await cars.database.query("DELETE FROM cars WHERE id > 2");
  await cars.holds("cars", [1, 2]);

  const holdCopy = () => gate.holdAt((bytes, sender) => sender === "client" && bytes.includes("TO STDOUT"));
  let held = holdCopy();
  const backfill = await request(cars.connectionId, "backfill");
  await held;
  await (await rowtide.addRoute(CARS)).sync();

  await cars.edit({ status: "inactive" });
  expect(await ok("GET", `/jobs/${backfill.jobId}`)).toMatchObject({
    status: "incomplete",
    error: { code: "CONNECTION_PAUSED" },
  });
  gate.cut();
  held = holdCopy();
  await cars.edit({ status: "active" });
  await held;
  gate.cut();
  await eventually(async () => (await ok("GET", `/jobs/${backfill.jobId}`)).nextAttemptAt !== undefined);
  await cars.database.query("INSERT INTO cars VALUES (3, 'c')");
  await cars.holds("cars", [1, 2, 3]);
  expect((await ok("GET", `/jobs/${backfill.jobId}`)).status).toBe("incomplete");

  await cars.sync();
  expect((await reached(backfill)).status).toBe("succeeded");
});

test("with no first copy it begins when its creation is answered, and a backfill brings the rows that match", async () => {
  await addWorker();
  const streams = [{ name: "cars", initialCopy: false }];
  const cars = await addContinuous(`${CARS}, (2, 'b'), (3, 'c')`, { connection: { configurations: { streams } } });
  await cars.database.query("INSERT INTO cars VALUES (0, 'new')");
  await cars.holds("cars", [0]);
  const job = await run(cars.connectionId, "backfill", [{ name: "Cars", filter: "id >= 2" }]);
  expect(job).toMatchObject({ rowsSynced: 2, requestedStreams: [{ name: "cars", filter: "id >= 2" }] });
  expect(await cars.landed("cars")).toEqual([0, 2, 3]);
});

test("with no first copy it misses nothing that is written while it starts again after a clear", async () => {
  await addWorker();
  const streams = [{ name: "cars", initialCopy: false }];
  const cars = await addContinuous(CARS, { connection: { configurations: { streams } } });
  await cars.database.query("INSERT INTO cars VALUES (2, 'b')");
  await cars.holds("cars", [2]);
  // A new start would wait for this transaction, and then take its row for an old one.
  const session = await cars.database.connect();
  await session.query("BEGIN; INSERT INTO cars VALUES (3, 'c')");
  await run(cars.connectionId, "clear");
  await session.query("COMMIT");
  await cars.holds("cars", [3]);
});

test("connections spread over the workers, and move when one loses its session", async () => {
  await addWorker();
  const all = await Promise.all([1, 2].map(() => addContinuous(CARS)));
  for (const cars of all) await cars.reaches("streaming");
  const gate = await startGate(postgres.port);
  const second = await startWorker({
    ...rowtide.config,
    databaseUrl: store.url.replace(`:${postgres.port}/`, `:${gate.port}/`),
  });
  onTestFinished(() => second.close().finally(() => gate.close()));
  const [first] = await store.query(
    "SELECT pid FROM pg_stat_activity WHERE application_name = 'rowtide worker' ORDER BY backend_start",
  );
  await eventually(async () => expect((await loads()).map(({ held }) => held)).toEqual([1, 1]));

  await store.query("SELECT pg_terminate_backend($1)", [first.pid]);
  for (const cars of all) await cars.database.query("INSERT INTO cars VALUES (2, 'b')");
  for (const cars of all) await cars.holds("cars", [1, 2]);
  await eventually(async () => {
    const now = await loads();
    expect(now.map(({ held }) => held)).toEqual([1, 1]);
    expect(now.map(({ pid }) => pid)).not.toContain(first.pid);
  });
});

test("once its source is another server and it is refreshed, the slot on the former is removed", async () => {
  await addWorker();
  const cars = await addContinuous(CARS);
  await cars.reaches("streaming");
  const moved = await other.createDatabase();
  await moved.query(`${CARS}, (5, 'e')`);
  await ok("PATCH", `/sources/${cars.sourceId}`, { configuration: moved.configuration });
  expect((await cars.reaches("retrying")).error.code).toBe("SOURCE_CHANGED");
  await run(cars.connectionId, "refresh");
  await moved.query("INSERT INTO cars VALUES (6, 'f')");
  await cars.holds("cars", [1, 5, 6]);
  await eventually(async () => expect((await ok("GET", "/cleanups")).data).toEqual([]));
  expect(await cars.database.query("SELECT FROM pg_replication_slots WHERE database = current_database()")).toEqual([]);
});

test("nothing is written to the store while nothing changes, also where a cursor is polled", async () => {
  await addWorker();
  const schedule = { scheduleType: "continuous", pollSeconds: 1 };
  const gate = await startGate(postgres.port);
  onTestFinished(() => gate.close());
  const logged = await addContinuous(CARS, { connection: { schedule } });
  const polled = await addContinuous(CARS, {
    source: { port: gate.port, replication_method: { method: "Standard" } },
    connection: { schedule, configurations: { streams: [{ name: "cars", cursorField: ["id"] }] } },
  });
  const versions = () =>
    store.query(`SELECT xmin::text FROM live UNION ALL SELECT xmin::text FROM connection
      UNION ALL SELECT xmin::text FROM sample UNION ALL SELECT xmin::text FROM log_line`);
  for (const cars of [logged, polled]) await cars.reaches("streaming");
  await eventually(
    async () => {
      const before = await versions();
      for (let poll = 0; poll < 3; poll++) {
        await gate.holdAt((bytes, sender) => sender === "client" && bytes.includes("TO STDOUT"));
        gate.release();
      }
      expect(await versions()).toEqual(before);
    },
    { timeoutMs: 20_000 },
  );
});
