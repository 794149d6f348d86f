import { openTestPlatform } from "@rowtide/control/test-platform";
import { eventually, startGate, startPostgres } from "@rowtide/testkit";
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { startWorker } from "./index.ts";

const postgres = await startPostgres();
const { platform, config, store, call, ok, addRoute, request, reached, run } = await openTestPlatform(postgres);
let worker = await startWorker(config);
afterAll(async () => {
  await worker.close();
  await platform.close();
  await postgres.stop();
});

const only = (...streams) => ({ configurations: { streams } });

describe("a parked stream", () => {
  async function withParkedCars() {
    const route = await addRoute("CREATE TABLE cars (id int PRIMARY KEY); CREATE TABLE vans (id int PRIMARY KEY)");
    await route.sync();
    await route.warehouse.query("ALTER TABLE cars ADD CONSTRAINT small CHECK (id < 10)");
    await route.database.query("INSERT INTO cars VALUES (10); INSERT INTO vans VALUES (10)");
    const job = await route.trySync();
    const mend = () => route.warehouse.query("ALTER TABLE cars DROP CONSTRAINT small");
    return { ...route, job, mend, parked: async () => (await route.show()).parkedStreams };
  }

  test("shows with its error while the others go on, outlasts scheduled syncs, and is resumed by a refresh", async () => {
    const route = await withParkedCars();
    const error = { code: route.job.error.code, message: expect.stringContaining("small"), hint: expect.any(String) };
    expect(route.job).toMatchObject({
      status: "failed",
      rowsSynced: 1,
      streams: [
        { name: "cars", state: "parked", error },
        { name: "vans", state: "done" },
      ],
    });
    const parked = await route.parked();
    expect(parked).toEqual([{ namespace: "public", name: "cars", error, since: expect.any(String) }]);

    await route.mend();
    await route.database.query("INSERT INTO vans VALUES (11)");
    await route.edit({ schedule: { cronExpression: "* * * * * ?" } });
    await eventually(async () => expect(await route.landed("vans")).toEqual([10, 11]));
    await route.edit({ schedule: { scheduleType: "manual" } });
    await run(route.connectionId, "refresh", ["vans"]);
    expect([await route.parked(), await route.landed("cars")]).toEqual([parked, []]);

    await run(route.connectionId, "refresh", ["cars"]);
    expect([await route.parked(), await route.landed("cars")]).toEqual([[], [10]]);
  });

  test.each([
    ["a sync that was asked for copies it", (route) => route.mend().then(route.sync)],
    ["it is cleared", (route) => run(route.connectionId, "clear", ["cars"])],
    ["it is taken out", (route) => route.edit(only({ name: "vans" }))],
  ])("is no longer listed once %s", async (_, act) => {
    const route = await withParkedCars();
    expect(await route.parked()).toHaveLength(1);
    await act(route);
    expect(await route.parked()).toEqual([]);
  });
});

test("a Standard source offers cursors, takes them, and syncs by them", async () => {
  const route = await addRoute(
    `CREATE TABLE cars (id int PRIMARY KEY, updated_at timestamptz, data jsonb); CREATE TABLE blobs (data jsonb);
     CREATE VIEW recent AS SELECT * FROM cars; INSERT INTO cars VALUES (1, '2024-01-01')`,
    { source: { replication_method: { method: "Standard" } } },
  );
  const [blobs, cars, recent] = await ok(
    "GET",
    `/streams?sourceId=${route.sourceId}&destinationId=${route.destinationId}`,
  );
  expect(blobs).toMatchObject({ syncModes: ["full_refresh_overwrite", "full_refresh_append"], defaultCursorField: [] });
  expect(cars).toMatchObject({
    syncModes: expect.arrayContaining(["incremental_append", "incremental_deduped_history"]),
    defaultSyncMode: "full_refresh_overwrite",
    sourceDefinedCursorField: false,
    defaultCursorField: ["updated_at"],
    cursorCandidates: ["updated_at", "id"],
  });
  expect(recent).not.toHaveProperty("captureObstacle");

  const mirror = { syncMode: "incremental_deduped_history", cursorField: ["updated_at"] };
  for (const [stream, named] of [
    [{ name: "cars", ...mirror, cursorField: ["data"] }, "data"],
    [{ name: "recent", ...mirror }, "primaryKey"],
  ]) {
    const { status, text } = await call("PATCH", route.path, only(stream));
    expect([status, text]).toEqual([400, expect.stringContaining(named)]);
  }
  const saved = await route.edit(
    only({ name: "cars", cursorField: ["updated_at"] }, { name: "recent", ...mirror, primaryKey: [["id"]] }),
  );
  const { streams } = saved.configurations;
  expect(streams).toMatchObject(Array(2).fill({ ...mirror, primaryKey: [["id"]] }));
  expect((await route.edit(only(...streams.toReversed()))).configurations.streams).toEqual(streams.toReversed());
  expect((await ok("POST", `${route.path}/check`)).status).toBe("succeeded");

  await route.sync();
  await route.database.query(
    "INSERT INTO cars VALUES (2, '2024-01-02'); UPDATE cars SET updated_at = '2024-01-03' WHERE id = 1",
  );
  expect((await route.sync()).rowsSynced).toBe(4);
  expect([await route.landed("cars"), await route.landed("recent")]).toEqual([
    [1, 2],
    [1, 2],
  ]);
});

describe("a copy that is interrupted", () => {
  const ROWS = 60_000;

  /** A first copy whose source falls silent halfway. Later sessions with the source are not held up. */
  async function halfCopied() {
    const gate = await startGate(postgres.port);
    onTestFinished(gate.close);
    const route = await addRoute(
      `CREATE TABLE cars (id int PRIMARY KEY, v text);
       INSERT INTO cars SELECT generate_series(1, ${ROWS}), repeat('x', 100); ANALYZE cars`,
      { source: { port: gate.port } },
    );
    gate.stallAfter(ROWS * 70);
    const job = await request(route.connectionId);
    const halfway = { state: "copying", committedRows: ROWS / 2, estimatedRows: ROWS };
    await eventually(async () => expect((await ok("GET", `/jobs/${job.jobId}`)).streams).toMatchObject([halfway]));
    gate.stallAfter(Infinity);
    return { ...route, job };
  }

  test("by cancelling counts what it committed, and the next job counts the rest", async () => {
    const route = await halfCopied();
    const { rowsSynced } = await ok("DELETE", `/jobs/${route.job.jobId}`);
    expect(rowsSynced).toBe(ROWS / 2);
    expect(await route.sync()).toMatchObject({ rowsSynced: ROWS - rowsSynced, streams: [{ resumedRows: rowsSynced }] });
    expect(await route.landed("cars")).toHaveLength(ROWS);
  });

  test("with its worker counts each row once, even if the last count was not saved", async () => {
    const route = await halfCopied();
    await worker.close();
    await store.query(`UPDATE job SET progress = jsonb_set(progress, '{0,committedRows}', '10000') WHERE id = $1`, [
      route.job.jobId,
    ]);
    worker = await startWorker(config);
    const job = await reached(route.job);
    expect(job).toMatchObject({ status: "succeeded", attempts: 2, rowsSynced: ROWS });
    expect(job.streams[0]).not.toHaveProperty("resumedRows");
  });
});
