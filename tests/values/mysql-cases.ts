import fc from "fast-check";
import { type Case, DOCUMENTS, FINITE, type Form, NULL_DOCUMENT, sample, TEXTS, type Value } from "./case.ts";

export interface Server {
  readonly mariadb: boolean;
  readonly hasVectors: boolean;
  /** All but `binary`, each with the most bytes that a character takes. */
  readonly charsets: readonly { name: string; size: number }[];
}

const hex = (bytes: Uint8Array | string) => `x'${Buffer.from(bytes).toString("hex")}'`;
const text = (value: string) => `CONVERT(${hex(value)} USING utf8mb4)`;
const quoted = (...values: string[]) => values.map((value) => `'${value}'`);
const numbered = (count: number, label) => Array.from({ length: count }, (_, n) => `'${label}${n}'`);
const everywhere = (reason: string) => ({ "local-json": reason, postgres: reason, duckdb: reason, mysql: reason });
const offCalendar = (...values: string[]) =>
  quoted(...values).map((sql) => ({
    sql,
    noted: { postgres: "DATE_NOT_ON_CALENDAR", duckdb: "DATE_NOT_ON_CALENDAR" },
  }));

function of(type: string, form: Form, values: (string | Value)[], more: Partial<Case> = {}): Case {
  return { type, form, values: values.map((value) => (value.sql ? value : { sql: value })), ...more };
}

const KEY = { key: true };
const UNPADDED = { select: "v + 0" };
/** SELECT rounds a FLOAT to six digits, and a float with a stated scale to that. */
const UNROUNDED = { select: "v * 1e0" };
const WITH_NUL = { sql: text("a\0b"), noted: { postgres: "NUL_IN_TEXT" }, becomes: "a\ufffdb" };
const STRINGS = [...TEXTS.map(text), WITH_NUL];
const FEW_STRINGS = ["", " a  ", "é한😀\t\n\\'", "x".repeat(300)].map(text);
const BYTES = ["''", "x'00'", "x'0000'", "x'00ff0000'", "'a  '", "'\\\\x0'", "REPEAT(x'ff', 300)"];
const SHAPES = {
  point: "POINT(0.30000000000000004 -1e-300)",
  linestring: "LINESTRING(0 0, 1 2)",
  polygon: "POLYGON((0 0, 4 0, 4 4, 0 0), (2 1, 3 1, 3 2, 2 1))",
  multipoint: "MULTIPOINT(0 0, 1 1)",
  multilinestring: "MULTILINESTRING((0 0, 1 1), (2 2, 3 3))",
  multipolygon: "MULTIPOLYGON(((0 0, 1 0, 1 1, 0 0)))",
  geometrycollection: "GEOMETRYCOLLECTION(POINT(1 1), LINESTRING(0 0, 1 1))",
};

function numbers(): Case[] {
  // Outside strict mode, a value that is too large becomes the type's own extreme.
  const integers = ["0", "-1", "5", "9007199254740993", "-4503599627370497", "-1e30", "18446744073709551615"];
  const digits = fc.tuple(fc.bigInt(-(10n ** 65n), 10n ** 65n), fc.integer({ min: 1, max: 70 }));
  const decimals = sample(digits, 40).map(([value, cut]) => `'${String(value).slice(0, cut + 1)}e-${cut % 33}'`);
  const floats = (arbitrary) => sample(arbitrary, 100).map((value) => value.toExponential());
  return [
    ...["tinyint(1)", "smallint", "mediumint", "int", "bigint"].flatMap((type) => [
      of(type, "number", integers, { key: type === "bigint" }),
      of(`${type} unsigned`, "number", integers, KEY),
    ]),
    ...["int(8)", "bigint", "decimal(8,2)"].map((type) => of(`${type} zerofill`, "number", integers, UNPADDED)),
    ...["65,30", "65,0", "38,10", "30,30", "18,9", "10,2", "1,0", "5,4"].map((size) =>
      of(`decimal(${size})`, "number", ["0", "-0.0001", "1e70", "-1e70", ...decimals], { key: size.endsWith(",30") }),
    ),
    of("float", "float4", ["0.1", "16777216", "7.038531e-26", "1e39", ...floats(fc.float(FINITE))], {
      ...KEY,
      ...UNROUNDED,
    }),
    of("double", "float8", ["0.1", "1e21", "5e-324", "-0e0", ...floats(fc.double(FINITE))], KEY),
    of("float(7,2) zerofill", "float4", ["1.1", "12345.67"], UNROUNDED),
    of("double(30,25)", "float8", ["-0e0", "0.1"], UNROUNDED),
    of("year", "number", ["0", "1901", "2155"], { ...KEY, ...UNPADDED }),
    of("bit(1)", "boolean", ["0", "1"], { ...KEY, ...UNPADDED }),
    ...[2, 8, 9, 64].map((bits) =>
      of(`bit(${bits})`, "bytes", ["0", "1", "~0"], { key: bits === 9, select: "CONCAT(v)" }),
    ),
  ];
}

function times(): Case[] {
  const days = [...quoted("0001-01-01", "1582-10-10", "2024-02-29", "9999-12-31")];
  const noDays = offCalendar("0000-00-00", "2024-00-10", "2024-01-00", "2023-02-29", "2024-04-31", "0000-01-01");
  const instants = quoted("1970-01-01 00:00:01", "2024-03-10 02:30:00.123456", "2038-01-19 03:14:07.1");
  const spans = quoted(
    "0:0:0",
    "-00:00:00.01",
    "-00:00:00.000001",
    "-00:01:00",
    "-838:59:59",
    "838:59:59",
    "-1:2:3.456",
  );
  return [
    of("date", "moment", [...days, ...noDays], KEY),
    ...[0, 1, 2, 3, 4, 5, 6].flatMap((digits) => {
      const key = digits === 6;
      return [
        of(`time(${digits})`, "span", [...spans, "'100:00:10.50'", "'24:00:00'"], { key }),
        of(`datetime(${digits})`, "moment", [...days, ...instants, "'9999-12-31 23:59:59'", ...noDays], { key }),
        of(`timestamp(${digits})`, "moment", [...instants, noDays[0]], { key, select: "CONCAT(v, '+00')" }),
      ];
    }),
  ];
}

function strings(): Case[] {
  const loneSurrogate = { sql: "x'0061d800'", noted: everywhere("INVALID_UNICODE"), becomes: "a\ufffd\ufffd\ufffd" };
  const shape = (wkt: string, srid = 0) => `ST_GeomFromText('${wkt}', ${srid})`;
  return [
    ...["char(20)", "varchar(20)"].map((type) => of(`${type} COLLATE utf8mb4_bin`, "text", STRINGS, KEY)),
    of("varchar(20) COLLATE utf8mb4_general_ci", "text", STRINGS, KEY),
    of("varchar(20) CHARSET latin1", "text", ["_latin1 x'8081'", ...STRINGS], KEY),
    ...["char(0)", "char(255)", "varchar(63)", "varchar(64)", "tinytext", "text", "mediumtext", "longtext"].map(
      (type) => of(`${type} CHARSET utf8mb4`, "text", FEW_STRINGS),
    ),
    of("varchar(5) CHARSET ucs2", "text", [loneSurrogate]),
    ...["binary(4)", "varbinary(300)"].map((type) => of(type, "bytes", BYTES, KEY)),
    ...["tinyblob", "blob", "mediumblob", "longblob"].map((type) => of(type, "bytes", BYTES)),
    of("enum('', 'a''b', 'c\\\\d,\\n', 'é', ' unsigned') CHARSET latin1", "text", [..."12345"], KEY),
    of("enum('a', 'COMPRESSED /*')", "text", ["'none'", "2"]),
    of(`enum(${numbered(1100, "?")})`, "text", ["1", "256", "1100"]),
    of("set('', 'a', 'ü', 'why?') CHARSET utf8mb3", "text", ["1", "2", "3", "13", "15"]),
    of(`set(${numbered(64, "?")})`, "text", ["1 << 63", "0", "~0"]),
    ...["utf8mb4", "utf16"].flatMap((charset) => [
      of(`enum('😀', 'why?', '2') COLLATE ${charset}_bin`, "text", [..."123"], KEY),
      of(`set('😀', 'why?') COLLATE ${charset}_bin`, "text", [..."123"]),
    ]),
    of("enum('a', x'ff00', 'é', x'f09f9880') CHARSET binary", "bytes", ["'none'", ..."1234"], KEY),
    of("set('a', 'é', x'6200') CHARSET binary", "bytes", [..."0127"]),
    ...Object.entries(SHAPES).map(([type, wkt]) => of(type, "bytes", [shape(wkt)])),
    of("geometry", "bytes", [shape("POINT(1 2)", 4326), shape("POINT(1 2)"), shape("GEOMETRYCOLLECTION EMPTY")]),
  ];
}

/** Every byte of each single-byte set; of the others, all that they have of Unicode, and bytes at random. */
function charsets({ charsets }: Server): Case[] {
  const everyByte = Uint8Array.from({ length: 255 }, (_, byte) => byte + 1);
  const points = Array.from({ length: 0xffff }, (_, n) => n + 1).filter((point) => point < 0xd800 || point > 0xdfff);
  const unicode = `${points.map((point) => String.fromCodePoint(point)).join("")}\u{10000}😀\u{10ffff}`;
  const odd = sample(fc.uint8Array({ min: 0x30, minLength: 2, maxLength: 4 }), 40).map(hex);
  return charsets.flatMap(({ name, size }) => {
    if (size === 1) return of(`text CHARSET ${name}`, "text", [hex(everyByte)]);
    const all = `REPLACE(CONVERT(${text(unicode)} USING ${name}), '?', '')`;
    return [
      of(`mediumtext CHARSET ${name}`, "text", /^u[tc]/.test(name) ? [all] : [all, ...odd]),
      of(`char(9) CHARSET ${name}`, "text", [" a  ", "漢\u3000", "表\\ "].map(text)),
    ];
  });
}

function documents({ mariadb }: Server): Case {
  const numbers = sample(
    fc.tuple(fc.double({ min: -10, max: 10, noNaN: true }), fc.integer({ min: -20, max: 20 })),
    150,
  );
  const written = [
    ...[...DOCUMENTS, '"\\u0000"', '{"m":-9223372036854775808,"i":[70000,-70000,65535,4294967295]}'],
    JSON.stringify({ big: "x".repeat(70_000), list: [70_000, -70_000, true, { "\u0001\u001f\u007f\b/": [] }] }),
    `[${numbers.map(([digits, power]) => (digits * 10 ** power).toExponential())}, 1e15, 1e14, 1e-15, 1e-16, -0.0]`,
    ...sample(fc.json({ maxDepth: 3, stringUnit: "grapheme" }), 100).filter((json) => json !== "null"),
  ];
  const onlyMariadb = [{ sql: "'[1.]'", noted: everywhere("INVALID_JSON"), becomes: '"[1.]"' }];
  const onlyMysql = [57, 58, 114, 200].map((size) => `JSON_ARRAY(CAST(REPEAT('a', ${size}) AS BINARY), b'101')`);
  return of("json", "json", [
    ...[...written.map(text), NULL_DOCUMENT, ...(mariadb ? onlyMariadb : onlyMysql)],
    "JSON_ARRAY(1.50, -0.001, 12345678901234567890.5, DATE '2024-03-10', TIMESTAMP '2024-03-10 02:30:00.12')",
    "JSON_ARRAY(CAST('-838:59:58.5' AS TIME(1)), TIME '01:02:03')",
  ]);
}

function mariadbTypes(): Case[] {
  const group = fc.constantFrom("0000", "0000", "0000", "ffff", "0001", "0a00");
  const addresses = sample(fc.array(group, { minLength: 8, maxLength: 8 }), 300).map((groups) => groups.join(":"));
  const uuids = ["00000000-0000-0000-0000-000000000000", "123e4567-e89b-12d3-a456-426614174000"];
  const packable = ["''", "'a '", `REPEAT(${text("é")}, 120)`, "REPEAT('ab', 40000)"];
  return [
    of("uuid", "text", quoted(...uuids, ...sample(fc.uuid(), 40)), KEY),
    of("inet4", "text", quoted("0.0.0.0", "10.0.0.0", "255.1.2.3"), KEY),
    of("inet6", "text", quoted("::", "::1", "::ffff:1.2.3.4", "::1.2.3.4", ...addresses), KEY),
    of("year(2)", "number", ["70", "99", "2000", "69"], UNPADDED),
    ...["varchar(254)", "varchar(255)", "tinytext"].map((type) => of(`${type} COMPRESSED`, "text", packable)),
    of("longtext COMPRESSED CHARSET utf16", "text", packable),
    ...["varbinary(300)", "mediumblob"].map((type) => of(`${type} COMPRESSED`, "bytes", packable)),
  ];
}

export function mysqlCases(server: Server): Case[] {
  const vectors = [
    [0.1, -0, 3.4e38],
    [0, 0, 1e-45],
  ].map((floats) => hex(new Uint8Array(Float32Array.from(floats).buffer)));
  return [
    ...[...numbers(), ...times(), ...strings(), ...charsets(server), documents(server)],
    ...(server.mariadb ? mariadbTypes() : []),
    ...(server.hasVectors ? [of("vector(3)", "bytes", vectors)] : []),
  ];
}
