import { createHmac } from "node:crypto";
import { eventually, freePort, startPostgres, startWebhookReceiver } from "@rowtide/testkit";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { Visitor } from "./visitor.ts";

const user = new Visitor({ signedIn: true });
const postgres = await startPostgres();
afterAll(() => postgres.stop());

const shop = await postgres.createDatabase("shop");
const warehouse = await postgres.createDatabase("warehouse");
await shop.query(`
  CREATE TABLE customers (id int PRIMARY KEY, name text, email text, card text, note text, region text);
  CREATE TABLE prices (id int PRIMARY KEY, amount int);
  CREATE TABLE outbox (id int PRIMARY KEY, aggregatetype text, aggregateid text, type text, payload jsonb);
  INSERT INTO customers VALUES (1, 'first', 'a@example.com', '4111222233334444', 'private', 'EU'),
    (2, 'second', 'b@example.com', '4111222233335555', 'private', 'US');
  INSERT INTO prices VALUES (1, 10);
  CREATE SCHEMA schema1;
  CREATE SCHEMA schema2;
  CREATE TABLE schema1.users (id int PRIMARY KEY, name text);
  CREATE TABLE schema2.users (id int PRIMARY KEY, name text);
  INSERT INTO schema1.users VALUES (1, 'one'), (2, 'two');
  INSERT INTO schema2.users VALUES (1, 'uno'), (2, 'dos')`);

const api = (...call) => user.rowtide.api(...call);
const stored = async () => (await api("GET", "/connections")).data[0];
const group = (name, within = user.page) => within.getByRole("group", { name });
const header = () => user.page.getByRole("main").locator("header");
const arrives = (sql, rows) => eventually(async () => expect(await warehouse.query(sql)).toEqual(rows));
const hashed = (value) => createHmac("sha256", "pepper").update(value).digest("hex");
const USERS = "SELECT name FROM all_shards.users ORDER BY shard, id";

async function runCopied(label) {
  await user.press(`Copy ${label}`);
  await shop.query(await user.page.evaluate(() => navigator.clipboard.readText()));
}

async function optionsOf(stream) {
  await user.press(`Options for ${stream}`);
  return group(`Options of ${stream}`);
}

async function addTransform(options, label, { Column: column, ...typed }) {
  await options.getByLabel("Add a transform").selectOption({ label });
  const fields = group(label, options).last();
  if (column) await fields.getByLabel("Column", { exact: true }).selectOption(column);
  for (const [name, value] of Object.entries(typed)) await fields.getByLabel(name, { exact: true }).fill(value);
}

test("the wizard makes a continuous connection with transforms, history, a route and a signal table", async () => {
  user.expectRefusals(400);
  const source = { sourceType: "postgres", ...shop.configuration, schemas: ["public", "schema1", "schema2"] };
  const destination = { destinationType: "postgres", ...warehouse.configuration };
  const { sourceId } = await api("POST", "/sources", { name: "Shop", configuration: source });
  const { destinationId } = await api("POST", "/destinations", { name: "Warehouse", configuration: destination });
  await user.page.goto(`/connections/new?sourceId=${sourceId}&destinationId=${destinationId}`);
  await user.press("Continue");
  await user.press("Continue");

  await user.field("public.outbox").uncheck();
  await user.field("Mode of public.prices").selectOption({ label: "History" });
  for (const shard of ["schema1.users", "schema2.users"]) {
    await (await optionsOf(shard)).getByLabel("Start at the present").check();
  }
  const options = await optionsOf("public.customers");
  expect(await options.getByLabel("This table is an outbox").count()).toBe(0);
  await addTransform(options, "Hash a column", { Column: "email", Key: "pepper" });
  await addTransform(options, "Mask a column", { Column: "card", "Characters to keep": " 4 " });
  await addTransform(options, "Exclude a column", { Column: "note" });
  await addTransform(options, "Filter rows", { "Keep rows where": "region = 'EU'" });
  await addTransform(options, "Rename a column", { Column: "name" });
  await user.sees(/options of public.customers.*New name is required/);
  await user.fill({ "New name": "full_name" });
  await user.press("Continue");

  await user.pick("Continuous");
  await user.page.getByText("Intervals for streams that read no log").click();
  await user.fill({ "Seconds between full refreshes": "600" });
  await user.sees("every 10 minutes");
  await user.page.getByText("More settings").click();
  await user.press("Add a route");
  await user.fill({ Pattern: "schema(", Replacement: "all_shards.$1", "Shard column": "shard" });
  expect(await user.errorAt("Pattern")).toContain("not a valid regular expression");
  await user.fill({ Pattern: "(users)" });
  await user.sees("matches none", group("Route 1"));
  await user.fill({ Pattern: "schema\\d\\.(.*)" });
  await user.sees(/schema1.users, schema2.users\s+all_shards.users\s+2 shards merged/, group("Route 1"));
  await user.fill({ "Signal table's name": "signals" });
  await runCopied("SQL that creates the signal table");
  await user.press("Check and create");

  await user.sees("Streaming", header());
  expect((await stored()).schedule).toEqual({ scheduleType: "continuous", refreshSeconds: 600, pollSeconds: 10 });
  const [customer, ...others] = await warehouse.query("SELECT * FROM customers");
  expect(customer).toMatchObject({ full_name: "first", email: hashed("a@example.com"), card: "****4444" });
  expect([others, "note" in customer]).toEqual([[], false]);
});

test("changes arrive by themselves, and the page tells of progress and lag", async () => {
  await shop.query("UPDATE prices SET amount = 12");
  await arrives("SELECT amount, _ab_valid_to IS NULL AS current FROM prices ORDER BY amount", [
    { amount: 10, current: false },
    { amount: 12, current: true },
  ]);
  await user.sees(/prices\s+History\s+Streaming\s+2 rows/, user.card("Streams"));
  await user.sees(/Lag\s+\d.*of the source's log.*rows\/s/s);
  await user.tab("Logs");
  await user.sees("customers", user.card("Log"));
  await user.tab("Overview");
  await user.looksRight("connection-continuous");
  await user.field("Lag in time over time").press("Home");
  await user.sees(/Lag in time\s+No data at \d/, user.card("Activity"));
});

test("a backfill shows a filter's fault at its field, and brings the chosen rows; a signal brings more", async () => {
  user.expectRefusals(400);
  await user.press("Backfill");
  await user.field("schema2.users").check();
  await user.fill({ "Only rows of schema2.users where": "nope = 2" });
  await user.press("Start backfill");
  expect(await user.errorAt("Only rows of schema2.users where")).toMatch(/nope.*id, name/s);
  await user.fill({ "Only rows of schema2.users where": "id = 2" });
  await user.sees(/Backfill.*Succeeded/s, await user.jobFrom(() => user.press("Start backfill")));
  expect(await warehouse.query(USERS)).toEqual([{ name: "dos" }]);

  await user.press("Actions for public.prices");
  await user.page.getByRole("menuitem", { name: "Backfill stream" }).click();
  await user.sees(/public.prices.*1 table chosen/s, user.page.getByRole("dialog"));
  await user.page.keyboard.press("Escape");

  await user.page.getByText("How to send one").click();
  await user.press("Copy SQL that sends a signal");
  const signal = await user.page.evaluate(() => navigator.clipboard.readText());
  await shop.query(signal.replace("public.customers", "schema1.users"));
  await arrives(USERS, [{ name: "one" }, { name: "two" }, { name: "dos" }]);
});

test("a lost server shows its error and the next try, a pause is shown, and the chart has what came before", async () => {
  const path = `/destinations/${(await stored()).destinationId}`;
  const moveTo = (port) => api("PATCH", path, { configuration: { ...warehouse.configuration, port } });
  await moveTo(await freePort());
  await user.sees(/Reconnecting.*Nothing listens there.*Rowtide tries again/s);
  await user.looksRight("connection-reconnecting");
  await user.follow("Connections");
  await user.sees(/1 failing.*Reconnecting.*ECONNREFUSED/s);
  await moveTo(postgres.port);
  await user.sees(/none failing.*Streaming.*Lag\s+\d.*rows\/s/s);

  await user.page.getByRole("link", { name: "Shop → Warehouse" }).click();
  await user.press("Pause");
  await user.sees("Paused: nothing is synced");
  await user.sees(/prices\s+History\s+Paused/, user.card("Streams"));
  await user.press("Resume");
  await user.sees("Streaming", header());
  await user.sees(/Throughput\s+Peak (0\.0*)?[1-9]/, user.card("Activity"));
});

test("an edit keeps what the API has set, also while the page was open", async () => {
  const { connectionId, configurations } = await stored();
  await user.tab("Settings");
  await user.fill({ Name: "Always on" });
  await user.tab("Streams");
  await optionsOf("public.customers");
  expect(await user.field("Key").getAttribute("placeholder")).toContain("Stored");
  await user.press("Remove transform 4");

  const notFree = { type: "NOT", conditions: [{ type: "EQUAL", fieldName: "amount", comparisonValue: "0" }] };
  const byApi = {
    selectedFields: [{ fieldPath: ["id"] }, { fieldPath: ["amount"] }],
    mappers: [{ id: "mine", type: "row-filtering", mapperConfiguration: { conditions: notFree } }],
  };
  const streams = configurations.streams.map((stream) => (stream.name === "prices" ? { ...stream, ...byApi } : stream));
  const schedule = { scheduleType: "continuous", refreshSeconds: 77, pollSeconds: 7 };
  const before = await api("PATCH", `/connections/${connectionId}`, { configurations: { streams }, schedule });
  await user.sees("NOT (amount = '0')", await optionsOf("public.prices"));
  await user.press("Check and save");
  await user.sees("Saved");
  await user.tab("Settings");
  await user.press("Save");
  await user.heading("Always on");

  const after = await stored();
  before.configurations.streams.find(({ name }) => name === "customers").mappers.splice(3, 1);
  for (const kept of ["configurations", "schedule", "routes", "signalTable"]) expect(after[kept]).toEqual(before[kept]);
  await arrives("SELECT email FROM customers WHERE id = 2", [{ email: hashed("b@example.com") }]);
});

test("a table becomes an outbox for a webhook", async () => {
  const receiver = await startWebhookReceiver();
  onTestFinished(() => receiver.stop());
  await user.page.goto(`/connections/new?sourceId=${(await stored()).sourceId}`);
  await user.press("Continue");
  await user.press("New destination");
  await user.pick("Webhook");
  await user.fill({ URL: receiver.configuration.url, "Signing secret": receiver.configuration.secret });
  await user.press("Test and save");
  await user.field("Select all").uncheck();
  await user.field("public.outbox").check();
  await (await optionsOf("public.outbox")).getByLabel("This table is an outbox").check();
  expect(await user.field("Start at the present").isChecked()).toBe(true);
  await user.fill({ Topic: `shop.\${routedByValue}` });
  await user.press("Continue");
  await user.pick("Continuous");
  await user.press("Check and create");

  await user.sees("Streaming", header());
  await user.sees(`Rows land in requests to 127.0.0.1:${receiver.port}.`);
  await shop.query(`INSERT INTO outbox VALUES (1, 'order', '7', 'Placed', '{"total": 5}')`);
  await eventually(() => expect(receiver.events).toMatchObject([{ topic: "shop.order", value: { total: 5 } }]));
});
