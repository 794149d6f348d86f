import { ByteWriter, type ColumnType, Escapes, isDigit } from "@rowtide/core";
import { type ArrayItem, parseArrayLiteral } from "./array-literal.ts";
import { type CellEncoder, copying, writeAsIs } from "./row-encoder.ts";

const QUOTE = 0x22;
/** A whole number of base64 groups. */
const HEX_SLICE = 6 * 1024;
const TRUE = ByteWriter.of("true");
const FALSE = ByteWriter.of("false");
const CONTROL_CHARACTERS = Array.from({ length: 0x20 }, (_, code) => String.fromCharCode(code));
const IN_STRING = new Escapes(
  Object.fromEntries([...CONTROL_CHARACTERS, '"', "\\"].map((raw) => [raw, JSON.stringify(raw).slice(1, -1)])),
);
/** In valid JSON a raw line end can only be white space, so a space can take its place. */
const writeOnOneLine = copying(new Escapes({ "\n": " ", "\r": " " }));
export const writeString = copying(IN_STRING, '"');

/** How a canonical value becomes JSON: numbers keep every digit, times are ISO 8601 and bytes are base64. */
export function jsonEncoder(type: ColumnType): CellEncoder {
  switch (type.kind) {
    case "boolean":
      return (out, data, start) => out.range(data.buffer[start] === 0x74 ? TRUE : FALSE);
    case "integer":
      return writeAsIs;
    case "decimal":
    case "float":
      return writeNumber;
    case "json":
      return writeOnOneLine;
    case "bytes":
      return base64Encoder(QUOTE);
    case "date":
    case "timestamp":
    case "timestamptz":
      return timeEncoder(type.kind);
    case "array":
      return arrayEncoder(jsonEncoder(type.element));
    default:
      return writeString;
  }
}

/** JSON has no NaN or Infinity, so those become strings. */
function writeNumber(out: ByteWriter, data: ByteWriter, start: number, end: number): void {
  if (isDigit(data.buffer[end - 1])) out.range(data, start, end);
  else writeString(out, data, start, end);
}

/** One for all slices, which would otherwise pile up to the size of the value. */
const decoded = Buffer.allocUnsafe(HEX_SLICE / 2);

/** In slices, since each takes several times its size on the way. */
export function base64Encoder(quote: number): CellEncoder {
  return (out, data, start, end) => {
    out.byte(quote);
    for (let at = start + 2; at < end; at += HEX_SLICE) {
      const hex = data.buffer.toString("latin1", at, Math.min(at + HEX_SLICE, end));
      out.text(decoded.toString("base64", 0, decoded.write(hex, "hex")));
    }
    out.byte(quote);
  };
}

function timeEncoder(kind: "date" | "timestamp" | "timestamptz"): CellEncoder {
  const zoneLength = kind === "timestamptz" ? "+00".length : 0;
  return (out, data, start, end) => {
    if (data.buffer[start + 4] !== 0x2d || !isDigit(data.buffer[end - 1])) {
      out.text(`"${unusualIsoTime(data.buffer.toString("latin1", start, end))}"`);
      return;
    }
    const opening = out.length;
    out.byte(QUOTE);
    out.range(data, start, end - zoneLength);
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

export function arrayEncoder(encode: CellEncoder): CellEncoder {
  const scratch = new ByteWriter();
  const write = (out: ByteWriter, item: ArrayItem): void => {
    if (item === null) {
      out.text("null");
    } else if (typeof item === "string") {
      scratch.length = 0;
      scratch.text(item);
      encode(out, scratch, 0, scratch.length);
    } else {
      out.text("[");
      for (const [index, child] of item.entries()) {
        if (index > 0) out.text(",");
        write(out, child);
      }
      out.text("]");
    }
  };
  return (out, data, start, end) => {
    const items = parseArrayLiteral(data.buffer.toString("utf8", start, end));
    // A JSON array cannot say where its indexes start, so such a value stays its exact text.
    if (items) write(out, items);
    else writeString(out, data, start, end);
  };
}
