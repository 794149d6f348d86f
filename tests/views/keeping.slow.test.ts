import { eventually, startPostgres } from "@rowtide/testkit";
import { afterAll, expect, test } from "vitest";
import { keptViews, printed } from "./kept.ts";

const server = await startPostgres();
afterAll(() => server.stop());

const USERS = `CREATE TABLE users (id int PRIMARY KEY, email text, age int);
  INSERT INTO users SELECT n, 'u' || n, 20 + n FROM generate_series(1, 3) n`;
const ORDERS = `CREATE TABLE orders (id int PRIMARY KEY, user_id int, amount float8);
  INSERT INTO orders SELECT n, 1 + n % 3, n FROM generate_series(1, 6) n`;
const JOINED = "SELECT o.id, u.email, amount FROM orders o JOIN users u ON u.id = o.user_id";

async function scene() {
  const [shop, kept] = [await server.createDatabase(), await keptViews(server)];
  await shop.query(`${USERS}; ${ORDERS}`);
  const feed = await kept.feed(shop);
  const change = (sql) => shop.query(sql).then(() => feed.sync());
  const rowsOf = ({ name }) => printed(kept.database, `TABLE views.${name}`);
  const expectCurrent = async (view) => expect(await rowsOf(view)).toEqual(await printed(shop, view.sql));
  /** The ids of the rows that an action writes. */
  async function written({ name }, action) {
    const versions = () => kept.database.query(`SELECT id, xmin::text FROM views.${name}`);
    const before = new Map((await versions()).map(({ id, xmin }) => [id, xmin]));
    await action();
    return (await versions()).flatMap(({ id, xmin }) => (before.get(id) === xmin ? [] : id)).sort();
  }
  return { shop, ...kept, feed, change, rowsOf, expectCurrent, written };
}

test("there is no result until all inputs are copied, and then only rows that differ are written", async () => {
  const { views, define, feed, change, expectCurrent, written } = await scene();
  const view = define("joined", JOINED);
  expect(await views.keep(view)).toMatchObject({ state: "waiting", shape: null });
  await feed.sync();
  expect(await views.keep(view)).toMatchObject({ state: "live", shape: { key: ["id"] } });
  expect(await written(view, () => change("UPDATE users SET age = 0"))).toEqual([]);
  expect(await written(view, () => change("UPDATE users SET email = 'new' WHERE id = 1"))).toEqual([3, 6]);
  const edited = { ...view, sql: JOINED.replace("amount", "least(amount, 4) AS amount") };
  expect(await written(view, () => views.keep(edited))).toEqual([5, 6]);
  await feed.sync({ type: "refresh" });
  expect(await written(view, () => views.keep(edited))).toEqual([]);
  await expectCurrent(edited);
});

test("an edit may change a view's name, columns and key, and the views over it follow", async () => {
  const { views, define, feed, change, expectCurrent, rowsOf } = await scene();
  await feed.sync();
  const [view, over] = [define("first", JOINED), define("counted", "SELECT count(*) FROM first")];
  for (const edit of [
    {},
    { sql: "SELECT id, amount::int, user_id FROM orders" },
    { name: "second", sql: "SELECT user_id, count(*) FROM orders GROUP BY 1" },
    { sql: "SELECT o.id, u.id AS buyer FROM orders o LEFT JOIN users u ON u.age = 20 + o.id" },
    { sql: "SELECT o.id, u.id AS buyer FROM orders o JOIN users u ON u.age = 20 + o.id" },
    { sql: "SELECT user_id FROM orders" },
    { sql: "SELECT user_id, amount FROM orders" },
    { sql: "SELECT id FROM orders UNION ALL SELECT -id FROM users", primaryKey: ["id"] },
    { sql: "SELECT id FROM orders" },
  ]) {
    const edited = { ...view, ...edit };
    for (const each of [edited, over]) expect(await views.keep(each)).toMatchObject({ state: "live" });
    await change("INSERT INTO orders SELECT max(id) + 1, 1, 1 FROM orders");
    await expectCurrent(edited);
    expect(await rowsOf(over)).toEqual([`(${(await rowsOf(edited)).length})`]);
  }
});

test.each([
  {
    sql: "SELECT email, age FROM users",
    primaryKey: ["email"],
    breaking: "UPDATE users SET email = 'u1' WHERE id = 2",
    mending: "UPDATE users SET email = 'other' WHERE id = 2",
    fault: { code: "VIEW_KEY_NOT_UNIQUE", message: `More than one row has the key "email" = 'u1'.` },
  },
  {
    sql: "SELECT id, 100 / age AS share FROM users",
    breaking: "UPDATE users SET age = 0 WHERE id = 2",
    mending: "DELETE FROM users WHERE id = 2",
    fault: { code: "VIEW_QUERY_FAILED", message: expect.stringContaining("division by zero") },
  },
  {
    sql: "SELECT o.id FROM orders o JOIN users u ON substr(u.email, 2)::int = o.user_id",
    breaking: "UPDATE users SET email = 'words' WHERE id = 2",
    mending: "UPDATE users SET email = 'u3' WHERE id = 2; DELETE FROM users WHERE id = 3",
    fault: { code: "VIEW_QUERY_FAILED", message: expect.stringContaining("invalid input syntax") },
  },
  {
    sql: "SELECT id, age FROM users",
    breaking: "ALTER TABLE users DROP COLUMN age",
    mending: "ALTER TABLE users ADD COLUMN age text",
    fault: { code: "VIEW_INPUT_CHANGED", message: expect.stringContaining('"age" does not exist') },
  },
  {
    sql: "SELECT id, age FROM users",
    breaking: "ALTER TABLE users RENAME age TO years",
    mending: "ALTER TABLE users RENAME years TO age",
    fault: { code: "VIEW_INPUT_CHANGED" },
  },
])("$breaking pauses only the view that it breaks, until it is mended", async (given) => {
  const { views, define, feed, change, expectCurrent, rowsOf, status } = await scene();
  await feed.sync();
  const view = define("fragile", given.sql, { primaryKey: given.primaryKey });
  const [other, over] = [define("joined", JOINED), define("counted", "SELECT count(*) FROM fragile")];
  const keepAll = async (options) => {
    for (const each of [view, other, over]) await views.keep(each, options);
  };
  await keepAll();
  const before = await rowsOf(view);
  await change(`${given.breaking}; UPDATE orders SET amount = 7`);
  await keepAll();
  expect(await status(view)).toMatchObject({ state: "paused", fault: given.fault });
  expect(await status(over)).toMatchObject({ state: "waiting" });
  expect(await rowsOf(view)).toEqual(before);
  await expectCurrent(other);

  await change(given.mending);
  await keepAll({ now: true });
  expect((await views.statuses()).map(({ state }) => state)).toEqual(["live", "live", "live"]);
  await expectCurrent(view);
});

test("a sum of floats does not drift", async () => {
  const { views, define, feed, change, rowsOf } = await scene();
  await feed.sync();
  const view = define("total", "SELECT sum(amount) FROM orders");
  await views.keep(view);
  await change("DELETE FROM orders; INSERT INTO orders VALUES (1, 1, 0.1), (2, 1, 0.2), (3, 1, 1e300), (4, 1, 5e-324)");
  await change("DELETE FROM orders WHERE id = 3");
  expect(await rowsOf(view)).toEqual(["(0.30000000000000004)"]);
  await change("DELETE FROM orders WHERE id < 3");
  expect(await rowsOf(view)).toEqual(["(5e-324)"]);
});

test("two sources that commit together, while the view is built again and again, leave its join right", async () => {
  const [people, sales, both] = [
    await server.createDatabase(),
    await server.createDatabase(),
    await server.createDatabase(),
  ];
  const { views, database, define, feed } = await keptViews(server);
  await Promise.all([people.query(USERS), sales.query(ORDERS), both.query(`${USERS}; ${ORDERS}`)]);
  const feeds = [await feed(people), await feed(sales)];
  for (const each of feeds) await each.sync();
  const view = define(
    "spent",
    "SELECT email, sum(amount) FROM users u LEFT JOIN orders o ON u.id = user_id GROUP BY 1",
  );
  for (let round = 1; round <= 12; round++) {
    const changes = [
      [
        people,
        `INSERT INTO users VALUES (${10 + round}, 'n${round}'); UPDATE users SET email = 'r${round}' WHERE id = 1`,
      ],
      [sales, `INSERT INTO orders VALUES (${10 + round}, ${10 + round}, 1); UPDATE orders SET amount = amount + 1`],
    ];
    for (const [source, sql] of changes) await Promise.all([source.query(sql), both.query(sql)]);
    const edited = { ...view, sql: view.sql + " ".repeat(Math.floor(round / 2)) };
    await Promise.all([...feeds.map((each) => each.sync()), views.keep(edited)]);
    expect(await printed(database, "TABLE views.spent")).toEqual(await printed(both, view.sql));
  }
});

test("a build that takes for ever holds up no other view, and ends when its view is dropped", async () => {
  const { views, database, define, feed, change, expectCurrent } = await scene();
  await change("INSERT INTO orders SELECT n, 1, n FROM generate_series(7, 3000) n");
  const other = define("joined", JOINED);
  await views.keep(other);
  const endless = define(
    "endless",
    "SELECT count(*) FROM orders a, orders b, orders c WHERE a.id + b.id = -c.id * b.id",
  );
  const building = views.keep(endless).catch((error) => error);
  await eventually(async () => {
    const active = "SELECT FROM pg_stat_activity WHERE state = 'active' AND query ~ 'views...endless.*build'";
    expect(await database.query(`${active} AND pid <> pg_backend_pid()`)).toHaveLength(1);
  });
  await change("UPDATE orders SET amount = 0 WHERE id = 1");
  await expectCurrent(other);
  await views.drop(endless.id);
  expect(await building).toMatchObject({ retryable: true });
  await feed.sync();
});

test("a view's role reads its own inputs only, and dropping the view leaves nothing", async () => {
  const { views, database, define, feed, change } = await scene();
  await feed.sync();
  const objects = () =>
    database.query(`SELECT relname FROM pg_class WHERE relname !~ '^pg_' UNION ALL SELECT rolname FROM pg_roles
      UNION ALL SELECT nspname FROM pg_namespace WHERE nspname !~ '^pg_' ORDER BY 1`);
  const before = await objects();
  const [ages, joined] = [define("ages", "SELECT age FROM users"), define("joined", JOINED)];
  for (const view of [ages, joined]) await views.keep(view);
  const readable = await database.query(
    `SELECT relname FROM rowtide_views.views v, pg_class c JOIN pg_namespace n ON n.oid = relnamespace
     WHERE v.id = $1 AND relkind = 'r' AND nspname NOT IN (v.schema, 'pg_catalog', 'information_schema')
       AND has_table_privilege(v.schema, c.oid, 'SELECT') ORDER BY 1`,
    [ages.id],
  );
  expect(readable).toEqual([{ relname: "ages" }, { relname: expect.stringMatching(/^t_users_/) }]);

  for (const view of [ages, joined]) await views.drop(view.id);
  expect(await objects()).toEqual(before);
  await change("UPDATE users SET age = 1");
  await views.dropInputs(feed.sourceId, []);
  expect(await database.query("SELECT FROM pg_namespace WHERE nspname ~ '^rowtide_inputs'")).toEqual([]);
});
