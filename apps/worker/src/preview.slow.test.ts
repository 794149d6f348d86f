import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { openTestPlatform } from "@rowtide/control/test-platform";
import { eventually, startMariadb, startPostgres, startWebhookReceiver } from "@rowtide/testkit";
import { afterAll, afterEach, expect, onTestFinished, test } from "vitest";
import { startWorker } from "./index.ts";

const [postgres, mariadb] = await Promise.all([startPostgres(), startMariadb()]);
const rowtide = await openTestPlatform(postgres);
const { ok, call, addRoute, addContinuous } = rowtide;
const worker = await startWorker(rowtide.config);
afterEach(rowtide.deleteConnections);
afterAll(async () => {
  await worker.close();
  await rowtide.platform.close();
  await Promise.all([postgres.stop(), mariadb.stop()]);
});

const NAME = `Odd "one" 'ü'`;
const TABLE = `"Odd ""one"" 'ü'"`;
const ODD = `CREATE TABLE ${TABLE} (id int8 PRIMARY KEY, amount numeric(30, 20), body text, card text, data bytea);
  INSERT INTO ${TABLE} VALUES (1, NULL, repeat('🌊', 1001), 'secret', NULL), (2, 1, '', NULL, NULL),
    (9007199254740993, 1.10000000000000000001, 'null', 'secret', '\\x00ff')`;
const streams = [{ name: NAME, mappers: [{ type: "masking", mapperConfiguration: { targetField: "card" } }] }];
const CARS = "CREATE TABLE cars (id int PRIMARY KEY, name text); INSERT INTO cars VALUES (1, 'a')";

const preview = ({ path }, name, more = "") => ok("GET", `${path}/preview?name=${encodeURIComponent(name)}${more}`);
const recordsOf = ({ table }) =>
  table.rows.map((row) => Object.fromEntries(table.columns.map(({ name }, place) => [name, row[place]])));

const inMariadb = async () => ({ destinationType: "mysql", ...(await mariadb.createDatabase()).configuration });
const inFiles = (destinationType, destination_path) => () => ({ destinationType, destination_path });

test.each([
  ["PostgreSQL", () => undefined, "highest_key", "\\x00ff"],
  ["MariaDB", inMariadb, "highest_key", "0x00FF"],
  ["DuckDB", inFiles("duckdb", "odd.duckdb"), "any", "\\x00\\xFF"],
  ["JSONL", inFiles("local-json", "odd"), "last_written", "AP8="],
])("%s gives its rows exactly, under the name that they have there", async (_, destination, order, data) => {
  const odd = await addRoute(ODD, {
    destination: await destination(),
    connection: { prefix: "old_", configurations: { streams } },
  });
  expect(await preview(odd, NAME)).toEqual({ state: "absent" });
  await odd.sync();
  await odd.edit({ prefix: "new_" });
  expect(await preview(odd, NAME)).toEqual({ state: "absent" });
  await odd.sync();

  const found = await preview(odd, NAME);
  expect(found.table).toMatchObject({ order, location: expect.stringContaining("new_Odd") });
  const records = recordsOf(found);
  if (order === "any") records.sort((one, other) => other.id.localeCompare(one.id));
  expect(records).toMatchObject([
    { id: "9007199254740993", amount: "1.10000000000000000001", body: "null", card: "****", data },
    { id: "2", body: "", card: null, data: null },
    { id: "1", amount: null, body: { startsWith: "🌊".repeat(1000) } },
  ]);
  expect((await preview(odd, NAME, "&limit=2")).table.rows).toHaveLength(2);
});

test("previews amid a continuous sync into DuckDB cost it no row and no attempt", async () => {
  const cars = await addContinuous(CARS, { destination: inFiles("duckdb", "cars.duckdb")() });
  await cars.reaches("streaming");
  for (let id = 2; id <= 10; id++) {
    await cars.database.query(`INSERT INTO cars VALUES (${id}, 'b')`);
    await Promise.all([preview(cars, "cars"), preview(cars, "cars")]);
  }
  await eventually(async () => expect((await preview(cars, "cars")).table.rows).toHaveLength(10));
  expect(await cars.log()).not.toContain("Trying again");
});

test("a preview takes no epoch, gives up on a locked table, and sees that one is gone", async () => {
  const cars = await addRoute(CARS);
  await cars.sync();
  const epoch = () => cars.warehouse.query("SELECT epoch FROM _rowtide_connections");
  const before = await epoch();
  await preview(cars, " CARS ");
  expect(await epoch()).toEqual(before);

  const locker = await cars.warehouse.connect();
  await locker.query("BEGIN; LOCK cars");
  expect((await call("GET", `${cars.path}/preview?name=cars`)).body).toMatchObject({ code: "PREVIEW_TIMED_OUT" });
  await locker.query("DROP TABLE cars; COMMIT");
  expect(await preview(cars, "cars")).toEqual({ state: "absent" });
});

test("of a large file only the last committed lines show", async () => {
  const many = `${CARS}; INSERT INTO cars SELECT n, repeat('x', 900) FROM generate_series(2, 5000) n`;
  const cars = await addRoute(many, { destination: inFiles("local-json", "many")() });
  await cars.sync();
  const uncommitted = '{"_airbyte_ab_id":"x","_airbyte_data":{"id":0}}\n';
  appendFileSync(join(rowtide.config.localRoot, "many", "_airbyte_raw_cars.jsonl"), uncommitted);
  const ids = recordsOf(await preview(cars, "cars")).map(({ id }) => id);
  expect(ids).toEqual(Array.from({ length: 50 }, (_, back) => String(5000 - back)));
});

test("a destination that only receives says so", async () => {
  const receiver = await startWebhookReceiver();
  onTestFinished(() => receiver.stop());
  const cars = await addRoute(CARS, { destination: { destinationType: "webhook", ...receiver.configuration } });
  expect(await preview(cars, "cars")).toEqual({ state: "unreadable" });
});
