import { type DatabaseServer, startMariadb } from "@rowtide/testkit";
import fc from "fast-check";
import { afterAll, beforeAll, expect, test } from "vitest";
import { createReader, isMariadb, rowsOf, Trial } from "./trial.ts";

process.env.TZ = "America/New_York";

let server: DatabaseServer;
let mariadb: boolean;

beforeAll(async () => {
  const settings = { default_time_zone: "+05:30", sql_mode: "ANSI_QUOTES,PAD_CHAR_TO_FULL_LENGTH" };
  server = await startMariadb({ tls: true, settings: { ...settings, max_allowed_packet: "64M" } });
  mariadb = await isMariadb(server);
  await createReader(server);
});
afterAll(() => server.stop());

const sample = <T>(arbitrary: fc.Arbitrary<T>, numRuns = 150) => fc.sample(arbitrary, { seed: 7, numRuns });
const hex = (bytes: Uint8Array | string) => `x'${Buffer.from(bytes).toString("hex")}'`;
const text = (value: string) => `CONVERT(${hex(value)} USING utf8mb4)`;
const quoted = (...values: string[]) => values.map((value) => `'${value}'`);

const AS_TEXT = "CONVERT(v USING utf8mb4)";
const AS_NUMBER = "CONVERT(v + 0 USING utf8mb4)";
const AS_BYTES = "CONCAT('\\\\x', LOWER(HEX(CONCAT(v))))";
const AS_TIME = "IF(CONCAT(v) LIKE '%.%', TRIM(TRAILING '.' FROM TRIM(TRAILING '0' FROM v)), CONCAT(v))";

type Case = readonly [type: string, values: readonly string[], judge?: string];

/** Stores each case's values in a table, and gives what the stream, the copy and the server's SELECT make of them. */
async function roundTrip(cases: readonly Case[]) {
  const database = await server.createDatabase();
  await database.query("SET sql_mode = 'ALLOW_INVALID_DATES', time_zone = '+00:00'");
  await database.query(
    cases.map(([type], n) => `CREATE TABLE t${n} (id int AUTO_INCREMENT PRIMARY KEY, v ${type}, tail int)`).join(";"),
  );
  const trial = new Trial(database);
  await trial.copy();
  const stored = [];
  for (const [n, [, values, judge = AS_TEXT]] of cases.entries()) {
    await database.query(`INSERT IGNORE INTO t${n} (v, tail) VALUES ${values.map((v) => `(${v}, 7)`)}, (NULL, 7)`);
    const selected = await database.query(`SELECT ${judge} AS v FROM t${n} ORDER BY id`);
    stored.push(selected.map((row) => row.v));
  }
  const { batches, doubts } = await trial.sync();
  const layouts = trial.tables;
  const copied = await trial.copy();
  expect(doubts).toEqual([]);
  return cases.map(([type], n) => {
    const { columns } = layouts.find((table) => table.name === `t${n}`)!;
    const own = batches[`t${n}`] ?? [];
    expect.soft(rowsOf(own), type).toEqual(rowsOf(copied[`t${n}`]!));
    const values = rowsOf(copied[`t${n}`]!).map((row) => row[1]);
    return { type, column: columns[1]!, values, stored: stored[n]!, streamed: own, copied: copied[`t${n}`]! };
  });
}

async function expectAsSelected(cases: readonly Case[]) {
  const results = await roundTrip(cases);
  for (const { type, values, stored } of results) expect.soft(values, type).toEqual(stored);
  return results;
}

test("integers, decimals, years and bits arrive as the server has them", async () => {
  const integers = ["0", "-1", "5", "9007199254740993", "-4503599627370497", "-1e30", "18446744073709551615"];
  const decimals = sample(fc.tuple(fc.bigInt(-(10n ** 65n), 10n ** 65n), fc.integer({ min: 1, max: 70 }))).map(
    ([digits, cut]) => `'${String(digits).slice(0, cut + 1)}e-${cut % 33}'`,
  );
  const results = await expectAsSelected([
    ...["tinyint(1)", "smallint", "mediumint", "int", "bigint"].flatMap((type): Case[] => [
      [type, integers],
      [`${type} unsigned`, integers],
    ]),
    ["int(8) zerofill", integers, AS_NUMBER],
    ["bigint zerofill", integers, AS_NUMBER],
    ["decimal(8,2) zerofill", ["0", "1.5"], AS_NUMBER],
    ...["65,30", "65,0", "30,30", "18,9", "10,2", "1,0", "5,4"].map(
      (size): Case => [`decimal(${size})`, ["0", "-0.0001", "1000000000", ...decimals]],
    ),
    ["year", ["0", "1901", "2155"], AS_NUMBER],
    ["bit(1)", ["0", "1"], "ELT(v + 1, 'f', 't')"],
    ...[7, 8, 9, 64].map((bits): Case => [`bit(${bits})`, ["0", "1", "~0"], AS_BYTES]),
  ]);
  const typeOf = (type: string) => results.find((result) => result.type === type)!.column.type;
  expect(typeOf("tinyint(1)")).toEqual({ kind: "integer", bits: 16 });
  expect(typeOf("int unsigned")).toEqual({ kind: "integer", bits: 64 });
  expect(typeOf("bigint unsigned")).toEqual({ kind: "decimal", precision: 20, scale: 0 });
});

test("floats read back as the same bits", async () => {
  const singles = [0.1, 16777216, 7.038531e-26, ...sample(fc.float({ noNaN: true, noDefaultInfinity: true }), 400)];
  const doubles = [0.1, 1e21, 5e-324, ...sample(fc.double({ noNaN: true, noDefaultInfinity: true }), 400)];
  const literals = (values: number[]) => values.map((value) => value.toExponential());
  const [single, double, , zero] = await roundTrip([
    ["float", literals(singles.map(Math.fround))],
    ["double", literals(doubles)],
    ["float(7,2) zerofill", ["1.1", "12345.67"]],
    ["double(30,25)", ["-0e0", "0.1"]],
  ]);
  expect(single!.values[0]).toBe("0.1");
  expect(single!.values.slice(0, -1).map((v) => Math.fround(Number(v)))).toEqual(
    singles.map((v) => Math.fround(v) + 0),
  );
  expect(double!.values.slice(0, -1).map(Number)).toEqual(doubles.map((value) => value + 0));
  expect(zero!.values[1]).toBe("0.1");
});

test("dates and times are exact in any time zone, also those on no calendar", async () => {
  const days = ["0000-00-00", "2024-00-10", "2023-02-31", "0001-01-01", "9999-12-31"];
  const instants = ["0000-00-00", "1970-01-01 00:00:01", "2024-03-10 02:30:00.123456", "2038-01-19 03:14:07.1"];
  const times = ["00:00:00", "-00:00:00.01", "-00:00:00.000001", "-00:01:00", "-838:59:59", "838:59:59", "-1:2:3.456"];
  await expectAsSelected([
    ["date", quoted(...days)],
    ...[0, 1, 2, 3, 4, 5, 6].flatMap((digits): Case[] => [
      [`time(${digits})`, quoted(...times, "100:00:10.50"), AS_TIME],
      [`datetime(${digits})`, quoted(...days, ...instants, "2024-12-31 23:59:59"), AS_TIME],
      [`timestamp(${digits}) NULL`, quoted(...instants), `CONCAT(${AS_TIME}, '+00')`],
    ]),
  ]);
});

test("strings, bytes, labels and geometry keep their padding rules", async () => {
  const strings = ["", " a  ", "a\0b\t\n\\'", "é한😀", "x".repeat(300)].map(text);
  const bytes = ["''", "x'00'", "x'00ff0000'", "'a  '"];
  const members = Array.from({ length: 64 }, (_, n) => `'m${n}'`);
  const many = Array.from({ length: 300 }, (_, n) => `'e${n}'`);
  await expectAsSelected([
    ...["char(5)", "char(255)", "varchar(10)", "varchar(400)", "tinytext", "text", "mediumtext"].map(
      (type): Case => [`${type} CHARSET utf8mb4`, strings],
    ),
    ...["ucs2", "utf16", "utf16le", "utf32", "utf8mb3"].flatMap((charset): Case[] => [
      [`char(9) CHARSET ${charset}`, strings],
      [`text CHARSET ${charset}`, strings],
    ]),
    ...["binary(4)", "varbinary(300)", "tinyblob", "blob"].map((type): Case => [type, bytes, AS_BYTES]),
    ["enum('', 'a''b', 'c\\\\d,\\n', 'é', ' unsigned') CHARSET latin1", ["1", "2", "3", "4", "5", "'none'"]],
    [`enum(${many})`, ["1", "300"]],
    ["set('a', 'ü', 'why?') CHARSET utf8mb3", ["0", "5", "7"]],
    ["set('', 'a', 'b')", ["1", "3", "7"]],
    [`set(${members})`, ["1 << 63", "~0"]],
    ["geometry", ["ST_GeomFromText('LINESTRING(0 0, 1 2)')", "POINT(1, 2)"], AS_BYTES],
  ]);
});

test("a value larger than a packet arrives whole", async () => {
  const [result] = await roundTrip([["longtext", ["CONCAT(REPEAT('ab', 9000000), 'z')"]]]);
  expect(result!.values[0] === `${"ab".repeat(9_000_000)}z`).toBe(true);
});

test("every character set is decoded as the server decodes it", async () => {
  const charsets = await server.query(`SELECT CHARACTER_SET_NAME AS name, MAXLEN AS size
    FROM information_schema.CHARACTER_SETS WHERE CHARACTER_SET_NAME NOT REGEXP '^(utf|ucs|binary|gb18030)'`);
  const everyByte = Uint8Array.from({ length: 256 }, (_, byte) => byte);
  const script = String.fromCodePoint(
    ...Array.from({ length: 9000 }, (_, n) => (n < 1200 ? n : n * 7 + 2000) % 0xd800),
  );
  const odd = sample(fc.uint8Array({ min: 0x40, minLength: 2, maxLength: 3 }), 60).map(hex);
  const results = await expectAsSelected(
    charsets.map(
      ({ name, size }): Case => [
        `text CHARSET ${name}`,
        size === 1 ? [hex(everyByte)] : [text(`${script}ｱ漢ｱｱ`), ...odd],
      ],
    ),
  );
  expect(results.find(({ type }) => type.endsWith("latin1"))!.values[0]!.slice(128, 130)).toBe("€\u0081");
});

test("JSON arrives as SELECT prints it", async () => {
  const numbers = sample(fc.tuple(fc.double({ min: -10, max: 10, noNaN: true }), fc.integer({ min: -20, max: 20 })));
  const documents = [
    ...['"A"', "null", '{"n":12345678901234567890,"m":-9223372036854775808,"i":[70000,-70000,65535,4294967295]}'],
    JSON.stringify({ big: "x".repeat(70_000), list: [70_000, -70_000, true, { "\u0001\u001f\u007f\b/": [] }] }),
    `[${numbers.map(([digits, power]) => (digits * 10 ** power).toExponential())}, 1e15, 1e14, 1e-15, 1e-16, -0.0]`,
    ...sample(fc.json({ maxDepth: 3, stringUnit: "grapheme" })),
  ];
  const typed = [
    "JSON_ARRAY(1.50, -0.001, 12345678901234567890.5, DATE '2024-03-10', TIMESTAMP '2024-03-10 02:30:00.12')",
    "JSON_ARRAY(CAST('-838:59:58.5' AS TIME(1)), TIME '01:02:03')",
    ...(mariadb ? [] : [57, 58, 114, 200].map((size) => `JSON_ARRAY(CAST(REPEAT('a', ${size}) AS BINARY), b'101')`)),
  ];
  const [result] = await expectAsSelected([["json", [...documents.map(text), ...typed]]]);
  expect(result!.column.type).toEqual({ kind: "json" });
  expect(result!.values.length).toBe(documents.length + typed.length + 1);
});

test("text that is not Unicode is replaced and noted, the same by copy and by stream", async () => {
  const [result] = await roundTrip([["varchar(5) CHARSET ucs2", ["x'0061d800'"]]]);
  const note = { field: "v", change: "REPLACED", original: Buffer.from("61eda080", "hex").toString("base64") };
  expect(result!.values[0]).toMatch(/^a\ufffd+$/);
  expect(result!.streamed[0]!.fieldChanges.get(0)).toMatchObject([note]);
  expect(result!.copied[0]!.fieldChanges.get(0)).toMatchObject([note]);
});

test("MariaDB's own types, and labels that its catalog cannot print, are exact", async ({ skip }) => {
  skip(!mariadb, "MySQL has none of these");
  const uuids = sample(fc.uuid(), 60);
  const group = fc.constantFrom("0000", "0000", "0000", "ffff", "0001", "0a00");
  const addresses = sample(fc.array(group, { minLength: 8, maxLength: 8 }), 600).map((groups) => groups.join(":"));
  await expectAsSelected([
    ["uuid", quoted("00000000-0000-0000-0000-000000000000", "123e4567-e89b-12d3-a456-426614174000", ...uuids)],
    ["inet4", quoted("0.0.0.0", "10.0.0.0", "255.1.2.3")],
    ["inet6", quoted("::", "::1", "::ffff:1.2.3.4", "::1.2.3.4", ...addresses)],
    ["enum('😀', 'why?') CHARSET utf8mb4", ["1", "2"]],
    ["set('😀', 'why?') CHARSET utf8mb4", ["1", "3"]],
  ]);
  const [lax] = await roundTrip([["json", quoted("[1.]")]]);
  expect(lax!.values[0]).toBe('"[1.]"');
});

test("generated, invisible and hidden columns keep every value in its place", async () => {
  const database = await server.createDatabase();
  const hidden = mariadb ? "UNIQUE (note)" : "INDEX ((a + 1))";
  await database.query(`CREATE TABLE t (id int PRIMARY KEY, a int, secret int INVISIBLE, note text,
    twice int AS (a * 2) VIRTUAL, thrice int AS (a * 3) STORED, ${hidden}); ALTER TABLE t ADD z bigint DEFAULT 9`);
  const trial = new Trial(database);
  await trial.copy();
  await database.query("INSERT INTO t (id, a, secret, note) VALUES (1, 2, 3, 'n'); UPDATE t SET a = 5");
  await database.query("UPDATE t SET z = 8");
  expect((await trial.sync()).lines).toEqual([
    "insert t 1|2|3|n|4|6|9",
    "before t 1|2|3|n|4|6|9",
    "update t 1|5|3|n|10|15|9",
    "before t 1|5|3|n|10|15|9",
    "update t 1|5|3|n|10|15|8",
  ]);
  expect(rowsOf((await trial.copy()).t!).join()).toBe("1,5,3,n,10,15,8");
});

test("what cannot be followed exactly says why, and can still be copied", async () => {
  const database = await server.createDatabase();
  await database.query(`CREATE TABLE plain (a int, b int, PRIMARY KEY (b, a)); INSERT INTO plain VALUES (1, 2);
    CREATE TABLE keyless (a int NOT NULL UNIQUE); CREATE VIEW seen AS SELECT a + b AS total FROM plain;
    CREATE TABLE flat (a int) ENGINE = MyISAM`);
  await database.query(
    mariadb
      ? "CREATE TABLE odd (a text COMPRESSED); CREATE TABLE other (a int) WITH SYSTEM VERSIONING; CREATE SEQUENCE s"
      : "CREATE TABLE odd (a text CHARSET gb18030); CREATE TABLE other (a enum('😀') CHARSET utf8mb4)",
  );
  await database.query("INSERT INTO odd VALUES ('a')");
  const trial = new Trial(database);
  const tables = await trial.source.discover();
  expect(Object.fromEntries(tables.map((table) => [table.name, table.captureObstacle?.code ?? table.key]))).toEqual({
    plain: ["b", "a"],
    keyless: [],
    seen: "MYSQL_VIEW",
    flat: "MYSQL_NOT_TRANSACTIONAL",
    odd: "MYSQL_UNSUPPORTED_COLUMN",
    other: mariadb ? "MYSQL_SYSTEM_VERSIONED" : "MYSQL_UNSUPPORTED_COLUMN",
  });
  const copied = await trial.copy();
  expect([rowsOf(copied.seen!), rowsOf(copied.odd!)]).toEqual([[["3"]], [["a"]]]);
});
