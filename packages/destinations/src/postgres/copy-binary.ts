import { type Batch, ByteWriter, type Column, LARGE_BYTES } from "@rowtide/core";
import { clockTicks, epochDay, numberAt } from "../values/calendar.ts";
import { isDigit } from "../values/json.ts";
import { metaOf } from "../values/limits.ts";
import { postgresDialect } from "./dialect.ts";

/** Writes a canonical text as the type's receive function takes it. False for one that is left to the server's parser. */
type ValueWriter = (out: ByteWriter, data: ByteWriter, start: number, end: number) => boolean;

const [SPACE, MINUS, POINT] = Buffer.from(" -.");
const DAYS_FROM_1970_TO_2000 = 10_957;
const DAY_MICROSECONDS = 86_400e6;
const SAFE_DIGITS = 15;
const JSONB_VERSION = 1;
const NUMERIC_NEGATIVE = 0x4000;
const LONGEST_NUMERIC = 100;
/** More than any value takes beyond its text. */
const ROOM = 32;

function areDigits(bytes: Buffer, start: number, end: number): boolean {
  for (let at = start; at < end; at++) if (!isDigit(bytes[at])) return false;
  return start < end;
}

function writeInt64(out: ByteWriter, value: number): boolean {
  const high = Math.floor(value / 2 ** 32);
  out.words.setInt32(out.length, high);
  out.words.setUint32(out.length + 4, value - high * 2 ** 32);
  out.length += 8;
  return Number.isSafeInteger(value);
}

function integerWriter(bytes: 2 | 4 | 8): ValueWriter {
  const limit = 2 ** (8 * bytes - 1);
  return (out, { buffer }, start, end) => {
    const first = buffer[start] === MINUS ? start + 1 : start;
    if (!areDigits(buffer, first, end)) return false;
    if (end - first > SAFE_DIGITS) {
      const long = BigInt(buffer.toString("latin1", start, end));
      out.words.setBigInt64(out.length, long);
      out.length += 8;
      return bytes === 8 && BigInt.asIntN(64, long) === long;
    }
    const value = first === start ? numberAt(buffer, first, end) : -numberAt(buffer, first, end);
    if (bytes === 8) return writeInt64(out, value);
    if (bytes === 4) out.words.setInt32(out.length, value);
    else out.words.setInt16(out.length, value);
    out.length += bytes;
    return value >= -limit && value < limit;
  };
}

const writeBoolean: ValueWriter = (out, { buffer }, start) => {
  out.byte(buffer[start] === 0x74 ? 1 : 0);
  return buffer[start] === 0x74 || buffer[start] === 0x66;
};

const writeText: ValueWriter = (out, data, start, end) => {
  out.range(data, start, end);
  return true;
};

const writeJsonb: ValueWriter = (out, data, start, end) => {
  out.byte(JSONB_VERSION);
  return writeText(out, data, start, end);
};

const writeDouble: ValueWriter = (out, { buffer }, start, end) => {
  const value = Number(buffer.toString("latin1", start, end));
  out.words.setFloat64(out.length, value);
  out.length += 8;
  return Number.isFinite(value);
};

/** Of a year with four digits, and not BC. */
function isPlainDate(bytes: Buffer, start: number, end: number): boolean {
  return end - start >= 10 && bytes[start + 4] === MINUS && isDigit(bytes[end - 1]);
}

const writeDate: ValueWriter = (out, { buffer }, start, end) => {
  if (!isPlainDate(buffer, start, end) || end - start !== 10) return false;
  out.words.setInt32(out.length, epochDay(buffer, start, end) - DAYS_FROM_1970_TO_2000);
  out.length += 4;
  return true;
};

const writeTimestamp: ValueWriter = (out, { buffer }, start, end) => {
  if (!isPlainDate(buffer, start, end) || end - start < 19 || buffer[start + 10] !== SPACE) return false;
  const day = epochDay(buffer, start, end) - DAYS_FROM_1970_TO_2000;
  return writeInt64(out, day * DAY_MICROSECONDS + clockTicks(buffer, start + 11, end, 6));
};

const writeUuid: ValueWriter = (out, { buffer }, start, end) => {
  for (let at = start; at < end; at += 2) {
    if (buffer[at] === MINUS) at++;
    out.buffer[out.length++] = (hexDigit(buffer[at]!) << 4) | hexDigit(buffer[at + 1]!);
  }
  return end - start === 36;
};

function hexDigit(byte: number): number {
  return (byte & 15) + (byte > 0x39 ? 9 : 0);
}

/** Groups of four digits, counted outwards from the point. The server drops those that are zero at either end. */
const writeNumeric: ValueWriter = (out, { buffer }, start, end) => {
  const first = buffer[start] === MINUS ? start + 1 : start;
  let point = first;
  while (point < end && isDigit(buffer[point])) point++;
  const isPlain = point > first && (point === end || (buffer[point] === POINT && areDigits(buffer, point + 1, end)));
  if (!isPlain || end - start > LONGEST_NUMERIC) return false;
  const scale = Math.max(end - point - 1, 0);
  const wholeGroups = (point - first + 3) >> 2;
  const groups = wholeGroups + ((scale + 3) >> 2);
  const { words, length } = out;
  words.setInt16(length, groups);
  words.setInt16(length + 2, wholeGroups - 1);
  words.setInt16(length + 4, first === start ? 0 : NUMERIC_NEGATIVE);
  words.setInt16(length + 6, scale);
  for (let group = 0; group < groups; group++) {
    const from = point + (group - wholeGroups) * 4 + (group < wholeGroups ? 0 : 1);
    let value = 0;
    for (let at = from; at < from + 4; at++) value = value * 10 + (at >= first && at < end ? buffer[at]! - 0x30 : 0);
    words.setInt16(length + 8 + group * 2, value);
  }
  out.length += 8 + groups * 2;
  return true;
};

/** By the type's name, as either PostgreSQL or the dialect spells it, without its parameters. */
const WRITERS: ReadonlyMap<string, ValueWriter> = new Map(
  (
    [
      [integerWriter(2), "smallint", "int2"],
      [integerWriter(4), "integer", "int4"],
      [integerWriter(8), "bigint", "int8"],
      [writeBoolean, "boolean"],
      [writeText, "text", "character varying", "character", "bpchar", "json"],
      [writeJsonb, "jsonb"],
      [writeDouble, "double precision", "float8"],
      [writeDate, "date"],
      [writeTimestamp, "timestamp", "timestamp without time zone", "timestamptz", "timestamp with time zone"],
      [writeUuid, "uuid"],
      [writeNumeric, "numeric"],
    ] as const
  ).flatMap(([write, ...names]) => names.map((name) => [name, write] as const)),
);

function writerOf(column: Column): ValueWriter | undefined {
  return WRITERS.get(postgresDialect.typeOf(column).replace(/\(.*\)/, ""));
}

function writeField(out: ByteWriter, write: ValueWriter, data: ByteWriter, start: number, end: number): boolean {
  out.reserve(end - start + ROOM);
  const at = out.length;
  out.length += 4;
  const isWritten = start < 0 || write(out, data, start, end);
  out.words.setInt32(at, start < 0 ? -1 : out.length - at - 4);
  return isWritten;
}

/**
 * The first `width` cells of each row and then its `_airbyte_meta`, as tuples of binary COPY, which the server loads
 * in half the time of text. It takes the bytes on trust, so the table must be one whose types only Rowtide decides.
 * Null if a type or a value is not one of the common ones.
 */
export function encodeCopyBinary(batch: Batch, width: number): ByteWriter | null {
  const writers = batch.columns.slice(0, width).map(writerOf);
  const { cells, data, rowCount } = batch;
  if (writers.includes(undefined) || data.length >= LARGE_BYTES) return null;
  const out = new ByteWriter(data.length + rowCount * (width * 8 + 8));
  for (let row = 0; row < rowCount; row++) {
    out.reserve(2);
    out.words.setInt16(out.length, width + 1);
    out.length += 2;
    for (let column = 0, cell = row * batch.width * 2; column < width; column++, cell += 2) {
      if (writeField(out, writers[column]!, data, cells[cell]!, cells[cell + 1]!)) continue;
      out.release();
      return null;
    }
    const meta = metaOf(batch, row);
    const notes = meta === null ? data : ByteWriter.of(meta);
    writeField(out, writeJsonb, notes, meta === null ? -1 : 0, meta === null ? -1 : notes.length);
  }
  return out;
}
