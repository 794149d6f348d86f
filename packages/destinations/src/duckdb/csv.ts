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
import { parseInterval } from "../values/interval.ts";
import { base64Encoder, jsonEncoder } from "../values/json.ts";
import { type CellEncoder, copying, LineEncoder, writeAsIs } from "../values/row-encoder.ts";
import { isArrayAsText, typeName } from "./dialect.ts";

/** A character that values rarely hold, since each that has to be doubled costs both sides a copy. */
const QUOTE = "\x1f";
const LINE_FEED = 0x0a;
const CARRIAGE_RETURN = 0x0d;
const writeQuoted = copying(new Escapes({ [QUOTE]: QUOTE + QUOTE }), QUOTE);
const MIN_BUFFER_BYTES = 4 * 1024 * 1024;
/** DuckDB checks JSON by parsing it whole, in several times its size. The source has checked it already. */
const UNCHECKED_JSON_BYTES = 1024 * 1024;

/** A function that is there for its type alone: text under another name, which is cast to JSON without a check. */
export const TRUSTED_TEXT = `${INTERNAL_PREFIX}trusted_text`;

/** What DuckDB has to know of a file to read it. */
export interface CsvShape {
  bytes: number;
  longestLine: number;
  /** Whether a value holds a line end. */
  multiline: boolean;
}

/**
 * The rows as CSV, each without the cells that all share and followed by its `_airbyte_meta`, to be added to a file
 * whose `shape` is brought up to date. An empty field is NULL, and a pair of quotes the empty text.
 */
export function encodeCsv(batch: Batch, shape: CsvShape): ByteWriter {
  const cells = batch.columns
    .slice(0, batch.sharedFrom)
    .map(({ type }, column) => ({ column, label: column > 0 ? "," : "", encode: csvEncoder(type) }));
  const encoder = new LineEncoder(batch, { cells, nullText: "", ending: (meta) => `,${meta ? quoted(meta) : ""}\n` });
  const out = new ByteWriter(encoder.bytes(cells.length * 3 + (batch.sharedFrom < batch.width ? 0 : 64)));
  for (let row = 0; row < batch.rowCount; row++) {
    const lineStart = out.length;
    encoder.write(out, row);
    shape.longestLine = Math.max(shape.longestLine, out.length - lineStart);
    if (!encoder.own.metEscapes || shape.multiline) continue;
    const line = out.buffer.subarray(lineStart, out.length - 1);
    shape.multiline = line.includes(LINE_FEED) || line.includes(CARRIAGE_RETURN);
    encoder.own.metEscapes = false;
  }
  shape.bytes += out.length;
  return out;
}

/** The expressions for the cells that a batch's rows share. */
export function sharedValues(batch: Batch): string[] {
  return batch.columns.slice(batch.sharedFrom).map(({ type }, index) => {
    const text = batch.text(0, batch.sharedFrom + index);
    return `${typeof text === "string" ? quoteText(text) : "NULL"}::${typeName(type)}`;
  });
}

/** A query for the typed rows of such a file, with the `constants` between their cells and `_airbyte_meta`. */
export function readCsv(
  path: string,
  columns: readonly Column[],
  shape: CsvShape,
  constants: readonly string[],
): string {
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
  return `SELECT ${[...values, ...constants].join(", ")}, meta
    FROM read_csv(${quoteText(pattern)}, auto_detect = false, header = false, hive_partitioning = false,
      delim = ',', quote = '${QUOTE}', escape = '${QUOTE}', new_line = '\\n', allow_quoted_nulls = false, parallel = ${parallel},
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
      return base64Encoder(QUOTE.charCodeAt(0));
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
      return writeAsIs;
  }
}

/** A list travels as a JSON array of texts, which leaves no doubt about quotes, NULL or spaces. */
function listEncoder(element: ScalarType): CellEncoder {
  return (out, data, start, end) => {
    const items = parseArrayLiteral(data.buffer.toString("utf8", start, end)) as (string | null)[];
    out.text(quoted(JSON.stringify(items.map((item) => item && respell(item, element)))));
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

/** A canonical value as DuckDB spells it. */
function respell(value: string, { kind }: ScalarType): string {
  if (kind === "date" || kind.startsWith("timestamp")) return value.replace(/^(\S+)(.*) BC$/, "$1 (BC)$2");
  if (kind === "bytes") return Buffer.from(value.slice(2), "hex").toString("base64");
  if (kind !== "interval") return value;
  const { months, days, microseconds } = parseInterval(value)!;
  // In two parts, since DuckDB reads the digits before their sign and so overflows on the lowest number.
  const time = `${microseconds / 1_000_000n} seconds ${microseconds % 1_000_000n} microseconds`;
  return `${months} months ${days} days ${time}`;
}

/** JSON has no control characters. */
function quoted(json: string): string {
  return QUOTE + json + QUOTE;
}
