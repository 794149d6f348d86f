import { createHmac } from "node:crypto";
import { openTestPlatform } from "@rowtide/control/test-platform";
import { eventually, startPostgres, startWebhookReceiver } from "@rowtide/testkit";
import { afterAll, afterEach, expect, onTestFinished, test } from "vitest";
import { startWorker } from "./index.ts";

const postgres = await startPostgres();
const rowtide = await openTestPlatform(postgres);
const worker = await startWorker(rowtide.config);
const { ok, addContinuous, run } = rowtide;
afterAll(async () => {
  await worker.close();
  await rowtide.platform.close();
  await postgres.stop();
});
afterEach(rowtide.deleteConnections);

const CARS = "CREATE TABLE cars (id int PRIMARY KEY, name text); INSERT INTO cars VALUES (1, 'a')";
const BIKES = "CREATE TABLE bikes (id int PRIMARY KEY); INSERT INTO bikes VALUES (7)";
const SIGNALS = "CREATE TABLE signals (id text PRIMARY KEY, type text, data text)";

async function under(nonBreakingSchemaUpdatesBehavior, sql = CARS) {
  const schedule = { scheduleType: "continuous", pollSeconds: 1 };
  const route = await addContinuous(sql, { connection: { schedule, nonBreakingSchemaUpdatesBehavior } });
  await route.reaches("streaming");
  return route;
}

test("propagate_fully adds a new table but not the signal table, and reports a change each time it is made", async () => {
  const cars = await under("propagate_fully");
  await cars.edit({ status: "inactive" });
  await cars.database.query(`${SIGNALS}; ${BIKES}`);
  await cars.edit({ status: "active", signalTable: { name: "signals" } });
  await cars.holds("bikes", [7]);
  expect(await cars.streamNames()).toEqual(["cars", "bikes"]);

  const kinds = ["table_added"];
  for (const [id, ddl, kind] of [
    [2, "ADD year int", "column_added"],
    [3, "DROP year", "column_dropped"],
    [4, "ADD year int", "column_added"],
  ]) {
    await cars.database.query(`ALTER TABLE cars ${ddl}; INSERT INTO cars (id) VALUES (${id})`);
    kinds.push(kind);
    await eventually(async () => expect((await cars.changes()).map(({ kind }) => kind)).toEqual(kinds));
  }
});

test("a new shard takes the mappers of its fellows, and one that they do not fit is left out", async () => {
  const shard = (name, column) =>
    `CREATE TABLE ${name} (id int PRIMARY KEY, ${column} text); INSERT INTO ${name} VALUES (1, 'ada')`;
  const mappers = [{ type: "hashing", mapperConfiguration: { targetField: "email", key: "pepper" } }];
  const route = await rowtide.addRoute(shard("users_1", "email"), {
    connection: {
      nonBreakingSchemaUpdatesBehavior: "propagate_fully",
      configurations: { streams: [{ name: "users_1", mappers }] },
      routes: [{ pattern: "public\\.users_\\d", replacement: "users" }],
    },
  });
  await route.database.query(`${shard("users_2", "email")}; ${shard("users_3", "mail")}`);
  await route.sync();
  const email = createHmac("sha256", "pepper").update("ada").digest("hex");
  expect(await route.warehouse.query("SELECT email FROM users")).toEqual([{ email }, { email }]);
  expect(await route.streamNames()).toEqual(["users_1", "users_2"]);
  expect((await route.changes()).find(({ name }) => name === "users_3").message).toContain("no column email");
  expect(JSON.stringify(await rowtide.store.query("SELECT streams FROM connection"))).not.toContain("pepper");
});

test("disable_connection pauses for a new column and for a new table, and resuming approves", async () => {
  const cars = await under("disable_connection");
  await cars.database.query("ALTER TABLE cars ADD year int; INSERT INTO cars VALUES (2, 'b', 1999)");
  await cars.reaches("paused");
  expect((await cars.show()).review.changes).toMatchObject([{ kind: "column_added" }]);
  expect(await cars.landed("cars")).toEqual([1]);
  await cars.edit({ status: "active" });
  await cars.holds("cars", [1, 2]);

  await cars.database.query(BIKES);
  await cars.reaches("paused");
  expect((await cars.show()).review.changes).toMatchObject([{ kind: "table_added", name: "bikes" }]);
  await cars.edit({ status: "active" });
  await cars.database.query("INSERT INTO cars VALUES (3, 'c', 2001)");
  await cars.holds("cars", [1, 2, 3]);
  expect((await cars.changes()).map(({ kind }) => kind)).toEqual(["column_added", "table_added"]);
});

test("a stream that the destination refuses is parked while the others go on, and a refresh resumes it", async () => {
  const route = await under("propagate_columns", `${CARS}; ${BIKES}`);
  await route.warehouse.query("ALTER TABLE bikes ADD CONSTRAINT small CHECK (id < 8)");
  await route.database.query("INSERT INTO bikes VALUES (8); INSERT INTO cars VALUES (2, 'b')");
  await route.holds("cars", [1, 2]);
  await eventually(async () => expect((await route.show()).parkedStreams).toMatchObject([{ name: "bikes" }]));
  await route.warehouse.query("ALTER TABLE bikes DROP CONSTRAINT small");
  await run(route.connectionId, "refresh", ["bikes"]);
  await route.database.query("INSERT INTO bikes VALUES (9)");
  await route.holds("bikes", [7, 8, 9]);
  expect((await route.show()).parkedStreams).toEqual([]);
});

test("with no first copy, a signal row delivers two schemas' users into all_shards.users", async () => {
  const shard = (number) => `CREATE SCHEMA schema${number};
    CREATE TABLE schema${number}.users (id int PRIMARY KEY, name text);
    INSERT INTO schema${number}.users VALUES (1, 'first of ${number}')`;
  const route = await addContinuous(`${shard(1)}; ${shard(2)}; ${SIGNALS}`, {
    source: { schemas: ["public", "schema1", "schema2"] },
    connection: {
      configurations: {
        streams: ["schema1", "schema2"].map((namespace) => ({ namespace, name: "users", initialCopy: false })),
      },
      routes: [{ pattern: "schema\\d+\\.users", replacement: "all_shards.users" }],
      signalTable: { name: "signals" },
    },
  });
  const users = () =>
    route.warehouse.query(
      `SELECT id, name, "__dbz__physicalTableIdentifier" AS shard FROM all_shards.users ORDER BY 3`,
    );
  await route.reaches("streaming");
  expect(await users()).toEqual([]);
  await route.database.query(
    `INSERT INTO signals VALUES ('1', 'execute-snapshot', '{"data-collections": ["schema1.users", "schema2.users"]}')`,
  );
  await eventually(async () =>
    expect(await users()).toEqual([
      { id: 1, name: "first of 1", shard: expect.stringContaining("schema1.users") },
      { id: 1, name: "first of 2", shard: expect.stringContaining("schema2.users") },
    ]),
  );
});

test("a webhook's checkpoint is kept in the store, so that a resumed connection sends only what is new", async () => {
  const receiver = await startWebhookReceiver();
  onTestFinished(() => receiver.stop());
  const configuration = { destinationType: "webhook", ...receiver.configuration, format: "flat" };
  const cars = await addContinuous(CARS, { destination: configuration });
  await cars.reaches("streaming");
  await cars.edit({ status: "inactive" });
  await cars.database.query("INSERT INTO cars VALUES (2, 'b')");
  await cars.edit({ status: "active" });
  await cars.sync();
  expect([...new Set(receiver.events.map(({ value }) => value.id))]).toEqual([1, 2]);
  expect(receiver.events.filter(({ value }) => value.id === 1)).toHaveLength(1);
  await ok("DELETE", cars.path);
  expect(await rowtide.store.query("SELECT FROM checkpoint UNION ALL SELECT FROM checkpoint_entry")).toEqual([]);
});
