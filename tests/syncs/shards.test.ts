import { startPostgres } from "@rowtide/testkit";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { newDestination } from "../destinations.ts";
import { APPEND, connect, createSource, numbers, sorted } from "../pipeline.ts";
import { startStreaming } from "../streaming.ts";

let postgres: Awaited<ReturnType<typeof startPostgres>>;
beforeAll(async () => {
  postgres = await startPostgres();
});
afterAll(() => postgres.stop());

const SHARD = "__dbz__physicalTableIdentifier";
const TABLES = ["a", "b", "c"]
  .map(
    (schema) => `CREATE SCHEMA ${schema}; CREATE TABLE ${schema}.users (id int PRIMARY KEY, v text);
    INSERT INTO ${schema}.users VALUES (1, '${schema}1'), (2, '${schema}2')`,
  )
  .join(";");

async function setUp(type, shards, { sql = "", stream = {}, destination = {}, route = {} } = {}) {
  const db = await postgres.createDatabase();
  await db.query(`${TABLES}; ${sql}`);
  const place = await newDestination(type, postgres, destination);
  const streamsOf = (shards) => [...shards].map((namespace) => ({ namespace, name: "users", ...stream }));
  const source = createSource("postgres", { ...db.configuration, schemas: ["a", "b", "c"] });
  const routes = [{ pattern: ".\\.(.*)", replacement: "all_$1", ...route }];
  const connection = await connect(source, place, streamsOf(shards), { routes });
  await connection.sync();
  const change = async (sql, job) => {
    if (sql) await db.query(sql);
    return connection.sync(job);
  };
  const rows = async (...fields) =>
    sorted(await place.rows("all_users"), ...fields)
      .map(String)
      .join(" ");
  return { db, place, connection, change, rows, choose: (shards) => connection.choose(streamsOf(shards)) };
}

const only = (namespace) => [{ namespace, name: "users" }];

describe.each(["postgres", "duckdb", "mysql"])("a mirror of shards in %s", (type) => {
  test("keeps equal ids apart, and a truncate, a copy or a clear to its own shard", async () => {
    const { change, rows, place } = await setUp(type, "abc");
    await change("UPDATE a.users SET v = 'new' WHERE id = 1; DELETE FROM a.users WHERE id = 2; TRUNCATE b.users");
    expect(await rows(SHARD, "id", "v")).toBe("a.users,1,new c.users,1,c1 c.users,2,c2");
    expect(await change("INSERT INTO b.users VALUES (1, 'b1')", { type: "refresh", only: only("a") })).toBe(2);
    await change(null, { type: "clear", only: only("c") });
    expect(await rows("v")).toBe("b1 new");
    expect(await place.names()).toEqual(["all_users"]);
  });

  test("takes shards whose columns differ, and change at different times", async () => {
    const sql = `ALTER TABLE b.users ALTER id TYPE bigint, ADD x int DEFAULT 7; ALTER TABLE c.users ADD x date DEFAULT '2024-01-02';
      INSERT INTO b.users VALUES (5000000000, 'b3')`;
    const { change, rows } = await setUp(type, "abc", { sql });
    expect(await rows("v", "x", "x_date")).toBe("a1,, a2,, b1,7, b2,7, b3,7, c1,,2024-01-02 c2,,2024-01-02");
    expect(await change("ALTER TABLE a.users ADD n int; UPDATE a.users SET n = id; UPDATE b.users SET x = 8")).toBe(5);
    expect(await change("ALTER TABLE b.users ADD n int; UPDATE b.users SET n = 9 WHERE id = 1")).toBe(1);
    await change(
      "ALTER TABLE a.users RENAME v TO w; ALTER TABLE a.users DROP n; UPDATE c.users SET v = 'c' WHERE id = 1",
    );
    await change("ALTER TABLE a.users ADD n int; UPDATE b.users SET n = 10 WHERE id = 2");
    expect(await rows("v", "w", "n")).toBe("a1,a1, a2,a2, b1,,9 b2,,10 b3,, c,, c2,,");
  });
});

test.each(["ab", "ba"])("a column that is widened to text stays that of a shard with numbers (%s)", async (shards) => {
  const { change, rows } = await setUp("postgres", shards, { sql: "ALTER TABLE b.users ALTER id TYPE text" });
  expect(await change("UPDATE a.users SET v = 'new' WHERE id = 1")).toBe(1);
  expect(await rows("id", "v")).toBe("1,b1 1,new 2,a2 2,b2");
});

test.each(["postgres", "duckdb"])("floats in %s read the same once another shard has widened them", async (type) => {
  const sql = "ALTER TABLE a.users ADD x real DEFAULT 0.1; ALTER TABLE b.users ADD x float8";
  const { change, rows } = await setUp(type, "ab", { sql });
  await change("UPDATE a.users SET v = 'new' WHERE id = 1");
  expect(await rows("v", "x")).toBe("a2,0.1 b1, b2, new,0.1");
});

test("a table that is dropped is made anew, also for a shard that was taken out meanwhile", async () => {
  const { change, rows, choose, place } = await setUp("postgres", "ab", {
    sql: "ALTER TABLE b.users ADD x int DEFAULT 7",
  });
  await choose("a");
  await place.drop("all_users");
  await change();
  await choose("ab");
  await change();
  expect(await rows("v", "x")).toBe("a1, a2, b1,7 b2,7");
});

test("a shard's column that is hashed into another leaves no value in the clear", async () => {
  const sql = "ALTER TABLE a.users ADD born date DEFAULT '2000-01-02', ADD gone int DEFAULT 7";
  const { change, rows, connection } = await setUp("postgres", "ab", { sql });
  const mappers = [{ targetField: "v", fieldNameSuffix: "_hashed" }, { targetField: "born" }].map((field) => ({
    type: "hashing",
    mapperConfiguration: { ...field, key: "key" },
  }));
  await connection.choose([{ ...only("a")[0], mappers }, ...only("b")]);
  await change("ALTER TABLE a.users DROP gone");
  expect(await rows(SHARD, "v", "born", "gone")).toBe("a.users,,,7 a.users,,,7 b.users,b1,, b.users,b2,,");
  expect(await rows("v_hashed", "born_text")).toMatch(/\w{64},\w{64}/);
});

describe.each(["postgres", "duckdb", "mysql", "local-json"])("in %s", (type) => {
  test("a table that had one stream takes more shards", async () => {
    const { change, rows, choose, place } = await setUp(type, "b");
    expect((await place.rows("all_users"))[0]).not.toHaveProperty(SHARD);
    await choose("ab");
    expect(await change("INSERT INTO b.users VALUES (3, 'b3')")).toBe(3);
    await choose("c");
    expect(await change()).toBe(2);
    expect(await rows(SHARD, "id")).toBe("a.users,1 a.users,2 b.users,1 b.users,2 b.users,3 c.users,1 c.users,2");
  });

  test("a full refresh replaces only its own shard's rows", async () => {
    const sql = "INSERT INTO b.users VALUES (3, repeat('x', 200000))";
    const settings = { sql, stream: { syncMode: "full_refresh_overwrite" }, route: { keyField: "shard" } };
    const { change, rows } = await setUp(type, "ab", settings);
    await change("DELETE FROM a.users WHERE id = 1", { only: only("a") });
    expect(await rows("shard", "id")).toBe("a.users,2 b.users,1 b.users,2 b.users,3");
    await change("DELETE FROM b.users WHERE id > 1");
    expect(await rows("shard", "v")).toBe("a.users,a2 b.users,b1");
  });
});

test("a truncate marks only its own shard's rows as deleted", async () => {
  const { change, place } = await setUp("postgres", "ab", { destination: { cdc_deletion_mode: "Soft delete" } });
  await change("TRUNCATE a.users");
  await change(null, { type: "refresh", only: only("a") });
  expect(sorted(await place.query("SELECT v FROM all_users WHERE _ab_cdc_deleted_at IS NULL"), "v").flat()).toEqual([
    "b1",
    "b2",
  ]);
});

test("a history of shards closes only the versions of the one that is truncated", async () => {
  const { change, place, choose } = await setUp("postgres", "a", { stream: { syncMode: "incremental_history" } });
  await choose("ab");
  await change("UPDATE a.users SET v = 'new' WHERE id = 1");
  await change("TRUNCATE b.users");
  const versions = await place.query("SELECT v, _ab_valid_to IS NULL AS open FROM all_users");
  expect(sorted(versions, "v", "open").join(" ")).toBe("a1,false a2,true b1,false b2,false new,true");
});

test("a large shard is added while the others stream", async () => {
  const sql = `ALTER TABLE c.users ADD x int; INSERT INTO c.users SELECT n + 2, 'c', n FROM ${numbers(21_000)}`;
  const { db, connection, choose, place } = await setUp("postgres", "ab", { sql });
  await choose("abc");
  const run = startStreaming(connection);
  await db.query("DELETE FROM a.users WHERE id = 1; DELETE FROM c.users WHERE id = 1");
  await run.until(async () => (await place.query("SELECT count(*)::int AS n FROM all_users"))[0].n === 21_004);
  expect(await place.query("SELECT v FROM all_users WHERE id = 1")).toEqual([{ v: "b1" }]);
});

test("shards that cannot share a table are refused, and the others go on", async () => {
  const { change, choose, connection, rows } = await setUp("postgres", "a", { route: { keyField: "shard" } });
  await choose("ab");
  await expect(
    change("ALTER TABLE b.users RENAME id TO number; INSERT INTO a.users VALUES (3, 'a3')"),
  ).rejects.toMatchObject({ code: "SHARDS_DIFFER" });
  expect(await rows("v")).toBe("a1 a2 a3");
  connection.settings.routes[0].keyField = "other";
  await expect(change()).rejects.toMatchObject({ code: "ROUTE_INVALID", message: expect.stringContaining("shard") });
  await connection.choose([...only("a"), { ...only("c")[0], syncMode: APPEND }]);
  await expect(change()).rejects.toMatchObject({ code: "ROUTE_INVALID", message: expect.stringContaining(APPEND) });
});

test("a route names the schema too, and leaves alone what it does not match", async () => {
  const { place } = await setUp("postgres", "abc", { route: { pattern: "[ab]\\.(.*)", replacement: "all_shards.$1" } });
  expect(await place.query("SELECT v FROM all_shards.users WHERE id = 1 ORDER BY v")).toEqual([
    { v: "a1" },
    { v: "b1" },
  ]);
  expect(sorted(await place.rows("users"), "v").flat()).toEqual(["c1", "c2"]);
});
