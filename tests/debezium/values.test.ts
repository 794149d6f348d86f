import { describe, expect, test } from "vitest";
import { create, event, update, wrapped } from "./events.ts";
import { startLogBroker } from "./log-broker.ts";

const INT = { type: "int32" };
const logical = (type, name, more) => ({ type, name: `io.debezium.${name}`, ...more });
const connect = (type, name, parameters) => ({ type, name: `org.apache.kafka.connect.data.${name}`, parameters });
const decimal = (scale, precision) =>
  connect("bytes", "Decimal", { scale: `${scale}`, "connect.decimal.precision": precision });
const arrayOf = (items) => ({ type: "array", items });
const VARIABLE = logical("struct", "data.VariableScaleDecimal");

/** The columns and the last row of a topic with these messages, as the source gives them. */
async function decode(messages, settings) {
  const broker = await startLogBroker();
  broker.create("p.t")[0].append(messages);
  const source = broker.source(settings);
  const session = await source.open({}, { signal: new AbortController().signal });
  try {
    const tables = await source.discover();
    const from = await session.rewind(null, tables[0], "earliest");
    const request = { tables, present: tables, appended: [], from, until: await session.currentPosition() };
    const { batch } = (await collect(session.changes(request))).findLast(({ kind }) => kind === "batch");
    const row = batch.rowCount - 1;
    return { type: batch.columns[1].sourceType, text: batch.text(row, 1), note: batch.fieldChanges.get(row)?.[0] };
  } finally {
    await session.close();
  }
}

async function collect(events) {
  const all = [];
  for await (const event of events) all.push(event);
  return all;
}

const withValue = (json) => event("c", null, `{"id":1,"v":${json}}`);
const decodeAs = (schema, json, connector) =>
  decode([[{ id: 1 }, wrapped({ id: INT, v: schema }, withValue(json), connector)]]);

describe("with the schema wrapper", () => {
  test.for([
    [{ type: "int8" }, "-128", "int16", "-128"],
    [{ type: "int64" }, "9007199254740993", "int64", "9007199254740993"],
    [{ type: "double" }, "1.0E-7", "float64", "1.0E-7"],
    [{ type: "float" }, '"-Infinity"', "float32", "-Infinity"],
    [{ type: "boolean" }, "false", "boolean", "f"],
    [{ type: "string" }, '"a\\"\\\\\\/\\n\\u00e9\\ud83d\\ude00é\\u0000"', "text", 'a"\\/\né😀é\0'],
    [{ type: "bytes" }, '"AP8="', "bytes", "\\x00ff"],
    [decimal(2, "10"), '"+x4="', "decimal(10,2)", "-12.50"],
    [decimal(4, "2"), '"BQ=="', "decimal(4,4)", "0.0005"],
    [decimal(-2, "5"), '"ew=="', "decimal(7,0)", "12300"],
    [decimal(0), '"AP//////////"', "decimal", "18446744073709551615"],
    [decimal(3, "30"), "1.2345678901234567890123E+19", "decimal(30,3)", "12345678901234567890.123"],
    [VARIABLE, '{"scale":20,"value":"/wAAAAAAAAAA"}', "decimal", "-0.18446744073709551616"],
    [logical("int32", "time.Date"), "19782", "date", "2024-02-29"],
    [logical("int32", "time.Date"), "-735160", "date", "0044-03-15 BC"],
    [connect("int32", "Date"), "-2147483648", "date", "-infinity"],
    [logical("int32", "time.Time"), "86400000", "time(6)", "24:00:00"],
    [logical("int64", "time.MicroTime"), "9000120000", "time(6)", "02:30:00.12"],
    [logical("int64", "time.NanoTime"), "1000", "time(6)", "00:00:00.000001"],
    [connect("int64", "Timestamp"), "-1", "timestamp(6)", "1969-12-31 23:59:59.999"],
    [logical("int64", "time.MicroTimestamp"), "253402300799999999", "timestamp(6)", "9999-12-31 23:59:59.999999"],
    [logical("int64", "time.MicroTimestamp"), "9223372036825200000", "timestamp(6)", "infinity"],
    [logical("int64", "time.NanoTimestamp"), "1529507596945104000", "timestamp(6)", "2018-06-20 15:13:16.945104"],
    [
      logical("string", "time.ZonedTimestamp"),
      '"2024-03-01T01:30:00.120+05:30"',
      "timestamptz(6)",
      "2024-02-29 20:00:00.12+00",
    ],
    [logical("string", "time.ZonedTimestamp"), '"-0043-03-15T00:00Z"', "timestamptz(6)", "0044-03-15 00:00:00+00 BC"],
    [logical("string", "time.ZonedTime"), '"06:30:00.5Z"', "text", "06:30:00.5Z"],
    [logical("string", "time.IsoDate"), '"2024-01-15Z"', "date", "2024-01-15"],
    [logical("string", "time.IsoTime"), '"10:30:00.50Z"', "time(6)", "10:30:00.5"],
    [logical("string", "time.IsoTimestamp"), '"2024-01-15T10:30:00Z"', "timestamp(6)", "2024-01-15 10:30:00"],
    [logical("int64", "time.MicroDuration"), "-90061500000", "interval", "PT-25H-1M-1.5S"],
    [logical("int64", "time.MicroDuration"), "0", "interval", "PT0S"],
    [logical("string", "time.Interval"), '"P1Y0M-3DT0H0M6.78S"', "interval", "P1Y-3DT6.78S"],
    [logical("int32", "time.Year"), "2024", "int32", "2024"],
    [logical("string", "data.Json"), '"{\\"n\\": 12345678901234567890}"', "json", '{"n": 12345678901234567890}'],
    [
      logical("string", "data.Uuid"),
      '"A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11"',
      "uuid",
      "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11",
    ],
    [logical("string", "data.Enum"), '"red"', "text", "red"],
    [logical("bytes", "data.Bits", { parameters: { length: "10" } }), '"AQE="', "text", "0100000001"],
    [arrayOf({ type: "string" }), '["a b", null, "NULL", "", "\\"", "x"]', "text[]", '{"a b",NULL,"NULL","","\\"",x}'],
    [arrayOf(logical("int32", "time.Date")), "[0]", "date[]", "{1970-01-01}"],
    [arrayOf(INT), "[ ]", "int32[]", "{}"],
    [{ type: "struct" }, '{"x":1.10,"wkb":"]}"}', "json", '{"x":1.10,"wkb":"]}"}'],
  ])("%j reads %s", async ([schema, json, type, text]) => {
    expect(await decodeAs(schema, json)).toEqual({ type, text });
  });

  test("MySQL's time may be negative and long", async () => {
    expect(await decodeAs(logical("int64", "time.MicroTime"), "-3020399120000", "mysql")).toEqual({
      type: "duration",
      text: "-838:59:59.12",
    });
  });

  test.for([
    [logical("int64", "time.NanoTimestamp"), "-1", "1969-12-31 23:59:59.999999", "NANOSECONDS_CUT"],
    [logical("int64", "time.Timestamp"), "9000000000000000000", null, "TIME_OUT_OF_RANGE"],
    [logical("string", "data.Json"), '"{"', '"{"', "INVALID_JSON"],
    [{ type: "string" }, '"\\ud800"', "\uFFFD", "INVALID_UNICODE"],
  ])("%j keeps the original of %s", async ([schema, original, text, reason]) => {
    expect(await decodeAs(schema, original)).toMatchObject({ text, note: { field: "v", reason, original } });
  });

  test.for([
    [INT, '"1"'],
    [INT, "1.5"],
    [{ type: "double" }, "1.2.3"],
    [{ type: "boolean" }, "1"],
    [{ type: "bytes" }, '"not base64!"'],
    [VARIABLE, '{"scale":2000000000,"value":"AQ=="}'],
    [{ type: "struct" }, '{"a":}'],
  ])("%j stops at %s", async ([schema, json]) => {
    await expect(decodeAs(schema, json)).rejects.toMatchObject({ code: "KAFKA_NOT_DEBEZIUM" });
  });
});

test.for([
  [["1", "-9223372036854775808"], "int64", "-9223372036854775808"],
  [["1", "9223372036854775808"], "decimal", "9223372036854775808"],
  [["1", "0.1000000000000000000001"], "decimal", "0.1000000000000000000001"],
  [["1.5", "-1.25E-5"], "decimal", "-0.0000125"],
  [["1.5", '"NaN"'], "decimal", "NaN"],
  [["null", "true"], "boolean", "t"],
  [['"007"', "8"], "text", "8"],
  [["null", '[1, {"a": 1e400}]'], "json", '[1, {"a": 1e400}]'],
  [["null"], "unknown", null],
])("with no schema, %j makes a column of %s", async ([values, type, text]) => {
  expect(await decode(values.map((json) => [{ id: 1 }, withValue(json)]))).toEqual({ type, text });
});

describe("the placeholder", () => {
  const TEXT = "__debezium_unavailable_value";
  const bytes = Buffer.from(TEXT);
  const numbers = [...bytes];
  test.for([
    ...[TEXT, btoa(TEXT), bytes.toString("hex"), [TEXT], [btoa(TEXT)], numbers, { [TEXT]: TEXT }].map((form) =>
      JSON.stringify(form),
    ),
    JSON.stringify(JSON.stringify({ [TEXT]: TEXT })),
    '["b68a35a7-17ad-35b3-af2a-ae46edb4545a"]',
    `[${numbers.map((number) => `${number}.0`)}]`,
    JSON.stringify(numbers.map((number) => ({ scale: 0, value: btoa(String.fromCharCode(number)) }))),
  ])("is known as %s", async (json) => {
    expect(await decode([[{ id: 1 }, withValue(json)]])).toEqual({
      type: "unknown",
      text: null,
      note: { field: "v", change: "UNAVAILABLE", reason: "NOT_IN_THE_EVENT" },
    });
  });

  test("can be another", async () => {
    const settings = { unavailable_value_placeholder: "hex:FF00" };
    expect((await decode([create({ id: 1, v: "a" }), update({ id: 1, v: "/wA=" })], settings)).text).toBeUndefined();
    expect((await decode([update({ id: 1, v: TEXT })], settings)).text).toBe(TEXT);
  });
});
