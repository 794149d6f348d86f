/** Each writer takes one JSON value that is not null, and writes its canonical text. */

import { ByteWriter, type FieldChange, isDigit, isJson } from "@rowtide/core";
import { Char, forEachItem, isNull, JsonObject, writeUnquoted } from "./json.ts";

/** What became of a value that has no canonical text. */
export type Loss = Pick<FieldChange, "change" | "reason">;
// biome-ignore lint/suspicious/noConfusingVoidType: most writers never lose anything
export type ValueWriter = (out: ByteWriter, bytes: Buffer, start: number, end: number) => Loss | void;

/** The value is not of its field's type. */
export class Misfit extends Error {}

const NOT_UNICODE: Loss = { change: "REPLACED", reason: "INVALID_UNICODE" };
const NOT_JSON: Loss = { change: "REPLACED", reason: "INVALID_JSON" };
const NOT_FINITE = /^"(NaN|-?Infinity)"$/;
const NUMBER = /^(-?)(\d+)(?:\.(\d+))?(?:[eE]([+-]?\d{1,4}))?$/;
const BASE64 = /^[\w+/-]*={0,2}$/;
const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/;
/** As many digits as PostgreSQL takes after a point. */
const LARGEST_SCALE = 16_383;
/** What Debezium gives as the length of a bit string that has no limit. */
const ANY_LENGTH = 2 ** 31 - 1;

/** Where the digits from `start` on end. */
function endOfDigits(bytes: Buffer, start: number, end: number): number {
  let at = start;
  while (at < end && isDigit(bytes[at])) at++;
  return at;
}

export function isInteger(bytes: Buffer, start: number, end: number): boolean {
  const first = bytes[start] === Char.Minus ? start + 1 : start;
  return first < end && endOfDigits(bytes, first, end) === end && (bytes[first] !== Char.Zero || end === start + 1);
}

/** The text of a string whose characters need no escapes, but for a slash that some writers give one. */
export function plainText(bytes: Buffer, start: number, end: number): string {
  if (bytes[start] !== Char.Quote) throw new Misfit();
  return bytes.toString("latin1", start + 1, end - 1).replaceAll("\\/", "/");
}

function binaryOf(bytes: Buffer, start: number, end: number): Buffer {
  const text = plainText(bytes, start, end);
  if (!BASE64.test(text)) throw new Misfit();
  return Buffer.from(text, "base64");
}

export const writeBoolean: ValueWriter = (out, bytes, start, end) => {
  if (!isJson(bytes, start, end) || bytes[start]! < 0x61 || bytes[start] === Char.OpenObject) throw new Misfit();
  out.byte(bytes[start]!);
};

export const writeInteger: ValueWriter = (out, bytes, start, end) => {
  if (!isInteger(bytes, start, end)) throw new Misfit();
  out.bytes(bytes, start, end);
};

export function isNotFinite(bytes: Buffer, start: number, end: number): boolean {
  return end - start <= '"-Infinity"'.length && NOT_FINITE.test(bytes.toString("latin1", start, end));
}

export const writeFloat: ValueWriter = (out, bytes, start, end) => {
  if (isDigit(bytes[end - 1]) && isJson(bytes, start, end)) out.bytes(bytes, start, end);
  else if (isNotFinite(bytes, start, end)) out.bytes(bytes, start + 1, end - 1);
  else throw new Misfit();
};

/** Any number, with every digit and no exponent. */
export const writeNumber: ValueWriter = (out, bytes, start, end) => {
  const point = endOfDigits(bytes, start + 1, end);
  const hasNoExponent = point === end || endOfDigits(bytes, point + 1, end) === end;
  if (bytes[start] === Char.Quote || (hasNoExponent && (point === end || bytes[point] === Char.Point)))
    return writeFloat(out, bytes, start, end);
  const [, sign, whole, fraction = "", exponent] = NUMBER.exec(bytes.toString("latin1", start, end)) ?? [];
  if (!exponent) throw new Misfit();
  writeScaled(out, BigInt(`${sign}${whole}${fraction}`), fraction.length - Number(exponent));
};

function writeScaled(out: ByteWriter, unscaled: bigint | number, scale: number): void {
  if (!(Math.abs(scale) <= LARGEST_SCALE)) throw new Misfit();
  if (unscaled < 0) out.byte(Char.Minus);
  const digits = String(unscaled < 0 ? -unscaled : unscaled).padStart(scale + 1, "0");
  if (scale > 0) out.text(`${digits.slice(0, -scale)}.${digits.slice(-scale)}`);
  else out.text(digits === "0" ? digits : digits + "0".repeat(-scale));
}

/** Kafka Connect's Decimal: the digits without their point, in big-endian two's complement. */
function writeUnscaled(out: ByteWriter, binary: Buffer, scale: number): void {
  const { length } = binary;
  if (length === 0) throw new Misfit();
  // Six bytes are always a safe integer.
  const unscaled =
    length <= 6 ? binary.readIntBE(0, length) : BigInt.asIntN(length * 8, BigInt(`0x${binary.toString("hex")}`));
  writeScaled(out, unscaled, scale);
}

/** The converter's `decimal.format` makes it bytes or a number. */
export function decimalWriter(scale: number): ValueWriter {
  return (out, bytes, start, end) =>
    bytes[start] === Char.Quote
      ? writeUnscaled(out, binaryOf(bytes, start, end), scale)
      : writeNumber(out, bytes, start, end);
}

const variable = new JsonObject();
const UNSCALED = variable.names.slotOf("value");

export const writeVariableScale: ValueWriter = (out, bytes, start, end) => {
  variable.read(bytes, start, end);
  if (!variable.holds(UNSCALED)) throw new Misfit();
  writeUnscaled(out, binaryOf(bytes, variable.start(UNSCALED), variable.end(UNSCALED)), Number(variable.text("scale")));
};

export const writeText: ValueWriter = (out, bytes, start, end) => {
  if (bytes[start] !== Char.Quote) throw new Misfit();
  return writeUnquoted(out, bytes, start, end) ? undefined : NOT_UNICODE;
};

export const writeAsJson: ValueWriter = (out, bytes, start, end) => {
  if (!isJson(bytes, start, end)) throw new Misfit();
  out.bytes(bytes, start, end);
};

/** A string that holds JSON. Any other stays a JSON string. */
export const writeHeldJson: ValueWriter = (out, bytes, start, end) => {
  const first = out.length;
  const loss = writeText(out, bytes, start, end);
  if (isJson(out.buffer, first, out.length)) return loss;
  out.length = first;
  writeAsJson(out, bytes, start, end);
  return NOT_JSON;
};

export const writeUuid: ValueWriter = (out, bytes, start, end) => {
  const text = plainText(bytes, start, end).toLowerCase();
  if (!UUID.test(text)) throw new Misfit();
  out.text(text);
};

export const writeBytes: ValueWriter = (out, bytes, start, end) => {
  out.text("\\x");
  out.text(binaryOf(bytes, start, end).toString("hex"));
};

/** Little-endian bytes, as zeros and ones. */
export function bitsWriter(length: number): ValueWriter {
  return (out, bytes, start, end) => {
    const bits = BigInt(`0x0${binaryOf(bytes, start, end).reverse().toString("hex")}`).toString(2);
    out.text(length < ANY_LENGTH ? bits.padStart(Math.min(length, 2 ** 24), "0") : bits);
  };
}

const item = new ByteWriter();
const NEEDS_QUOTES = /^$|^null$|[ \t\n\r\v\f"\\,{}]/i;

export function arrayWriter(writeItem: ValueWriter): ValueWriter {
  return (out, bytes, start, end) => {
    if (bytes[start] !== Char.OpenArray) throw new Misfit();
    const texts: string[] = [];
    let loss: Loss | undefined;
    forEachItem(bytes, start, end, (itemStart, itemEnd) => {
      item.length = 0;
      const lost = isNull(bytes, itemStart, itemEnd) ? null : writeItem(item, bytes, itemStart, itemEnd);
      if (lost) loss = { ...lost, change: "REPLACED" };
      const text = item.view().toString();
      if (lost === null || lost?.change === "NULLED") texts.push("NULL");
      else texts.push(NEEDS_QUOTES.test(text) ? `"${text.replace(/["\\]/g, "\\$&")}"` : text);
    });
    out.text(`{${texts.join()}}`);
    return loss;
  };
}
