import fc from "fast-check";
import { type Case, DOCUMENTS, FINITE, type Form, NULL_DOCUMENT, sample, TEXTS, type Value } from "./case.ts";

export const OWN_TYPES = `
  CREATE TYPE mark AS ENUM ('old', 'new');
  CREATE TYPE mood AS ENUM ('', 'NULL', 'so, "so"\\', '😀');
  CREATE DOMAIN price AS numeric(6,2);
  CREATE DOMAIN cheap AS price CHECK (VALUE <> 100);
  CREATE DOMAIN code AS varchar(3);
  CREATE DOMAIN dates AS date[];
  CREATE DOMAIN feeling AS mood;
  CREATE TYPE pair AS (a int, b text);
  CREATE TYPE nest AS (p pair, at timestamptz, moods mood[], f float8, b bytea);
  CREATE TYPE floatrange AS RANGE (subtype = float8);
  CREATE VIEW sampled AS SELECT 1 AS one`;

const quoted = (text: string) => ({ sql: `'${text.replaceAll("'", "''")}'` });
const sql = (sql: string) => ({ sql });
const notInDuckdb = (reason: string, text: string) => ({ ...quoted(text), noted: { duckdb: reason } });

function of(type: string, form: Form, values: (string | Value)[], more: Partial<Case> = {}): Case {
  return { type, form, values: values.map((value) => (value.sql ? value : quoted(value))), ...more };
}

const KEY = { key: true };
const AS_TEXT = { stored: "text" };
const INFINITIES = ["infinity", "-infinity"];
const NOT_NUMBERS = ["NaN", "Infinity", "-Infinity"];
const NAN = notInDuckdb("NOT_A_FINITE_VALUE", "NaN");
/** Stored out of line, so the log leaves it out of an update that does not change it. */
const LARGE = "(SELECT string_agg(md5(n::text), E'é\\n') FROM generate_series(1, 500) n)";
const TIMESTAMPS = [
  ...["2024-03-10 02:30:00.123456", "2024-11-03 01:30:00.5", "1969-12-31 23:59:59.999999", "1582-10-10", "0001-01-01"],
  ...["0001-12-31 23:59:59.999999 BC", "0005-02-29 BC", "4714-11-24 BC", "9999-12-31 23:59:59.999999", "12000-01-01"],
  ...["294247-01-10 04:00:54.775806", ...INFINITIES],
  ...["294247-01-10 04:00:54.775807", "294276-12-31 23:59:59.999999"].map((text) =>
    notInDuckdb("TIMESTAMP_OUT_OF_RANGE", text),
  ),
];
const RANGES = {
  int4: ["[-2147483648,2147483647)", "[1,5]"],
  int8: ["[9007199254740993,9223372036854775807)"],
  num: ["[1.0,1.10]", "(-Infinity,1e-30)"],
  date: ["[0044-03-15 BC,infinity]"],
  ts: ["[2024-03-10 02:30:00.123456,12000-01-01)"],
  tstz: ["(-infinity,2024-03-10 02:30:00.5-05]"],
};
const OBJECT_NAMES = {
  regclass: "pg_class",
  regcollation: '"C"',
  regconfig: "english",
  regdictionary: "simple",
  regnamespace: "public",
  regoper: "||/",
  regoperator: "+(integer,integer)",
  regproc: "now",
  regprocedure: "abs(integer)",
  regrole: "pg_monitor",
  regtype: "pair",
};
/** The server alone makes values of these, for its indexes and statistics. */
const INTERNAL = [
  ...["gtsvector", "pg_brin_bloom_summary", "pg_brin_minmax_multi_summary"],
  ...["pg_dependencies", "pg_mcv_list", "pg_ndistinct"],
];

function scalars(version: number): Case[] {
  const newer = (since: number, ...values) => (version >= since ? values : []);
  const floats = (arbitrary) => sample(arbitrary, 20).map(String);
  const endless = INFINITIES.map((text) => notInDuckdb("NOT_A_FINITE_VALUE", text));
  const halfCharacter = notInDuckdb("UNPAIRED_SURROGATE_IN_JSON", '["\\ud800","\\\\ud800"]');
  return [
    of("boolean", "boolean", ["t", "f"], KEY),
    of("smallint", "number", ["-32768", "32767", "0"], KEY),
    of("integer", "number", ["-2147483648", "2147483647"], KEY),
    of("bigint", "number", ["9007199254740993", "9007199254740992", String(-(2n ** 63n)), String(2n ** 63n - 1n)], KEY),
    of("oid", "number", ["0", "4294967295"], KEY),
    of("numeric(10,2)", "number", ["-12.5", "0", "99999999.99", NAN], KEY),
    of("numeric(38,0)", "number", ["9".repeat(38), `-${"9".repeat(38)}`], KEY),
    of("numeric(38,38)", "number", [`0.${"9".repeat(38)}`, "-1e-38"]),
    of("numeric(39,1)", "number", [`${"9".repeat(38)}.9`, "NaN"]),
    ...newer(15, of("numeric(2,-3)", "number", ["99000", "0"]), of("numeric(2,5)", "number", ["-0.00099"])),
    of("numeric", "number", ["1.0", "1.00", `1${"0".repeat(40)}.123456789012`, ...NOT_NUMBERS], KEY),
    of("numeric(1000,500)", "number", ["9e499", "-1e-500"]),
    of("real", "float4", ["0", "-0", "0.1", "1e-45", "3.4028235e38", ...NOT_NUMBERS, ...floats(fc.float(FINITE))], KEY),
    of("real", "float4", ["7.038531e-26", "16777216", "1.17549435e-38"]),
    of("double precision", "float8", ["0", "-0", "5e-324", ...NOT_NUMBERS, ...floats(fc.double(FINITE))], KEY),
    of("double precision", "float8", ["0.30000000000000004", "0.3", "1.7976931348623157e308", "1e23"]),
    of("money", "text", ["-92233720368547758.08", "92233720368547758.07", "0"], KEY),

    of("text", "text", [...TEXTS, sql(LARGE)], KEY),
    of("character varying(3)", "text", ["a", "a ", "😀😀😀"], KEY),
    of("character(3)", "text", ["", "a", "é😀"], KEY),
    of("bpchar", "text", ["a", "a ", "a  ", "a   "]),
    of('"char"', "text", ["", "a", "\\", ...newer(15, "\\351")], KEY),
    of("name", "text", ["", "é".repeat(31)], KEY),
    of("refcursor", "text", ["a b"]),
    of("bytea", "bytes", ["", "\\x00", "\\x00ff", "\\x5c7830305c4e0a0d09222c", sql(`${LARGE}::bytea`)], KEY),
    of("bit(3)", "text", ["000", "101"], KEY),
    of("bit varying", "text", ["", "0", "00", "1".repeat(65)], KEY),
    of("uuid", "text", ["A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11", "0".repeat(32), "f".repeat(32)], KEY),
    of("xml", "text", ["", "a<b/>&amp;\n", '<?xml version="1.1" standalone="yes"?><é/>', "<!DOCTYPE a><a/>"]),
    of("json", "json", [
      ...[...DOCUMENTS, NULL_DOCUMENT, { ...NULL_DOCUMENT, sql: "E' null\\t'" }, '"\\u0000"', "1e999999", "-0", " 1"],
      ...[`${"[".repeat(2000)}${"]".repeat(2000)}`, { ...halfCharacter, becomes: '["\\ufffd","\\\\ud800"]' }],
    ]),
    of("jsonb", "json", [...DOCUMENTS, NULL_DOCUMENT, "1.1", "1e400", sql(`to_jsonb(${LARGE})`)], KEY),
    of("jsonpath", "text", ['strict $."a b"[*] ? (@ > 1.50 && @ like_regex "^\\\\d")']),

    of("date", "moment", ["2024-02-29", "0044-03-15 BC", "4714-11-24 BC", "5874897-12-31", ...INFINITIES], KEY),
    of("date", "moment", ["0001-01-01", "0001-02-29 BC", "1582-10-10", "9999-12-31", "12000-01-01"]),
    of("time without time zone", "span", ["00:00", "24:00", "23:59:59.999999"], KEY),
    of("time(0) without time zone", "span", ["01:02:03.6"]),
    of("time with time zone", "text", ["01:02:03+05:30", "24:00-15:59:59", "12:00+00", "13:00+01"], KEY),
    of("timestamp without time zone", "moment", TIMESTAMPS, KEY),
    of("timestamp with time zone", "moment", [...TIMESTAMPS, "1883-11-18 12:00 America/New_York"], KEY),
    of("timestamp(3) with time zone", "moment", ["2024-03-10 02:30:00.9996-05"]),
    of(
      "interval",
      "span",
      [
        ...["0", "1 mon", "30 days", "720:00", "14 mons -3 days -00:00:00.25", "-1 mon +1 day -01:00:00.000001"],
        ...["1 mon -1 day", "29 days 00:00:01", "178956970 years 7 mons", "-178956970 years -8 mons"],
        ...["2147483647 days", "-2147483648 days", "2562047788 hours", "-2562047788 hours"],
        ...newer(15, "9223372036854775807 microseconds", "-9223372036854775808 microseconds"),
        ...newer(17, ...endless),
      ],
      KEY,
    ),
    of("interval year to month", "span", ["-1-2"]),
    of("interval day to second(2)", "span", ["1 day -02:03:04.567"]),

    of("inet", "text", ["10.0.0.1", "10.0.0.1/8", "::1/64", "::ffff:1.2.3.4"], KEY),
    of("cidr", "text", ["0.0.0.0/0", "2001:db8::/32"], KEY),
    of("macaddr", "text", ["08-00-2B-01-02-03", "ffffffffffff"], KEY),
    of("macaddr8", "text", ["08:00:2b:01:02:03", "ffffffffffffffff"], KEY),
    of("point", "text", ["(0.30000000000000004,-0)", "(0.3,0)", "(NaN,Infinity)"]),
    of("line", "text", ["{1,-1,0.1}"]),
    of("lseg", "text", ["[(0,0),(1e308,5e-324)]"]),
    of("box", "text", ["(1,1),(0,0)", "(2,2),(1,1)"]),
    of("path", "text", ["[(0,0),(1,1)]", "((0,0),(1,1))"]),
    of("polygon", "text", ["((0,0),(1,1),(1,0.1))"]),
    of("circle", "text", ["<(0,0),1>", "<(1,1),1>"]),
    of("tsvector", "text", ["", "b:2A a:1,16383 'it''s \\\\é'"], KEY),
    of("tsquery", "text", ["a:*B & !(b | c) <2> 'd e'", "a", ""], { ...KEY, textOnly: true }),
    of("int2vector", "text", ["", "1 -32768"], { textOnly: true }),
    of("oidvector", "text", ["", "1 4294967295"], { textOnly: true }),
    ...Object.entries(RANGES).flatMap(([name, values]) => [
      of(`${name}range`, "text", ["empty", "(,)", ...values], KEY),
      of(`${name}multirange`, "text", ["{}", "{(,)}", `{${values}}`], KEY),
    ]),
    of("tid", "text", ["(0,0)", "(4294967295,65535)"], KEY),
    of("xid", "text", ["4294967295"]),
    of("xid8", "text", ["0", "18446744073709551615"], KEY),
    of("cid", "text", ["4294967295"]),
    of("pg_lsn", "text", ["0/0", "FFFFFFFF/FFFFFFFF"], KEY),
    of("pg_snapshot", "text", ["10:20:10,14"]),
    of("txid_snapshot", "text", ["10:20:"]),

    ...Object.entries(OBJECT_NAMES).map(([type, name]) => of(type, "text", [name, "0"], AS_TEXT)),
    of("aclitem", "text", ["pg_monitor=r*w/pg_monitor"], AS_TEXT),
    of("mood", "text", ["", "NULL", 'so, "so"\\', "😀"], { ...KEY, ...AS_TEXT }),
    of("feeling", "text", ["😀"], AS_TEXT),
    of("cheap", "number", ["1.5", "-9999.99", NAN], { ...KEY, stored: "numeric(6,2)" }),
    of("code", "text", ["a ", "😀😀😀"], { stored: "character varying(3)" }),
    of("pair", "text", ["(,)", '(1,"")', "(1,)", '(1,"x ""y"" \\\\")'], { ...KEY, ...AS_TEXT }),
    of("nest", "text", ['("(1,a)",2024-03-10 02:30-05,"{😀,NULL}",0.30000000000000004,"\\\\x00")'], AS_TEXT),
    of("sampled", "text", ["(1)"], AS_TEXT),
    of("floatrange", "text", ["[0.1,0.30000000000000004)", "empty"], { ...KEY, ...AS_TEXT }),
    of("floatmultirange", "text", ["{[1,2),[3,4]}"], AS_TEXT),
  ];
}

/** Types of popular extensions, which are tried where the server has them. */
export const EXTENSIONS = {
  hstore: [of("hstore", "text", ["", 'a=>NULL, "b \\""=>"é"'], { ...KEY, ...AS_TEXT })],
  citext: [of("citext", "text", ["a", "A", "B"], { ...KEY, ...AS_TEXT })],
  vector: [
    of("vector(3)", "text", ["[0.1,-0,3.4028235e38]", "[1e-45,0,16777216]"], { ...KEY, ...AS_TEXT }),
    of("vector", "text", [sql("array_fill(0.1::real, ARRAY[16000])::vector")], AS_TEXT),
    of("halfvec", "text", ["[0.1,65504]"], AS_TEXT),
    of("sparsevec", "text", ["{1:0.1,999999:2}/1000000"], AS_TEXT),
  ],
  postgis: [
    of("geometry", "text", ["SRID=4326;POINT(0.30000000000000004 -1)", "POINT EMPTY", "POINT ZM (1 2 3 4)"], AS_TEXT),
    of("geography(Polygon,4326)", "text", ["POLYGON((0 0,1 0,1 1,0 0))"], AS_TEXT),
  ],
};

/** An array of all the case's values that every destination holds, and a NULL. */
function arrayOf({ type, form, values, stored, textOnly }: Case, dimensions = 1): Case {
  const items = [...values.flatMap(({ sql, noted }) => (noted ? [] : `(${sql})::${type}`)), `NULL::${type}`];
  const all = dimensions === 1 ? `ARRAY[${items}]` : `ARRAY[[${items}], [${items.toReversed()}]]`;
  const noted = form === "json" && dimensions > 1 ? { "local-json": "AMBIGUOUS_ARRAY_OF_JSON" } : undefined;
  if (/^(box|geometry|geography)\b/.test(type)) {
    // Their elements are not separated by commas, so the array is one text.
    return of(`${type}[]`, form, ["{}", sql(all)], { stored });
  }
  const more = { dimensions, textOnly, stored: stored && `${stored}[]` };
  return of(type + "[]".repeat(dimensions), form, ["{}", "{NULL}", { sql: all, noted }], more);
}

export function postgresCases(version: number, extensions: readonly string[]): Case[] {
  const plain = [...scalars(version), ...extensions.flatMap((name) => EXTENSIONS[name])];
  const noList = (text) => notInDuckdb("ARRAY_DOES_NOT_FIT_LIST", text);
  const oneOfEachForm = new Map(plain.toReversed().map((entry) => [entry.form, entry]));
  const list = { dimensions: 1 };
  return [
    ...plain,
    ...plain.map((entry) => arrayOf(entry)),
    ...[...oneOfEachForm.values(), plain.find(({ type }) => type === "text")].map((entry) => arrayOf(entry, 2)),
    of("integer[]", "number", ["{1,NULL}", "{1}", "{NULL,1}", "{}", ...["{{1},{2}}", "[0:1]={1,2}"].map(noList)], {
      ...list,
      ...KEY,
    }),
    of("text[]", "text", ['{"a, b"}', "{a,b}", '{"NULL"}', "{NULL}", '{""}', "{}", "{'a'}", "{a}"], {
      ...list,
      ...KEY,
    }),
    of("integer[][][]", "number", ["{{{{{{1}}}}}}", "{1}", "[-2:-1][5:5]={{1},{NULL}}"], { dimensions: 3 }),
    of("numeric(4,1)[]", "number", [noList("{1,NaN}")], list),
    of("timestamp without time zone[]", "moment", [noList("{294276-01-01}")], list),
    of("jsonb[]", "json", [{ sql: `'{"null",NULL}'`, noted: { "local-json": "AMBIGUOUS_ARRAY_OF_JSON" } }], list),
    of("dates", "moment", ['{"0044-03-15 BC",NULL}'], { ...list, stored: "date[]" }),
    of("dates[]", "text", ['{"{2024-01-01,NULL}","{}",NULL}'], AS_TEXT),
    of("numeric", "number", [sql("repeat('9', 131072)::numeric"), sql("('0.' || repeat('9', 16383))::numeric")]),
    of(
      "pg_node_tree",
      "text",
      [sql("(SELECT ev_action FROM pg_rewrite WHERE ev_class = 'sampled'::regclass)")],
      AS_TEXT,
    ),
    ...INTERNAL.map((type) => of(type, "text", [sql("NULL")], AS_TEXT)),
    arrayOf(of("gtsvector", "text", [], AS_TEXT)),
  ];
}
