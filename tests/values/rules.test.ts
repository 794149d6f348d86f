import { type DatabaseServer, startMariadb, startPostgres } from "@rowtide/testkit";
import { afterAll, beforeAll, expect, test } from "vitest";
import { DATABASE_TYPES, DESTINATION_TYPES, newDestination } from "../destinations.ts";
import { APPEND, connect, createSource, sorted, TOASTED } from "../pipeline.ts";

let postgres: DatabaseServer;
let mysql: DatabaseServer;

beforeAll(async () => {
  [postgres, mysql] = await Promise.all([startPostgres(), startMariadb()]);
});
afterAll(() => Promise.all([postgres.stop(), mysql.stop()]));

async function inEncoding(encoding: string) {
  const database = await postgres.createDatabase();
  await postgres.query(`DROP DATABASE ${database.name}`);
  await postgres.query(`CREATE DATABASE ${database.name} ENCODING '${encoding}' LOCALE 'C' TEMPLATE template0`);
  await database.query("SET client_encoding = utf8");
  return database;
}

/** Copies the table `t` with the row 1, streams the row 2, and gives each destination's rows. */
async function copyAndStream(database, insert: (id: number) => string) {
  const places = await Promise.all(DESTINATION_TYPES.map((type) => newDestination(type, postgres)));
  const connections = [];
  for (const place of places) connections.push(await connect(createSource("postgres", database.configuration), place));
  for (const id of [1, 2]) {
    await database.query(insert(id));
    for (const connection of connections) await connection.sync();
  }
  return Promise.all(places.map((place) => place.rows("t")));
}

test.each([
  ["LATIN1", "é\u0080ÿ"],
  ["WIN1251", "Ёж€"],
  ["EUC_JP", "表ｱ\\"],
  ["SQL_ASCII", "é😀"],
])("text and names in a %s database arrive as Unicode", async (encoding, text) => {
  const database = await inEncoding(encoding);
  await database.query(`CREATE TABLE t (id int PRIMARY KEY, "${text}" text, list varchar[], document jsonb)`);
  const insert = (id) => `INSERT INTO t VALUES (${id}, '${text}', ARRAY['${text}'], to_jsonb('${text}'::text))`;
  const row = { [text]: text, list: [text], document: text, _airbyte_meta: null };
  for (const rows of await copyAndStream(database, insert)) expect(rows).toMatchObject([row, row]);
});

test("bytes of a SQL_ASCII database that are not UTF-8 are replaced, and the original is kept", async () => {
  const database = await inEncoding("SQL_ASCII");
  await database.query("CREATE TABLE t (id int PRIMARY KEY, a text, b text)");
  const insert = (id) => `INSERT INTO t VALUES (${id}, E'a\\xc3', E'\\xa9')`;
  const note = (field, original) => ({ field, reason: "INVALID_UNICODE", original, originalEncoding: "base64" });
  const row = { a: "a\ufffd", b: "\ufffd", _airbyte_meta: { changes: [note("a", "YcM="), note("b", "qQ==")] } };
  for (const rows of await copyAndStream(database, insert)) expect(rows).toMatchObject([row, row]);
});

test("JSON's null, SQL's NULL, a string and a long number are four different lines of JSONL", async () => {
  const database = await postgres.createDatabase();
  await database.query(`CREATE TABLE t (id int PRIMARY KEY, v jsonb);
    INSERT INTO t VALUES (1, '"A"'), (2, 'null'), (3, NULL), (4, '{"n":12345678901234567890}')`);
  const place = await newDestination("local-json", postgres);
  const connection = await connect(createSource("postgres", database.configuration), place);
  await connection.sync();
  expect(place.lines("t").map((line) => /"v":(.*),"_ab_cdc_updated_at".*?}(.*)}/.exec(line).slice(1))).toEqual([
    ['"A"', ""],
    ["null", ',"_airbyte_meta":{"changes":[{"field":"v","change":"NULLED","reason":"JSON_NULL","original":"null"}]}'],
    ["null", ""],
    ['{"n": 12345678901234567890}', ""],
  ]);
});

test.each(DATABASE_TYPES)(
  "in %s, an update that leaves a replaced value out of the log keeps its original",
  async (type) => {
    const database = await inEncoding("SQL_ASCII");
    await database.query(`CREATE TABLE t (id int PRIMARY KEY, large text, small text);
    INSERT INTO t SELECT id, ${TOASTED} || E'\\xff', E'\\xfe' FROM generate_series(1, 3) id`);
    const place = await newDestination(type, postgres);
    const connection = await connect(createSource("postgres", database.configuration), place);
    await connection.sync();
    await database.query(`UPDATE t SET small = E'\\xfd' WHERE id = 1; UPDATE t SET id = 4, small = '' WHERE id = 2;
    UPDATE t SET large = '', small = '' WHERE id = 3`);
    await connection.sync();
    const rows = (await place.rows("t")).map(({ id, _airbyte_meta: meta }) => ({
      id,
      ends: meta?.changes.map(({ field, original }) => `${field} ${Buffer.from(original, "base64").at(-1)}`).sort(),
    }));
    expect(sorted(rows, "id", "ends")).toEqual([
      [1, ["large 255", "small 253"]],
      [3, undefined],
      [4, ["large 255"]],
    ]);
  },
);

test.each([
  ["date", "'0000-00-00'", "'2024-00-10'", "duckdb"],
  ["varchar(5)", "'a\\0b'", "'a\\0c'", "postgres"],
  ["varchar(5) CHARSET ucs2 COLLATE ucs2_bin", "x'd800'", "x'd801'", "duckdb"],
  ["varchar(5) CHARSET cp1250 COLLATE cp1250_bin", "x'81'", "x'83'", "postgres"],
])("a %s key that would have to be replaced stops a mirror, and can be appended", async (type, a, b, destination) => {
  const database = await mysql.createDatabase();
  await database.query(
    `SET sql_mode = ''; CREATE TABLE t (v ${type} PRIMARY KEY); INSERT INTO t VALUES (${a}), (${b})`,
  );
  const source = createSource("mysql", database.configuration);
  const mirror = await connect(source, await newDestination(destination, postgres));
  await expect(mirror.sync()).rejects.toMatchObject({ code: "KEY_NOT_STORABLE" });

  const place = await newDestination(destination, postgres);
  const appended = await connect(source, place, [{ name: "t", syncMode: APPEND }]);
  await appended.sync();
  expect(new Set((await place.rows("t")).map((row) => row._airbyte_meta.changes[0].original)).size).toBe(2);
  expect(appended.progress.get(`${database.name}.t`).changedValues).toBe(2);
});

test("a renamed enum label reaches a mirror from within a range", async () => {
  const database = await postgres.createDatabase();
  await database.query(`CREATE TYPE size AS ENUM ('s', 'l'); CREATE TYPE sizerange AS RANGE (subtype = size);
    CREATE TABLE t (id int PRIMARY KEY, v sizemultirange); INSERT INTO t VALUES (1, '{[s,l]}')`);
  const place = await newDestination("postgres", postgres);
  const connection = await connect(createSource("postgres", database.configuration), place);
  await connection.sync();
  await database.query("ALTER TYPE size RENAME VALUE 'l' TO 'xl'");
  await connection.sync();
  expect(await place.rows("t")).toMatchObject([{ v: "{[s,xl]}" }]);
});
