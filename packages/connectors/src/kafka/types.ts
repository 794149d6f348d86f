import { type Column, type ColumnType, hasAt, holds, isSameJson, ONLY_NULL, type ScalarType } from "@rowtide/core";
import { Char } from "./json.ts";
import * as time from "./temporal.ts";
import * as values from "./values.ts";

/** A type as Kafka Connect's JsonConverter writes it. Anything may be missing from a message. */
export type ConnectSchema = {
  readonly type?: string;
  readonly name?: string;
  readonly field?: string;
  readonly parameters?: Readonly<Record<string, string>>;
  readonly items?: ConnectSchema;
  readonly fields?: readonly ConnectSchema[];
};

/** One way in which a message can give a value. */
export interface Encoding<Type = ColumnType> {
  readonly type: Type;
  readonly write: values.ValueWriter;
}

export interface FieldContext {
  /** MySQL's TIME is signed, and longer than a day. */
  readonly isMysql: boolean;
  /** A key's nanoseconds cannot be cut, so it is text. */
  readonly isKey: boolean;
}

type Scalar = Encoding<ScalarType>;

const TEXT: Scalar = { type: { kind: "text" }, write: values.writeText };
const BOOLEAN: Scalar = { type: { kind: "boolean" }, write: values.writeBoolean };
const NESTED: Scalar = { type: { kind: "json" }, write: values.writeAsJson };
const NESTED_AS_TEXT: Scalar = { type: TEXT.type, write: values.writeAsJson };
const NUMBER: Scalar = { type: { kind: "decimal" }, write: values.writeNumber };
const integer = (bits: 16 | 32 | 64): Scalar => ({ type: { kind: "integer", bits }, write: values.writeInteger });
const float = (bits: 32 | 64): Scalar => ({ type: { kind: "float", bits }, write: values.writeFloat });
const BIGINT = integer(64);
const LARGEST_BIGINT = "9223372036854775807";
const MOST_DECLARED_DIGITS = 1000;
const [NAN, INFINITY] = [Buffer.from('"NaN"'), Buffer.from('nfinity"')];

const PRIMITIVES = new Map<string | undefined, Scalar>([
  ["boolean", BOOLEAN],
  ["int8", integer(16)],
  ["int16", integer(16)],
  ["int32", integer(32)],
  ["int64", BIGINT],
  ["float", float(32)],
  ["double", float(64)],
  ["string", TEXT],
  ["bytes", { type: { kind: "bytes" }, write: values.writeBytes }],
]);

const PLACES: Readonly<Record<string, number>> = { "": 3, Micro: 6, Nano: 9 };

export function declared(schema: ConnectSchema, context: FieldContext): Encoding {
  const isArray = schema.type === "array";
  const element = scalar(isArray ? (schema.items ?? {}) : schema, context);
  if (!isArray || element === NESTED) return context.isKey ? inKey(element) : element;
  return { type: { kind: "array", element: element.type, dimensions: 1 }, write: values.arrayWriter(element.write) };
}

function scalar({ type, name, parameters }: ConnectSchema, context: FieldContext): Scalar {
  const logical = /^(?:io\.debezium\.(?:data|time)|org\.apache\.kafka\.connect\.data)\.(\w+)$/.exec(name ?? "")?.[1];
  const [, unit, counted] = /^(|Micro|Nano)(Time|Timestamp|Duration)$/.exec(logical ?? "") ?? [];
  if (counted) return ticks(counted, PLACES[unit!]!, context);
  switch (logical) {
    case "Decimal":
      return decimal(Number(parameters?.scale ?? 0), Number(parameters?.["connect.decimal.precision"]));
    case "VariableScaleDecimal":
      return { type: NUMBER.type, write: values.writeVariableScale };
    case "Date":
      return { type: { kind: "date" }, write: time.orInfinite(time.writeDays) };
    case "IsoDate":
      return { type: { kind: "date" }, write: time.isoWriter(time.writeDate) };
    case "IsoTime":
      return { type: { kind: "time" }, write: time.isoTimeWriter(time.toMicroseconds(time.writeTime)) };
    case "IsoTimestamp":
      return { type: { kind: "timestamp" }, write: time.isoWriter(time.toMicroseconds(time.writeTimestamp)) };
    case "ZonedTimestamp":
      return { type: { kind: "timestamptz" }, write: time.isoWriter(time.toMicroseconds(time.writeInstant)) };
    case "Interval":
      return { type: { kind: "interval" }, write: time.writeIsoInterval };
    case "Json":
      return { type: NESTED.type, write: values.writeHeldJson };
    case "Uuid":
      return { type: { kind: "uuid" }, write: values.writeUuid };
    case "Bits":
      return { type: TEXT.type, write: values.bitsWriter(Number(parameters?.length)) };
    default:
      return PRIMITIVES.get(type) ?? NESTED;
  }
}

const TIME_WRITERS = {
  time: time.writeTime,
  duration: time.writeDuration,
  timestamp: time.writeTimestamp,
  interval: time.writeInterval,
};

function ticks(counted: string, places: number, { isMysql, isKey }: FieldContext): Scalar {
  const clock = isMysql ? "duration" : "time";
  const kind = counted === "Time" ? clock : counted === "Duration" ? "interval" : "timestamp";
  if (isKey && places > 6) return { type: TEXT.type, write: time.ticksWriter(places, TIME_WRITERS[kind]) };
  const write = time.ticksWriter(places, time.toMicroseconds(TIME_WRITERS[kind]));
  return { type: { kind }, write: kind === "timestamp" ? time.orInfinite(write) : write };
}

/** Oracle's scale may be negative, or above the precision. */
function decimal(scale: number, precision: number): Scalar {
  const digits = Math.max(precision - Math.min(scale, 0), scale);
  const isBounded = Number.isInteger(digits) && digits > 0 && digits <= MOST_DECLARED_DIGITS;
  const type: ScalarType = isBounded ? { kind: "decimal", precision: digits, scale: Math.max(scale, 0) } : NUMBER.type;
  return { type, write: values.decimalWriter(scale) };
}

/** With no schema, a value is taken for what JSON says it is. Only in a column of numbers is "NaN" one. */
export function inferred(bytes: Buffer, start: number, end: number, column: ColumnType | undefined): Encoding {
  const first = bytes[start]!;
  if (first === Char.Quote) {
    const mayBeNumber = hasAt(bytes, start, NAN) || hasAt(bytes, end - INFINITY.length, INFINITY);
    const holdsNumbers = column?.kind === "decimal" || column?.kind === "integer";
    return mayBeNumber && holdsNumbers && values.isNotFinite(bytes, start, end) ? NUMBER : TEXT;
  }
  if (first === Char.OpenObject || first === Char.OpenArray) return NESTED;
  if (first > Char.CloseArray) return BOOLEAN;
  const digits = end - start - (first === Char.Minus ? 1 : 0);
  if (digits > LARGEST_BIGINT.length || !values.isInteger(bytes, start, end)) return NUMBER;
  if (digits < LARGEST_BIGINT.length) return BIGINT;
  const value = BigInt(bytes.toString("latin1", start, end));
  return BigInt.asIntN(64, value) === value ? BIGINT : NUMBER;
}

/** JSON has no equality, so in a key it is text. With no schema, that is how Oracle's NUMBER comes. */
export function inKey(encoding: Encoding): Encoding {
  return encoding === NESTED ? NESTED_AS_TEXT : encoding;
}

/** The narrowest type for the canonical texts of both. */
export function widest(stored: ColumnType, met: ColumnType): ColumnType {
  if (isSameJson(stored, met)) return stored;
  if (holds(met, stored)) return met;
  if (holds(stored, met)) return stored;
  if (holds(NUMBER.type, stored) && holds(NUMBER.type, met)) return NUMBER.type;
  return stored.kind === "text" ? stored : TEXT.type;
}

export function columnOf(name: string, type: ColumnType): Column {
  return { name, type, sourceType: type === ONLY_NULL ? "unknown" : spelled(type) };
}

function spelled(type: ColumnType): string {
  if (type.kind === "array") return `${spelled(type.element)}[]`;
  if (type.kind === "integer") return `int${type.bits}`;
  if (type.kind === "float") return `float${type.bits}`;
  if (type.kind === "decimal" && type.precision) return `decimal(${type.precision},${type.scale})`;
  return type.kind.startsWith("time") ? `${type.kind}(6)` : type.kind;
}
