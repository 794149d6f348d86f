import { type DatabaseServer, startPostgres, type TestDatabase } from "@rowtide/testkit";
import { afterAll, beforeAll, expect, test } from "vitest";
import { newDestination } from "./destinations.ts";
import { APPEND, connect, createSource } from "./pipeline.ts";

/** Type, value, its JSON, and its type and text in DuckDB. A null text is a value that DuckDB cannot hold. */
const CASES = [
  ["boolean", "true", "true", "BOOLEAN", "true"],
  ["smallint", "-32768", "-32768", "SMALLINT", "-32768"],
  ["bigint", "9007199254740993", "9007199254740993", "BIGINT", "9007199254740993"],
  ["numeric(10,2)", "-12.5", "-12.50", "DECIMAL(10,2)", "-12.50"],
  ["numeric(10,2)", "NaN", '"NaN"', "DECIMAL(10,2)", null],
  ["numeric", `1${"0".repeat(40)}.125`, `1${"0".repeat(40)}.125`, "VARCHAR", `1${"0".repeat(40)}.125`],
  ["real", "0.1", "0.1", "FLOAT", "0.1"],
  ["float8", "0.30000000000000004", "0.30000000000000004", "DOUBLE", "0.30000000000000004"],
  ["float8", "1e-320", "1e-320", "DOUBLE", "1e-320"],
  ["float8", "-Infinity", '"-Infinity"', "DOUBLE", "-inf"],
  ["text", "", '""', "VARCHAR", ""],
  [
    "text",
    '\\N\t"a",\r\n\\.\u0001é😀 ',
    '"\\\\N\\t\\"a\\",\\r\\n\\\\.\\u0001é😀 "',
    "VARCHAR",
    '\\N\t"a",\r\n\\.\u0001é😀 ',
  ],
  ["char(3)", "a", '"a  "', "VARCHAR", "a  "],
  ["bytea", "\\x00ff", '"AP8="', "BLOB", "\\x00\\xFF"],
  ["bytea", "", '""', "BLOB", ""],
  ["json", '{"n":\n12345678901234567890}', '{"n": 12345678901234567890}', "JSON", '{"n":\n12345678901234567890}'],
  ["json", '["\\ud800", "\\ud83d\\ude00"]', '["\\ud800", "\\ud83d\\ude00"]', "JSON", '["\\ufffd", "\\ud83d\\ude00"]'],
  ["jsonb", '"A"', '"A"', "JSON", '"A"'],
  [
    "uuid",
    "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11",
    '"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"',
    "UUID",
    "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11",
  ],
  ["date", "2024-02-29", '"2024-02-29"', "DATE", "2024-02-29"],
  ["date", "0044-03-15 BC", '"-000043-03-15"', "DATE", "0044-03-15 (BC)"],
  ["date", "12000-01-01", '"+012000-01-01"', "DATE", "12000-01-01"],
  ["time", "24:00", '"24:00:00"', "TIME", "24:00:00"],
  ["timetz", "01:02:03+05:30", '"01:02:03+05:30"', "VARCHAR", "01:02:03+05:30"],
  [
    "timestamp",
    "2024-03-10 02:30:00.123456",
    '"2024-03-10T02:30:00.123456"',
    "TIMESTAMP",
    "2024-03-10 02:30:00.123456",
  ],
  ["timestamp", "-infinity", '"-infinity"', "TIMESTAMP", "-infinity"],
  ["timestamp", "294276-12-31", '"+294276-12-31T00:00:00"', "TIMESTAMP", null],
  [
    "timestamptz",
    "2024-03-10 02:30:00.5-05",
    '"2024-03-10T07:30:00.5Z"',
    "TIMESTAMP WITH TIME ZONE",
    "2024-03-10 07:30:00.5+00",
  ],
  [
    "timestamptz",
    "0001-01-01 00:00+00 BC",
    '"0000-01-01T00:00:00Z"',
    "TIMESTAMP WITH TIME ZONE",
    "0001-01-01 (BC) 00:00:00+00",
  ],
  [
    "timestamptz",
    "1500-01-01 00:00+00",
    '"1500-01-01T00:00:00Z"',
    "TIMESTAMP WITH TIME ZONE",
    "1500-01-01 00:00:00+00",
  ],
  ["interval", "14 mons -3 days -00:00:00.25", '"P1Y2M-3DT-0.25S"', "INTERVAL", "1 year 2 months -3 days -00:00:00.25"],
  ["money", "12.34", '"$12.34"', "VARCHAR", "$12.34"],
  ["bit(3)", "101", '"101"', "VARCHAR", "101"],
  ["inet", "::1/64", '"::1/64"', "VARCHAR", "::1/64"],
  ["int4range", "[1,5]", '"[1,6)"', "VARCHAR", "[1,6)"],
  ["point", "(1,2.5)", '"(1,2.5)"', "VARCHAR", "(1,2.5)"],
  ["box[]", "{(1,1),(0,0);(2,2),(0,0)}", '"{(1,1),(0,0);(2,2),(0,0)}"', "VARCHAR", "{(1,1),(0,0);(2,2),(0,0)}"],
  ["tsvector", "b:2 a:1", "\"'a':1 'b':2\"", "VARCHAR", "'a':1 'b':2"],
  ["mood", "sad", '"sad"', "VARCHAR", "sad"],
  ["mood[]", "{sad,glad}", '["sad","glad"]', "VARCHAR[]", "[sad, glad]"],
  ["price", "1.5", "1.50", "DECIMAL(6,2)", "1.50"],
  ["pair", '(1,"x y")', '"(1,\\"x y\\")"', "VARCHAR", '(1,"x y")'],
  [
    "text[]",
    '{"a,b",NULL,"NULL","","q\\"\\\\"}',
    '["a,b",null,"NULL","","q\\"\\\\"]',
    "VARCHAR[]",
    "['a,b', NULL, 'NULL', '', 'q\"\\\\']",
  ],
  ["bigint[]", "{}", "[]", "BIGINT[]", "[]"],
  ["bytea[]", '{"\\\\x00ff"}', '["AP8="]', "BLOB[]", "['\\\\x00\\\\xFF']"],
  ["date[]", '{"0044-03-15 BC"}', '["-000043-03-15"]', "DATE[]", "['0044-03-15 (BC)']"],
  ["int[][]", "{{1,2},{3,NULL}}", "[[1,2],[3,null]]", "JSON", "[[1,2],[3,null]]"],
  ["int[]", "{{1},{2}}", "[[1],[2]]", "INTEGER[]", null],
  ["int[]", "[0:1]={1,2}", '"[0:1]={1,2}"', "INTEGER[]", null],
];

let postgres: DatabaseServer;
let db: TestDatabase;
const places = {};

beforeAll(async () => {
  // Every setting here changes how values print, and none may show in the result.
  const settings = {
    timezone: "America/New_York",
    datestyle: "German",
    extra_float_digits: -3,
    bytea_output: "escape",
  };
  postgres = await startPostgres({ settings: { ...settings, intervalstyle: "sql_standard" } });
  db = await postgres.createDatabase();
  await db.query(`SET intervalstyle = postgres; SET datestyle = iso;
    CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE DOMAIN price AS numeric(6,2); CREATE TYPE pair AS (a int, b text);
    CREATE TABLE t (id int PRIMARY KEY, ${CASES.map(([type], index) => `c${index} ${type}`)})`);
  const insert = async (id) => {
    const values = CASES.map(([, value]) => value);
    await db.query(`INSERT INTO t VALUES (${id}, ${values.map((_, index) => `$${index + 1}`)})`, values);
    await db.query(`INSERT INTO t VALUES (${id + 1})`);
  };
  await insert(1);
  const connections = [];
  for (const type of ["local-json", "postgres", "duckdb"]) {
    places[type] = await newDestination(type, postgres);
    const streams = [{ name: "t" }];
    connections.push(await connect(createSource("postgres", db.configuration), places[type], streams));
  }
  for (const connection of connections) await connection.sync();
  await insert(3);
  await db.query("UPDATE t SET id = id WHERE id = 3");
  for (const connection of connections) await connection.sync();
});
afterAll(() => postgres.stop());

const each = test.each(CASES.map((entry, index) => [...entry, `c${index}`]));

each("%s %j is exact in JSONL, by copy and by log", (_type, _value, json, _duckdbType, _duckdbText, column) => {
  const values = places["local-json"]
    .lines("t")
    .map((line) => new RegExp(`"${column}":(.*?),"(c\\d+|_ab_cdc_updated_at)":`).exec(line)[1]);
  expect(values).toEqual([json, "null", json, "null", json]);
});

test("PostgreSQL gets the source's own values, and its built-in types", async () => {
  const pinned = "SET datestyle = iso; SET intervalstyle = postgres; SET extra_float_digits = 3";
  const values = `${pinned}; SELECT ${CASES.map((_, index) => `c${index}::text`)} FROM t ORDER BY id`;
  expect(await places.postgres.query(values)).toEqual(await db.query(values));
  const types = `SELECT format_type(atttypid, atttypmod) AS type FROM pg_attribute
    WHERE attrelid = 't'::regclass AND attname ~ '^c\\d' ORDER BY attnum`;
  const own = { mood: "text", "mood[]": "text[]", price: "numeric(6,2)", pair: "text" };
  const expected = (await db.query(types)).map(({ type }) => ({ type: own[type] ?? type }));
  expect(await places.postgres.query(types)).toEqual(expected);
});

test("DuckDB gets each value typed, or a stated replacement and the original", async () => {
  const columns = CASES.map((_, index) => `[typeof(c${index}), c${index}::VARCHAR] AS c${index}`);
  const rows = await places.duckdb.query(`SELECT ${columns}, _airbyte_meta::VARCHAR AS meta FROM t ORDER BY id`);
  const replaced = CASES.flatMap(([, value, , , text], index) =>
    text === null || value.includes("ud800") ? `c${index}` : [],
  );
  for (const { meta, ...values } of [rows[0], rows[2]]) {
    expect(Object.values(values)).toEqual(CASES.map(([, , , type, text]) => [type, text]));
    const { changes } = JSON.parse(meta);
    expect(changes.map((change) => change.field)).toEqual(replaced);
    expect(changes[0]).toEqual({ field: "c4", change: "NULLED", reason: "NOT_A_FINITE_VALUE", original: "NaN" });
  }
  for (const { meta, ...values } of [rows[1], rows[3]]) {
    expect([meta, ...Object.values(values).map(([, text]) => text)]).toEqual(Array(CASES.length + 1).fill(null));
  }
});

test.each(["local-json", "postgres", "duckdb"])("a 20 MB value arrives whole in %s", async (type) => {
  const source = await postgres.createDatabase();
  const insert = (id) => source.query(`INSERT INTO t VALUES (${id}, repeat(E'"é\\n', 5000000))`);
  await source.query("CREATE TABLE t (id int PRIMARY KEY, v text)");
  await insert(1);
  const place = await newDestination(type, postgres);
  const connection = await connect(createSource("postgres", source.configuration), place, [
    { name: "t", syncMode: APPEND },
  ]);
  await connection.sync();
  await insert(2);
  await connection.sync();
  expect((await place.rows("t")).map((row) => row.v === '"é\n'.repeat(5_000_000))).toEqual([true, true]);
});
