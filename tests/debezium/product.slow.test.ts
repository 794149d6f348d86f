import { type DatabaseServer, eventually, startPostgres, startRowtide } from "@rowtide/testkit";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { newDestination } from "../destinations.ts";
import { APPEND, connect, pick, sorted } from "../pipeline.ts";
import { create, remove, tombstone, truncate, update } from "./events.ts";
import { startLogBroker } from "./log-broker.ts";

let postgres: DatabaseServer;
beforeAll(async () => {
  postgres = await startPostgres();
});
afterAll(() => postgres.stop());

const PATIENCE = { timeoutMs: 120_000 };

async function setUp(partitions) {
  const broker = await startLogBroker();
  const logs = broker.create("p.shop.orders", partitions);
  logs[0].append([create({ id: 0, customer: "a", amount: 1 })]);
  const [warehouse, running] = [await postgres.createDatabase(), { rowtide: await startRowtide() }];
  onTestFinished(() => running.rowtide.stop());
  const { api } = running.rowtide;
  const { bootstrap_servers } = broker.place().configuration;
  const configuration = { sourceType: "kafka", bootstrap_servers, topic_prefix: "p" };
  const { sourceId } = await api("POST", "/sources", { name: "Topics", configuration });
  const { destinationId } = await api("POST", "/destinations", {
    name: "Warehouse",
    configuration: { destinationType: "postgres", ...warehouse.configuration },
  });
  const follow = (fields) =>
    api("POST", "/connections", { destinationId, schedule: { scheduleType: "continuous" }, ...fields });
  return { broker, logs, warehouse, running, sourceId, follow };
}

test("each message arrives once, however often Rowtide is killed", { timeout: 400_000 }, async () => {
  const { logs, warehouse, running, sourceId, follow } = await setUp(3);
  await follow({ sourceId, configurations: { streams: [{ name: "orders", syncMode: APPEND }] } });
  let sent = 1;
  const sending = setInterval(
    () => logs[sent % 3].append(Array.from({ length: 20 }, () => create({ id: sent++ }))),
    20,
  );
  onTestFinished(() => clearInterval(sending));
  const counts = async () =>
    (await warehouse.query("SELECT count(*)::int AS rows, count(DISTINCT id)::int AS ids FROM orders"))[0];
  for (let kills = 0, arrived = 0; kills < 3; kills++) {
    await eventually(async () => (await counts()).rows > arrived, PATIENCE);
    await running.rowtide.kill();
    arrived = (await counts()).rows;
    running.rowtide = await startRowtide({ home: running.rowtide.home });
  }
  clearInterval(sending);
  await eventually(async () => (await counts()).ids === sent, PATIENCE);
  expect(await counts()).toEqual({ rows: sent, ids: sent });
});

test("a view over a topic follows it", { timeout: 400_000 }, async () => {
  const { logs, warehouse, running, sourceId, follow } = await setUp(1);
  const view = await running.rowtide.api("POST", "/views", {
    name: "totals",
    sql: "SELECT customer, sum(amount) AS total FROM orders GROUP BY customer",
    inputs: [{ sourceId, name: "orders" }],
  });
  await follow({ sourceId: view.sourceId });
  const shows = (rows) =>
    eventually(async () => {
      expect(sorted(await warehouse.query("SELECT * FROM totals"), "customer", "total")).toEqual(rows);
      return true;
    }, PATIENCE);
  await shows([["a", "1"]]);
  const second = create({ id: 1, customer: "b", amount: 5 });
  logs[0].append([second, second, create({ id: 2, customer: "b", amount: 2 }), remove(0), tombstone(0)]);
  await shows([["b", "7"]]);
  logs[0].append([update({ id: 2, customer: "__debezium_unavailable_value", amount: 2.5, note: "new" })]);
  await shows([["b", "7.5"]]);
  logs[0].append([truncate(), create({ id: 1, customer: "c", amount: 3 })]);
  await shows([["c", "3"]]);

  // A refresh leaves only the rows that the topic still has.
  logs[0].start = logs[0].end;
  logs[0].append([create({ id: 2, customer: "d", amount: 4 })]);
  await shows([
    ["c", "3"],
    ["d", "4"],
  ]);
  const { api } = running.rowtide;
  const [feed] = (await api("GET", `/views/${view.viewId}`)).feeds;
  await api("POST", "/jobs", { connectionId: feed.connectionId, jobType: "refresh" });
  await shows([["d", "4"]]);
  logs[0].append([update({ id: 2, customer: "d", amount: 5 })]);
  await shows([["d", "5"]]);
});

test("a topic that is empty at first is followed from its first message, while the others rest", async () => {
  const { broker, warehouse, running, sourceId, follow } = await setUp(1);
  const [log] = broker.create("p.shop.late");
  const view = { name: "all_late", sql: "SELECT * FROM late", inputs: [{ sourceId, name: "late" }] };
  await expect(running.rowtide.api("POST", "/views", view)).rejects.toMatchObject({
    problem: { code: "STREAM_EMPTY" },
  });
  await follow({ sourceId });
  await eventually(async () => (await warehouse.query("SELECT * FROM orders")).length === 1, PATIENCE);
  log.append([create({ id: 1, v: "a" }), update({ id: 1, v: "b" })]);
  await eventually(async () => (await warehouse.query("SELECT * FROM late")).length > 0, PATIENCE);
  expect(await warehouse.query("SELECT v FROM late")).toEqual([{ v: "b" }]);
});

test("a mirror in MySQL gets columns that are added and widened", async () => {
  const broker = await startLogBroker();
  const [log] = broker.create("p.t");
  log.append([create({ id: 1, n: 1, flag: null, doc: null })]);
  const place = await newDestination("mysql");
  const connection = await connect(broker.source(), place);
  await connection.sync();
  log.start = log.end;
  log.append([create({ id: "two", n: 1.5, flag: true, doc: [1], late: "y" })]);
  await connection.sync();
  const rows = await place.query("SELECT id, concat(n) AS n, concat(flag) AS flag, late FROM t ORDER BY id");
  expect(pick(rows, "id", "n", "flag", "late")).toEqual([
    ["1", "1", null, null],
    ["two", "1.5", "1", "y"],
  ]);
});
