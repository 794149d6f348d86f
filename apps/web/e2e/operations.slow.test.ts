import { createConnection, eventually, startMariadb, startPostgres, startWebhookReceiver } from "@rowtide/testkit";
import { afterAll, expect, test } from "vitest";
import { Visitor } from "./visitor.ts";

const user = new Visitor({ signedIn: true });
const [postgres, mariadb, receiver] = await Promise.all([
  startPostgres(),
  startMariadb({ settings: { binlog_expire_logs_seconds: 3 * 86_400 } }),
  startWebhookReceiver(),
]);
afterAll(() => Promise.all([postgres.stop(), mariadb.stop(), receiver.stop()]));

const shop = await postgres.createDatabase("shop");
const warehouse = await postgres.createDatabase("warehouse");
await shop.query(`
  CREATE TABLE customers (id int PRIMARY KEY, name text, "<i>email" text);
  CREATE TABLE orders (id int PRIMARY KEY, total numeric);
  CREATE TABLE visits (id int PRIMARY KEY);
  INSERT INTO customers SELECT n, 'name ' || n, n || '@example.com' FROM generate_series(1, 50) n;
  INSERT INTO orders SELECT n, n * 1.5 FROM generate_series(1, 2000) n`);

const rowsOf = (database, table, columns) => database.query(`SELECT ${columns} FROM ${table} ORDER BY id`);
const expectEqual = async (table, columns) =>
  expect(await rowsOf(warehouse, table, columns)).toEqual(await rowsOf(shop, table, columns));
const differences = (title = "Rows that differ") => user.card(title).getByRole("listitem");
const dialog = () => user.page.getByRole("dialog");

const connect = (name, source, more) =>
  createConnection(
    user.rowtide,
    source,
    { destinationType: "postgres", ...warehouse.configuration },
    { name, ...more },
  );

async function open(name, tab) {
  await user.follow("Connections");
  await user.page.getByRole("link", { name }).click();
  await user.tab(tab);
}

test("a webhook, a Slack channel and a heartbeat are added, tested and edited", async () => {
  user.expectRefusals(400);
  const { url, secret } = receiver.configuration;
  await user.follow("Alerts");
  await user.sees(/No incidents.*No channels yet.*No heartbeat yet/s);
  await user.press("New webhook");
  await user.fill({ URL: "not an address", Name: "<b>Pager" });
  await user.page.keyboard.press("Enter");
  expect(await user.errorAt("URL")).toMatch(/http/);
  await user.fill({ URL: ` ${url} ` });
  await user.press("Save", dialog());
  await user.press("Test <b>Pager");
  await user.sees("401", user.card("Channels").getByRole("alert"));

  await user.choose("Actions for <b>Pager", "Edit");
  await user.field("Sign each request").check();
  await user.fill({ "Signing secret": secret });
  await user.press("Save", dialog());
  receiver.intercept = (_request, response) => response.end();
  await user.press("Test <b>Pager");
  await user.sees("The test arrived", user.card("Channels"));
  expect(await user.page.content()).not.toContain(url);

  await user.press("New Slack channel");
  await user.fill({ URL: `${url}/slack`, Name: "On call" });
  await user.field("Schema change").uncheck();
  await user.press("Save", dialog());
  await user.sees(/On call.*Wait for a lock, Failed verification/s, user.card("Channels"));
  await user.press("Test On call");
  const posted = await eventually(() => receiver.requests.find((request) => request.url === "/hook/slack") ?? false);
  expect(JSON.parse(posted.body).text).toMatch(/test/i);
  await user.confirmFromMenu("Actions for On call", "Delete", /Nothing more is sent/);

  await user.press("New heartbeat");
  await user.fill({ URL: `${url}/beat`, "Seconds between calls": "soon" });
  await user.press("Save", dialog());
  await user.errorAt("Seconds between calls");
  await user.fill({ "Seconds between calls": 30 });
  await user.press("Save", dialog());
  await user.sees("Every 30 seconds", user.card("Heartbeat"));
  await eventually(() => receiver.requests.some((request) => request.url === "/hook/beat"));
  const channels = (await user.rowtide.api("GET", "/alert-channels")).data;
  expect(channels.map(({ type }) => type)).toEqual(["webhook", "heartbeat"]);
});

test("a stream adopts a table that another tool has filled", async () => {
  await warehouse.query(`
    CREATE TABLE orders (id int PRIMARY KEY, total numeric);
    INSERT INTO orders VALUES (1, 1.5), (2, 0), (9999, 1)`);
  const identity = () => warehouse.query("SELECT 'orders'::regclass::oid");
  const before = await identity();
  const streams = [{ name: "customers" }, { name: "visits", syncMode: "incremental_append" }];
  await connect("Mirrored", { sourceType: "postgres", ...shop.configuration }, { configurations: { streams } });
  await open("Mirrored", "Streams");
  await user.field("public.orders").check();
  await user.press("Options for public.orders");
  await user.field("Start at the present").check();
  await user.field("Adopt an existing table").check();
  expect(await user.field("Start at the present").isChecked()).toBe(false);
  await user.press("Check and save");
  await user.press("Save anyway");
  await user.sees("Saved");
  await user.tab("Overview");
  await user.sees("Succeeded", await user.jobFrom(() => user.press("Sync now")));
  await user.sees(/orders\s+Adopts its table/i, user.card("Streams"));
  await expectEqual("orders", "id, total");
  expect(await identity()).toEqual(before);
});

test("a verification lists the rows that differ, with their columns, and opens an incident", async () => {
  await user.tab("Verification");
  await user.sees("Not verified yet");
  await user.press("Verify now");
  await user.sees(/No row differs in 2 streams.*Rows compared\s+2,050/s);
  await user.sees(/visits.*Not verified/s, user.card("By stream"));

  await warehouse.query(`
    UPDATE customers SET name = 'edited', "<i>email" = NULL WHERE id = 7;
    UPDATE customers SET id = 777 WHERE id = 8;
    DELETE FROM orders WHERE id <= 25`);
  await user.press("Verify now");
  await user.sees(/Rows differ in 2 streams.*Missing\s+26.*Extra\s+1.*Different\s+1/s);
  await eventually(async () => (await differences().count()) === 20);
  await user.press("Next page", user.card("Rows that differ"));
  await eventually(async () => (await differences().count()) === 8);
  await user.field("Show the rows of").selectOption("public.customers");
  await eventually(async () => (await differences().count()) === 3);
  await user.field("Show the rows that are").selectOption("Different");
  await eventually(async () => (await differences().count()) === 1);
  await user.sees(/Different\s+public.customers\s+id = 7\s+Differs in name, <i>email/, differences());
  await user.fitsAPhone();

  await user.follow("Connections");
  await user.sees(/1 failing.*Rows differ.*orders: 25 missing/s);
  await user.follow("Alerts");
  await user.sees(/Failed verification · Mirrored.*Open/s, user.card("Incidents").getByRole("list"));
  await user.press("Resolved");
  await user.sees("No resolved incidents");
  await user.press("Open");
  await user.fitsAPhone();
  await user.follow("Mirrored");
});

test("one stream is repaired and then all, and an earlier result can still be read", async () => {
  await user.confirmFromMenu("Actions for public.customers", "Repair stream", /deletes the extra ones/);
  await user.sees(/Rows were mended in 1 stream.*only at the streams below/s);
  await expectEqual("customers", 'id, name, "<i>email"');
  expect(await rowsOf(warehouse, "orders", "id")).toHaveLength(1975);
  await user.sees(/Mirrored\s+Rows differ.*not all that was found is mended/s);

  await user.press("Repair all");
  await user.confirm("Repair all", /every mirror/);
  await user.sees(/orders\s+25 missing.*Repaired/s, user.card("By stream"));
  await expectEqual("orders", "id, total");

  await user.tab("Overview");
  await user.sees("Healthy");
  await user.sees(/Failed verification.*Resolved/s, user.card("Timeline"));
  const verifyOne = () => user.confirmFromMenu("Actions for public.orders", "Verify stream", /mends nothing/);
  await user.sees(/0 differences.*Succeeded/s, await user.jobFrom(verifyOne));
  await user.tab("Timeline");
  await user.card("Timeline").getByRole("listitem").filter({ hasText: "28 differences" }).getByRole("link").click();
  await user.follow("See what it found");
  await user.sees(/There is a later result.*Rows differ in 2 streams/s);
  await user.follow("Show the latest");
  await user.sees("No row differs in 1 stream.");
});

test("a schedule verifies and repairs by itself, until it is switched off", async () => {
  user.expectRefusals(400);
  await warehouse.query("DELETE FROM customers WHERE id = 1");
  await user.follow("Set a schedule");
  await user.field("Verify on a schedule").check();
  await user.fill({ "Its cron expression": "0 25 * * *" });
  expect(await user.errorAt("Its cron expression")).toContain("is not a schedule");
  await user.fill({ "Its cron expression": "*/2 * * * * ?" });
  await user.field("Repair what it finds").check();
  await user.fitsAPhone();
  await user.press("Save");
  await user.sees("Saved");
  await user.tab("Verification");
  await user.sees("Verified and repaired on a schedule: Every 2 seconds. Next");
  await eventually(() => expectEqual("customers", "id, name"), { timeoutMs: 60_000 });
  await user.follow("Change the schedule");
  await user.field("Verify on a schedule").uncheck();
  await user.press("Save");
  await user.sees("Saved");
  await user.tab("Verification");
  await user.sees("Verified only when you ask");
});

test("a paused connection shows its WAL, and warns while that is over its budget", async () => {
  user.expectRefusals(400);
  await user.press("Pause");
  await user.sees("Nothing is verified until you resume");
  await warehouse.query("CREATE TABLE noise AS SELECT generate_series(1, 100000)");
  await user.tab("Settings");
  await user.fill({ "WAL budget in GiB": "lots" });
  expect(await user.errorAt("WAL budget in GiB")).toContain("Give a number");
  await user.fill({ "WAL budget in GiB": " 0.002 " });
  await user.press("Save");
  await user.sees("Saved");
  expect(await user.field("WAL budget in GiB").inputValue()).toBe("0.002");
  await user.tab("Overview");
  await user.sees(/Change the budget.*Retained WAL\s+[\d.]+ MiB\s+Budget 2 MiB/s);
  await user.follow("Connections");
  await user.sees(/Paused.*WAL\s+[\d.]+ MiB\s+of 2 MiB.*budget/s);
  await user.fitsAPhone();

  await open("Mirrored", "Overview");
  await user.follow("Change the budget");
  await user.fill({ "WAL budget in GiB": 20 });
  await user.press("Save");
  await user.tab("Overview");
  await user.sees("Budget 20 GiB");
  expect(await user.page.getByRole("link", { name: "Change the budget" }).count()).toBe(0);
});

test("a paused MySQL connection shows how long its binlog lasts", async () => {
  const garage = await mariadb.createDatabase("garage");
  await garage.query("CREATE TABLE cars (id int PRIMARY KEY)");
  const connectionId = await connect("Cars", { sourceType: "mysql", ...garage.configuration });
  await user.rowtide.sync(connectionId);
  await user.rowtide.api("PATCH", `/connections/${connectionId}`, { status: "inactive" });
  await garage.query("INSERT INTO cars VALUES (1); FLUSH BINARY LOGS");
  await open("Cars", "Overview");
  await user.sees(/Binlog time left\s+3 days/);
  await user.follow("Connections");
  await user.sees(/Cars.*Paused.*3 days\s+of binlog left/s);
});
