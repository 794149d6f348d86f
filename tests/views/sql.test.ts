import { startPostgres } from "@rowtide/testkit";
import { afterAll, expect, test } from "vitest";
import { createSource } from "../pipeline.ts";
import { keptViews } from "./kept.ts";

const server = await startPostgres();
afterAll(() => server.stop());
const [shop, kept] = [await server.createDatabase(), await keptViews(server)];
await shop.query(`CREATE EXTENSION citext; CREATE TYPE stage AS ENUM ('new', 'done'); CREATE TABLE date (id int PRIMARY KEY, day date);
  CREATE TABLE t (id int PRIMARY KEY, v text, at timestamptz, doc json, stage stage, email citext);
  CREATE TABLE "Other" (id int PRIMARY KEY);
  INSERT INTO t VALUES (1, 'a'), (2, NULL)`);
const feed = await kept.feed(shop);
const describe = (sql, rest) => {
  const definition = kept.define("checked", sql, rest);
  return kept.views.describe(definition, kept.layoutsOf(definition));
};

/** The caret stands where the fault is reported. */
test.each([
  ["SELECT id, ^now() FROM t", "UNSUPPORTED", /now\(\) changes while no input does/],
  ["SELECT 'é😀' AS e, ^random() FROM t", "UNSUPPORTED", /random\(\) changes/],
  ["SELECT id FROM t WHERE at > ^CURRENT_DATE", "UNSUPPORTED", /CURRENT_DATE changes/],
  ["SELECT id FROM t WHERE v = 'today' AND at > ^'yesterday'", "UNSUPPORTED", /'yesterday' changes/],
  ["SELECT id, ^age(at) FROM t", "UNSUPPORTED", /age\(\) of one value/],
  ["SELECT id FROM t\r\nORDER BY id ^LIMIT 3", "UNSUPPORTED", /LIMIT/],
  ["SELECT id FROM (SELECT id FROM t ^OFFSET 3) s", "UNSUPPORTED", /OFFSET/],
  ["SELECT id, ^row_number() OVER () FROM t", "UNSUPPORTED", /window function/],
  ["SELECT id, ^sum(id) OVER () FROM t", "UNSUPPORTED", /window function/],
  ["SELECT id FROM t; -- next\n ^DROP TABLE t", "UNSUPPORTED", /one SELECT/],
  ["/* first */ ^DELETE FROM t", "UNSUPPORTED", /one SELECT/],
  ["WITH d AS (DELETE FROM ^t RETURNING id) SELECT id FROM d", "UNSUPPORTED", /changes nothing/],
  ["SELECT id ^INTO u FROM t", "UNSUPPORTED", /INTO/],
  ["SELECT id FROM t ^FOR UPDATE", "UNSUPPORTED", /lock/],
  ["SELECT ^DISTINCT ON (v) id FROM t", "UNSUPPORTED", /DISTINCT ON/],
  ["SELECT a.id FROM t a ^FULL JOIN t b ON a.id = b.id", "UNSUPPORTED", /FULL JOIN/],
  ["SELECT id FROM t ^EXCEPT SELECT id FROM t", "UNSUPPORTED", /EXCEPT/],
  ["SELECT id FROM t WHERE ^id IN (SELECT 1 FROM t)", "UNSUPPORTED", /subquery/],
  ["SELECT ^string_agg(v, ',') FROM t", "UNSUPPORTED", /cannot call string_agg/],
  ["SELECT ^count(DISTINCT (id, v)) FROM t", "UNSUPPORTED", /several columns/],
  ["SELECT ^pg_read_file('postgresql.conf') FROM t", "UNSUPPORTED", /cannot call pg_read_file/],
  ["SELECT ^set_config('role', 'none', true) FROM t", "UNSUPPORTED", /cannot call set_config/],
  ["SELECT ^query_to_xml('TABLE rowtide_views.views', true, true, '') FROM t", "UNSUPPORTED", /query_to_xml/],
  ["SELECT ^rowtide_views.digest(t) FROM t", "UNSUPPORTED", /cannot call/],
  ["SELECT (^v).pg_read_file FROM t", "UNSUPPORTED", /not supported/],
  ["^SELECT t.row_to_json FROM t", "UNSUPPORTED", /whole row/],
  ["^SELECT ctid AS place FROM t", "UNSUPPORTED", /system column ctid/],
  ["SELECT ^v::regclass FROM t", "UNSUPPORTED", /cast to regclass/],
  ["SELECT * FROM ^pg_ls_dir('.')", "UNSUPPORTED", /no function in FROM/],
  ["SELECT max(^stage) FROM t", "UNSUPPORTED", /stage is text in a view/],
  ["SELECT id FROM t WHERE stage = 'new' OR ^t.stage > 'new'", "UNSUPPORTED", /CASE/],
  ["SELECT id FROM t WHERE lower(email) = 'a' OR ^email = 'A'", "UNSUPPORTED", /lower\(/],
  ["^SELECT id::money, count(*) FROM t GROUP BY 1", "UNSUPPORTED", /type money in GROUP BY.*money to numeric/],
  ["^SELECT count(DISTINCT id::bit(8)) FROM t", "UNSUPPORTED", /type bit\(8\) in GROUP BY, DISTINCT/],
  ["^SELECT 1", "UNSUPPORTED", /reads an input/],
  ["SELECT * FROM ^pg_roles", "UNKNOWN_TABLE", /pg_roles is not an input/],
  ["SELECT * FROM t, ^rowtide_views.views", "UNKNOWN_TABLE", /not an input/],
  ["WITH pg_roles AS (SELECT * FROM ^pg_roles) SELECT * FROM pg_roles", "UNKNOWN_TABLE", /not an input/],
  ["SELECT * FROM ^Other", "UNKNOWN_TABLE", /one of: "Other"/],
  ["SELECT '😀' AS e, ^FROM t", "INVALID", /syntax error/],
  ["SELECT '😀' AS e, ^vv FROM public.t", "INVALID", /"vv" does not exist.*Perhaps you meant/],
  ["SELECT id FROM public . t WHERE id ^= v", "INVALID", /operator does not exist/],
  ["^SELECT a.id, b.id FROM t a, t b", "INVALID", /more than once.*AS/],
  ["^ -- nothing", "INVALID", /empty/],
])("%j is refused, with the place and the reason", async (marked, kind, reason) => {
  const error = await describe(marked.replace("^", "")).catch((error) => error);
  expect([error.code.replace(/^VIEW_(SQL_)?/, ""), error.position]).toEqual([kind, marked.indexOf("^")]);
  expect(`${error.message} ${error.hint}`).toMatch(reason);
});

test("SQL as an editor saves it, and a key as it is typed, are taken", async () => {
  const sql = "\uFEFF-- orders\r\nselect ID, V as \"Name\" from T where v <> 'not now';\r\n";
  const inputs = kept.define("any", "t").inputs;
  expect(await describe(sql, { inputs, primaryKey: [" name "] })).toEqual({
    columns: [
      { name: "id", type: "integer" },
      { name: "Name", type: "text" },
    ],
    key: ["Name"],
    keyMayBeNull: true,
  });
  await expect(describe("SELECT id FROM t", { primaryKey: ["v"] })).rejects.toMatchObject({ code: "VIEW_KEY_INVALID" });
  await expect(describe("SELECT doc FROM t", { primaryKey: ["doc"] })).rejects.toThrow("cannot be compared");
  await expect(describe("SELECT id::money AS m FROM t", { primaryKey: ["m"] })).rejects.toThrow("m, of type money");
});

test.each([
  ["0", "-1", true],
  ["''", "'b'::varchar", true],
  ["true", "false", true],
  ["1", "1.0", false],
  ["1", "'1'::bigint", false],
  ["'1 day'::interval", "'24 hours'", false],
  ["'ab'::varchar(1)", "'ac'::varchar(1)", false],
])("whether %s and %s tell the branches of a UNION ALL apart: %s", async (first, second, differ) => {
  const { key } = await describe(`SELECT ${first} AS side, id FROM t UNION ALL SELECT ${second}, id FROM t`);
  expect(key).toEqual(differ ? ["side", "id"] : []);
});

test("a table may have a type's name", async () => {
  expect((await describe("SELECT day - '2020-01-01'::date AS days FROM date")).columns[0].type).toBe("integer");
});

test("a preview reads a sample until there is a mirror, and leaves nothing behind", async () => {
  const definition = kept.define("previewed", "SELECT id, v, count(*) FROM t GROUP BY id");
  async function* sampler(input, columns) {
    const context = { signal: new AbortController().signal, log: console };
    const session = await createSource("postgres", shop.configuration).open(feed.reader, context);
    const snapshot = await session.snapshot([input], { positioned: false });
    try {
      yield* snapshot.read(snapshot.tables[0], columns);
    } finally {
      await snapshot.close();
      await session.close();
    }
  }
  const preview = async (view) => {
    const { rows, sampled } = await kept.views.preview(view, kept.layoutsOf(view), sampler);
    return [rows.sort(), sampled.length];
  };
  const rows = [
    ["1", "a", "1"],
    ["2", null, "1"],
  ];
  expect(await preview(definition)).toEqual([rows, 0]);
  await shop.query("INSERT INTO t SELECT generate_series(3, 20000)");
  definition.sql = "SELECT id, v, count(*) FROM t WHERE id < 3 GROUP BY id";
  expect(await preview(definition)).toEqual([rows, 1]);
  await feed.sync();
  expect(feed.logs).toContain("public.t: copied 20,000 rows to the views database.");
  expect(await preview(definition)).toEqual([rows, 0]);
  const long = kept.define("long", "SELECT repeat('🌊', 1000) AS whole, repeat('🌊', 1001) AS cut FROM t WHERE id = 1");
  expect(await preview(long)).toEqual([[["🌊".repeat(1000), { startsWith: "🌊".repeat(1000) }]], 0]);
  await expect(preview(kept.define("failing", "SELECT 1 / (id - 1) FROM t"))).rejects.toThrow("division by zero");
  expect(await kept.database.query("SELECT rolname FROM pg_roles WHERE rolname ~ '^rowtide_'")).toEqual([]);
});
