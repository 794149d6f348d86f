import { createConnection, eventually, startPostgres } from "@rowtide/testkit";
import { afterAll, expect, test } from "vitest";
import { Visitor } from "./visitor.ts";

const user = new Visitor({ signedIn: true });
const postgres = await startPostgres();
afterAll(() => postgres.stop());

const shop = await postgres.createDatabase("shop");
const warehouse = await postgres.createDatabase("warehouse");
await shop.query(`
  CREATE TABLE customers (id int PRIMARY KEY, name text, updated_at timestamptz DEFAULT now());
  CREATE TABLE orders (id int PRIMARY KEY, total numeric);
  CREATE VIEW names AS SELECT id, name, updated_at FROM customers;
  INSERT INTO customers VALUES (1, 'first')`);

const syncNow = () => user.jobFrom(() => user.press("Sync now"));

async function openConnection(name, method, prefix) {
  const { api } = user.rowtide;
  const source = { sourceType: "postgres", ...shop.configuration, replication_method: { method } };
  const destination = { destinationType: "postgres", ...warehouse.configuration };
  const connectionId = await createConnection(user.rowtide, source, destination, { name, prefix });
  await user.page.goto(`/connections/view?id=${connectionId}`);
  return () => api("GET", `/connections/${connectionId}`);
}

test("a connection pauses for review, shows what changed, and goes on once that is approved", async () => {
  await openConnection("Reviewed", "CDC", "");
  await user.tab("Settings");
  await user.pick("Pause for review");
  await user.press("Save");
  await user.sees("Saved");
  await user.tab("Overview");
  await user.sees("Succeeded", await syncNow());

  await shop.query(`ALTER TABLE customers ADD "<i>tier" int DEFAULT 7; CREATE TABLE refunds (id int PRIMARY KEY)`);
  await user.sees("Failed", await syncNow());
  await user.sees(/<i>tier.*refunds/s, user.page.getByRole("list", { name: "Changes to review" }));
  await user.sees(/Column added.*<i>tier/is, user.card("Timeline"));
  await user.follow("Connections");
  await user.sees(/Needs review.*<i>tier/s);
  await user.page.getByRole("link", { name: "Reviewed" }).click();
  await user.sees("Succeeded", await user.jobFrom(() => user.press("Approve and resume")));
  await user.sees("Healthy");
  expect(await warehouse.query('SELECT "<i>tier" AS tier FROM customers')).toEqual([{ tier: 7 }]);
  await user.tab("Timeline");
  await user.press("Schema changes");
  await eventually(async () => expect(await user.card("Timeline").getByRole("listitem").count()).toBe(2));
  await user.tab("Overview");
});

test("a parked stream shows its error on the page and in the list, until it is resumed", async () => {
  await warehouse.query("ALTER TABLE orders ADD CONSTRAINT no_refunds CHECK (total > 0)");
  await shop.query("INSERT INTO orders VALUES (1, -5)");
  await user.sees("Failed", await syncNow());
  await user.sees(/orders.*no_refunds/s, user.card("1 parked stream"));
  await user.sees(/customers\s+Mirror\s+Done.*orders\s+Mirror\s+Parked/s, user.card("Streams"));
  await user.follow("Connections");
  await user.sees(/1 failing.*1 stream parked.*no_refunds/s);
  await user.page.getByRole("link", { name: "Reviewed" }).click();

  await warehouse.query("ALTER TABLE orders DROP CONSTRAINT no_refunds");
  await user.sees(/Refresh.*Succeeded/s, await user.jobFrom(() => user.press("Resume public.orders")));
  await user.card("1 parked stream").waitFor({ state: "detached" });
  expect(await warehouse.query("SELECT id FROM orders")).toEqual([{ id: 1 }]);
});

test("saving the streams keeps one that a sync added during the edit", async () => {
  const { api, sync } = user.rowtide;
  const [{ connectionId }] = (await api("GET", "/connections")).data;
  await api("PATCH", `/connections/${connectionId}`, { nonBreakingSchemaUpdatesBehavior: "propagate_fully" });
  await user.tab("Streams");
  await user.field("public.orders").uncheck();
  await shop.query("CREATE TABLE visits (id int PRIMARY KEY)");
  await sync(connectionId);
  expect(await user.field("public.visits").isChecked()).toBe(true);
  await user.press("Check and save");
  await user.press("Save anyway");
  await user.sees("Saved");
  const { streams } = (await api("GET", `/connections/${connectionId}`)).configurations;
  expect(streams.map(({ name }) => name)).toEqual(["customers", "visits"]);
});

test("the stream of a dropped table says so", async () => {
  await shop.query("DROP TABLE visits");
  await user.tab("Overview");
  await user.sees("Succeeded", await syncNow());
  await user.sees(/customers\s+Mirror\s+Done.*visits\s+Mirror\s+Table is gone/s, user.card("Streams"));
});

test("without CDC, the picker asks for a cursor and a missing key, and says that deletes are not seen", async () => {
  const stored = await openConnection("By cursor", "Standard", "polled_");
  await shop.query("DROP TABLE refunds");
  await user.tab("Streams");
  await user.field("public.names").check();
  await user.field("Mode of public.names").selectOption({ label: "Mirror" });
  await user.field("Mode of public.customers").selectOption({ label: "Incremental | Append" });
  expect(await user.field("Cursor of public.customers").inputValue()).toBe("updated_at");
  await user.field("Cursor of public.customers").selectOption("id");
  await user.sees(/no longer has public.refunds.*3 of 3 selected.*Deletes are not seen/s);
  await user.press("Check and save");
  await user.sees("Choose a key for public.names");
  await user.field("Key of public.names").getByRole("checkbox", { name: "id" }).check();
  await user.press("Check and save");
  await user.press("Save anyway");
  await user.sees("Saved");
  expect((await stored()).configurations.streams).toMatchObject([
    { name: "customers", syncMode: "incremental_append", cursorField: ["id"] },
    { name: "orders", cursorField: [] },
    { name: "refunds" },
    { name: "names", cursorField: ["updated_at"], primaryKey: [["id"]] },
  ]);

  await user.tab("Overview");
  await user.sees("Succeeded", await syncNow());
  await user.sees("Cursor: updated_at", user.card("Streams"));
  expect(await warehouse.query("SELECT name FROM polled_names")).toEqual([{ name: "first" }]);
});
