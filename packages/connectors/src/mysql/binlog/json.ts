import type { ByteWriter } from "@rowtide/core";
import { damagedBinlog } from "../errors.ts";
import { writeDecimal, writeDigits } from "./decimal.ts";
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
const PRINTED_AS_STRING = 253;
const TEMPORAL_TYPES: readonly number[] = [Stored.Date, Stored.Time, Stored.DateTime, Stored.Timestamp];

/** Prints MySQL's binary JSON byte for byte as SELECT does. */
export const writeJson: ValueWriter = (data, source, start, end) => {
  // A NOT NULL column that was given no value is empty.
  if (start === end) data.text("null");
  else writeValue(data, source, source[start]!, start + 1);
};

function writeValue(data: ByteWriter, source: Buffer, type: number, at: number): void {
  if (type <= Json.LargeArray) writeContainer(data, source, type, at);
  else if (type === Json.String) {
    const cursor = new Cursor(source, at);
    writeString(data, source, cursor.skip(readLength(cursor)), cursor.at);
  } else if (type === Json.Literal) data.text(LITERALS[source[at]!]!);
  else if (type === Json.Int16) data.integer(source.readInt16LE(at));
  else if (type === Json.Uint16) data.integer(source.readUInt16LE(at));
  else if (type === Json.Int32) data.integer(source.readInt32LE(at));
  else if (type === Json.Uint32) data.integer(source.readUInt32LE(at));
  else if (type === Json.Int64) data.text(String(source.readBigInt64LE(at)));
  else if (type === Json.Uint64) data.text(String(source.readBigUInt64LE(at)));
  else if (type === Json.Double) data.text(printDouble(source.readDoubleLE(at)));
  else if (type === Json.Opaque) writeOpaque(data, source, at);
  else throw damagedBinlog(`a JSON value has the unknown type ${type}`);
}

/** A count and a size, an entry for each key, then one for each value. Entries hold offsets, or small values. */
function writeContainer(data: ByteWriter, source: Buffer, type: number, start: number): void {
  const isObject = type <= Json.LargeObject;
  const width = type === Json.LargeObject || type === Json.LargeArray ? 4 : 2;
  const count = source.readUIntLE(start, width);
  const keys = start + 2 * width;
  const values = keys + (isObject ? count * (width + 2) : 0);
  data.byte(isObject ? 0x7b : 0x5b);
  for (let index = 0; index < count; index++) {
    if (index > 0) {
      data.byte(0x2c);
      data.byte(SPACE);
    }
    if (isObject) {
      const entry = keys + index * (width + 2);
      const key = start + source.readUIntLE(entry, width);
      writeString(data, source, key, key + source.readUInt16LE(entry + width));
      data.byte(0x3a);
      data.byte(SPACE);
    }
    const entry = values + index * (width + 1);
    const valueType = source[entry]!;
    const inline = valueType >= Json.Literal && valueType <= (width === 4 ? Json.Uint32 : Json.Uint16);
    writeValue(data, source, valueType, inline ? entry + 1 : start + source.readUIntLE(entry + 1, width));
  }
  data.byte(isObject ? 0x7d : 0x5d);
}

function readLength(cursor: Cursor): number {
  let length = 0;
  for (let unit = 1; ; unit *= 128) {
    const byte = cursor.integer(1);
    length += (byte & 0x7f) * unit;
    if (byte < 0x80) return length;
  }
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
  const [mantissa, power] = Math.abs(value).toExponential().split("e") as [string, string];
  const sign = value < 0 || Object.is(value, -0) ? "-" : "";
  const digits = mantissa.replace(".", "");
  const whole = Number(power) + 1;
  if (whole < -14 || (whole > 15 && digits.length <= whole)) return `${sign}${mantissa}e${Number(power)}`;
  if (whole <= 0) return `${sign}0.${"0".repeat(-whole)}${digits}`;
  return `${sign}${digits.slice(0, whole).padEnd(whole, "0")}.${digits.slice(whole) || "0"}`;
}

/** A value of an SQL type that JSON lacks. */
function writeOpaque(data: ByteWriter, source: Buffer, at: number): void {
  const type = source[at]!;
  const cursor = new Cursor(source, at + 1);
  const start = cursor.skip(readLength(cursor));
  if (type === Stored.Decimal) writeDecimal(data, source, start + 2, source[start]!, source[start + 1]!);
  else if (type === PRINTED_AS_STRING) writeString(data, source, start, cursor.at);
  else if (TEMPORAL_TYPES.includes(type)) writeTemporal(data, type, source.readBigInt64LE(start));
  else {
    const lines = source.toString("base64", start, cursor.at).replace(/.{76}(?=.)/g, "$&\\n");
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
    writeDigits(data, Number(magnitude & 0xffffffn), 6);
  }
  data.byte(QUOTE);
}
