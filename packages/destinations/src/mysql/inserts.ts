import { type Batch, ByteWriter, type Column, Escapes, quoteText, RowtideError } from "@rowtide/core";
import type { Load } from "../sql/session.ts";
import { columnList } from "../sql/table-statements.ts";
import { metaOf } from "../values/limits.ts";
import type { CellEncoder } from "../values/row-encoder.ts";
import { isNumber } from "./types.ts";

const QUOTE = 0x27;
const COMMA = 0x2c;
const NULL = ByteWriter.of("NULL");
const IN_QUOTES = new Escapes({ "'": "''" });
const UTC_SUFFIX_BYTES = "+00".length;
const HEX_PREFIX_BYTES = "\\x".length;
/** More than the punctuation around a value, or the name of a variable in its place. */
const BYTES_AROUND_VALUE = 48;

export interface PacketLimits {
  /** The server's max_allowed_packet, which no value can exceed. */
  readonly value: number;
  readonly statement: number;
}

/** The rows as INSERT statements. LOAD DATA LOCAL is off in MySQL 8, and turns errors into warnings. */
export function* insertStatements(load: Load, limits: PacketLimits): Iterable<Buffer> {
  const { batch } = load;
  const { data, width } = batch;
  const encoders = batch.columns.map(encoderOf);
  const head = `INSERT INTO ${load.table} (${load.storedAs ?? columnList(batch.columns)}) VALUES `;
  const time = quoteText(load.extractedAt.slice(0, -UTC_SUFFIX_BYTES));
  const plainEnd = ByteWriter.of(`${time},NULL)`);
  const room = limits.statement - Buffer.byteLength(head);
  let out: ByteWriter | null = null;
  for (let row = 0; row < batch.rowCount; row++) {
    const meta = metaOf(batch, row);
    let most = (width + 2) * BYTES_AROUND_VALUE + 3 * (meta?.length ?? 0);
    for (let column = 0; column < width; column++) most += 2 * (batch.end(row, column) - batch.start(row, column));
    if (out && out.length + most > room) {
      yield out.view();
      out = null;
    }
    if (most > room) {
      yield* insertLargeRow(batch, row, { head, time, room }, limits);
      continue;
    }
    if (out) out.byte(COMMA);
    else {
      out = new ByteWriter(Math.min(room, head.length + data.length + batch.rowCount * (width * 4 + 96)));
      out.text(head);
    }
    out.byte(0x28);
    for (let column = 0; column < width; column++) {
      const start = batch.start(row, column);
      if (start < 0) out.range(NULL);
      else encoders[column]!(out, data, start, batch.end(row, column));
      out.byte(COMMA);
    }
    if (meta) out.text(`${time},${quoteText(meta)})`);
    else out.range(plainEnd);
  }
  if (out) yield out.view();
}

/** A row that no statement has room for. Its long values are first gathered in variables, piece by piece. */
function* insertLargeRow(
  batch: Batch,
  row: number,
  { head, time, room }: { head: string; time: string; room: number },
  limits: PacketLimits,
): Iterable<Buffer> {
  const out = ByteWriter.of(`${head}(`);
  const variables: string[] = [];
  function* gather(field: string, value: Buffer, isHex: boolean): Iterable<Buffer> {
    const size = isHex ? value.length / 2 : value.length;
    if (size > limits.value) throw valueTooLarge(field, size, limits.value);
    const variable = `@rowtide_${variables.length}`;
    const piece = 2 * Math.floor(room / 5);
    for (let at = 0; at < value.length; at += piece) {
      const hex = value.toString(isHex ? "latin1" : "hex", at, at + piece);
      yield Buffer.from(`SET ${variable} = concat(${at === 0 ? "_binary ''" : variable}, x'${hex}')`, "latin1");
    }
    variables.push(variable);
    out.text(variable);
  }
  const longest = Math.max(room / (batch.width + 2) / 2 - BYTES_AROUND_VALUE, BYTES_AROUND_VALUE);
  for (const [index, column] of batch.columns.entries()) {
    const [start, end, isHex] = [batch.start(row, index), batch.end(row, index), column.type.kind === "bytes"];
    if (start < 0) out.range(NULL);
    else if (end - start <= longest) encoderOf(column)(out, batch.data, start, end);
    else yield* gather(column.name, batch.data.buffer.subarray(start + (isHex ? HEX_PREFIX_BYTES : 0), end), isHex);
    out.byte(COMMA);
  }
  out.text(`${time},`);
  const meta = metaOf(batch, row);
  if (meta) yield* gather("the row's notes", Buffer.from(meta), false);
  else out.range(NULL);
  out.text(")");
  yield out.view();
  if (variables.length > 0) yield Buffer.from(`SET ${variables.map((name) => `${name} = NULL`).join(", ")}`);
}

function valueTooLarge(field: string, size: number, limit: number): RowtideError {
  const needed = 2 ** Math.ceil(Math.log2(size + 1));
  return new RowtideError(
    "VALUE_TOO_LARGE",
    `A value of ${field} has ${size} bytes, and the destination's max_allowed_packet is ${limit}.`,
    { hint: `Run there, and keep it in the server's configuration: SET GLOBAL max_allowed_packet = ${needed};` },
  );
}

function encoderOf(column: Column): CellEncoder {
  if (isNumber(column)) return (out, data, start, end) => out.range(data, start, end);
  switch (column.type.kind) {
    case "boolean":
      return (out, data, start) => out.byte(data.buffer[start] === 0x74 ? 0x31 : 0x30);
    case "bytes":
      return (out, data, start, end) => {
        out.byte(0x78);
        writeQuoted(out, data, start + HEX_PREFIX_BYTES, end);
      };
    case "timestamptz":
      return (out, data, start, end) => writeQuoted(out, data, start, end - UTC_SUFFIX_BYTES);
    default:
      return writeQuoted;
  }
}

function writeQuoted(out: ByteWriter, data: ByteWriter, start: number, end: number): void {
  out.byte(QUOTE);
  out.escaped(data, start, end, IN_QUOTES);
  out.byte(QUOTE);
}
