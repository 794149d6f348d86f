import { eventually, example, startPostgres, startRowtide } from "@rowtide/testkit";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { SHOP, slotsOn, user } from "../test/user.ts";

const FILE = example("docs/cli.md", "views");
const SPENDING = "SELECT email, sum(total) AS spent FROM orders o JOIN users u ON u.id = user_id GROUP BY 1 ORDER BY 1";
const BOTH_CAUGHT_UP = /(?=.*orders: caught up)(?=.*spenders: caught up)/s;

const postgres = await startPostgres();
afterAll(() => postgres.stop());

async function shop(variables = {}) {
  const [source, warehouse] = [await postgres.createDatabase(), await postgres.createDatabase()];
  await source.query(
    `${SHOP}; ALTER TABLE orders ADD user_id int DEFAULT 1; UPDATE orders SET user_id = 2 WHERE id = 3`,
  );
  const me = user({ SHOP_URL: source.url, WAREHOUSE_URL: warehouse.url, ...variables });
  me.write("rowtide.yaml", FILE);
  const isEqual = async () =>
    expect(await warehouse.query("SELECT email, spent FROM spending ORDER BY 1")).toEqual(await source.query(SPENDING));
  return { source, warehouse, me, isEqual };
}

const rowsByName = ({ connections }) => Object.fromEntries(connections.map((one) => [one.name, one.rowsSynced]));

test("run keeps views in a private cluster, sends only differences, and drop leaves no slot", async () => {
  const { source, me, isEqual } = await shop();
  expect(await me.mistakeIn(FILE.replace("o.user_id", "o.userid"), "run")).toMatch(/^9: .*userid/);
  expect(await me.mistakeIn(FILE.replace("shop.orders", "shop.ordres"), "run")).toMatch(/^6: .*Did you mean orders\?/);
  me.write("rowtide.yaml", FILE);
  const first = await me.json(0, "run");
  await isEqual();
  expect(await slotsOn(source)).toEqual([first.connections[0].slot.name]);

  await source.query("UPDATE users SET email = 'new@example.com' WHERE id = 2");
  expect(rowsByName(await me.json(0, "run"))).toEqual({ "shop → views": 1, orders: 1, spenders: 2 });
  await isEqual();
  await me.json(0, "verify", "rowtide.yaml");
  me.write("rowtide.yaml", FILE.replace("GROUP BY email", "GROUP BY email HAVING count(*) > 1"));
  expect(rowsByName(await me.json(0, "run"))).toMatchObject({ orders: 0, spenders: 1 });

  await me.json(0, "drop");
  expect(await slotsOn(source)).toEqual([]);
  await source.query("DELETE FROM orders WHERE id = 1");
  me.write("rowtide.yaml", FILE);
  const following = me.start("run", "--follow");
  await following.prints(BOTH_CAUGHT_UP);
  await isEqual();
  await source.query("UPDATE orders SET user_id = 1");
  await eventually(isEqual);
  expect(await following.stop("SIGTERM")).toMatchObject({ code: 0, stdout: expect.stringContaining("private") });
  await me.json(0, "drop");
});

test("in an outside database, --follow goes on after a kill and a broken input, which fails only its readers", async () => {
  const views = await postgres.createDatabase();
  const { source, me, isEqual } = await shop({ ROWTIDE_VIEWS_URL: views.url });
  const killed = me.start("run", "--follow");
  await killed.prints(/spenders: caught up/);
  expect((await me.json(1, "run")).error.code).toBe("STATE_FILE_IN_USE");
  await source.query("INSERT INTO orders VALUES (4, 1.25, 2)");
  await killed.stop("SIGKILL");

  const following = me.start("run", "--follow");
  await following.prints(BOTH_CAUGHT_UP);
  await isEqual();
  await source.query("ALTER TABLE users RENAME email TO mail; UPDATE users SET mail = upper(mail)");
  await following.prints(/rowtide\.yaml:5: .*paused/);
  await source.query("ALTER TABLE users RENAME mail TO email");
  await eventually(isEqual);
  const { code, stdout } = await following.stop("SIGINT");
  expect(code).toBe(0);
  const slots = await slotsOn(views);
  expect(slots).not.toEqual([]);
  for (const slot of slots) expect(stdout).toContain(slot);

  await source.query("ALTER TABLE users DROP email");
  me.write("rowtide.yaml", `${FILE}  plain: { source: shop, destination: warehouse }\n`);
  expect((await me.json(1, "run")).connections.map(({ status, error }) => error?.code ?? status)).toEqual([
    ...["succeeded", "VIEW_INPUT_CHANGED", "VIEW_INPUT_CHANGED", "succeeded"],
  ]);
  await me.json(0, "drop");
  expect([await slotsOn(source), await slotsOn(views)]).toEqual([[], []]);
  expect(await views.query("SELECT FROM pg_tables WHERE schemaname ~ '^(views|rowtide_inputs)'")).toEqual([]);
});

test("apply makes views in order and deletes them only when asked; export and status have them", async () => {
  const rowtide = await startRowtide();
  onTestFinished(() => rowtide.stop());
  const { source, me, isEqual } = await shop({
    ROWTIDE_URL: rowtide.url,
    ROWTIDE_API_TOKEN: rowtide.apiToken,
  });
  expect(await me.mistakeIn(FILE.replace("o.user_id", "o.userid"), "apply")).toMatch(/^9: .*userid/);
  expect(await me.mistakeIn(FILE.replace("sum(total)", "sum(totl)"), "apply")).toMatch(/^13: .*totl/);
  expect(await me.mistakeIn(FILE.replace("shop.orders", "shop.ordres"), "apply")).toMatch(
    /^6: .*Did you mean orders\?/,
  );
  const names = ["shop", "warehouse", "enriched_orders", "spending", "orders", "spenders"];
  expect(await me.apply(FILE, "--dry-run")).toEqual(names.map((name) => `create ${name}`));
  expect((await rowtide.api("GET", "/sources")).data).toEqual([]);
  expect(await me.apply(FILE)).toHaveLength(6);
  await me.json(0, "sync", "--wait");
  await isEqual();
  expect((await me.run("status", "spenders")).stdout).toMatch(/VIEW.*\nspending +live +shop/);

  const { stdout: exported } = await me.run("export");
  await postgres.query(`ALTER DATABASE ${source.name} ALLOW_CONNECTIONS false`);
  for (const content of [FILE, exported]) expect(await me.apply(content, "--prune")).toEqual([]);
  await postgres.query(`ALTER DATABASE ${source.name} ALLOW_CONNECTIONS true`);
  const edited = FILE.replace("o.total", "o.total, u.id").replace("    sql: |", "    primaryKey: order_id\n    sql: |");
  expect(await me.apply(edited)).toEqual(["update enriched_orders sql primaryKey"]);
  expect(await me.apply(FILE)).toEqual(["update enriched_orders sql primaryKey"]);

  expect(await me.apply("sources:")).toEqual([]);
  const deleted = ["orders", "spenders", "spending", "enriched_orders", "shop", "warehouse"];
  expect(await me.apply("sources:", "--prune")).toEqual(deleted.map((name) => `delete ${name}`));
  for (const [, name] of exported.matchAll(/\$\{(ROWTIDE_\w+)/g)) me.env[name] = postgres.password;
  expect(await me.apply(exported)).toHaveLength(6);
  expect((await me.run("export")).stdout).toBe(exported);
});
