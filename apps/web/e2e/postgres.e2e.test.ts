import { eventually, freePort, startPostgres } from "@rowtide/testkit";
import { afterAll, expect, test } from "vitest";
import { Visitor } from "./visitor.ts";

const MARKUP = `<img src=x onerror="console.error(1)"> & <b>Co</b>`;

const user = new Visitor({ signedIn: true });
const postgres = await startPostgres();
afterAll(() => postgres.stop());

const shop = await postgres.createDatabase("shop");
const warehouse = await postgres.createDatabase("warehouse");
await shop.query(`
  CREATE ROLE app LOGIN PASSWORD ' spaces count ';
  GRANT CREATE ON DATABASE shop TO app;
  GRANT CREATE ON SCHEMA public TO app;
  SET ROLE app;
  CREATE TABLE customers (id int PRIMARY KEY, name text, email text);
  CREATE TABLE "<i>orders" (id int PRIMARY KEY, total numeric, email text);
  CREATE TABLE keyless (note text);
  CREATE VIEW names AS SELECT name FROM customers;
  INSERT INTO customers VALUES (1, 'first', 'a@example.com'), (2, 'second', 'b@example.com');
  INSERT INTO "<i>orders" VALUES (1, 9.5, 'a@example.com');
  RESET ROLE`);

const customersArrived = () => warehouse.query("SELECT * FROM shop_customers ORDER BY id");
const syncNow = () => user.jobFrom(() => user.press("Sync now"));
const storedConnection = async () => (await user.rowtide.api("GET", "/connections")).data[0];

test("mistakes show at their fields, and a failed check shows the SQL that mends it", async () => {
  user.expectRefusals(400);
  await user.follow("Sources");
  await user.sees("No sources yet");
  await user.follow("New source");
  await user.pick("PostgreSQL");
  await user.fill({ Name: MARKUP, Port: "54x" });
  await user.press("Test and save");
  expect(await user.errorAt("Host")).toContain("Host is required");
  expect(await user.errorAt("Port")).toContain("must be a number");

  await user.fillServer({ ...shop.configuration, username: "app", password: "wrong", port: 70_000 });
  await user.press("Test and save");
  await eventually(async () => expect(await user.errorAt("Port")).toContain("65535"));

  await user.fill({ Port: ` ${postgres.port} ` });
  await user.press("Test and save");
  await user.sees(/1 problem.*password/is, user.card("Checklist"));
  await user.sees("Not saved");
  expect(await user.field("Name").inputValue()).toBe(MARKUP);

  await user.fill({ Password: " spaces count " });
  await user.press("Test and save");
  await user.press("Copy SQL", user.card("Checklist").getByRole("listitem").filter({ hasText: "ALTER ROLE" }));
  expect((await user.rowtide.api("GET", "/sources")).data).toEqual([]);
  await shop.query(await user.page.evaluate(() => navigator.clipboard.readText()));
  await user.press("Test and save");
  await user.heading(MARKUP);
});

test("an edit keeps the stored password, which the page never receives", async () => {
  await user.page.reload();
  expect(await user.field("Password").getAttribute("placeholder")).toContain("Stored");
  expect(await user.field("Password").inputValue()).toBe("");
  await user.fill({ Schemas: "public", Password: "second thoughts" });
  await user.fill({ Password: "" });
  await user.press("Test and save");
  await user.sees("Saved");
  const [source] = (await user.rowtide.api("GET", "/sources")).data;
  expect(source.configuration.schemas).toEqual(["public"]);
  expect(await user.rowtide.api("POST", `/sources/${source.sourceId}/check`)).toMatchObject({ status: "succeeded" });
});

test("a stored password can be removed, or kept after all", async () => {
  await user.press("Remove");
  await user.press("Test only");
  await user.sees(/1 problem.*password/is, user.card("Checklist"));
  await user.press("Keep");
  await user.press("Test only");
  await user.sees("Signed in", user.card("Checklist"));
  await user.press("Test and save");
  await user.sees("Saved");
});

test("the wizard picks streams, columns and a schedule, and warns before it saves", async () => {
  user.expectRefusals(400);
  await user.follow("New connection");
  await user.press("Continue");
  await user.pick("PostgreSQL");
  await user.fillServer(warehouse.configuration);
  await user.fill({ Name: "Warehouse" });
  await user.press("Source");
  await user.press("Continue");
  expect(await user.field("Name").inputValue()).toBe("Warehouse");
  await user.press("Test and save");

  await user.sees("3 of 4 selected");
  await user.sees(/No CDC.*primary key/s, user.page.getByRole("listitem").filter({ hasText: "keyless" }));
  await user.press("Copy SQL for public.keyless");
  await shop.query(await user.page.evaluate(() => navigator.clipboard.readText()));
  await user.press("Reload");
  await user.field("Mode of public.keyless").selectOption({ label: "Mirror" });
  await user.field("Select all").check();
  await user.field("Select all").uncheck();
  expect(await user.page.getByRole("button", { name: "Continue" }).isDisabled()).toBe(true);
  await user.fill({ "Search tables": " ERS " });
  await user.field("Select all found").check();
  await user.field("Set the mode of the selected streams").selectOption({ label: "Full refresh | Append" });
  await user.field("Set the columns of the selected streams").selectOption({ label: "id" });
  await user.field("Set the columns of the selected streams").selectOption({ label: "email" });
  await user.field("Set the mode of the selected streams").selectOption({ label: "Mirror" });
  await user.press("Continue");

  await user.page.getByText("More settings").click();
  await user.fill({ Name: MARKUP, Prefix: "shop_" });
  await user.pick("On a schedule");
  await user.fill({ "Cron expression": "0 25 * * *" });
  expect(await user.errorAt("Cron expression")).toContain("is not a schedule");
  await user.field("Preset").selectOption({ label: "Every Monday at midnight" });
  await user.field("Time zone").selectOption("Asia/Tokyo");
  await user.sees("00:00:00", user.page.getByRole("list", { name: "Next runs" }));
  await user.pick("Manual");
  await user.press("Check and create");
  await user.sees(/warning.*disk/s, user.card("Checklist"));
  expect(await storedConnection()).toBeUndefined();
  await user.press("Save anyway");

  await user.sees("Succeeded", await syncNow());
  const customers = await customersArrived();
  expect(customers).toMatchObject([
    { id: 1, name: "first" },
    { id: 2, name: "second" },
  ]);
  expect(customers[0]).not.toHaveProperty("email");
});

test("names with markup stay text", async () => {
  const markupOnPage = () => user.page.locator("main :is(img, i), main b:text-is('Co')").count();
  await user.heading(MARKUP);
  await user.tab("Logs");
  await user.sees("<i>orders", user.page.getByRole("log"));
  expect(await markupOnPage()).toBe(0);
  await user.tab("Overview");
  await user.sees("<i>orders", user.card("Streams"));
  expect(await markupOnPage()).toBe(0);
  await user.follow("Connections");
  await user.sees(`${MARKUP} → Warehouse`);
  expect(await markupOnPage()).toBe(0);
  await user.page.getByRole("link", { name: MARKUP }).click();
});

test("a job shows as running, with its log, and can be cancelled", async () => {
  const blocker = await warehouse.connect();
  await blocker.query("BEGIN; LOCK TABLE shop_customers");
  await shop.query("INSERT INTO customers VALUES (3, 'third')");
  const job = await syncNow();
  await user.sees("Running", job);
  await user.sees(/customers\s+Mirror\s+Reading changes/, user.card("Streams"));
  await job.getByRole("link").click();
  await user.sees(/^\d\d:\d\d:\d\d/m, user.page.getByRole("log"));
  await user.press("Cancel job");
  await user.confirm("Cancel job", /Rows that it has committed stay/);
  await user.tab("Overview");
  await user.sees("Cancelled", job);
  await blocker.close();
  expect(await customersArrived()).toHaveLength(2);
});

test("a failed job shows its remedy until a sync succeeds", async () => {
  user.expectRefusals(400);
  await shop.query("ALTER ROLE app PASSWORD 'changed'");
  await user.sees("Failed", await syncNow());
  const { error } = (await storedConnection()).lastJob;
  const alert = user.page.getByRole("main").getByRole("alert");
  await user.sees(error.message, alert);
  await user.sees(error.hint, alert);
  await shop.query("ALTER ROLE app PASSWORD ' spaces count '");
  await user.sees("Succeeded", await syncNow());
  expect(await alert.count()).toBe(0);
});

test("a passing fault shows as retrying, with the time of the next attempt", async () => {
  user.expectRefusals(400, 502, 503);
  const path = `/sources/${(await storedConnection()).sourceId}`;
  const moveTo = (port) => user.rowtide.api("PATCH", path, { configuration: { port, password: " spaces count " } });
  await moveTo(await freePort());
  const job = await syncNow();
  await user.sees("Retrying", job);
  await user.sees(/Nothing listens there.*Rowtide tries again/s);
  await user.sees("Waiting", user.card("Streams"));
  await moveTo(postgres.port);
  await user.sees("Succeeded", job);
});

test("one stream is cleared, all are refreshed, and the first job can still be opened", async () => {
  const clear = () => user.confirmFromMenu("Actions for public.customers", "Clear stream", /lost for good/);
  await user.sees("Succeeded", await user.jobFrom(clear));
  expect(await customersArrived()).toEqual([]);
  expect(await warehouse.query('SELECT id FROM "shop_<i>orders"')).toEqual([{ id: 1 }]);

  const refresh = () => user.confirmFromMenu("More actions", "Refresh all data", /copies every stream again/);
  await user.sees(/4 rows.*Succeeded/s, await user.jobFrom(refresh));
  expect(await customersArrived()).toHaveLength(3);

  await user.sees("Succeeded", await syncNow());
  await user.tab("Timeline");
  await user.follow("Sync #1");
  await user.sees("customers", user.card("Log of job 1"));
});

test("edits outlast a look at another tab, until they are discarded", async () => {
  await user.tab("Streams");
  await user.field("public.keyless").check();
  await user.tab("Settings");
  await user.fill({ Prefix: "half_typed" });
  await user.tab("Overview");
  await user.tab("Streams");
  expect(await user.field("public.keyless").isChecked()).toBe(true);
  await user.press("Discard changes");
  expect(await user.field("public.keyless").isChecked()).toBe(false);
  await user.tab("Settings");
  expect(await user.field("Prefix").inputValue()).toBe("half_typed");
  await user.press("Discard changes");
  expect(await user.field("Prefix").inputValue()).toBe("shop_");
});

test("streams and settings are edited, and the connection is paused and resumed", async () => {
  await user.follow("Streams");
  await user.field("public.names").check();
  await user.press("2 of 3 columns", user.page.getByRole("listitem").filter({ hasText: "customers" }));
  await user.page.getByRole("checkbox", { name: "email" }).check();
  await user.press("Check and save");
  await user.press("Save anyway");
  await user.sees("Saved");
  expect((await storedConnection()).configurations.streams).toEqual(
    expect.arrayContaining([
      expect.objectContaining({ name: "names", syncMode: "full_refresh_overwrite" }),
      expect.objectContaining({ name: "customers", selectedFields: [] }),
      expect.objectContaining({ name: "<i>orders", selectedFields: [{ fieldPath: ["id"] }, { fieldPath: ["total"] }] }),
    ]),
  );

  await user.press("Pause");
  await user.sees("Paused");
  await user.follow("Overview");
  await user.sees("slot keeps WAL");
  expect(await user.page.getByRole("button", { name: "Sync now" }).isDisabled()).toBe(true);

  await user.page.getByRole("main").getByRole("link", { name: "Settings" }).click();
  await user.pick("On a schedule");
  await user.fill({ Name: "Hourly", "Cron expression": " 7 * * * *  Europe/Berlin " });
  await user.press("Save");
  await user.press("Save anyway");
  await user.heading("Hourly");
  await user.press("Resume");
  await user.page.getByRole("button", { name: "Pause" }).waitFor();
  expect(await storedConnection()).toMatchObject({
    status: "active",
    prefix: "shop_",
    schedule: { scheduleType: "cron", cronExpression: "7 * * * * Europe/Berlin" },
  });
});

test("a custom namespace puts new copies in that schema, and leaves the old ones", async () => {
  await user.field("Namespace").selectOption({ label: "Custom" });
  await user.fill({ "Custom namespace": `raw_${await user.field("Custom namespace").inputValue()}` });
  await user.sees("under their new names");
  await user.press("Save");
  await user.sees("Saved");
  await user.follow("Overview");
  await user.sees("Succeeded", await syncNow());
  expect(await warehouse.query("SELECT FROM raw_public.shop_customers")).toHaveLength(3);
  expect(await customersArrived()).toHaveLength(3);
});

test("deleting says what is lost, frees the slot, and keeps the synced rows", async () => {
  // A poll may arrive between the deletion and the move to the list.
  user.expectRefusals(404);
  await user.confirmFromMenu("More actions", "Delete connection", /Its timeline, its logs/);
  await user.heading("Welcome to Rowtide");
  await eventually(async () => expect(await shop.query("SELECT FROM pg_replication_slots")).toEqual([]));
  expect(await customersArrived()).toHaveLength(3);

  for (const [list, name] of Object.entries({ Sources: MARKUP, Destinations: "Warehouse" })) {
    await user.follow(list);
    await user.page.getByRole("link", { name }).click();
    await user.press("Delete");
    await user.confirm("Delete", /credentials are lost/);
    await user.sees(`No ${list.toLowerCase()} yet`);
  }
});

test("a slot that cannot be removed is shown until the user gives up on it", async () => {
  const { api, sync } = user.rowtide;
  const create = (path, configuration) => api("POST", path, { name: "Locked out", configuration });
  const login = { ...shop.configuration, username: "app", password: " spaces count " };
  const { sourceId } = await create("/sources", { sourceType: "postgres", ...login });
  const { destinationId } = await create("/destinations", { destinationType: "local-json", destination_path: "/out" });
  const { connectionId } = await api("POST", "/connections", { sourceId, destinationId });
  expect(await sync(connectionId)).toMatchObject({ status: "succeeded" });
  await shop.query("ALTER ROLE app NOLOGIN");
  await api("DELETE", `/connections/${connectionId}`);

  await user.follow("Connections");
  await user.sees(`A replication slot may be left on ${postgres.host}`);
  await user.press("Give up");
  await user.confirm("Give up", /drop the slot yourself/);
  expect((await api("GET", "/cleanups")).data).toEqual([]);
});
