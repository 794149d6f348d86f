import { eventually, startPostgres } from "@rowtide/testkit";
import { afterAll, afterEach, expect, onTestFinished, test } from "vitest";
import { JOINED, openViewsPlatform } from "../test/viewed.ts";

const postgres = await startPostgres();
const rowtide = await openViewsPlatform(postgres);
const { ok, call, addShop, addView, connect, inViewsDatabase } = rowtide;
let worker = await rowtide.addWorker();
afterEach(rowtide.deleteViews);
afterAll(async () => {
  await worker.close();
  await rowtide.platform.close();
  await postgres.stop();
});

const CONTINUOUS = { schedule: { scheduleType: "continuous" } };
const mirrors = async () =>
  (
    await inViewsDatabase(
      "SELECT split_part(tablename, '_', 2) AS name FROM pg_tables WHERE tablename ~ '^t_' ORDER BY 1",
    )
  ).map(({ name }) => name);

test("views over one source share a slot, and its feed has only the tables that they read", async () => {
  const shop = await addShop();
  const big = await addView("big", "SELECT id, quantity FROM orders WHERE quantity > 5", shop.inputs("orders"));
  const mirror = await connect(big);
  await mirror.sync();
  const joined = await addView("joined", JOINED, shop.inputs("orders", "users"));
  await joined.reaches("live");
  expect(await shop.slots()).toHaveLength(1);
  await ok("DELETE", joined.path);
  await eventually(async () => expect(await mirrors()).toEqual(["orders"]));
  expect((await mirror.sync()).rowsSynced).toBe(0);

  await shop.database.query("UPDATE users SET email = 'new@x'");
  const again = await connect(await addView("joined", JOINED, shop.inputs("orders", "users")));
  await again.sync();
  expect(await again.rows("email")).toEqual([{ email: "new@x" }, { email: "new@x" }]);
  expect((await rowtide.run(again.connectionId, "verify")).verification).toMatchObject({
    missing: 0,
    extra: 0,
    different: 0,
  });
});

test("a sync waits for an edit, through a view over the view, and gets only the difference", async () => {
  const shop = await addShop();
  const joined = await addView("joined", JOINED, shop.inputs("orders", "users"));
  const totals = await addView("totals", "SELECT email, max(quantity) AS most FROM joined GROUP BY email", [
    joined.input,
  ]);
  const mirror = await connect(totals);
  await mirror.sync();
  await ok("PATCH", joined.path, { ...(await joined.show()), sql: `${JOINED} WHERE quantity > 5` });
  expect((await mirror.sync()).rowsSynced).toBe(1);
  expect(await mirror.rows("email, most")).toEqual([{ email: "b@x", most: 7 }]);
  expect((await joined.show()).keyIsInferred).toBe(true);

  await ok("PATCH", joined.path, { name: "renamed" });
  await shop.database.query("INSERT INTO orders VALUES (3, 2, 9)");
  await mirror.sync();
  expect(await mirror.rows("email, most")).toEqual([{ email: "b@x", most: 9 }]);
  expect((await totals.show()).inputs).toMatchObject([{ name: "renamed", as: "joined", state: "ready" }]);
});

test("what something rests on is neither deleted nor changed behind its back", async () => {
  const shop = await addShop();
  const first = await addView("first", "SELECT id FROM orders", shop.inputs("orders"));
  const second = await addView("second", "SELECT id FROM first", [first.input]);
  const feed = `/connections/${first.created.feeds[0].connectionId}`;
  const answer = async (...request) => (await call(...request)).body;
  expect(await answer("DELETE", `/sources/${shop.sourceId}`)).toMatchObject({
    status: 409,
    detail: "Shop is read by the view first.",
  });
  expect(await answer("DELETE", first.path)).toMatchObject({
    status: 409,
    detail: "first is read by the view second.",
  });
  expect(await answer("PATCH", first.path, { sql: "SELECT id FROM second", inputs: [second.input] })).toMatchObject({
    code: "VIEW_CYCLE",
    detail: "A view cannot read itself: first reads second reads first.",
  });
  expect((await answer("PATCH", second.path, { name: "first" })).code).toBe("NAME_TAKEN");
  expect((await answer("PATCH", `/sources/${first.created.sourceId}`, { name: "x" })).code).toBe("SOURCE_IS_VIEW");
  expect((await answer("POST", "/sources", { name: "x", configuration: { sourceType: "view" } })).status).toBe(400);
  expect((await answer("DELETE", feed)).code).toBe("KEPT_FOR_VIEWS");
  expect((await answer("PATCH", feed, { status: "inactive" })).code).toBe("KEPT_FOR_VIEWS");
  await ok("PATCH", feed, { monitoring: { walBudgetBytes: 2 ** 30 } });
});

test("a repeated key pauses its view and those over it, fails their syncs and raises an incident", async () => {
  const shop = await addShop();
  const emails = await addView("emails", "SELECT email, id FROM users", shop.inputs("users"), {
    primaryKey: ["email"],
  });
  const over = await addView("listed", "SELECT email FROM emails", [emails.input]);
  const other = await addView("other", "SELECT id FROM users", shop.inputs("users"));
  const mirror = await connect(over, CONTINUOUS);
  await mirror.sync();
  await shop.database.query("INSERT INTO users VALUES (3, 'a@x')");
  const error = { code: "VIEW_KEY_NOT_UNIQUE", message: expect.stringContaining("a@x") };
  expect(await over.reaches("paused")).toMatchObject({ error, lag: null });
  expect((await other.show()).state).toBe("live");
  await eventually(async () =>
    expect((await ok("GET", `/incidents?connectionId=${mirror.connectionId}&status=open`)).data).toMatchObject([error]),
  );
  const metrics = await rowtide.platform.fetch(
    new Request("http://localhost/metrics", { headers: { authorization: "Bearer test-token" } }),
  );
  expect(await metrics.text()).toContain('view="emails",state="paused"} 1');
  expect(await mirror.trySync()).toMatchObject({ status: "failed", error });

  await shop.database.query("UPDATE users SET email = 'c@x' WHERE id = 3");
  expect((await ok("POST", `${over.path}/retry`)).state).toBe("live");
  await mirror.sync();
  expect(await mirror.rows("email")).toHaveLength(3);
});

test.each([
  [
    "dropped",
    "DROP TABLE users",
    "VIEW_INPUT_GONE",
    "CREATE TABLE users AS SELECT 1 AS id, 'z@x' AS email; ALTER TABLE users ADD PRIMARY KEY (id)",
  ],
  [
    "parked",
    "ALTER TABLE users DROP CONSTRAINT users_pkey",
    "PG_NO_REPLICA_IDENTITY",
    "ALTER TABLE users ADD PRIMARY KEY (id)",
  ],
  ["altered", "ALTER TABLE users RENAME email TO mail", "VIEW_INPUT_CHANGED", "ALTER TABLE users RENAME mail TO email"],
])("an input that is %s pauses only the views that read it", async (_, harm, code, remedy) => {
  const shop = await addShop();
  const joined = await addView("joined", JOINED, shop.inputs("orders", "users"));
  const plain = await addView("plain", "SELECT id FROM orders", shop.inputs("orders"));
  const [mirror, other] = [await connect(joined), await connect(plain)];
  await mirror.sync();
  await shop.database.query(`${harm}; INSERT INTO orders VALUES (3, 1, 1)`);
  expect((await joined.reaches("paused")).error.code).toBe(code);
  expect(await mirror.trySync()).toMatchObject({ status: "failed", error: { code } });
  await other.sync();
  expect(await other.rows("id")).toHaveLength(3);
  expect((await plain.show()).state).toBe("live");

  await shop.database.query(remedy);
  await mirror.sync();
  expect(await mirror.rows("id, email, quantity")).toEqual(await shop.database.query(`${JOINED} ORDER BY 1`));
  await joined.reaches("live");
});

test("a source that views read keeps CDC, and a refresh of a view's connection follows it to another database", async () => {
  const [shop, moved] = [await addShop(), await addShop("UPDATE orders SET quantity = 9")];
  const mirror = await connect(await addView("joined", JOINED, shop.inputs("orders", "users")));
  await mirror.sync();
  const edit = (configuration) => call("PATCH", `/sources/${shop.sourceId}`, { configuration });
  expect((await edit({ replication_method: { method: "Standard" } })).body).toMatchObject({
    code: "IN_USE",
    detail: "Shop is read by the view joined, so it must use CDC.",
  });

  await edit(moved.database.configuration);
  expect(await mirror.trySync()).toMatchObject({ status: "failed", error: { code: "SOURCE_CHANGED" } });
  await rowtide.run(mirror.connectionId, "refresh");
  expect(await mirror.rows("quantity")).toEqual([{ quantity: 9 }, { quantity: 9 }]);
  await eventually(async () => expect(await shop.slots()).toEqual([]));
});

test("a view takes the name of a paused one that was renamed, and each keeps its own readers", async () => {
  const shop = await addShop();
  const old = await addView("shares", "SELECT id, 70 / quantity AS share FROM orders", shop.inputs("orders"));
  const over = await addView("over", "SELECT views.shares.id, share FROM views.shares", [old.input]);
  const mirror = await connect(old, CONTINUOUS);
  await mirror.sync();
  await shop.database.query("UPDATE orders SET quantity = 0");
  await old.reaches("paused");
  await ok("PATCH", old.path, { name: "former" });
  const next = await connect(await addView("shares", "SELECT quantity FROM orders", shop.inputs("orders")));
  await next.sync();
  expect(await next.rows("quantity")).toEqual([{ quantity: 0 }, { quantity: 0 }]);

  await shop.database.query("UPDATE orders SET quantity = 10 * id");
  await mirror.sync();
  expect(await mirror.rows("share")).toEqual([{ share: 3 }, { share: 7 }]);
  await over.reaches("live");
});

test("another worker takes over the views, and finishes what was deleted while there was none", async () => {
  const shop = await addShop();
  const gone = await addView("gone", "SELECT id FROM users", shop.inputs("users"));
  await gone.reaches("live");
  await worker.close();
  await ok("DELETE", gone.path);
  expect(await shop.slots()).toEqual([]);
  await shop.database.query("DELETE FROM users WHERE id = 1");
  const view = await addView("gone", "SELECT id FROM users", shop.inputs("users"));
  const first = await rowtide.addWorker();
  onTestFinished(() => first.close());
  await view.reaches("live");
  worker = await rowtide.addWorker();
  await first.close();
  await ok("PATCH", view.path, { sql: "SELECT id, email FROM users" });
  const mirror = await connect(view);
  await mirror.sync();
  expect(await mirror.rows("id, email")).toEqual([{ id: 2, email: "b@x" }]);
  expect(await mirrors()).toEqual(["users"]);
});
