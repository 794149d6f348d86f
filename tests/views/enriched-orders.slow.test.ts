import {
  connectView,
  eventually,
  startKafkaMock,
  startMariadb,
  startPostgres,
  startRowtide,
  untilStreaming,
} from "@rowtide/testkit";
import { afterAll, expect, test } from "vitest";
import { kafkaPlace } from "../events/places.ts";

const SQL = `
  SELECT o.id AS order_id, u.email AS user_email, p.name AS product_name, o.quantity,
         o.quantity * p.unit_price AS order_value
  FROM orders o JOIN users u ON u.id = o.user_id JOIN products p ON p.id = o.product_id`;
const COLUMNS = ["order_id", "user_email", "product_name", "quantity", "order_value"];

const all = await Promise.all([startPostgres(), startMariadb(), startKafkaMock(1), startRowtide()]);
const [postgres, mariadb, kafka, rowtide] = all;
afterAll(() => Promise.all(all.map((server) => server.stop())));

const rowOf = (values) => Object.fromEntries(COLUMNS.map((name, place) => [name, values[place]]));

async function addSource(sourceType, { name, configuration }) {
  const fields = { name: `${sourceType} ${name}`, configuration: { sourceType, ...configuration } };
  return (await rowtide.api("POST", "/sources", fields)).sourceId;
}

test.for(["postgres", "mysql"])("enriched orders reach a table and a topic, with products in %s", async (type) => {
  const [shop, warehouse] = [await postgres.createDatabase(), await postgres.createDatabase()];
  const catalog = type === "mysql" ? await mariadb.createDatabase() : shop;
  await shop.query(`
    CREATE TABLE users (id int PRIMARY KEY, email text NOT NULL, last_seen timestamptz);
    CREATE TABLE orders (id int PRIMARY KEY, user_id int NOT NULL, product_id int NOT NULL, quantity int NOT NULL, note text);
    INSERT INTO users VALUES (1, 'one@example.com'), (2, 'two@example.com');
    INSERT INTO orders VALUES (1, 1, 1, 2), (2, 1, 2, 1), (3, 2, 2, 4), (4, 2, 1, 1)`);
  await catalog.query(`
    CREATE TABLE products (id int PRIMARY KEY, name varchar(40) NOT NULL, unit_price decimal(10,2) NOT NULL, stock int);
    INSERT INTO products VALUES (1, 'lamp', 19.99, 5), (2, 'desk', 120.50, 5)`);
  const shopId = await addSource("postgres", shop);
  const inputs = [
    { sourceId: shopId, name: "orders" },
    { sourceId: shopId, name: "users" },
    { sourceId: catalog === shop ? shopId : await addSource(type, catalog), name: "products" },
  ];
  const view = await rowtide.api("POST", "/views", { name: "enriched_orders", sql: SQL, inputs });
  expect(await rowtide.api("GET", `/streams?sourceId=${view.sourceId}`)).toMatchObject([
    { streamName: "enriched_orders", sourceDefinedPrimaryKey: [["order_id"]] },
  ]);
  const topics = kafkaPlace(kafka, { format: "upsert" });
  const connections = [
    await connectView(rowtide, view, { destinationType: "postgres", ...warehouse.configuration }),
    await connectView(rowtide, view, { destinationType: "kafka", ...topics.configuration }),
  ];

  const table = new Map();
  const seen = new Set();
  /** Exactly these messages follow the earlier ones, and the table changes as they say. An id alone is a tombstone. */
  async function expectSent(...changes) {
    const expected = changes.map((row) => ({ key: { order_id: row[0] }, value: row.length > 1 ? rowOf(row) : null }));
    const sent = await eventually(async () => {
      const events = (await topics.events("views.enriched_orders")).filter(({ id }) => !seen.has(id));
      return events.length >= changes.length && events.sort((a, b) => a.key.order_id - b.key.order_id);
    });
    expect(sent.map(({ key, value }) => ({ key, value }))).toEqual(expected);
    for (const { id } of sent) seen.add(id);
    for (const { key, value } of expected) table.set(key.order_id, value);
    await eventually(async () =>
      expect(await warehouse.query(`SELECT ${COLUMNS} FROM enriched_orders ORDER BY 1`)).toEqual(
        [...table.values()].filter(Boolean),
      ),
    );
  }

  await expectSent(
    [1, "one@example.com", "lamp", 2, "39.98"],
    [2, "one@example.com", "desk", 1, "120.50"],
    [3, "two@example.com", "desk", 4, "482.00"],
    [4, "two@example.com", "lamp", 1, "19.99"],
  );
  for (const id of connections) await untilStreaming(rowtide, id);
  expect(
    await warehouse.query(`SELECT pg_get_constraintdef(oid) AS key FROM pg_constraint
      WHERE conrelid = 'enriched_orders'::regclass AND contype = 'p'`),
  ).toEqual([{ key: "PRIMARY KEY (order_id)" }]);

  await shop.query("UPDATE users SET email = 'new@example.com' WHERE id = 1");
  await expectSent([1, "new@example.com", "lamp", 2, "39.98"], [2, "new@example.com", "desk", 1, "120.50"]);

  // Each source's next change comes after those to unused columns, and shows that they were passed over.
  const untouched = () => warehouse.query("SELECT * FROM enriched_orders WHERE order_id IN (2, 3) ORDER BY 1");
  const before = await untouched();
  await shop.query("UPDATE users SET last_seen = now(); UPDATE orders SET note = 'gift'");
  await catalog.query("UPDATE products SET stock = 4");
  await shop.query("DELETE FROM orders WHERE id = 4");
  await expectSent([4]);
  await catalog.query("UPDATE products SET unit_price = 20 WHERE id = 1");
  await expectSent([1, "new@example.com", "lamp", 2, "40.00"]);
  expect(await untouched()).toEqual(before);

  await catalog.query("DELETE FROM products WHERE id = 2");
  await expectSent([2], [3]);
  await shop.query("INSERT INTO orders VALUES (5, 2, 1, 3)");
  await expectSent([5, "two@example.com", "lamp", 3, "60.00"]);

  await rowtide.api("PATCH", `/views/${view.viewId}`, { sql: `${SQL} WHERE o.quantity > 2` });
  await expectSent([1]);

  const slots = async () => (await postgres.query("SELECT FROM pg_replication_slots")).length;
  expect(await slots()).toBe(1);
  for (const id of connections) await rowtide.api("DELETE", `/connections/${id}`);
  await rowtide.api("DELETE", `/views/${view.viewId}`);
  await eventually(async () => (await slots()) === 0);
});
