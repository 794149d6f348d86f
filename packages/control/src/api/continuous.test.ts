import { startPostgres } from "@rowtide/testkit";
import { afterAll, expect, test } from "vitest";
import { openTestPlatform } from "../../test/platform.ts";
import { engineSettingsOf, findConnection } from "../catalog/connections.ts";
import { MASK } from "../catalog/settings.ts";
import { addSample } from "../continuous/throughput.ts";
import { applyRetention } from "../jobs/retention.ts";
import { openServices } from "../services.ts";
import { checkpointsIn } from "../store/checkpoints.ts";

const postgres = await startPostgres();
const { platform, config, store, ok, call, addRoute } = await openTestPlatform(postgres);
const services = await openServices(config);
afterAll(async () => {
  await Promise.all([platform.close(), services.close()]);
  await postgres.stop();
});

const TABLES = `CREATE TABLE users (id int PRIMARY KEY, email text, age int);
  CREATE TABLE signals (id text PRIMARY KEY, type text, data text)`;
const hashing = (targetField, key) => ({ type: "hashing", mapperConfiguration: { targetField, key } });
const users = (stream) => ({ configurations: { streams: [{ name: "users", ...stream }] } });

test("everything about a continuous connection comes back, and can be sent back while its source is down", async () => {
  const connection = {
    schedule: { scheduleType: " Continuous", refreshSeconds: 60 },
    routes: [{ pattern: "public\\.(.*)", replacement: "all.$1" }],
    signalTable: { name: "Signals " },
    ...users({ syncMode: "incremental_history", initialCopy: false, mappers: [hashing("email", "pepper")] }),
  };
  const route = await addRoute(TABLES, { connection });
  const shown = await route.show();
  expect(shown).toMatchObject({
    ...users({ syncMode: "incremental_history", initialCopy: false, mappers: [hashing("email", MASK)] }),
    schedule: { scheduleType: "continuous", refreshSeconds: 60, pollSeconds: 10 },
    routes: connection.routes,
    signalTable: { namespace: "public", name: "signals" },
  });
  await postgres.query(`ALTER DATABASE ${route.database.name} ALLOW_CONNECTIONS false`);
  expect(await route.edit(shown)).toEqual(shown);
  expect(await store.query("SELECT revision FROM connection WHERE id = $1", [route.connectionId])).toEqual([
    { revision: 0 },
  ]);
  expect(await route.edit({ routes: [], signalTable: null, schedule: { scheduleType: "manual" } })).toMatchObject({
    routes: [],
    signalTable: null,
    continuous: null,
  });
});

test("a hashing key is stored encrypted, and its mask stands for it while the column is the same", async () => {
  const route = await addRoute(TABLES, { connection: users({ mappers: [hashing("email", "pepper")] }) });
  const filter = { type: "row-filtering", mapperConfiguration: { where: "age > 17" } };
  await route.edit(users({ mappers: [filter, hashing("email", MASK)] }));
  expect(JSON.stringify(await store.query("SELECT * FROM connection"))).not.toContain("pepper");
  const { streams, hashKey } = engineSettingsOf(services, await findConnection(services.store, route.connectionId));
  expect(streams[0].mappers).toEqual([filter, hashing("email", "pepper")]);
  expect(hashKey).toMatch(/^[\da-f]{64}$/);
  const refused = await call("PATCH", route.path, users({ mappers: [hashing("age", MASK)] }));
  expect([refused.status, refused.body.detail]).toEqual([400, expect.stringContaining("not its mask")]);
});

test("the signal table is checked, and is no default stream", async () => {
  const route = await addRoute(TABLES, { connection: { signalTable: { name: "signals" } } });
  expect(await route.streamNames()).toEqual(["users"]);
  for (const [name, reason] of [
    ["nothing", "no table"],
    ["users", "no column type"],
  ]) {
    const { status, body } = await call("PATCH", route.path, { signalTable: { name } });
    expect([status, body.errors]).toEqual([400, [{ path: ["signalTable"], message: expect.stringContaining(reason) }]]);
  }
});

test("routes are previewed, and one that cannot be followed is refused", async () => {
  const routes = [{ pattern: "shard\\d\\.(.*)", replacement: "all.$1" }];
  const streams = ["shard1", "public"].map((namespace) => ({ namespace, name: "users" }));
  expect((await ok("POST", "/routes/preview", { routes, streams })).data).toMatchObject([
    { route: 0, target: { namespace: "all", name: "users" } },
    { route: null, target: null },
  ]);
  const { path } = await addRoute(TABLES);
  expect((await call("PATCH", path, { routes: [{ pattern: ".*", replacement: "$2" }] })).body.code).toBe(
    "ROUTE_INVALID",
  );
});

test("a backfill that cannot be done is refused when it is asked for", async () => {
  const streams = [{ name: "users" }, { name: "signals", syncMode: "full_refresh_overwrite" }];
  const { connectionId } = await addRoute(TABLES, { connection: { configurations: { streams } } });
  for (const [jobType, stream, path] of [
    ["backfill", { name: "users", filter: "height > 3" }, "streams.0.filter"],
    ["backfill", { name: "users", filter: "age > 'old'" }, "streams.0.filter"],
    ["backfill", { name: "signals" }, "streams.0"],
    ["refresh", { name: "users", filter: "age > 3" }, "streams.0.filter"],
  ]) {
    const { status, body } = await call("POST", "/jobs", { connectionId, jobType, streams: [stream] });
    expect([status, body.errors[0].path.join(".")]).toEqual([400, path]);
  }
  expect((await ok("GET", `/jobs?connectionId=${connectionId}`)).data).toEqual([]);
});

test("a later holder of a checkpoint gets what was saved, and shuts the earlier one out", async () => {
  const { connectionId } = await addRoute(TABLES);
  const checkpoints = checkpointsIn(services.store);
  const first = await checkpoints.open(connectionId);
  await first.save(new Map(Object.entries({ head: { at: 1 }, stream: "\0" })));
  await first.save(new Map([["head", { at: 2 }]]));
  const second = await checkpoints.open(connectionId);
  for (const entries of [new Map(), new Map([["head", { at: 3 }]])]) {
    await expect(first.save(entries)).rejects.toMatchObject({ code: "TAKEN_OVER" });
  }
  await second.save(new Map());
  expect(Object.fromEntries((await checkpoints.open(connectionId)).entries)).toEqual({ head: { at: 2 }, stream: "\0" });
});

test("old samples remain only in longer steps, and each range adds up what lies in it", async () => {
  const { connectionId, path } = await addRoute(TABLES);
  for (const hoursAgo of [0.1, 5, 6.5, 100, 120, 1000, 1100]) {
    const sample = { rows: 1, bytes: 10, lagSeconds: hoursAgo, lagBytes: 0, caughtUp: true };
    await addSample(services.store, connectionId, sample, new Date(Date.now() - hoursAgo * 3_600_000));
  }
  await applyRetention(services.store);
  expect(await store.query(`SELECT "stepSeconds" AS step, count(*)::int FROM sample GROUP BY 1 ORDER BY 1`)).toEqual([
    { step: 5, count: 2 },
    { step: 60, count: 4 },
    { step: 3600, count: 6 },
  ]);
  for (const [range, rows, highestLag] of [
    ["10m", 1, 0.1],
    ["6h", 2, 5],
    ["30d", 5, 120],
  ]) {
    const { data } = await ok("GET", `${path}/throughput?range=${range}`);
    expect(data).toHaveLength(120);
    expect(data.reduce((sum, step) => sum + step.rows, 0)).toBe(rows);
    expect(Math.max(...data.map(({ lagSeconds }) => lagSeconds))).toBe(highestLag);
  }
});

test("the lag of a connection that has stopped grows through the steps that have no sample", async () => {
  const { connectionId, path } = await addRoute(TABLES, { connection: { schedule: { scheduleType: "continuous" } } });
  const sample = { rows: 0, bytes: 0, lagSeconds: 100, lagBytes: null, caughtUp: false };
  await addSample(services.store, connectionId, sample, new Date(Date.now() - 3_600_000));
  const { data } = await ok("GET", `${path}/throughput?range=10m`);
  expect(data[0].lagSeconds).toBeGreaterThan(3000);
  expect(data[100].lagSeconds - data[0].lagSeconds).toBeCloseTo(500);
});
