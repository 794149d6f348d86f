import { openTestPlatform } from "@rowtide/control/test-platform";
import { eventually, startMariadb, startPostgres } from "@rowtide/testkit";
import { afterAll, describe, expect, test } from "vitest";
import { startWorker } from "./index.ts";

const [postgres, mariadb] = await Promise.all([
  startPostgres({ settings: { max_replication_slots: 40 } }),
  startMariadb(),
]);
const { platform, config, store, call, ok, addRoute, reached } = await openTestPlatform(postgres);
const worker = await startWorker(config);
afterAll(async () => {
  await worker.close();
  await platform.close();
  await Promise.all([postgres.stop(), mariadb.stop()]);
});

const table = (name) => `CREATE TABLE ${name} (id int PRIMARY KEY, v text); INSERT INTO ${name} VALUES (1, 'a');`;
const only = (...streams) => ({ configurations: { streams } });
const under = (policy, sql = table("cars"), { connection = {}, ...options } = {}) =>
  addRoute(sql, { ...options, connection: { nonBreakingSchemaUpdatesBehavior: policy, ...connection } });
const briefly = (changes) => changes.map(({ kind, name }) => `${kind} ${name}`);

/** Puts a sync in the connection's line, where the API might not. */
async function addJob({ connectionId }, retryAt = null) {
  const [job] = await store.query(
    `INSERT INTO job (key, "connectionId", type, trigger, "retryAt", "updatedAt")
     VALUES (gen_random_uuid(), $1, 'sync', 'manual', $2, now()) RETURNING id AS "jobId"`,
    [connectionId, retryAt],
  );
  return job;
}

describe.each([
  ["PostgreSQL", postgres],
  ["MariaDB", mariadb],
])("from %s", (_, server) => {
  test.each([
    ["propagate_columns", true],
    ["ignore", false],
  ])("%s reports a new column and a new table once", async (policy, addsColumn) => {
    const route = await under(policy, table("cars"), { server });
    await route.sync();
    await route.database.query(
      `ALTER TABLE cars ADD colour text; INSERT INTO cars VALUES (2, 'b', 'red'); ${table("bikes")}`,
    );
    const { jobId } = await route.sync();
    await route.sync();
    expect(await route.changes()).toMatchObject([
      { kind: "table_added", name: "bikes", jobId },
      { kind: "column_added", name: "cars", jobId, message: expect.stringContaining("colour") },
    ]);
    expect(await route.streamNames()).toEqual(["cars"]);
    const [car] = await route.warehouse.query("SELECT * FROM cars WHERE id = 2");
    expect("colour" in car).toBe(addsColumn);
  });

  test("propagate_fully copies a new table in the same sync, but not one that was left out", async () => {
    const route = await under("propagate_fully", table("cars") + table("secrets"), {
      server,
      connection: only({ name: "cars" }),
    });
    await route.sync();
    await route.database.query(`${table("bikes")} DROP TABLE secrets; CREATE VIEW names AS SELECT v FROM cars`);
    expect((await route.sync()).rowsSynced).toBe(1);
    await route.database.query(`${table("secrets")} INSERT INTO bikes VALUES (2, 'b')`);
    await route.sync();
    expect(await route.landed("bikes")).toEqual([1, 2]);
    expect((await route.show()).configurations.streams).toMatchObject([
      { name: "cars" },
      { name: "bikes", syncMode: "incremental_deduped_history", primaryKey: [["id"]] },
    ]);
    expect(briefly(await route.changes())).toEqual(["table_added bikes"]);
  });

  test("a stream's renamed table is not taken for a new one", async () => {
    const route = await under("propagate_fully", table("cars"), { server });
    await route.sync();
    await route.database.query(
      `ALTER TABLE cars RENAME TO autos; INSERT INTO autos VALUES (2, 'b'); ${table("bikes")}`,
    );
    expect((await route.sync()).rowsSynced).toBe(2);
    await route.sync();
    expect(await route.streamNames()).toEqual(["cars", "bikes"]);
    expect([await route.landed("cars"), await route.landed("bikes")]).toEqual([[1, 2], [1]]);
    expect(briefly(await route.changes())).toEqual(["table_renamed cars", "table_added bikes"]);
  });

  test("disable_connection pauses once for all that has changed, and resuming applies it", async () => {
    const schedule = { cronExpression: "0 0 29 2 *" };
    const route = await under("disable_connection", table("cars") + table("vans"), {
      server,
      connection: { schedule },
    });
    await route.sync();
    await route.database.query(
      `ALTER TABLE cars ADD colour text; INSERT INTO cars VALUES (2, 'b', 'red'); ALTER TABLE vans RENAME TO lorries; ${table("bikes")}`,
    );
    expect(await route.trySync()).toMatchObject({ status: "failed", error: { code: "SCHEMA_CHANGE_NEEDS_REVIEW" } });
    const paused = await route.show();
    const found = ["column_added cars", "table_renamed vans", "table_added bikes"];
    expect([paused.status, paused.nextRunAt, briefly(paused.review.changes)]).toEqual(["inactive", null, found]);
    expect(await route.landed("cars")).toEqual([1]);
    expect((await call("POST", "/jobs", { connectionId: route.connectionId })).status).toBe(409);
    expect(await route.edit(paused), "an edit that does not resume approves nothing").toEqual(paused);

    expect(await route.edit({ status: "active" })).toMatchObject({ review: null, nextRunAt: expect.any(String) });
    await route.sync();
    expect(await route.warehouse.query("SELECT colour FROM cars WHERE id = 2")).toEqual([{ colour: "red" }]);
    expect([briefly(await route.changes()), await route.streamNames()]).toEqual([found, ["cars", "vans"]]);
  });
});

test("a job that was waiting approves nothing, and an approval does not cover later changes", async () => {
  const route = await under("disable_connection");
  const { database } = route;
  await route.sync();
  await database.query("ALTER TABLE cars ADD colour text");
  await route.trySync();
  expect((await reached(await addJob(route))).error.code).toBe("SCHEMA_CHANGE_NEEDS_REVIEW");
  expect((await route.show()).review.changes).toHaveLength(1);

  const reviewed = async (sql) => {
    await database.query(sql);
    await route.edit({ status: "active" });
    expect((await route.trySync()).status).toBe("failed");
    const { changes } = (await route.show()).review;
    await route.edit({ status: "active" });
    await route.sync();
    return changes.map(({ kind }) => kind);
  };
  expect(await reviewed("ALTER TABLE cars ADD seats int")).toEqual(["column_added", "column_added"]);
  expect(await reviewed("ALTER TABLE cars DROP seats")).toEqual(["column_dropped"]);
  expect(await reviewed("ALTER TABLE cars ADD seats int")).toEqual(["column_added"]);
  expect(await reviewed(table("bikes"))).toEqual(["table_added"]);
  expect((await route.changes()).filter(({ message }) => message.includes("seats"))).toHaveLength(3);
});

test("a connection into its own database does not sync its output", async () => {
  const route = await under("propagate_fully", table("cars"), { intoItself: true, connection: { prefix: "copy_" } });
  await route.sync();
  await route.sync();
  expect([await route.streamNames(), await route.changes()]).toEqual([["cars"], []]);
});

test("a source that is pointed at the wrong database for a while gains no streams from it", async () => {
  const route = await under("propagate_fully");
  await route.sync();
  const wrong = await postgres.createDatabase();
  await wrong.query(table("payroll"));
  const pointAt = ({ name }) => ok("PATCH", `/sources/${route.sourceId}`, { configuration: { database: name } });
  await pointAt(wrong);
  expect((await route.trySync()).status).toBe("failed");
  await pointAt(route.database);
  await route.sync();
  expect([await route.streamNames(), await route.changes()]).toEqual([["cars"], []]);
});

test("new tables are added while one stream is parked and another has lost its table", async () => {
  const route = await under("propagate_fully", ["cars", "carts", "vans"].map(table).join(""));
  await route.sync();
  await route.warehouse.query("ALTER TABLE cars ADD CHECK (id < 10)");
  await route.database.query(`INSERT INTO cars VALUES (10); DROP TABLE carts; ${table("bikes")}`);
  expect((await route.trySync()).status).toBe("failed");
  expect(await route.landed("bikes")).toEqual([1]);
  expect(briefly(await route.changes())).toEqual(["table_dropped carts", "table_added bikes"]);
});

test("a new table that cannot be synced is reported with its remedy, and is added once that is run", async () => {
  const setUp = `${table("cars")} CREATE ROLE reader LOGIN REPLICATION PASSWORD 'pw'; GRANT SELECT ON cars TO reader;
    CREATE PUBLICATION ours FOR TABLE cars`;
  const source = { username: "reader", password: "pw", replication_method: { publication: "ours" } };
  const route = await under("propagate_fully", setUp, { source });
  await route.sync();
  await route.database.query(`${["closed", "fine", "unpublished"].map(table).join("")} INSERT INTO cars VALUES (2, 'b');
    GRANT SELECT ON fine, unpublished TO reader; ALTER PUBLICATION ours ADD TABLE closed, fine`);
  await route.sync();
  await route.sync();
  expect([await route.streamNames(), await route.landed("cars")]).toEqual([
    ["cars", "fine"],
    [1, 2],
  ]);
  const hints = (await route.changes()).flatMap(({ hint }) => hint ?? []);
  expect(hints).toEqual([expect.stringContaining("GRANT SELECT"), expect.stringContaining("ADD TABLE")]);

  for (const hint of hints) await route.database.query(hint.slice(hint.indexOf(":") + 1));
  await route.sync();
  expect([await route.landed("closed"), await route.landed("unpublished")]).toEqual([[1], [1]]);
});

test("the remedy for a new table that Rowtide may not publish keeps the other streams going", async () => {
  const setUp = `${table("cars")} CREATE ROLE app LOGIN REPLICATION PASSWORD 'pw'; ALTER TABLE cars OWNER TO app`;
  const route = await under("propagate_fully", setUp, { source: { username: "app", password: "pw" } });
  await route.database.query(`GRANT CREATE ON DATABASE ${route.database.name} TO app`);
  await route.sync();
  await route.database.query(`${table("bikes")} GRANT SELECT ON bikes TO app`);
  await route.sync();
  const [{ hint }] = await route.changes();
  await route.database.query(`INSERT INTO cars VALUES (2, 'b')`);
  await route.database.query(hint.slice(hint.indexOf(":") + 1));
  await ok("PATCH", `/sources/${route.sourceId}`, {
    configuration: { replication_method: { publication: "rowtide" } },
  });
  await route.sync();
  expect([await route.landed("cars"), await route.landed("bikes")]).toEqual([[1, 2], [1]]);
});

test("many tables that cannot be synced are reported over several syncs, and hold no other back for good", async () => {
  const setUp = `${table("cars")} CREATE ROLE poller LOGIN PASSWORD 'pw'; GRANT SELECT ON cars TO poller`;
  const source = { username: "poller", password: "pw", replication_method: { method: "Standard" } };
  const route = await under("propagate_fully", setUp, { source });
  const closed = Array.from({ length: 30 }, (_, index) => `CREATE TABLE closed${index} (id int);`);
  await route.database.query(`${closed.join("")} ${table("vans")} GRANT SELECT ON vans TO poller`);
  await route.sync();
  expect((await route.changes()).length).toBeLessThan(30);
  await route.sync();
  expect([(await route.changes()).length, await route.landed("vans")]).toEqual([31, [1]]);
});

test("a new table whose name is taken at the destination leaves that table and the other streams alone", async () => {
  const route = await under("propagate_fully");
  await route.warehouse.query("CREATE TABLE bikes (id int); CREATE TABLE notes (id int); INSERT INTO notes VALUES (7)");
  await route.database.query(`${table("bikes")} CREATE TABLE notes (id int); INSERT INTO notes VALUES (1)`);
  await route.trySync();
  expect([await route.landed("cars"), await route.landed("bikes"), await route.landed("notes")]).toEqual([
    [1],
    [],
    [7],
  ]);
  expect((await route.show()).parkedStreams.map(({ name }) => name).sort()).toEqual(["bikes", "notes"]);
});

test("an edit of the streams has the last word on new tables, also during a sync", async () => {
  const route = await under("propagate_fully");
  await route.database.query(table("chosen") + table("declined"));
  // The worker sees the new tables, and then waits for the connection behind the edit.
  const holder = await store.connect();
  await holder.query("BEGIN; LOCK TABLE known_table IN EXCLUSIVE MODE");
  const waiting = async (count) =>
    (await postgres.query("SELECT FROM pg_stat_activity WHERE datname = $1 AND wait_event_type = 'Lock'", [store.name]))
      .length === count;
  const job = await addJob(route, "2999-01-01");
  const edit = route.edit(only({ name: "cars" }, { name: "chosen", syncMode: "full_refresh_append" }));
  await eventually(() => waiting(1));
  await store.query(`UPDATE job SET "retryAt" = NULL WHERE id = $1`, [job.jobId]);
  await eventually(() => waiting(2));
  await holder.close();
  await edit;
  expect((await reached(job)).status).toBe("succeeded");
  await route.sync();
  expect((await route.show()).configurations.streams).toMatchObject([
    { name: "cars" },
    { name: "chosen", syncMode: "full_refresh_append" },
  ]);
  expect(briefly(await route.changes())).toEqual(["table_added declined"]);
});

test("an edit keeps the streams whose tables or columns are gone", async () => {
  const selectedFields = [{ fieldPath: ["id"] }, { fieldPath: ["v"] }];
  const streams = [{ name: "cars", selectedFields }, { name: "vans" }, { name: "carts" }];
  const route = await addRoute(["cars", "vans", "carts", "bikes"].map(table).join(""), {
    connection: only(...streams),
  });
  await route.sync();
  const before = (await route.show()).configurations.streams;
  await route.database.query("ALTER TABLE cars RENAME v TO w; ALTER TABLE vans RENAME TO lorries; DROP TABLE carts");
  for (const kept of [before, streams]) {
    const request = only({ name: "bikes" }, ...kept);
    const { findings } = await ok("POST", "/connections/check", { ...(await route.show()), ...request });
    expect(findings.filter(({ status }) => status === "failed")).toEqual([]);
    expect((await route.edit(request)).configurations.streams.slice(1)).toEqual(before);
  }
  for (const refused of [
    [{ name: "carts", syncMode: "full_refresh_append" }],
    [{ name: "carts" }, { name: "CARTS" }],
  ]) {
    expect((await call("PATCH", route.path, only(...refused))).body).toMatchObject({
      status: 400,
      detail: expect.stringContaining("carts"),
    });
  }
  await route.database.query("INSERT INTO lorries VALUES (2, 'b')");
  await route.sync();
  expect([await route.landed("vans"), await route.landed("carts"), await route.landed("bikes")]).toEqual([
    [1, 2],
    [1],
    [1],
  ]);
});
