import { describe, expect, test } from "vitest";
import { ALL_DATABASE_TYPES } from "../destinations.ts";
import { numbers, sorted, TOASTED } from "../pipeline.ts";
import { beforeEachRange } from "../streaming.ts";
import { EQUAL, expectEqual, expectMended, listed, SOFT, setUp, synced } from "./setting.ts";

const TABLE = "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c')";
const UUID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11";
const SHARD = "__dbz__physicalTableIdentifier";
const mapper = (type, mapperConfiguration) => ({ type, mapperConfiguration });

describe.each(ALL_DATABASE_TYPES)("into %s", (to) => {
  test("composite, text and UUID keys, and none", async () => {
    const sql = `CREATE TABLE pairs (a bigint, b text, v int, PRIMARY KEY (a, b));
      INSERT INTO pairs VALUES (9223372036854775807, 'x', 1), (9223372036854775807, 'X', 2), (-5, 'x ', 3);
      CREATE TABLE ids (id uuid PRIMARY KEY, v float8); INSERT INTO ids VALUES ('${UUID}', 1e15), (gen_random_uuid(), 2);
      CREATE TABLE bag (a int, v text); ALTER TABLE bag REPLICA IDENTITY FULL;
      INSERT INTO bag VALUES (1, 'one'), (1, 'one'), (2, NULL), (3, '')`;
    const { place, connection } = await synced("postgres", to, sql);
    await place.query(`UPDATE pairs SET v = 0 WHERE v = 2; UPDATE pairs SET b = 'x' WHERE v = 3;
      UPDATE ids SET v = 1.0000000000000002e15 WHERE v > 2;
      INSERT INTO bag SELECT * FROM bag WHERE a = 1; UPDATE bag SET v = '' WHERE a = 2`);
    await expectMended(connection, [
      "different 9223372036854775807/X v",
      `different ${UUID} v`,
      ...["extra -5/x", "extra 1/one", "extra 1/one", "extra 2/", "missing -5/x ", "missing 2/null"],
    ]);
  });

  test("with soft deletes, marked rows do not count, and an extra row is marked rather than removed", async () => {
    const { db, place, connection } = await synced("postgres", to, TABLE, { destination: SOFT });
    await db.query("DELETE FROM t WHERE id = 1");
    await expectEqual(connection);
    await place.query(`UPDATE t SET _ab_cdc_deleted_at = CASE id WHEN 2 THEN _ab_cdc_updated_at END`);
    await expectMended(connection, ["extra 1", "missing 2"]);
    const rows = (await place.rows("t")).map((row) => ({ ...row, gone: row._ab_cdc_deleted_at !== null }));
    expect(sorted(rows, "id", "v", "gone").join(" ")).toBe("1,a,true 2,b,false 3,c,false");
  });

  test("through mappers and shards, with no hidden value in the list", async () => {
    const sql = ["a", "b"].map(
      (
        schema,
      ) => `CREATE SCHEMA ${schema}; CREATE TABLE ${schema}.u (id int PRIMARY KEY, email text, v int, secret text);
        INSERT INTO ${schema}.u SELECT n, n || '@example.com', n, 's' FROM generate_series(1, 4) n`,
    );
    const mappers = [
      mapper("row-filtering", { where: "v < 4" }),
      mapper("hashing", { targetField: "email" }),
      mapper("field-renaming", { originalFieldName: "v", newFieldName: "w" }),
      mapper("field-filtering", { targetField: "secret" }),
    ];
    const { place, connection } = await synced("postgres", to, sql.join(";"), {
      source: { schemas: ["a", "b"] },
      streams: ["a", "b"].map((namespace) => ({ namespace, name: "u", mappers })),
      settings: { hashKey: "pepper", routes: [{ pattern: ".\\.u", replacement: "users" }] },
    });
    await expectEqual(connection);
    const before = sorted(await place.rows("users"), "id", "email", "w", SHARD);
    await place.query(`UPDATE users SET email = '1@example.com', w = 0 WHERE id = 1 AND "${SHARD}" = 'b.u';
      UPDATE users SET id = 4 WHERE id = 2 AND "${SHARD}" = 'a.u'`);
    await expectMended(connection, ["different 1/b.u email w", "extra 4/a.u", "missing 2/a.u"]);
    expect(sorted(await place.rows("users"), "id", "email", "w", SHARD)).toEqual(before);
  });

  test("a replaced value is equal only while its original is noted", async () => {
    const [from, sql] =
      to === "mysql"
        ? ["postgres", "INSERT INTO t VALUES (1, 'infinity'), (2, '-infinity')"]
        : ["mysql", "SET sql_mode = ''; INSERT INTO t VALUES (1, '0000-00-00'), (2, '2024-00-10')"];
    const { place, connection } = await synced(from, to, `CREATE TABLE t (id int PRIMARY KEY, day date); ${sql}`);
    const before = sorted(await place.rows("t"), "id", "day", "_airbyte_meta");
    await place.query("UPDATE t SET _airbyte_meta = NULL WHERE id = 2");
    await expectMended(connection, ["different 2 day"]);
    expect(sorted(await place.rows("t"), "id", "day", "_airbyte_meta")).toEqual(before);
  });
});

test("a key that DuckDB holds twice, or as null, and a row that is marked where deletes are hard", async () => {
  const { place, connection } = await synced("postgres", "duckdb", TABLE);
  await place.query(`INSERT INTO t (id, v) VALUES (1, 'twin'), (NULL, 'x'), (NULL, 'x');
    UPDATE t SET _ab_cdc_deleted_at = now() WHERE id = 2`);
  await expectMended(connection, ["different 2 _ab_cdc_deleted_at", "extra 1", "extra null", "extra null"]);
});

test("columns that overflow are compared one by one", async () => {
  const columns = Array.from({ length: 1599 }, (_, index) => `c${index} smallint DEFAULT ${index}`);
  const sql = `CREATE TABLE t (id int PRIMARY KEY, ${columns}); INSERT INTO t (id) VALUES (1), (2)`;
  const { place, connection } = await synced("postgres", "postgres", sql);
  await place.query(`UPDATE t SET _rowtide_overflow = _rowtide_overflow || '{"c1598": "0"}' WHERE id = 2`);
  await expectMended(connection, ["different 2 c1598"]);
});

test("more differences than fit in memory are all counted and mended, and a thousand are listed", async () => {
  const sql = `CREATE TABLE t (id text PRIMARY KEY, v text);
    INSERT INTO t SELECT n, repeat(n::text, 40) FROM generate_series(1, 40000) n`;
  const { place, connection } = await synced("postgres", "postgres", sql);
  await place.query("UPDATE t SET v = v || '!'; UPDATE t SET id = id || '!' WHERE id LIKE '%7'");
  const found = await connection.repair();
  expect(found).toMatchObject({ missing: 4000, extra: 4000, different: 36000 });
  expect(found.streams[0].rows).toHaveLength(1000);
  expect(found.streams[0].truncated).toBe(true);
  expect(await place.query("SELECT FROM t WHERE id || v LIKE '%!%'")).toEqual([]);
  await expectEqual(connection);
});

test("a value that is read late, from after the snapshot, raises no alarm, but an old one is checked", async () => {
  const sql = `CREATE TABLE t (id int PRIMARY KEY, a int, b int GENERATED ALWAYS AS (a * 2) STORED, long text);
    INSERT INTO t (id, a, long) VALUES (1, 1, ${TOASTED}), (2, 1, '')`;
  const { db, place, connection } = await synced("postgres", "postgres", sql);
  await db.query("UPDATE t SET a = 2");
  await connection.sync();
  await place.query("UPDATE t SET b = 0 WHERE id = 2");
  await db.query("UPDATE t SET a = 3 WHERE id = 1");
  const { source } = connection;
  connection.source = {
    ...source,
    async open(...args) {
      const session = await source.open(...args);
      const take = session.snapshot.bind(session);
      session.snapshot = (...args) => take(...args).finally(() => db.query("UPDATE t SET a = 4 WHERE id = 1"));
      return session;
    },
  };
  expect(listed(await connection.verify())).toEqual(["different 2 b"]);
  expect(sorted(await place.rows("t"), "id", "a", "b")[0]).toEqual([1, 3, 8]);
});

test("a mirror with a cursor has its missed deletes found, and a full refresh its changes since the copy", async () => {
  const streams = [{ name: "t", cursorField: "id" }, { name: "u" }];
  const sql = `${TABLE}; CREATE TABLE u (id int PRIMARY KEY); INSERT INTO u SELECT n FROM ${numbers(2)}`;
  const source = { replication_method: { method: "Standard" } };
  const { db, connection } = await synced("postgres", "duckdb", sql, { streams, source });
  await db.query("DELETE FROM t WHERE id = 1; INSERT INTO t VALUES (4, 'd'); INSERT INTO u VALUES (3)");
  const only = streams.map(({ name }) => ({ namespace: "public", name }));
  for (const type of ["verify", "repair"])
    expect(listed(await connection.verify({ type, only }))).toEqual(["extra 1", "missing 3"]);
  expect(await connection.verify({ only })).toMatchObject(EQUAL);
});

test.each(ALL_DATABASE_TYPES)("all rows of a mirror that was dropped in %s are missing", async (to) => {
  const { place, connection } = await synced("postgres", to, `${TABLE}; CREATE TABLE u (id int PRIMARY KEY)`);
  await place.query("DROP TABLE t");
  for (const time of ["first", "second"])
    expect(listed(await connection.verify()), time).toEqual(["missing 1", "missing 2", "missing 3"]);
  expect(await place.names()).not.toContain("t");
  expect(await connection.repair()).toMatchObject({ missing: 3 });
  await expectEqual(connection);
});

test("verify makes no first copy, and repair does", async () => {
  const { place, connection } = await setUp("postgres", "postgres", TABLE);
  await expect(connection.verify()).rejects.toMatchObject({ code: "VERIFY_NOT_POSSIBLE" });
  expect(await place.names()).toEqual([]);
  expect(await connection.repair()).toMatchObject({ missing: 3, streams: [{ status: "repaired" }] });
  await expectEqual(connection);
});

test("a repair that a later attempt has overtaken writes nothing", async () => {
  const { place, connection } = await synced("postgres", "postgres", TABLE);
  await place.query("DELETE FROM t WHERE id = 1; UPDATE t SET v = 'x' WHERE id = 2");
  const { source } = connection;
  connection.source = beforeEachRange(source, () => place.query("UPDATE _rowtide_connections SET epoch = epoch + 1"));
  await expect(connection.repair()).rejects.toMatchObject({ code: "TAKEN_OVER" });
  connection.source = source;
  await expectMended(connection, ["different 2 v", "missing 1"]);
});

test("a repair that the destination refuses fails by name, mends the other streams, and parks none", async () => {
  const { db, place, connection } = await synced("postgres", "postgres", `${TABLE}; ${TABLE.replaceAll(" t ", " u ")}`);
  await place.query("DELETE FROM t WHERE id < 3; DELETE FROM u; ALTER TABLE t ADD CHECK (id <> 2)");
  await expect(connection.repair()).rejects.toThrow("public.t could not be repaired");
  await db.query("INSERT INTO t VALUES (4, 'd')");
  await connection.sync();
  expect(listed(await connection.verify())).toEqual(["missing 1", "missing 2"]);
});
