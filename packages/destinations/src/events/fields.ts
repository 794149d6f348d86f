import { type Column, isDigit, type Json, type ScalarType } from "@rowtide/core";
import { type ArrayItem, parseArrayLiteral } from "../values/array-literal.ts";
import { arrayEncoder, jsonEncoder, writeString } from "../values/json.ts";
import { OFF_CALENDAR, type ValueLimit } from "../values/limits.ts";
import type { CellEncoder } from "../values/row-encoder.ts";
import {
  clockEncoder,
  epochEncoder,
  intervalMicroseconds,
  writeEpochDay,
  writeZonedTime,
  zonedEncoder,
} from "./epoch.ts";
import * as packed from "./packed-values.ts";

/** A type as Kafka Connect's JsonConverter writes it. */
export type ConnectSchema = { readonly type: string; readonly [property: string]: Json };

/** How Debezium, at its defaults, gives a column. */
export interface Field {
  readonly schema: ConnectSchema;
  readonly encode: CellEncoder;
  /** The values that this form cannot hold. */
  readonly limits: readonly ValueLimit[];
}

export function member(field: string, schema: ConnectSchema | string, optional = true): Json {
  return { ...(typeof schema === "string" ? { type: schema } : schema), optional, field };
}

function named(type: string, name: string, more: Readonly<Record<string, Json>> = {}): ConnectSchema {
  return { type, name: `io.debezium.${name}`, version: 1, ...more };
}

function field(schema: ConnectSchema | string, encode: CellEncoder, ...limits: ValueLimit[]): Field {
  return { schema: typeof schema === "string" ? { type: schema } : schema, encode, limits };
}

/** For the rarer types, which are worth no code of their own on bytes. */
function viaText(toJson: (text: string) => string): CellEncoder {
  return (out, data, start, end) => out.text(toJson(data.buffer.toString("utf8", start, end)));
}

function nulling(reason: string, isBad: (text: string) => boolean, suspects: ValueLimit["suspects"]): ValueLimit {
  return { reason, suspects, replace: (value) => (isBad(value) ? null : value) };
}

const NOT_FINITE = nulling(
  "NUMBER_NOT_FINITE",
  (text) => !/\d$/.test(text),
  (bytes, _, end) => !isDigit(bytes[end - 1]),
);
/** 64 bits of microseconds since 1970 end in this year, a little before PostgreSQL's timestamps do. */
const PAST_MICROSECONDS = nulling(
  "TIME_OUT_OF_RANGE",
  (text) => Number.parseInt(text, 10) >= 294_247,
  (bytes, start) => bytes[start + 6] === 0x2d,
);
const INTERVAL_TOO_LONG = nulling(
  "TIME_OUT_OF_RANGE",
  (text) => BigInt.asIntN(64, intervalMicroseconds(text)) !== intervalMicroseconds(text),
  (_, start, end) => end - start >= "P292272Y".length,
);
const SPECIAL_DECIMALS: Readonly<Record<string, string>> = {
  NaN: '"NAN"',
  Infinity: '"POSITIVE_INFINITY"',
  "-Infinity": '"NEGATIVE_INFINITY"',
};
const writeSpecialDecimal = viaText((text) => SPECIAL_DECIMALS[text]!);

const WKB = [member("wkb", "bytes"), member("srid", "int32")];
const POINT = named("struct", "data.geometry.Point", {
  fields: [member("x", "double"), member("y", "double"), ...WKB],
});
const GEOMETRY = named("struct", "data.geometry.Geometry", { fields: WKB });
const GEOGRAPHY = named("struct", "data.geometry.Geography", { fields: WKB });
const JSON_TEXT = named("string", "data.Json");
const MYSQL_SHAPES = /^(geometry|geomcollection|geometrycollection|(multi)?(point|linestring|polygon))$/;
const EXTENSION_TYPES = ["hstore", "geometry", "geography", "vector"];
const LONGEST_BIT_STRING = 2 ** 31 - 1;

/** What the source's spelling of a type says beyond the canonical one. */
interface Spelling {
  /** Without its schema and parameters. */
  readonly base: string;
  readonly size: number | undefined;
  readonly isPostgres: boolean;
  readonly isBuiltIn: boolean;
  readonly full: string;
}

/** With `schemas`, a value must also be one that Kafka Connect reads back as it was. */
export function fieldOf(column: Column, isPostgres: boolean, schemas: boolean): Field {
  const full = column.postgresType ?? column.sourceType;
  const [, base = "", size] = /^(?:\w+\.)?(bit varying|\w+)(?:\((\d+))?/.exec(full) ?? [];
  const isBuiltIn = column.postgresType !== undefined;
  const spelling = { base, size: size === undefined ? undefined : Number(size), isPostgres, isBuiltIn, full };
  if (column.type.kind !== "array") return scalarField(column.type, spelling, schemas);
  const element = scalarField(column.type.element, spelling, schemas);
  const limits = [...element.limits.map(inAnyElement), ...(schemas ? [NOT_A_LIST] : [])];
  return field(
    { type: "array", items: { ...element.schema, optional: true } },
    arrayEncoder(element.encode),
    ...limits,
  );
}

const NOT_A_LIST = nulling(
  "ARRAY_NOT_A_LIST",
  () => true,
  (bytes, start) => bytes[start] !== 0x7b || bytes[start + 1] === 0x7b,
);

function inAnyElement(limit: ValueLimit): ValueLimit {
  const isBad = (item: ArrayItem): boolean =>
    typeof item === "string" ? limit.replace(item) !== item : (item?.some(isBad) ?? false);
  return nulling(
    limit.reason,
    (text) => isBad(parseArrayLiteral(text)),
    () => true,
  );
}

function scalarField(type: ScalarType, spelling: Spelling, schemas: boolean): Field {
  const { base, size, isPostgres } = spelling;
  const places = size ?? (isPostgres ? 6 : 0);
  const calendar = isPostgres ? [] : [OFF_CALENDAR];
  switch (type.kind) {
    case "boolean":
      return field("boolean", jsonEncoder(type));
    case "integer":
      return field(base === "year" ? named("int32", "time.Year") : `int${type.bits}`, jsonEncoder(type));
    case "float":
      return field(type.bits === 32 ? "float" : "double", jsonEncoder(type), ...(schemas ? [NOT_FINITE] : []));
    case "decimal":
      if (schemas) return connectDecimal(type);
      // MySQL's BIGINT UNSIGNED.
      return base === "bigint" ? field("int64", jsonEncoder(type)) : field("string", writeDecimalString);
    case "json":
      return field(JSON_TEXT, writeString);
    case "uuid":
      return field(named("string", "data.Uuid"), writeString);
    case "date":
      return field(named("int32", "time.Date"), writeEpochDay, ...calendar);
    case "time":
    case "duration":
      return type.kind === "time" && places <= 3
        ? field(named("int32", "time.Time"), clockEncoder(3))
        : field(named("int64", "time.MicroTime"), clockEncoder(6));
    case "timestamp":
      return places <= 3
        ? field(named("int64", "time.Timestamp"), epochEncoder(3), ...calendar)
        : field(named("int64", "time.MicroTimestamp"), epochEncoder(6), PAST_MICROSECONDS, ...calendar);
    case "timestamptz":
      return field(named("string", "time.ZonedTimestamp"), zonedEncoder(places), ...calendar);
    case "interval": {
      const encode = viaText((text) => String(intervalMicroseconds(text)));
      return field(named("int64", "time.MicroDuration"), encode, INTERVAL_TOO_LONG);
    }
    case "bytes":
      return (isPostgres ? undefined : mysqlBytesField(spelling)) ?? field("bytes", jsonEncoder(type));
    case "text":
      return (isPostgres ? postgresTextField(spelling, schemas) : undefined) ?? field("string", writeString);
  }
}

const writeDecimalString: CellEncoder = (out, data, start, end) =>
  (isDigit(data.buffer[end - 1]) ? writeString : writeSpecialDecimal)(out, data, start, end);

function connectDecimal(
  { precision, scale }: { precision?: number; scale?: number },
  digits = (text: string) => text,
): Field {
  if (scale === undefined) {
    const fields = [member("scale", "int32", false), member("value", "bytes", false)];
    return field(named("struct", "data.VariableScaleDecimal", { fields }), viaText(packed.variableScale), NOT_FINITE);
  }
  const parameters = { scale: String(scale), "connect.decimal.precision": String(precision) };
  const schema = { type: "bytes", name: "org.apache.kafka.connect.data.Decimal", version: 1, parameters };
  return field(
    schema,
    viaText((text) => packed.unscaled(digits(text), scale)),
    NOT_FINITE,
  );
}

function bits(length: number, toJson: (text: string) => string): Field {
  return field(named("bytes", "data.Bits", { parameters: { length: String(length) } }), viaText(toJson));
}

function mysqlBytesField({ base, size }: Spelling): Field | undefined {
  if (base === "bit") return bits(size!, packed.littleEndianBytes);
  if (base === "vector") {
    return field(named("array", "data.FloatVector", { items: { type: "float" } }), viaText(packed.mysqlVector));
  }
  if (!MYSQL_SHAPES.test(base)) return undefined;
  const isPoint = base === "point";
  return field(
    isPoint ? POINT : GEOMETRY,
    viaText((text) => packed.mysqlShape(text, isPoint)),
  );
}

/** A user's own type may bear the name of an extension's, so a value that does not look the part is set aside. */
function extension(schema: ConnectSchema, look: RegExp, toJson: (text: string) => string): Field {
  const limit = nulling(
    "NOT_THE_EXTENSIONS_TYPE",
    (text) => !look.test(text),
    () => true,
  );
  return field(schema, viaText(toJson), limit);
}

function postgresTextField({ base, size, isBuiltIn, full }: Spelling, schemas: boolean): Field | undefined {
  // A user's own type may be called money or point too.
  if (!isBuiltIn && !EXTENSION_TYPES.includes(base)) return undefined;
  // Such an array has no elements that Rowtide can tell apart.
  if (full.endsWith("[]") && ["geometry", "geography"].includes(base)) return undefined;
  switch (base) {
    case "bit":
    case "bit varying":
      return base === "bit" && size === 1
        ? field(
            "boolean",
            viaText((bit) => String(bit === "1")),
          )
        : bits(size ?? LONGEST_BIT_STRING, packed.littleEndianBits);
    case "time":
      return field(named("string", "time.ZonedTime"), writeZonedTime);
    case "xml":
      return field(named("string", "data.Xml"), writeString);
    case "point":
      return field(POINT, viaText(packed.postgresPoint));
    case "money":
      return schemas
        ? connectDecimal({ precision: 19, scale: 2 }, packed.moneyDigits)
        : field(
            "string",
            viaText((text) => `"${packed.moneyDigits(text)}"`),
          );
    case "hstore":
      return extension(JSON_TEXT, /^("|$)/, packed.hstoreJson);
    case "geometry":
    case "geography":
      return extension(base === "geometry" ? GEOMETRY : GEOGRAPHY, /^0[01][\dA-F]{16,}$/, packed.postgisShape);
    case "vector":
      return extension(named("array", "data.DoubleVector", { items: { type: "double" } }), /^\[[-+\d.,e]*]$/, String);
    default:
      return undefined;
  }
}
