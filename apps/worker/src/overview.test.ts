import { openTestPlatform } from "@rowtide/control/test-platform";
import { eventually, startPostgres } from "@rowtide/testkit";
import { afterAll, expect, test } from "vitest";
import { startWorker } from "./index.ts";

const CARS = "CREATE TABLE cars (id int PRIMARY KEY); INSERT INTO cars VALUES (1), (2)";
const postgres = await startPostgres();
const rowtide = await openTestPlatform(postgres);
const worker = await startWorker(rowtide.config);
afterAll(async () => {
  await worker.close();
  await rowtide.platform.close();
  await postgres.stop();
});

const { ok, run, addRoute, addContinuous, store } = rowtide;
const overviewOf = async ({ sourceId }) => (await ok("GET", `/overview?sourceId=${sourceId}`)).data[0];
const sum = (values) => values.reduce((total, value) => total + value, 0);

test("a scheduled connection is as fresh as the start of its last whole sync, and has a history", async () => {
  const cars = await addRoute(`${CARS}; CREATE TABLE vans (id int PRIMARY KEY)`);
  const history = async () => (await ok("GET", `${cars.path}/throughput?range=1h`)).data;
  expect(await overviewOf(cars)).toMatchObject({ upToDateAt: null, lastJob: null, streamCount: 2, incidents: [] });

  await cars.sync();
  await cars.database.query("INSERT INTO cars VALUES (3)");
  const { startTime } = await cars.sync();
  const verify = await run(cars.connectionId, "verify");
  await run(cars.connectionId, "refresh", ["vans"]);
  const overview = await overviewOf(cars);
  expect(overview).toMatchObject({
    upToDateAt: startTime,
    lastVerification: { jobId: verify.jobId, missing: 0, comparedStreams: 2 },
  });
  expect(overview.lastJob.jobType).toBe("refresh");
  expect([overview.recentRows.length, sum(overview.recentRows)]).toEqual([60, 3]);
  expect(sum((await history()).map(({ rows }) => rows))).toBe(3);

  await store.query(
    `UPDATE sample SET time = time - interval '10 min', "syncedAsOf" = "syncedAsOf" - interval '10 min'`,
  );
  const lags = (await history()).map(({ lagSeconds }) => lagSeconds);
  expect(lags[0]).toBeNull();
  expect(lags.at(-1)).toBeGreaterThanOrEqual(600);
  expect(lags.at(-2) - lags.at(-3)).toBeCloseTo(30);

  await run(cars.connectionId, "clear");
  expect((await overviewOf(cars)).upToDateAt).toBeNull();
});

test("a continuous connection counts the rows of its jobs once", async () => {
  const cars = await addContinuous(CARS);
  await cars.reaches("streaming");
  await run(cars.connectionId, "refresh");
  await eventually(async () => {
    const { recentRows, continuous, upToDateAt } = await overviewOf(cars);
    expect([sum(recentRows), continuous.rowsSynced]).toEqual([4, 4]);
    expect(upToDateAt).not.toBeNull();
  });
});
