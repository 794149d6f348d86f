import type { ByteWriter } from "@rowtide/core";
import { damagedBinlog } from "../errors.ts";
import { decimalSize, writeDecimal } from "./decimal.ts";
import { Cursor } from "./events.ts";
import { Stored } from "./table-map.ts";
import { type ValueWriter, writePackedClock, writePackedDay } from "./temporal.ts";

const Json = {
  SmallObject: 0,
  LargeObject: 1,
  SmallArray: 2,
  LargeArray: 3,
  Literal: 4,
  Int16: 5,
  Uint16: 6,
  Int32: 7,
  Uint32: 8,
  Int64: 9,
  Uint64: 10,
  Double: 11,
  String: 12,
  Opaque: 15,
} as const;

const LITERALS = ["null", "true", "false"];
const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const SPACE = 0x20;
const COMMA = Buffer.from(", ");
const COLON = Buffer.from(": ");
const PRINTED_AS_STRING = 253;
const TEMPORAL_TYPES: readonly number[] = [Stored.Date, Stored.Time, Stored.DateTime, Stored.Timestamp];

/** MySQL nests a hundred deep at most. */
const DEEPEST = 150;

/** A value that still lies in a document's bytes. */
interface StoredValue {
  readonly document: JsonDocument;
  readonly type: number;
  readonly at: number;
}

/** An object, or with no keys an array, whose members can be edited. */
export interface JsonContainer {
  readonly keys: Buffer[] | null;
  readonly values: JsonValue[];
}

export type JsonValue = StoredValue | JsonContainer;

/** Prints MySQL's binary JSON byte for byte as SELECT does. */
export const writeJson: ValueWriter = (data, source, start, end) => {
  // A NOT NULL column that was given no value is empty.
  if (start === end) data.text("null");
  else printJson(data, new JsonDocument(source.subarray(start, end)).root);
};

export function printJson(data: ByteWriter, value: JsonValue): void {
  if ("document" in value) {
    value.document.write(data, value.type, value.at, 0);
    return;
  }
  data.byte(value.keys ? 0x7b : 0x5b);
  for (const [index, member] of value.values.entries()) {
    const key = value.keys?.[index];
    if (index > 0) data.bytes(COMMA);
    if (key) writeKey(data, key, 0, key.length);
    printJson(data, member);
  }
  data.byte(value.keys ? 0x7d : 0x5d);
}

/** Null for a scalar. */
export function openContainer(value: JsonValue): JsonContainer | null {
  if (!("document" in value)) return value;
  const { document, type, at } = value;
  if (type > Json.LargeArray) return null;
  const container: JsonContainer = { keys: type <= Json.LargeObject ? [] : null, values: [] };
  document.eachMember(type, at, (memberType, memberAt, keyStart, keyEnd) => {
    container.keys?.push(document.source.subarray(keyStart, keyEnd));
    container.values.push({ document, type: memberType, at: memberAt });
  });
  return container;
}

/** The bytes of one document, to be read once. */
export class JsonDocument {
  readonly source: Buffer;
  /** No two values share bytes. Damaged offsets could make them, and so a small document print without end. */
  private unread: number;

  constructor(source: Buffer) {
    this.source = source;
    this.unread = source.length;
  }

  get root(): StoredValue {
    return { document: this, type: this.source.readUInt8(0), at: 1 };
  }

  write(data: ByteWriter, type: number, at: number, depth: number): void {
    const { source } = this;
    if (type <= Json.LargeArray) this.writeContainer(data, type, at, depth);
    else if (type === Json.String) {
      const text = this.sizedAt(at);
      writeString(data, source, text.at, text.end);
    } else if (type === Json.Literal && source[at]! < LITERALS.length) data.text(LITERALS[source[at]!]!);
    else if (type === Json.Int16) data.integer(source.readInt16LE(at));
    else if (type === Json.Uint16) data.integer(source.readUInt16LE(at));
    else if (type === Json.Int32) data.integer(source.readInt32LE(at));
    else if (type === Json.Uint32) data.integer(source.readUInt32LE(at));
    else if (type === Json.Int64) data.text(String(source.readBigInt64LE(at)));
    else if (type === Json.Uint64) data.text(String(source.readBigUInt64LE(at)));
    else if (type === Json.Double) data.text(printDouble(source.readDoubleLE(at)));
    else if (type === Json.Opaque) writeOpaque(data, source[at]!, this.sizedAt(at + 1));
    else throw malformed();
  }

  /** A count and a size, an entry for each key, then one for each value. Entries hold offsets, or small values. */
  eachMember(
    type: number,
    start: number,
    visit: (type: number, at: number, keyStart: number, keyEnd: number) => void,
  ): void {
    const { source } = this;
    const isObject = type <= Json.LargeObject;
    const width = type === Json.LargeObject || type === Json.LargeArray ? 4 : 2;
    const count = source.readUIntLE(start, width);
    const keys = start + 2 * width;
    const values = keys + (isObject ? count * (width + 2) : 0);
    this.claim(start, values + count * (width + 1));
    for (let index = 0; index < count; index++) {
      const keyEntry = keys + index * (width + 2);
      const keyStart = isObject ? start + source.readUIntLE(keyEntry, width) : 0;
      const keyEnd = isObject ? keyStart + source.readUInt16LE(keyEntry + width) : 0;
      this.claim(keyStart, keyEnd);
      const entry = values + index * (width + 1);
      const valueType = source[entry]!;
      const inline = valueType >= Json.Literal && valueType <= (width === 4 ? Json.Uint32 : Json.Uint16);
      visit(valueType, inline ? entry + 1 : start + source.readUIntLE(entry + 1, width), keyStart, keyEnd);
    }
  }

  private writeContainer(data: ByteWriter, type: number, start: number, depth: number): void {
    if (depth > DEEPEST) throw malformed();
    const isObject = type <= Json.LargeObject;
    data.byte(isObject ? 0x7b : 0x5b);
    const first = data.length;
    this.eachMember(type, start, (memberType, at, keyStart, keyEnd) => {
      if (data.length > first) data.bytes(COMMA);
      if (isObject) writeKey(data, this.source, keyStart, keyEnd);
      this.write(data, memberType, at, depth + 1);
    });
    data.byte(isObject ? 0x7d : 0x5d);
  }

  /** The bytes that follow a length. */
  private sizedAt(at: number): Cursor {
    const cursor = new Cursor(this.source, at);
    const length = readLength(cursor);
    this.claim(cursor.at, cursor.at + length);
    return new Cursor(this.source, cursor.at, cursor.at + length);
  }

  private claim(start: number, end: number): void {
    this.unread -= end - start;
    if (!(this.unread >= 0 && end <= this.source.length)) throw malformed();
  }
}

function malformed(): Error {
  return damagedBinlog("a JSON value is malformed");
}

function readLength(cursor: Cursor): number {
  let length = 0;
  for (let unit = 1; ; unit *= 128) {
    const byte = cursor.integer(1);
    length += (byte & 0x7f) * unit;
    if (byte < 0x80) return length;
  }
}

function writeKey(data: ByteWriter, source: Buffer, start: number, end: number): void {
  writeString(data, source, start, end);
  data.bytes(COLON);
}

function writeString(data: ByteWriter, source: Buffer, start: number, end: number): void {
  data.byte(QUOTE);
  let plainFrom = start;
  for (let at = start; at < end; at++) {
    const byte = source[at]!;
    if (byte >= SPACE && byte !== QUOTE && byte !== BACKSLASH) continue;
    data.bytes(source, plainFrom, at);
    data.text(JSON.stringify(String.fromCharCode(byte)).slice(1, -1));
    plainFrom = at + 1;
  }
  data.bytes(source, plainFrom, end);
  data.byte(QUOTE);
}

/** MySQL takes to an exponent at other sizes than JavaScript, and marks a whole number as a double. */
function printDouble(value: number): string {
  if (!Number.isFinite(value)) throw malformed();
  const [mantissa, power] = Math.abs(value).toExponential().split("e") as [string, string];
  const sign = value < 0 || Object.is(value, -0) ? "-" : "";
  const digits = mantissa.replace(".", "");
  const whole = Number(power) + 1;
  if (whole < -14 || (whole > 15 && digits.length <= whole)) return `${sign}${mantissa}e${Number(power)}`;
  if (whole <= 0) return `${sign}0.${"0".repeat(-whole)}${digits}`;
  return `${sign}${digits.slice(0, whole).padEnd(whole, "0")}.${digits.slice(whole) || "0"}`;
}

/** A value of an SQL type that JSON lacks. */
function writeOpaque(data: ByteWriter, type: number, cursor: Cursor): void {
  const { buffer: source, at: start, end } = cursor;
  if (type === Stored.Decimal) {
    const [precision, scale] = [cursor.integer(1), cursor.integer(1)];
    if (scale > precision) throw malformed();
    writeDecimal(data, source, cursor.skip(decimalSize(precision, scale)), precision, scale);
  } else if (type === PRINTED_AS_STRING) writeString(data, source, start, end);
  else if (TEMPORAL_TYPES.includes(type)) writeTemporal(data, type, source.readBigInt64LE(cursor.skip(8)));
  else {
    const lines = source.toString("base64", start, end).replace(/.{76}(?=.)/g, "$&\\n");
    data.text(`"base64:type${type}:${lines}"`);
  }
}

function writeTemporal(data: ByteWriter, type: number, packed: bigint): void {
  const magnitude = packed < 0n ? -packed : packed;
  const whole = Number(magnitude >> 24n);
  data.text(packed < 0n ? '"-' : '"');
  if (type !== Stored.Time) writePackedDay(data, Math.floor(whole / 2 ** 17));
  if (type !== Stored.Date) {
    if (type !== Stored.Time) data.byte(SPACE);
    writePackedClock(data, type === Stored.Time ? whole : whole % 2 ** 17);
    data.byte(0x2e);
    data.digits(Number(magnitude & 0xffffffn), 6);
  }
  data.byte(QUOTE);
}
