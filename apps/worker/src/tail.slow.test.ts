import { createHmac } from "node:crypto";
import { API, openTestPlatform } from "@rowtide/control/test-platform";
import { eventually, startMariadb, startPostgres } from "@rowtide/testkit";
import { afterAll, afterEach, expect, onTestFinished, test } from "vitest";
import { startWorker } from "./index.ts";

const [postgres, mariadb] = await Promise.all([startPostgres(), startMariadb()]);
const rowtide = await openTestPlatform(postgres);
const { ok, call, store, addRoute, addContinuous } = rowtide;
const startOwnWorker = () => startWorker(rowtide.config, { retryDelaysMs: [] });
let worker = await startOwnWorker();
afterEach(rowtide.deleteConnections);
afterAll(async () => {
  await worker.close();
  await rowtide.platform.close();
  await Promise.all([postgres.stop(), mariadb.stop()]);
});

const CARS = "CREATE TABLE cars (id int PRIMARY KEY, name text); INSERT INTO cars VALUES (1, 'a')";
const hashed = (value) => createHmac("sha256", "pepper").update(value).digest("hex");

function open({ path }, query = "", token = "test-token") {
  const headers = { authorization: `Bearer ${token}` };
  return rowtide.platform.fetch(new Request(`${API}${path}/tail${query}`, { headers }));
}

const watch = async (...request) => read(await open(...request));

/** Reads a tail, and waits for its first status. */
async function read(response) {
  expect(response.status).toBe(200);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  onTestFinished(() => reader.cancel());
  let text = "";
  const ended = (async () => {
    for (let next = await reader.read(); !next.done; next = await reader.read()) text += next.value;
  })();
  const events = (type) =>
    text
      .split("\n")
      .slice(0, -1)
      .map((line) => JSON.parse(line))
      .filter((event) => event.type === type);
  await eventually(() => events("status").length > 0);
  return {
    events,
    ended,
    close: () => reader.cancel(),
    text: () => text,
    skipped: () => events("skipped").reduce((sum, { count }) => sum + count, 0),
    changes: (count) => eventually(() => events("change").length >= count && events("change")),
  };
}

const PEOPLE = `CREATE TABLE people (email varchar(50) PRIMARY KEY, name text, card text, note text, extra text, region text);
  INSERT INTO people VALUES ('secret-a', 'first', 'secret-1111', 'secret', 'secret', 'EU'),
    ('hidden-b', 'hidden', 'hidden', 'hidden', 'hidden', 'US');`;
const CONCEALED = {
  name: "people",
  selectedFields: ["email", "name", "card", "note", "region"].map((name) => ({ fieldPath: [name] })),
  mappers: [
    { type: "row-filtering", mapperConfiguration: { where: "region = 'EU'" } },
    { type: "hashing", mapperConfiguration: { targetField: "email", key: "pepper" } },
    { type: "masking", mapperConfiguration: { targetField: "card", keepLast: 4 } },
    { type: "field-filtering", mapperConfiguration: { targetField: "note" } },
    { type: "field-renaming", mapperConfiguration: { originalFieldName: "name", newFieldName: "title" } },
  ],
};
const PEOPLE_CHANGES = `UPDATE people SET card = 'secret-2222', note = 'secret too' WHERE email = 'secret-a';
  UPDATE people SET email = 'secret-c' WHERE email = 'secret-a';
  UPDATE people SET name = 'hidden again' WHERE email = 'hidden-b';
  INSERT INTO people VALUES ('hidden-d', 'hidden', 'hidden', 'hidden', 'hidden', 'US');
  DELETE FROM people WHERE email = 'hidden-d';
  UPDATE people SET region = 'US', name = 'hidden now' WHERE email = 'secret-c';
  INSERT INTO people VALUES ('secret-z', 'last', NULL, 'secret', 'secret', 'EU')`;
const LAST = { email: hashed("secret-z"), title: "last", card: null, region: "EU" };

async function tailPeople(server, sql) {
  const people = await addContinuous(sql, { server, connection: { configurations: { streams: [CONCEALED] } } });
  await people.reaches("streaming");
  const tail = await watch(people);
  await people.database.query(PEOPLE_CHANGES);
  await eventually(() => expect(tail.events("change").at(-1)?.after).toEqual(LAST));
  for (const kept of ["secret", "hidden", hashed("hidden-b"), hashed("hidden-d"), "note", "extra"])
    expect(tail.text()).not.toContain(kept);
  return tail.events("change");
}

test.each([
  ["PostgreSQL", postgres, `${PEOPLE} ALTER TABLE people REPLICA IDENTITY FULL`],
  ["MariaDB", mariadb, PEOPLE],
])("from %s, old and new rows show only what the transforms let through", async (_, server, sql) => {
  const first = { email: hashed("secret-a"), title: "first", card: "****1111", region: "EU" };
  const second = { ...first, card: "****2222" };
  const third = { ...second, email: hashed("secret-c") };
  const changes = await tailPeople(server, sql);
  expect(changes.map(({ operation, before, after, changed }) => [operation, before, after, changed])).toEqual([
    ["update", first, second, ["card"]],
    ["update", second, third, ["email"]],
    ["delete", third, null, []],
    ["insert", null, LAST, []],
  ]);
  expect(changes[0]).toMatchObject({ name: "people", primaryKey: ["email"] });
  expect(changes[0].oldRowSql).toBeUndefined();
});

test("where the log has no old rows, the keys of rows that a filter may exclude are withheld", async () => {
  const deletes = (await tailPeople(postgres, PEOPLE)).filter(({ operation }) => operation === "delete");
  expect(deletes.length).toBeGreaterThan(0);
  for (const change of deletes) expect(change).toMatchObject({ before: null, withheld: true });
});

test.each([
  ["table", CARS],
  [
    "partitioned table",
    `CREATE TABLE cars (id int PRIMARY KEY, name text) PARTITION BY RANGE (id);
     CREATE TABLE some_cars PARTITION OF cars DEFAULT; INSERT INTO cars VALUES (1, 'a')`,
  ],
])("a scheduled sync of a %s gives the SQL for old rows, and that works", async (_, sql) => {
  const cars = await addRoute(sql);
  await cars.sync();
  const tail = await watch(cars);
  await cars.database.query("UPDATE cars SET name = 'b'");
  await cars.sync();
  const [first] = await tail.changes(1);
  expect(first).toMatchObject({ before: null, after: { id: "1", name: "b" } });
  await cars.database.query(first.oldRowSql);
  await cars.sync();
  await cars.database.query("UPDATE cars SET name = 'c'");
  await cars.sync();
  const [, second] = await tail.changes(2);
  expect(second).toMatchObject({ before: { id: "1", name: "b" }, changed: ["name"] });
  expect(second.oldRowSql).toBeUndefined();
});

test("values are exact or marked as cut, a flood is sampled and counted, and the store keeps none of it", async () => {
  const shop = await addContinuous(`${CARS}; CREATE TABLE odd (id int8 PRIMARY KEY, amount numeric, body text)`);
  await shop.reaches("streaming");
  const [all, odd, deletes] = [
    await watch(shop),
    await watch(shop, "?name=ODD"),
    await watch(shop, "?operation=delete"),
  ];
  await shop.database.query(`INSERT INTO cars SELECT n, 'a flood' FROM generate_series(2, 20001) n;
    INSERT INTO odd VALUES (9007199254740993, 0.10000000000000000000010, 'null'), (2, NULL, repeat('🌊', 1001)),
      (3, 0, repeat('🌊', 1000));
    DELETE FROM cars WHERE id = 1`);
  await eventually(() => expect(all.events("change").length + all.skipped()).toBe(20_004));
  expect(all.events("change")).toHaveLength(200);
  expect((await odd.changes(3)).map(({ after }) => after)).toEqual([
    { id: "9007199254740993", amount: "0.10000000000000000000010", body: "null" },
    { id: "2", amount: null, body: { startsWith: "🌊".repeat(1000) } },
    { id: "3", amount: "0", body: "🌊".repeat(1000) },
  ]);
  expect(await deletes.changes(1)).toMatchObject([{ name: "cars", before: { id: "1" }, after: null }]);
  await shop.database.query("TRUNCATE odd");
  expect((await odd.changes(4)).at(-1)).toMatchObject({ operation: "truncate", before: null, after: null });
  expect(odd.skipped() + deletes.skipped()).toBe(0);
  const [{ everything }] = await store.query("SELECT schema_to_xml('public', true, false, '')::text AS everything");
  expect(everything).toContain(shop.connectionId);
  expect(everything).not.toContain("a flood");
});

test("a change that the destination refuses does not show before it is committed", async () => {
  const cars = await addRoute(CARS, {
    connection: { configurations: { streams: [{ name: "cars", syncMode: "incremental_append" }] } },
  });
  await cars.sync();
  await cars.warehouse.query("ALTER TABLE cars ADD CONSTRAINT no_b CHECK (name <> 'b')");
  const tail = await watch(cars);
  await cars.database.query("INSERT INTO cars VALUES (2, 'b')");
  expect((await cars.trySync()).status).toBe("failed");
  await cars.warehouse.query("ALTER TABLE cars DROP CONSTRAINT no_b");
  await cars.database.query("INSERT INTO cars VALUES (3, 'c')");
  await cars.sync();
  await eventually(() => tail.text().includes('"c"'));
  expect(tail.events("change").map(({ after }) => after.name)).toEqual(["b", "c"]);
});

test("a tail outlasts its worker, and ends with its client, its credential or its connection", async () => {
  const cars = await addContinuous(CARS);
  await cars.reaches("streaming");
  const token = await ok("POST", "/tokens", { name: "Watcher" });
  const [staying, leaving, revoked] = [await watch(cars), await watch(cars), await watch(cars, "", token.token)];
  await leaving.close();
  await ok("DELETE", `/tokens/${token.tokenId}`);
  await revoked.ended;
  expect(revoked.events("error")).toMatchObject([{ code: "UNAUTHORIZED" }]);
  const feeds = () => store.query("SELECT FROM pg_stat_activity WHERE query LIKE 'SELECT pg_notify($1, $2)'");
  await eventually(async () => expect(await feeds()).toHaveLength(1));

  await worker.close();
  await eventually(() => staying.events("status").at(-1).state === "no_worker");
  await cars.database.query("INSERT INTO cars VALUES (2, 'b')");
  worker = await startOwnWorker();
  expect(await staying.changes(1)).toMatchObject([{ after: { id: "2" } }]);
  await ok("DELETE", cars.path);
  await staying.ended;
  expect(staying.events("error")).toMatchObject([{ code: "NOT_FOUND" }]);
});

test("a tail that is not read holds a bounded amount, and counts the rest", async () => {
  const cars = await addContinuous(CARS);
  await cars.reaches("streaming");
  const stalled = await open(cars);
  const first = stalled.body.getReader();
  await first.read();
  first.releaseLock();
  const keen = await watch(cars);
  let inserted = 0;
  while (keen.text().length < 2 * 2 ** 20) {
    await cars.database.query(
      `INSERT INTO cars SELECT ${inserted + 1} + n, repeat('x', 1000) FROM generate_series(1, 200) n`,
    );
    inserted += 200;
    await eventually(() => keen.events("change").length + keen.skipped() === inserted, { intervalMs: 100 });
  }
  const late = await read(stalled);
  await eventually(() => expect(late.events("change").length + late.skipped()).toBe(inserted), { intervalMs: 100 });
  expect(late.text().length).toBeLessThan(1.1 * 2 ** 20);
});

test("a seventeenth tail is refused until one closes", async () => {
  const cars = await addContinuous(CARS);
  const tails = await Promise.all(Array.from({ length: 16 }, () => eventually(() => watch(cars))));
  expect(await call("GET", `${cars.path}/tail`)).toMatchObject({ status: 503, body: { code: "TOO_MANY_TAILS" } });
  await tails[0].close();
  await eventually(() => watch(cars));
});

test("an unknown stream or operation is refused", async () => {
  const { path } = await addRoute(CARS);
  for (const query of ["name=boats", "operation=merge", "namespace=public"])
    expect((await call("GET", `${path}/tail?${query}`)).body.code).toBe("INVALID_REQUEST");
});
