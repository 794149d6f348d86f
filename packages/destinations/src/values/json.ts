import type { ByteWriter, ColumnType, ScalarType } from "@rowtide/core";
import { type ArrayItem, parseArrayLiteral } from "./array-literal.ts";

/** Writes one cell, given as a range of `bytes`. */
export type CellEncoder = (out: ByteWriter, bytes: Buffer, start: number, end: number) => void;

const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const SPACE = 0x20;
const TRUE = Buffer.from("true");
const FALSE = Buffer.from("false");
const ESCAPES = Array.from({ length: BACKSLASH + 1 }, (_, byte) =>
  Buffer.from(JSON.stringify(String.fromCharCode(byte)).slice(1, -1)),
);

/** How a canonical value becomes JSON: numbers keep every digit, times are ISO 8601 and bytes are base64. */
export function jsonEncoder(type: ColumnType): CellEncoder {
  switch (type.kind) {
    case "boolean":
      return (out, bytes, start) => out.bytes(bytes[start] === 0x74 ? TRUE : FALSE);
    case "integer":
    case "decimal":
    case "float":
      return writeNumber;
    case "json":
      return writeJson;
    case "bytes":
      return (out, bytes, start, end) =>
        out.text(`"${Buffer.from(bytes.toString("latin1", start + 2, end), "hex").toString("base64")}"`);
    case "date":
    case "timestamp":
    case "timestamptz":
      return timeEncoder(type.kind);
    case "array":
      return arrayEncoder(type.element);
    default:
      return writeString;
  }
}

function isDigit(byte: number | undefined): boolean {
  return byte !== undefined && byte >= 0x30 && byte <= 0x39;
}

/** JSON has no NaN or Infinity, so those become strings. */
function writeNumber(out: ByteWriter, bytes: Buffer, start: number, end: number): void {
  if (isDigit(bytes[end - 1])) out.bytes(bytes, start, end);
  else writeString(out, bytes, start, end);
}

function writeString(out: ByteWriter, bytes: Buffer, start: number, end: number): void {
  let target = out.reserve(end - start + 2);
  let at = out.length;
  target[at++] = QUOTE;
  for (let index = start; index < end; index++) {
    const byte = bytes[index]!;
    if (byte > BACKSLASH || (byte >= SPACE && byte !== QUOTE && byte !== BACKSLASH)) {
      target[at++] = byte;
      continue;
    }
    out.length = at;
    out.bytes(ESCAPES[byte]!);
    target = out.reserve(end - index);
    at = out.length;
  }
  target[at++] = QUOTE;
  out.length = at;
}

/** In valid JSON a raw line end can only be white space, so a space can take its place. */
function writeJson(out: ByteWriter, bytes: Buffer, start: number, end: number): void {
  const target = out.reserve(end - start);
  let at = out.length;
  for (let index = start; index < end; index++) {
    const byte = bytes[index]!;
    target[at++] = byte === 0x0a || byte === 0x0d ? SPACE : byte;
  }
  out.length = at;
}

function timeEncoder(kind: "date" | "timestamp" | "timestamptz"): CellEncoder {
  const zoneLength = kind === "timestamptz" ? "+00".length : 0;
  return (out, bytes, start, end) => {
    if (bytes[start + 4] !== 0x2d || !isDigit(bytes[end - 1])) {
      out.text(`"${unusualIsoTime(bytes.toString("latin1", start, end))}"`);
      return;
    }
    const opening = out.length;
    out.byte(QUOTE);
    out.bytes(bytes, start, end - zoneLength);
    if (kind !== "date") out.buffer[opening + 1 + "2024-03-10".length] = 0x54;
    if (zoneLength > 0) out.byte(0x5a);
    out.byte(QUOTE);
  };
}

/** ISO 8601 signs years outside 0000 to 9999, and calls 1 BC the year 0. Six digits are what JavaScript reads. */
function unusualIsoTime(text: string): string {
  const match = /^(\d+)(-.*?)( BC)?$/.exec(text);
  if (!match) return text;
  const year = match[3] ? 1 - Number(match[1]) : Number(match[1]);
  const digits = year === 0 ? "0000" : `${year < 0 ? "-" : "+"}${String(Math.abs(year)).padStart(6, "0")}`;
  return digits + match[2]!.replace(" ", "T").replace("+00", "Z");
}

function arrayEncoder(element: ScalarType): CellEncoder {
  const encode = jsonEncoder(element);
  const write = (out: ByteWriter, item: ArrayItem): void => {
    if (item === null) {
      out.text("null");
    } else if (typeof item === "string") {
      const bytes = Buffer.from(item);
      encode(out, bytes, 0, bytes.length);
    } else {
      out.text("[");
      for (const [index, child] of item.entries()) {
        if (index > 0) out.text(",");
        write(out, child);
      }
      out.text("]");
    }
  };
  return (out, bytes, start, end) => {
    const items = parseArrayLiteral(bytes.toString("utf8", start, end));
    // A JSON array cannot say where its indexes start, so such a value stays its exact text.
    if (items) write(out, items);
    else writeString(out, bytes, start, end);
  };
}
