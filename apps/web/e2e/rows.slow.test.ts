import { createConnection, eventually, startPostgres, untilStreaming } from "@rowtide/testkit";
import { afterAll, expect, test } from "vitest";
import { Visitor } from "./visitor.ts";

const user = new Visitor({ signedIn: true });
const postgres = await startPostgres();
afterAll(() => postgres.stop());

const shop = await postgres.createDatabase("shop");
const warehouse = await postgres.createDatabase("warehouse");
await shop.query(`
  CREATE TABLE customers (id int PRIMARY KEY, name text, card text, note text, joined date);
  CREATE TABLE orders (id int8 PRIMARY KEY, customer int, status text, total numeric(12, 2));
  ALTER TABLE customers REPLICA IDENTITY FULL;
  INSERT INTO customers VALUES (1, 'first', '4111222233334444', NULL, '2024-03-10'),
    (2, '<b>second</b>', '4111222233335555', 'null', '2024-04-02');
  INSERT INTO orders VALUES (1, 1, 'new', 12.50)`);

const changes = () => user.page.getByRole("list", { name: "Changes" });
const change = (name) => changes().getByRole("button", { name });

test("the live tail shows masked changes, with filters, a pause and the SQL for old rows", async () => {
  const source = { sourceType: "postgres", ...shop.configuration };
  const destination = { destinationType: "postgres", ...warehouse.configuration };
  const mappers = [{ type: "masking", mapperConfiguration: { targetField: "card", keepLast: 4 } }];
  const connectionId = await createConnection(user.rowtide, source, destination, {
    ...{ name: "Shop to warehouse", schedule: { scheduleType: "continuous" } },
    configurations: { streams: [{ name: "customers", mappers }, { name: "orders" }] },
  });
  await untilStreaming(user.rowtide, connectionId);
  await user.page.goto(`/connections/view?id=${connectionId}`);
  await user.tab("Live tail");
  await user.sees(/Live\s+Pause tail.*Waiting for changes/s);
  await user.looksRight("tail-empty");

  await shop.query(`INSERT INTO orders VALUES (9007199254740993, 2, 'new', 99.90);
    UPDATE customers SET card = '4111222233336666', note = repeat('long ', 300) WHERE id = 1;
    UPDATE orders SET status = 'paid' WHERE id = 1; DELETE FROM orders WHERE id = 1;
    UPDATE customers SET name = 'second' WHERE id = 2`);
  // Within a transaction, only each stream's own changes keep their order.
  await user.sees("****4444 → ****6666", changes());
  await user.sees(/Delete.*status paid.*Insert.*id 9007199254740993.*total 99\.90/s, changes());
  await change(/6666/).click();
  await user.sees(/card\s+\(changed\)\s+\*{4}4444\s+\*{4}6666.*… cut/s, changes().getByRole("table"));
  expect(await user.page.content()).not.toContain("41112222");
  await user.page.getByText("How to get them").click();
  await user.sees('ALTER TABLE "public"."orders" REPLICA IDENTITY FULL;');
  await user.looksRight("tail");

  await shop.query("INSERT INTO orders VALUES (2, 1, 'held back', 1)");
  await user.sees("Resume (1 new)");
  expect(await changes().innerText()).not.toContain("held back");
  await user.press("Resume (1 new)");
  await user.sees("held back", changes());

  await user.press("Inserts");
  await user.field("Stream").selectOption("public.orders");
  await eventually(async () => expect(await change(/./).count()).toBe(2));
  await user.sees(/Live\s+Pause tail/);
  await shop.query("INSERT INTO orders SELECT n, 1, 'new', n FROM generate_series(3, 1202) n");
  await user.sees("1,000 more changes synced", changes());
});

test("the preview shows the destination's rows, and says why when it cannot", async () => {
  await user.tab("Preview");
  await user.sees("2 rows of public.customers, highest key first.");
  const rows = user.card("Rows");
  await user.sees(/\*{4}5555.*\*{4}6666/s, rows);
  await user.looksRight("preview");
  await user.field("Stream").selectOption("public.orders");
  await user.sees("9007199254740993", rows);

  user.expectRefusals(400);
  const locker = await warehouse.connect();
  await locker.query("BEGIN; LOCK customers");
  await user.field("Stream").selectOption("public.customers");
  await user.sees("PREVIEW_TIMED_OUT");
  await user.looksRight("preview-failed");
  await locker.close();
  await user.press("Try again");
  await user.sees("2 rows of public.customers");
});
