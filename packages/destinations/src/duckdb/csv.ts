import {
  type Batch,
  ByteWriter,
  type Column,
  type ColumnType,
  Escapes,
  INTERNAL_PREFIX,
  quoteText,
  type ScalarType,
} from "@rowtide/core";
import { parseArrayLiteral } from "../values/array-literal.ts";
import { type CellEncoder, jsonEncoder } from "../values/json.ts";
import { metaOf } from "../values/limits.ts";
import { isArrayAsText, typeName } from "./dialect.ts";

const QUOTE = 0x22;
const COMMA = 0x2c;
const LINE_FEED = 0x0a;
const CARRIAGE_RETURN = 0x0d;
const IN_QUOTES = new Escapes({ '"': '""' });
const MIN_BUFFER_BYTES = 4 * 1024 * 1024;
/** DuckDB checks JSON by parsing it whole, in several times its size. The source has checked it already. */
const UNCHECKED_JSON_BYTES = 1024 * 1024;

/** A function that is there for its type alone: text under another name, which is cast to JSON without a check. */
export const TRUSTED_TEXT = `${INTERNAL_PREFIX}trusted_text`;

/** What DuckDB has to know of a file to read it. */
export interface CsvShape {
  longestLine: number;
  /** Whether a value holds a line end. */
  multiline: boolean;
}

/**
 * The rows as CSV, each followed by its `_airbyte_meta`, to be added to a file whose `shape` is brought up to date.
 * An empty field is NULL and `""` is the empty text.
 */
export function encodeCsv(batch: Batch, shape: CsvShape): Buffer[] {
  const encoders = batch.columns.map(({ type }) => csvEncoder(type));
  const out = new ByteWriter(batch.data.length + batch.rowCount * (batch.width * 3 + 64));
  for (let row = 0; row < batch.rowCount; row++) {
    const lineStart = out.length;
    for (let column = 0; column < batch.width; column++) {
      const start = batch.start(row, column);
      if (start >= 0) encoders[column]!(out, batch.data, start, batch.end(row, column));
      out.byte(COMMA);
    }
    const meta = metaOf(batch, row);
    if (meta) writeText(out, meta);
    out.byte(LINE_FEED);
    shape.longestLine = Math.max(shape.longestLine, out.length - lineStart);
    shape.multiline ||= out.buffer.indexOf(LINE_FEED, lineStart) < out.length - 1;
  }
  shape.multiline ||= out.view().includes(CARRIAGE_RETURN);
  return out.pieces();
}

/** A query for the typed rows of such a file, with `_airbyte_extracted_at` before `_airbyte_meta`. */
export function readCsv(path: string, columns: readonly Column[], shape: CsvShape, extractedAt: string): string {
  const { longestLine, multiline } = shape;
  const fields = columns.map(({ type }, index) => `c${index}: '${isReadAsText(type) ? "VARCHAR" : typeName(type)}'`);
  const values = columns.map(({ type }, index) => {
    const isTrusted = type.kind === "json" && longestLine >= UNCHECKED_JSON_BYTES;
    const field = isTrusted ? `cast_to_type(c${index}, ${TRUSTED_TEXT}())` : `c${index}`;
    return isReadAsText(type) ? convert(field, type) : field;
  });
  const bufferBytes = Math.max(MIN_BUFFER_BYTES, longestLine + 2);
  // The path is a pattern to DuckDB, in which brackets make a wildcard plain.
  const pattern = path.replace(/[[*?]/g, "[$&]");
  // Parallel readers guess where rows start, and can take a line within a value for one. They also lose rows that nearly
  // fill a buffer.
  const parallel = !multiline && longestLine < bufferBytes / 4;
  return `SELECT ${values.join(", ")}, ${quoteText(extractedAt)}::TIMESTAMPTZ, meta
    FROM read_csv(${quoteText(pattern)}, auto_detect = false, header = false, hive_partitioning = false,
      delim = ',', quote = '"', escape = '"', new_line = '\\n', allow_quoted_nulls = false, parallel = ${parallel},
      max_line_size = ${longestLine + 1}, buffer_size = ${bufferBytes}, columns = {${fields.join(", ")}, meta: 'VARCHAR'})`;
}

function isReadAsText({ kind }: ColumnType): boolean {
  return kind === "bytes" || kind === "array" || kind === "json";
}

function convert(field: string, type: ColumnType): string {
  if (type.kind === "bytes") return `from_base64(${field})`;
  if (type.kind !== "array" || type.dimensions > 1) return `CAST(${field} AS ${typeName(type)})`;
  return `list_transform(from_json(${field}, '["VARCHAR"]'), lambda item: ${convert("item", type.element)})`;
}

function csvEncoder(type: ColumnType): CellEncoder {
  switch (type.kind) {
    case "text":
    case "json":
      return writeQuoted;
    case "bytes":
      // As quoted base64, which takes a third less of DuckDB's memory than hex.
      return jsonEncoder(type);
    case "date":
    case "timestamp":
    case "timestamptz":
      return (out, data, start, end) => {
        if (data.buffer[end - 1] === 0x43) out.text(respell(data.buffer.toString("latin1", start, end), type));
        else out.range(data, start, end);
      };
    case "interval":
      return (out, data, start, end) => out.text(respell(data.buffer.toString("latin1", start, end), type));
    case "array":
      if (isArrayAsText(type)) return writeQuoted;
      return type.dimensions > 1 ? nestedArrayEncoder(type) : listEncoder(type.element);
    default:
      return (out, data, start, end) => out.range(data, start, end);
  }
}

/** A list travels as a JSON array of texts, which leaves no doubt about quotes, NULL or spaces. */
function listEncoder(element: ScalarType): CellEncoder {
  return (out, data, start, end) => {
    const items = parseArrayLiteral(data.buffer.toString("utf8", start, end)) as (string | null)[];
    writeText(out, JSON.stringify(items.map((item) => item && respell(item, element))));
  };
}

function nestedArrayEncoder(type: ColumnType): CellEncoder {
  const encode = jsonEncoder(type);
  const json = new ByteWriter();
  return (out, data, start, end) => {
    json.length = 0;
    encode(json, data, start, end);
    writeQuoted(out, json, 0, json.length);
  };
}

const ISO_INTERVAL =
  /^P(?:(-?\d+)Y)?(?:(-?\d+)M)?(?:(-?\d+)D)?(?:T(?:(-?\d+)H)?(?:(-?\d+)M)?(?:(-?)(\d+)(?:\.(\d+))?S)?)?$/;

/** A canonical value as DuckDB spells it. */
function respell(value: string, { kind }: ScalarType): string {
  if (kind === "date" || kind.startsWith("timestamp")) return value.replace(/^(\S+)(.*) BC$/, "$1 (BC)$2");
  if (kind === "bytes") return Buffer.from(value.slice(2), "hex").toString("base64");
  if (kind !== "interval") return value;
  const [, years = 0, months = 0, days = 0, hours = 0, minutes = 0, sign = "", seconds = 0, fraction = ""] =
    ISO_INTERVAL.exec(value)!;
  const microseconds =
    (BigInt(hours) * 60n + BigInt(minutes)) * 60_000_000n + BigInt(`${sign}${seconds}${fraction.padEnd(6, "0")}`);
  // In two parts, since DuckDB reads the digits before their sign and so overflows on the lowest number.
  const time = `${microseconds / 1_000_000n} seconds ${microseconds % 1_000_000n} microseconds`;
  return `${Number(years) * 12 + Number(months)} months ${days} days ${time}`;
}

function writeText(out: ByteWriter, text: string): void {
  out.text(`"${text.replaceAll('"', '""')}"`);
}

function writeQuoted(out: ByteWriter, data: ByteWriter, start: number, end: number): void {
  out.byte(QUOTE);
  out.escaped(data, start, end, IN_QUOTES);
  out.byte(QUOTE);
}
