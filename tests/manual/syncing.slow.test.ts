import { readFileSync } from "node:fs";
import { join } from "node:path";
import {
  createConnection,
  eventually,
  example,
  makeSshKey,
  queryDuckdb,
  startKafkaMock,
  startMariadb,
  startPostgres,
  startRowtide,
  startSshd,
  startWebhookReceiver,
} from "@rowtide/testkit";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { SHOP } from "../../apps/cli/test/user.ts";
import { expectShapeOf, reader } from "./reader.ts";

const [rowtide, postgres, mariadb, kafka] = await Promise.all([
  startRowtide(),
  startPostgres(),
  startMariadb(),
  startKafkaMock(1),
]);
afterAll(() => rowtide.stop().then(() => Promise.all([postgres, mariadb, kafka].map((server) => server.stop()))));

const CARS = "CREATE TABLE cars (id int PRIMARY KEY, name text)";
const ORDERS = `CREATE TABLE orders (id int PRIMARY KEY, updated_at date, placed_at date);
  INSERT INTO orders VALUES (1, '2025-06-01', '2025-06-01'), (2, '2026-06-01', '2026-06-01')`;

const at = ({ host, port }, settings) => ({ ...JSON.parse(settings), host, port });
const from = (database) => ({ sourceType: "postgres", ...database.configuration });
const into = (database) => ({ destinationType: "postgres", ...database.configuration });
const withStream = (stream) => ({ configurations: { streams: [JSON.parse(stream)] } });
const idsIn = async (database, table) =>
  (await database.query(`SELECT id FROM ${table} ORDER BY id`)).map(({ id }) => Number(id));

async function databaseWith(sql, name) {
  const database = await postgres.createDatabase(name);
  await database.query(sql);
  return database;
}

async function succeeding(request) {
  const job = await rowtide.jobEnd((await rowtide.api("POST", "/jobs", request)).jobId);
  expect(job.status, JSON.stringify(job.error)).toBe("succeeded");
  return job;
}

/** Makes a connection and syncs it. */
async function synced(source, destination, fields) {
  const connectionId = await createConnection(rowtide, source, destination, fields);
  const run = (jobType = "sync") => succeeding({ connectionId, jobType });
  await run();
  return { connectionId, run };
}

test("PostgreSQL's grants and settings suffice on both sides, and its queries answer", async () => {
  const columns = Array.from({ length: 1599 }, (_, index) => `c${index + 1} int`);
  const shop = await databaseWith(`${ORDERS}; CREATE TABLE customers (id int PRIMARY KEY)`, "shop");
  const warehouse = await databaseWith("REVOKE ALL ON DATABASE warehouse FROM PUBLIC", "warehouse");
  await shop.query(example("docs/sources/postgres.md", "grants"));
  await warehouse.query(example("docs/destinations/postgres.md", "grants"));
  const destination = at(postgres, example("docs/destinations/postgres.md", "settings"));
  const { run } = await synced(at(postgres, example("docs/sources/postgres.md", "settings")), destination);
  await shop.query("DELETE FROM orders WHERE id = 1");
  await run();
  expect(await idsIn(warehouse, "orders")).toEqual([2]);
  expect(await warehouse.query(example("docs/guarantees.md", "behind"))).toEqual([]);

  const wide = `CREATE TABLE wide (id int PRIMARY KEY, ${columns}); INSERT INTO wide (id, c1599) VALUES (1, 7)`;
  await synced(from(await databaseWith(wide)), destination);
  expect(await warehouse.query(example("docs/destinations/postgres.md", "overflow"))).toEqual([{ int4: 7 }]);
});

test("MySQL's grants and settings suffice on both sides, and a zero date is noted as shown", async () => {
  const shop = await mariadb.createDatabase("shop");
  await shop.query("CREATE TABLE people (id int PRIMARY KEY, born date); INSERT INTO people VALUES (1, '0000-00-00')");
  await mariadb.query(example("docs/sources/mysql.md", "grants"));
  await mariadb.query(example("docs/destinations/mysql.md", "grants"));
  const source = at(mariadb, example("docs/sources/mysql.md", "settings"));
  const { run } = await synced(source, at(mariadb, example("docs/destinations/mysql.md", "settings")));
  await shop.query("INSERT INTO people VALUES (2, '2000-01-01')");
  await run();
  expect(await idsIn(mariadb, "warehouse.people")).toEqual([1, 2]);

  await synced(source, JSON.parse(example("docs/destinations/duckdb.md", "settings")));
  const [{ meta }] = await queryDuckdb(
    join(rowtide.localRoot, "shop.duckdb"),
    "SELECT _airbyte_meta AS meta FROM people WHERE id = 1",
  );
  expect(JSON.parse(meta)).toEqual(JSON.parse(example("docs/types.md", "replaced")));

  const connectionId = await createConnection(
    rowtide,
    { ...source, replication_method: { method: "STANDARD" } },
    { destinationType: "local-json", destination_path: "people" },
    { configurations: { streams: [{ name: "people", cursorField: ["id"] }] } },
  );
  async function processFinding() {
    const { findings } = await rowtide.api("POST", `/connections/${connectionId}/check`);
    return findings.find(({ code }) => code === "MYSQL_PROCESS").status;
  }
  expect(await processFinding()).toBe("warning");
  await mariadb.query(example("docs/sources/mysql.md", "process"));
  expect(await processFinding()).toBe("passed");
});

test("a file, a topic and a webhook get an insert as shown, and the topic can be read back", async () => {
  const [shop, warehouse] = [await databaseWith(CARS), await postgres.createDatabase()];
  const receiver = await startWebhookReceiver();
  onTestFinished(() => receiver.stop());
  const secret = await (await reader()).shell(example("docs/destinations/webhook.md", "secret"));
  expect(secret).toMatch(/^whsec_[\w+/]{43}=\n$/);
  const broker = { "localhost:9092": kafka.servers };
  const connections = await Promise.all(
    [
      JSON.parse(example("docs/destinations/jsonl.md", "settings")),
      JSON.parse(example("docs/destinations/kafka.md", "settings", broker)),
      { ...JSON.parse(example("docs/destinations/webhook.md", "settings")), ...receiver.configuration },
    ].map((destination) => synced(from(shop), destination)),
  );
  await shop.query("INSERT INTO cars VALUES (3, 'Golf')");
  await Promise.all(connections.map(({ run }) => run()));

  const line = readFileSync(join(rowtide.localRoot, "json_data/_airbyte_raw_cars.jsonl"), "utf8");
  expectShapeOf(example("docs/destinations/jsonl.md", "line"), JSON.parse(line));
  const [message] = await kafka.read("shop.public.cars");
  expectShapeOf(example("docs/destinations/kafka.md", "event"), JSON.parse(message.value));
  expectShapeOf(example("docs/destinations/webhook.md", "request"), JSON.parse(receiver.requests[0].body));

  await synced(JSON.parse(example("docs/sources/debezium.md", "settings", broker)), into(warehouse));
  expect(await idsIn(warehouse, "cars")).toEqual([3]);
});

test("the tunnel's settings reach a database through a key with the page's restrictions", async () => {
  const [shop, warehouse] = [await databaseWith(ORDERS), await postgres.createDatabase()];
  const key = makeSshKey();
  const publicKey = example("docs/connecting.md", "authorized-key", {
    "db.internal:5432": `${postgres.host}:${postgres.port}`,
    "ssh-ed25519 AAAA…": key.publicKey,
  });
  const sshd = await startSshd({ userKeys: [{ ...key, publicKey }] });
  onTestFinished(() => sshd.stop());
  const written = JSON.parse(example("docs/connecting.md", "tunnel"));
  const { tunnel_method, ...own } = sshd.tunnel;
  await synced({ ...written, ...from(shop), tunnel_method: { ...written.tunnel_method, ...own } }, into(warehouse));
  expect(await idsIn(warehouse, "orders")).toEqual([1, 2]);
});

test("a cursor stream follows an update, and a history answers for now and for earlier", async () => {
  const customer = "CREATE TABLE customer (id int PRIMARY KEY, name text); INSERT INTO customer VALUES (1, 'Ada')";
  const [shop, warehouse] = [await databaseWith(`${ORDERS}; ${customer}`), await postgres.createDatabase()];
  const standard = { ...from(shop), replication_method: { method: "Standard" } };
  const cursor = await synced(standard, into(warehouse), withStream(example("docs/sync-modes.md", "cursor")));
  const history = await synced(from(shop), into(warehouse), {
    configurations: { streams: [{ name: "customer", syncMode: "incremental_history" }] },
  });
  const [{ earlier }] = await shop.query("SELECT clock_timestamp()::text AS earlier");
  await shop.query("UPDATE customer SET name = 'Grace'; UPDATE orders SET updated_at = '2026-07-01' WHERE id = 1");
  await Promise.all([cursor.run(), history.run()]);
  expect(await idsIn(warehouse, "orders WHERE updated_at = '2026-07-01'")).toEqual([1]);
  const [now, then] = example("docs/sync-modes.md", "history", { "2027-01-01 10:30": earlier }).split(";");
  expect([await warehouse.query(now), await warehouse.query(then)]).toMatchObject([
    [{ name: "Grace" }],
    [{ name: "Ada" }],
  ]);
});

test("a connection that takes over from Debezium sends no copy, until a backfill asks for some rows", async () => {
  const [shop, warehouse] = [await databaseWith(ORDERS), await postgres.createDatabase()];
  const fields = JSON.parse(example("docs/moving-from-debezium.md", "connection"));
  const { connectionId } = await synced(from(shop), into(warehouse), fields);
  await shop.query("INSERT INTO orders VALUES (3)");
  await eventually(async () => expect(await idsIn(warehouse, "orders")).toEqual([3]));
  const [request, body] = example("docs/backfill.md", "job", { "<connection>": connectionId }).split("\n\n");
  expect(request).toBe("POST /jobs");
  await succeeding(JSON.parse(body));
  expect(await idsIn(warehouse, "orders")).toEqual([2, 3]);
});

test("a signal fills a merged table from both shards", async () => {
  const shop = await databaseWith(
    example("docs/transforms.md", "shards") + example("docs/backfill.md", "signal-table"),
  );
  const warehouse = await postgres.createDatabase();
  await synced(from(shop), into(warehouse), JSON.parse(example("docs/backfill.md", "connection")));
  await shop.query(example("docs/backfill.md", "signal"));
  await eventually(async () => expect(await idsIn(warehouse, "all_shards.users")).toEqual([1, 1]));
});

test.each([
  ["the page on verify", withStream(example("docs/verify.md", "adopt"))],
  ["the move from Airbyte", JSON.parse(example("docs/moving-from-airbyte.md", "adopt"))],
])("%s adopts a table, and keeps its other columns", async (_page, fields) => {
  const warehouse = await databaseWith(`CREATE TABLE orders (id bigint, _airbyte_raw_id varchar NOT NULL);
    INSERT INTO orders VALUES (1, 'kept'), (9, 'gone')`);
  await synced(from(await databaseWith(ORDERS)), into(warehouse), fields);
  expect(await warehouse.query("SELECT id::int, _airbyte_raw_id FROM orders ORDER BY 1")).toEqual([
    { id: 1, _airbyte_raw_id: "kept" },
    { id: 2, _airbyte_raw_id: null },
  ]);
});

test("a verify lists a changed row as shown", async () => {
  const shop = await databaseWith(`${CARS}; INSERT INTO cars VALUES (2, 'Polo')`);
  const warehouse = await postgres.createDatabase();
  const { run } = await synced(from(shop), into(warehouse));
  await warehouse.query("UPDATE cars SET name = 'Up'");
  const { data } = await rowtide.api("GET", `/jobs/${(await run("verify")).jobId}/differences`);
  expect(data).toEqual([JSON.parse(example("docs/verify.md", "difference"))]);
});

test("the first sync with curl lands its rows, and a mistake gets the problem shown", async () => {
  const shop = await databaseWith(SHOP);
  const { host, port, database, username, password } = shop.configuration;
  const script = example("docs/api.md", "first-sync", {
    "http://127.0.0.1:8000": rowtide.url,
    '"host": "localhost", "port": 5432, "database": "shop", "username": "rowtide", "password": "secret"':
      JSON.stringify({ host, port, database, username, password }).slice(1, -1),
  });
  const printed = await (await reader({ ROWTIDE_API_TOKEN: rowtide.apiToken })).shell(script);
  expect(printed).toMatch(/"status": "succeeded",\s+"rowsSynced": 5/);
  expect(await queryDuckdb(join(rowtide.localRoot, "warehouse.duckdb"), "SELECT id FROM orders")).toHaveLength(3);

  const mistake = { name: "Shop", configuration: { ...from(shop), host: undefined } };
  const { problem } = await rowtide.api("POST", "/sources", mistake).catch((error) => error);
  expect(problem).toEqual(JSON.parse(example("docs/api.md", "problem")));
});
