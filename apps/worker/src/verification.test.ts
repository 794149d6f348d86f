import { openTestPlatform } from "@rowtide/control/test-platform";
import { applyRetention, openServices, RETENTION } from "@rowtide/control/worker-api";
import { eventually, startPostgres } from "@rowtide/testkit";
import { afterAll, afterEach, expect, onTestFinished, test } from "vitest";
import { startWorker } from "./index.ts";

const postgres = await startPostgres();
const rowtide = await openTestPlatform(postgres);
const worker = await startWorker(rowtide.config);
const { ok, call, store, addRoute, addContinuous, run } = rowtide;
afterAll(async () => {
  await Promise.all([worker.close(), rowtide.platform.close()]);
  await postgres.stop();
});
afterEach(rowtide.deleteConnections);

const CARS = `CREATE TABLE cars (id int PRIMARY KEY, name text, seats int);
  INSERT INTO cars VALUES (1, 'a', 2), (2, 'b', 4), (3, 'c', 5)`;
const DAMAGE = "UPDATE cars SET id = 9 WHERE id = 1; UPDATE cars SET name = 'x' WHERE id = 2";
const NONE = { missing: 0, extra: 0, different: 0 };
const ONE_OF_EACH = { missing: 1, extra: 1, different: 1 };
const carsIn = (database) => database.query("SELECT id, name, seats FROM cars ORDER BY id");
const differences = async ({ jobId }, query = "") => (await ok("GET", `/jobs/${jobId}/differences${query}`)).data;

test("a verify lists the rows that differ and changes none, and a repair mends them", async () => {
  const { connectionId, database, warehouse, sync, show } = await addRoute(
    `${CARS}; CREATE TABLE vans (id int PRIMARY KEY)`,
  );
  const synced = await sync();
  expect([synced.verification, (await show()).lastVerification]).toEqual([undefined, null]);
  expect((await call("GET", `/jobs/${synced.jobId}/differences`)).body.code).toBe("NO_VERIFICATION");
  await warehouse.query(DAMAGE);
  const damaged = await carsIn(warehouse);

  const verify = await run(connectionId, " Verify ");
  expect(verify.verification).toEqual(ONE_OF_EACH);
  expect(verify.verifiedStreams).toMatchObject([
    { name: "cars", status: "differs", comparedRows: 3, ...ONE_OF_EACH },
    { name: "vans", status: "equal", ...NONE },
  ]);
  expect((await differences(verify)).map(({ kind, key }) => `${kind} ${key.id}`).sort()).toEqual([
    "different 2",
    "extra 9",
    "missing 1",
  ]);
  expect(await differences(verify, "?kind=different&name=cars")).toEqual([
    { namespace: "public", name: "cars", kind: "different", key: { id: "2" }, columns: ["name"] },
  ]);
  expect(await differences(verify, "?limit=2&offset=2")).toHaveLength(1);
  expect((await show()).lastVerification).toMatchObject({ jobId: verify.jobId, jobType: "verify", ...ONE_OF_EACH });
  expect(await carsIn(warehouse)).toEqual(damaged);

  expect((await run(connectionId, "verify", ["vans"])).verification).toEqual(NONE);
  expect((await run(connectionId, "repair")).verification).toEqual(ONE_OF_EACH);
  expect(await carsIn(warehouse)).toEqual(await carsIn(database));
  expect(await differences(await run(connectionId, "verify"))).toEqual([]);
});

test("a schedule verifies or repairs a continuous connection, which streams on", async () => {
  const { database, warehouse, edit, show, holds } = await addContinuous(CARS);
  await holds("cars", [1, 2, 3]);
  await warehouse.query(DAMAGE);
  const cronExpression = "* * * * * ?";
  expect((await edit({ verification: { cronExpression } })).verification).toEqual({ cronExpression, repair: false });
  await eventually(async () => expect((await show()).lastVerification).toMatchObject(ONE_OF_EACH));
  await edit({ verification: { cronExpression, repair: true } });
  await holds("cars", [1, 2, 3]);
  expect(await edit({ verification: null })).toMatchObject({ verification: null, nextVerificationAt: null });
  await eventually(async () =>
    expect((await show()).lastJob).toMatchObject({ status: "succeeded", trigger: "schedule" }),
  );
  await database.query("INSERT INTO cars VALUES (4, 'd', 1)");
  await eventually(async () => expect(await carsIn(warehouse)).toEqual(await carsIn(database)));
});

test("syncs and verifications that are always due both get their turns, until the connection is paused", async () => {
  const always = { cronExpression: "* * * * * ?" };
  const { connectionId, edit } = await addRoute(CARS, { connection: { schedule: always, verification: always } });
  const done = async (type) =>
    (await ok("GET", `/jobs?connectionId=${connectionId}&jobType=${type}&status=succeeded`)).data.length;
  await eventually(async () => (await done("sync")) >= 2 && (await done("verify")) >= 2);
  expect(await edit({ status: "inactive" })).toMatchObject({ verification: always, nextVerificationAt: null });
  expect((await call("POST", "/jobs", { connectionId, jobType: "verify" })).status).toBe(409);
  expect((await edit({ status: "active" })).nextVerificationAt).not.toBeNull();
});

test("a verification that falls due before the first copy waits for it", async () => {
  const verification = { cronExpression: "0 0 29 2 *" };
  const [waiting, synced] = [await addRoute(CARS, { connection: { verification } }), await addRoute(CARS)];
  await synced.sync();
  await synced.edit({ verification });
  await store.query(`UPDATE connection SET "nextVerificationAt" = '2001-01-01'`);
  await eventually(async () => expect((await synced.show()).lastVerification).toMatchObject(NONE));
  expect((await waiting.show()).lastJob).toBeNull();
  await waiting.sync();
  await eventually(async () => expect((await waiting.show()).lastVerification).toMatchObject(NONE));
});

test("a schedule that is none, and a comparison of what is no mirror, are refused when they are asked for", async () => {
  const [mirror, files] = [await addRoute(CARS), await rowtide.addCars()];
  const refusal = async ({ connectionId }, cronExpression) =>
    (await call("PATCH", `/connections/${connectionId}`, { verification: { cronExpression } })).body;
  for (const cronExpression of ["", "daily", "0 0 0 1 1 ? 2001"]) {
    expect((await refusal(mirror, cronExpression)).errors).toMatchObject([
      { path: ["verification", "cronExpression"] },
    ]);
  }
  expect(await refusal(files, "0 3 * * *")).toMatchObject({ status: 400, code: "VERIFY_NOT_POSSIBLE" });
  expect((await call("POST", "/jobs", { connectionId: files.connectionId, jobType: "repair" })).body.code).toBe(
    "VERIFY_NOT_POSSIBLE",
  );
});

test("a stream adopts a table that exists, and an edit that sends it back keeps the setting", async () => {
  const connection = { configurations: { streams: [{ name: "cars", adopt: true }] } };
  const { database, warehouse, sync, show, edit } = await addRoute(CARS, { connection });
  await warehouse.query(`${CARS}; ${DAMAGE}`);
  const identity = () => warehouse.query("SELECT 'cars'::regclass::oid");
  const before = await identity();
  await sync();
  expect([await carsIn(warehouse), await identity()]).toEqual([await carsIn(database), before]);
  expect((await edit(await show())).configurations.streams).toMatchObject([{ adopt: true }]);
});

test("a list that is cut says so, and a repair mends all the same", async () => {
  const sql = "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t SELECT generate_series(1, 1001)";
  const { connectionId, warehouse, sync } = await addRoute(sql);
  await sync();
  await warehouse.query("DELETE FROM t");
  const { jobId, verifiedStreams } = await run(connectionId, "repair");
  expect(verifiedStreams).toMatchObject([{ missing: 1001, truncated: true }]);
  const isCut = async (query) => (await ok("GET", `/jobs/${jobId}/differences?${query}`)).truncated;
  expect([await isCut("name=t"), await isCut("kind=extra")]).toEqual([true, false]);
  expect(await warehouse.query("SELECT FROM t")).toHaveLength(1001);
});

test("a mirror that cannot be read shows in the totals", async () => {
  const { connectionId, warehouse, sync, show } = await addRoute(`${CARS}; CREATE TABLE vans (id int PRIMARY KEY)`);
  await sync();
  await warehouse.query("ALTER TABLE cars DROP seats");
  expect((await run(connectionId, "verify")).verification).toEqual({ ...NONE, unverified: 1 });
  expect((await show()).lastVerification).toMatchObject({ unverified: 1 });
});

test("a full refresh whose source has moved on says what was compared, and raises no alarm", async () => {
  const connection = { configurations: { streams: [{ name: "cars", syncMode: "full_refresh_overwrite" }] } };
  const { connectionId, database, sync, show } = await addRoute(CARS, { connection });
  await sync();
  await database.query(DAMAGE);
  const { jobId, verifiedStreams } = await run(connectionId, "verify");
  expect(verifiedStreams).toMatchObject([
    { ...ONE_OF_EACH, fullRefresh: true, reason: expect.stringContaining("changed since") },
  ]);
  expect((await show()).lastVerification).toMatchObject({ ...NONE, comparedStreams: 0, unverifiedStreams: 1 });
  const reviewed = `SELECT FROM watch WHERE memory ->> 'lastJobId' = '${jobId}'`;
  await eventually(async () => expect(await store.query(reviewed)).toHaveLength(1));
  expect((await ok("GET", "/incidents?kind=verification")).data).toEqual([]);
});

test("a repair that makes the first copy counts its rows, and lists none", async () => {
  const repair = await run((await addRoute(CARS)).connectionId, "repair");
  expect([repair.verification.missing, await differences(repair)]).toEqual([3, []]);
});

test("the last verification outlasts old jobs, and a list that is no longer kept is not shown as empty", async () => {
  const [old, busy] = [await addRoute(CARS), await addRoute(CARS)];
  const addVerifications = ({ connectionId }, count, age) =>
    store.query(
      `WITH made AS (
         INSERT INTO job (key, "connectionId", type, trigger, status, "updatedAt", "endedAt", "verifiedStreams")
         SELECT gen_random_uuid(), $1, 'verify', 'manual', 'succeeded', now(), now() - $3::interval, $4
         FROM generate_series(1, $2) RETURNING id
       )
       INSERT INTO difference SELECT id, 0, 'public', 'cars', 'extra', '{}' FROM made RETURNING "jobId"`,
      [connectionId, count, age, JSON.stringify([{ ...NONE, extra: 1 }])],
    );
  const [deleted, last] = await addVerifications(old, 2, "40 days");
  const [expired, kept] = await addVerifications(busy, RETENTION.differenceListsPerConnection + 1, "1 day");
  await old.sync();
  const services = await openServices(rowtide.config);
  onTestFinished(services.close);
  await applyRetention(services.store);
  const answers = [deleted, last, expired, kept].map(({ jobId }) => call("GET", `/jobs/${jobId}/differences`));
  expect((await Promise.all(answers)).map(({ status }) => status)).toEqual([404, 200, 410, 200]);
});
