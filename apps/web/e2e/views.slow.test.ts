import { eventually, startGate, startPostgres } from "@rowtide/testkit";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { Visitor } from "./visitor.ts";

const user = new Visitor({ signedIn: true });
const postgres = await startPostgres();
afterAll(() => postgres.stop());

const shop = await postgres.createDatabase("shop");
const catalog = await postgres.createDatabase("catalog");
const warehouse = await postgres.createDatabase("warehouse");
await shop.query(`
  CREATE TABLE users (id int PRIMARY KEY, email text);
  CREATE TABLE orders (id int PRIMARY KEY, user_id int, product_id int, quantity int);
  CREATE TABLE products (id int PRIMARY KEY, retired_at date);
  INSERT INTO users VALUES (1, 'ann@example.com'), (2, '<b>bo</b>@example.com'), (3, NULL);
  INSERT INTO orders SELECT n, n % 3 + 1, n % 2 + 1, n FROM generate_series(1, 6) n`);
await catalog.query(`
  CREATE TABLE products (id int PRIMARY KEY, title text, unit_price numeric(10, 2));
  INSERT INTO products VALUES (1, 'Tide table', 4.50), (2, 'Anchor', 120.00)`);

const SQL = `SELECT o.id AS order_id, u.email, p.title,
  o.quantity * p.unit_price AS order_value
FROM orders o
JOIN users u ON u.id = o.user_id
JOIN products p ON p.id = o.product_id`;

const api = (...call) => user.rowtide.api(...call);
const editor = () => user.page.getByRole("textbox", { name: "SQL" });
const header = () => user.page.getByRole("main").locator("header");
const arrives = (sql, rows) =>
  eventually(async () => expect(await warehouse.query(sql)).toEqual(rows), { timeoutMs: 60_000 });

function hasLoadedEditor() {
  return user.page.evaluate(async () => {
    const scripts = performance.getEntriesByType("resource").filter(({ name }) => name.endsWith(".js"));
    const texts = await Promise.all(scripts.map(async ({ name }) => (await fetch(name)).text()));
    return texts.some((text) => text.includes("cm-content"));
  });
}

async function openView(name) {
  await user.follow("Views");
  await user.page.getByRole("link", { name: new RegExp(`^${name}`) }).click();
  await user.heading(name);
}

test("with no source, the pages say what a view is and what it needs", async () => {
  await user.follow("Views");
  await user.sees("No views yet");
  await user.fitsAPhone();
  expect(await hasLoadedEditor()).toBe(false);
  await user.follow("New view");
  await user.sees("No source yet");
  await editor().waitFor();
  expect(await hasLoadedEditor()).toBe(true);
  await user.press("Create view");
  expect(await user.errorAt("Name")).toContain("required");
  expect(await user.errorAt("SQL")).toContain("Write a SELECT");
  await user.looksRight("view-form-errors");
});

test("the editor completes tables and columns, and Tab leaves it when there is nothing to complete", async () => {
  for (const [name, { configuration }] of Object.entries({ Shop: shop, Catalog: catalog })) {
    await api("POST", "/sources", { name, configuration: { sourceType: "postgres", ...configuration } });
  }
  const configuration = { destinationType: "postgres", ...warehouse.configuration };
  await api("POST", "/destinations", { name: "Warehouse", configuration });
  user.expectRefusals(400);
  await user.page.reload();
  await user.sees(/orders/, user.card("Tables"));
  const { keyboard } = user.page;
  const complete = async (typed, offer) => {
    await keyboard.type(typed);
    await user.page.getByRole("listbox").getByRole("option", { name: offer }).first().waitFor();
  };
  await editor().click();
  await complete("SELECT * FROM ord", /^orders/);
  await keyboard.press("Tab");
  await complete(" o WHERE o.qua", /^quantity/);
  await user.fitsAPhone();
  await keyboard.press("Tab");
  expect(await editor().innerText()).toBe("SELECT * FROM orders o WHERE o.quantity");
  await keyboard.press("Tab");
  expect(await editor().evaluate((field) => field === document.activeElement)).toBe(false);
});

test("inputs follow from the SQL, and a name that two sources have is asked about", async () => {
  user.expectRefusals(400);
  await editor().fill(SQL);
  await user.sees("2 tables are named products", user.card("Inputs"));
  await user.fitsAPhone();
  await user.field("Table for products").selectOption({ label: "public.products · Catalog" });
  await user.sees("Inferred: order_id", user.card("Key"));
});

test("what cannot be kept current is marked where it stands, and nothing typed is lost", async () => {
  user.expectRefusals(400);
  await user.fill({ Name: "enriched_orders" });
  await editor().fill(`${SQL}\nWHERE u.email <> 'é🌊' AND random() < 0.5`);
  expect(await user.errorAt("SQL")).toMatch(/random.*Line 6/s);
  await user.press("Create view");
  await expect
    .poll(() => editor().evaluate((field) => field === document.activeElement), { timeout: 30_000 })
    .toBe(true);
  expect((await user.page.locator(".cm-lintRange-error").allInnerTexts()).join("")).toBe("random");
  await user.looksRight("view-sql-error");
  expect(await user.field("Name").inputValue()).toBe("enriched_orders");
  expect((await api("GET", "/views")).data).toEqual([]);
});

test("a view is previewed, created and synced to a table, which then follows the sources", async () => {
  await editor().fill(SQL);
  await editor().press("ControlOrMeta+Enter");
  await user.sees(/<b>bo<\/b>@example.com\s+Anchor\s+120\.00/, user.card("Preview"));
  await user.fitsAPhone();
  await user.press("Create view");
  await user.heading("enriched_orders");
  await user.sees("Live", header());
  await user.sees(/orders.*Shop.*products.*Catalog.*Nowhere yet/s, user.card("Flow"));

  await user.follow("Sync this view to…");
  await user.pick("Warehouse");
  await user.press("Continue");
  await user.sees("1 of 1 selected");
  await user.press("Continue");
  await user.press("Check and create");
  const created = user.page.getByRole("heading", { name: "enriched_orders → Warehouse" });
  const onward = user.page.getByRole("button", { name: "Save anyway" });
  await created.or(onward).waitFor();
  if (await onward.isVisible()) await onward.click();
  await user.sees("Streaming", header());
  await catalog.query("UPDATE products SET unit_price = 99.99 WHERE id = 2");
  await arrives("SELECT order_value::text FROM enriched_orders WHERE order_id = 1", [{ order_value: "99.99" }]);
  await user.fitsAPhone();

  await user.follow("enriched_orders");
  await user.sees(/Warehouse.*Streaming/s, user.card("Flow"));
  await user.sees("99.99", user.card("Preview"));
  await user.fitsAPhone();
});

test("an edit asks before it is lost, keeps the chosen inputs, and reaches the destination", async () => {
  // The other table of that name lacks the SQL's columns.
  user.expectRefusals(400);
  await user.follow("Edit");
  await user.field("Table for products").selectOption({ label: "public.products · Shop" });
  await user.follow("Cancel");
  await user.confirm("Leave", /What you have entered/);
  await user.follow("Edit");
  await editor().fill(`${SQL}\nWHERE o.quantity > 4`);
  await user.sees("Inferred: order_id", user.card("Key"));
  await user.press("Save and rebuild");
  await user.heading("enriched_orders");
  await arrives("SELECT order_id FROM enriched_orders ORDER BY 1", [{ order_id: 5 }, { order_id: 6 }]);
});

test("a chosen key that stops being unique pauses a view over that view, until it is mended", async () => {
  await user.page.goto("/views/new");
  await user.fill({ Name: "by_title" });
  await editor().fill("SELECT title, order_value FROM");
  await user.page.getByRole("button", { name: "Insert views.enriched_orders" }).click();
  await user.sees("No key follows", user.card("Key"));
  await user.field("Choose the key myself").check();
  await user.field("title").check();
  await user.press("Create view");
  await user.sees("Live", header());

  const sourceId = new URL(user.page.url()).searchParams.get("id");
  const [{ destinationId }] = (await api("GET", "/destinations")).data;
  const { connectionId } = await api("POST", "/connections", { name: "Titles", sourceId, destinationId });

  await shop.query("INSERT INTO orders VALUES (7, 1, 2, 9)");
  await user.sees("Paused", header());
  await user.sees("Anchor", user.page.getByRole("main").getByRole("alert").first());
  await user.looksRight("view-paused");
  await user.follow("Views");
  await user.sees(/by_title.*Paused.*Anchor/s);
  await user.looksRight("views-trouble");

  await user.page.goto(`/connections/view?id=${connectionId}`);
  await user.sees(/by_title is not live.*Anchor/s);
  await user.follow("Go to the view");
  const [retried] = await Promise.all([user.page.waitForResponse(/retry$/), user.press("Retry now")]);
  expect(retried.ok()).toBe(true);
  await shop.query("DELETE FROM orders WHERE id = 7");
  await user.sees("Live", header());
});

test("deleting says what is lost, and waits for the views that read it", async () => {
  // The page goes on asking for the view while its slots are dropped.
  user.expectRefusals(404);
  await openView("enriched_orders");
  await user.press("Delete");
  await user.sees(/other views read it: by_title/, user.page.getByRole("alertdialog"));
  await user.page.keyboard.press("Escape");
  await openView("by_title");
  await user.press("Delete");
  await user.confirm("Delete", /Its SQL and its result are lost.*Titles/);
  await openView("enriched_orders");
  await user.press("Delete");
  await user.confirm("Delete", /these connections.*enriched_orders → Warehouse/);
  await user.sees("No views yet");
  expect((await api("GET", "/connections")).data).toEqual([]);
});

test("a first copy shows its progress, and a source that goes away is named, also in the editor", async () => {
  const site = await postgres.createDatabase("site");
  await site.query(`
    CREATE TABLE visits (id int PRIMARY KEY, page text);
    INSERT INTO visits SELECT n, repeat(md5((n % 5)::text), 8) FROM generate_series(1, 60000) n;
    ANALYZE visits`);
  const gate = await startGate(postgres.port);
  onTestFinished(() => gate.close());
  gate.stallAfter(5_000_000);
  const configuration = { sourceType: "postgres", ...site.configuration, port: gate.port };
  const { sourceId } = await api("POST", "/sources", { name: "Site", configuration });
  const sql = "SELECT page, count(*) FROM visits GROUP BY page";
  const { viewId } = await api("POST", "/views", { name: "pages", sql, inputs: [{ sourceId, name: "visits" }] });
  await user.page.goto(`/views/view?id=${viewId}`);
  await user.sees("Copying inputs", header());
  await user.page.getByRole("progressbar", { name: "Copy of public.visits" }).waitFor();
  await user.sees(/Copied [1-9][\d,]+ rows/, user.card("Flow"));
  await user.looksRight("view-copying");

  gate.close();
  await user.sees("Reconnecting", user.card("Flow"));
  await user.looksRight("view-source-down");
  user.expectRefusals(400, 502, 503);
  await user.follow("Edit");
  await user.sees(`${gate.port}`, user.card("Tables"));
  await user.sees("public.visits · Site", user.card("Inputs"));
  await user.fitsAPhone();
});
