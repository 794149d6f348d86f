import { startPostgres } from "@rowtide/testkit";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { JOINED, openViewsPlatform } from "../test/viewed.ts";

const postgres = await startPostgres();
const rowtide = await openViewsPlatform(postgres);
const { ok, call, addShop, addView, connect, inViewsDatabase } = rowtide;
afterAll(() => rowtide.platform.close().then(() => postgres.stop()));

test("a view is synced straight after it is created, and leaves nothing behind", async () => {
  const worker = await rowtide.addWorker();
  onTestFinished(() => worker.close());
  const shop = await addShop();
  const view = await addView("joined", JOINED, shop.inputs("orders", "users"));
  const { sourceId } = view.created;
  expect(view.created).toMatchObject({ primaryKey: ["id"], keyIsInferred: true, error: null });
  expect(await ok("GET", `/streams?sourceId=${sourceId}`)).toMatchObject([
    { streamName: "joined", sourceDefinedPrimaryKey: [["id"]] },
  ]);
  const mirror = await connect(view);
  await mirror.sync();
  expect(await mirror.rows("id, email, quantity")).toEqual(await shop.database.query(`${JOINED} ORDER BY 1`));

  await shop.database.query("UPDATE users SET email = 'c@x' WHERE id = 1; DELETE FROM orders WHERE id = 2");
  await mirror.sync();
  expect(await mirror.rows("id, email")).toEqual([{ id: 1, email: "c@x" }]);
  expect(await view.show()).toMatchObject({
    state: "live",
    inputs: [{ name: "orders", namespace: "public", sourceName: "Shop" }, { name: "users" }],
    feeds: [{ sourceId: shop.sourceId }],
    readers: { connections: [{ connectionId: mirror.connectionId }], views: [] },
  });
  expect((await ok("GET", "/connections")).data).toHaveLength(1);
  expect((await ok("GET", "/destinations")).data).toHaveLength(1);
  expect((await ok("GET", "/jobs")).data).toHaveLength(2);
  expect((await call("GET", `/sources/${sourceId}`)).text).not.toContain(postgres.password);

  await ok("DELETE", view.path);
  expect(await shop.database.query("SELECT FROM pg_replication_slots UNION ALL SELECT FROM pg_publication")).toEqual(
    [],
  );
  expect(await inViewsDatabase("SELECT tablename FROM pg_tables WHERE schemaname ~ '^views|_inputs_|_view_'")).toEqual(
    [],
  );
  expect((await call("GET", `/connections/${mirror.connectionId}`)).status).toBe(404);
});

test("what cannot be saved is refused with its place", async () => {
  const shop = await addShop(
    "CREATE TABLE notes (text text); CREATE SCHEMA old; CREATE TABLE old.users (id int PRIMARY KEY)",
  );
  const refusal = async (sql, inputs) => (await call("POST", "/views", { name: "bad", sql, inputs })).body;
  expect(await refusal("SELECT id,\r\n  now() FROM orders", shop.inputs("orders"))).toMatchObject({
    ...{ status: 400, code: "VIEW_SQL_UNSUPPORTED" },
    ...{ position: 14, line: 2, column: 3 },
  });
  expect(await refusal("SELECT * FROM users", shop.inputs("orders", "users"))).toMatchObject({
    code: "STREAM_AMBIGUOUS",
    errors: [{ path: ["inputs", "1"] }],
  });
  expect((await refusal("SELECT * FROM notes", shop.inputs("notes"))).code).toBe("PG_NO_REPLICA_IDENTITY");
  expect((await ok("GET", "/views")).data).toEqual([]);

  const draft = { sql: `${JOINED} WHERE quantity > 5`, inputs: shop.inputs(" Orders ", "public.users") };
  expect(await ok("POST", "/views/check", draft)).toMatchObject({ primaryKey: ["id"] });
  expect(await ok("POST", "/views/preview", draft)).toMatchObject({
    rows: [["2", "b@x", "7"]],
    sampled: [],
  });
  expect(await shop.slots()).toEqual([]);
});
