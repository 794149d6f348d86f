import {
  Batch,
  COPY_BATCH_BYTES,
  type Column,
  type Commit,
  displayName,
  isCut,
  LARGE_BYTES,
  Op,
  type RowRange,
  rowTooLarge,
  type Table,
} from "@rowtide/core";
import { type Connection, quoteName, quoteTable, type ResponseReader } from "@rowtide/mysql";
import type { Charsets } from "./charsets.ts";
import { tableChanged } from "./errors.ts";
import { type Definition, definitionsOf } from "./layout.ts";
import { comparable, rangeConditions } from "./range.ts";
import { selectExpression } from "./types.ts";
import {
  addAsIs,
  addHex,
  type CellWriter,
  checkedJsonWriter,
  doubleText,
  floatText,
  textWriter,
  transcodedWriter,
} from "./values.ts";

const COM_QUERY = 0x03;
const NULL_VALUE = 0xfb;
const END_PACKET = 0xfe;
const ZERO = 0x30;
const POINT = 0x2e;
const UTC = Buffer.from("+00");
const NO_ZONE = Buffer.alloc(0);
/** MySQL fails a sort when one row's JSON outgrows this buffer, which it allocates only as far as it is used. */
const SORT_HINT = "/*+ SET_VAR(sort_buffer_size = 67108864) */";

function timeWriter(zone: Buffer): CellWriter {
  return (batch, source, start, end) => {
    let point = end - 1;
    while (point > start && source[point]! >= ZERO && source[point]! <= ZERO + 9) point--;
    let last = end;
    if (source[point] === POINT) {
      while (source[last - 1] === ZERO) last--;
      if (last === point + 1) last = point;
    }
    const at = batch.data.length;
    batch.data.bytes(source, start, last);
    batch.data.bytes(zone);
    batch.endCell(at);
  };
}

/** Turns what the server prints for `selectExpression` into the canonical form. */
function cellWriter({ column, field }: Definition): CellWriter {
  const { type } = column;
  switch (type.kind) {
    case "boolean":
      return (batch, source, start) => batch.addText(source[start] === ZERO ? "f" : "t");
    case "float": {
      const print = type.bits === 32 ? (value: number): string => floatText(Math.fround(value)) : doubleText;
      return (batch, source, start, end) => batch.addText(print(Number(source.toString("latin1", start, end))));
    }
    case "text":
      return textWriter(column.name);
    case "json":
      return field.charset ? checkedJsonWriter(column.name) : textWriter(column.name);
    case "bytes":
      return addHex;
    case "duration":
    case "timestamp":
      return timeWriter(NO_ZONE);
    case "timestamptz":
      return timeWriter(UTC);
    default:
      return addAsIs;
  }
}

/** Reads a result set of the text protocol straight into batches. */
class RowReader implements ResponseReader<Batch> {
  state: "filling" | "full" = "filling";
  private readonly table: Table;
  private readonly writers: readonly CellWriter[];
  private readonly commit: Commit;
  private batch: Batch;
  private pastColumns = false;

  constructor(table: Table, columns: readonly Column[], writers: readonly CellWriter[], commit: Commit) {
    this.table = table;
    this.writers = writers;
    this.commit = commit;
    this.batch = new Batch(columns);
  }

  accept(buffer: Buffer, start: number, end: number): boolean {
    // One such packet ends the columns' definitions, and another the rows. A row that starts alike is far longer.
    if (buffer[start] === END_PACKET && end - start < 9) {
      const last = this.pastColumns;
      this.pastColumns = true;
      return last;
    }
    if (!this.pastColumns) return false;
    const { batch } = this;
    batch.startRow(Op.Read, this.commit);
    let at = start;
    for (const write of this.writers) {
      let length = buffer[at++]!;
      if (length === NULL_VALUE) {
        batch.addNull();
        continue;
      }
      if (length > NULL_VALUE) {
        const size = length === 0xfc ? 2 : length === 0xfd ? 3 : 8;
        length = buffer.readUIntLE(at, Math.min(size, 6));
        at += size;
      }
      if (at + length > end) break;
      write(batch, buffer, at, at + length);
      at += length;
    }
    if (isCut(buffer, end - start))
      throw rowTooLarge(this.table, (name) => batch.textOf(batch.rowCount - 1, name) || null);
    if (batch.size >= COPY_BATCH_BYTES) this.state = "full";
    return false;
  }

  get holdsLargeRow(): boolean {
    return this.batch.size >= LARGE_BYTES;
  }

  take(): Batch {
    const { batch } = this;
    if (this.state === "full") this.batch = batch.successor();
    this.state = "filling";
    return batch;
  }
}

interface SelectedCell {
  readonly expression: string;
  readonly write: CellWriter;
}

/** Reads tables on a connection that is in a snapshot. */
export class Copier {
  private readonly connection: Connection;
  private readonly charsets: Charsets;
  private readonly commit: Commit;

  constructor(connection: Connection, charsets: Charsets, commit: Commit) {
    this.connection = connection;
    this.charsets = charsets;
    this.commit = commit;
  }

  rows(table: Table, columns: readonly Column[], range?: RowRange): AsyncGenerator<Batch> {
    if (!range) return this.select(table, columns, "");
    const definition = definitionOf(table, range.column);
    const where = rangeConditions((name) => definitionOf(table, name), range).join(" AND ") || "TRUE";
    const order = range.ordered ? `ORDER BY ${comparable(definition)}` : "";
    return this.select(table, columns, `WHERE ${where} ${order}`);
  }

  async valueAt(table: Table, range: RowRange, skip: number, from: "lowest" | "highest"): Promise<string | null> {
    const definition = definitionOf(table, range.column);
    const value = comparable(definition);
    const where = [`${value} IS NOT NULL`, ...rangeConditions((name) => definitionOf(table, name), range)].join(
      " AND ",
    );
    const clauses = `WHERE ${where} ORDER BY ${value} ${from === "lowest" ? "ASC" : "DESC"} LIMIT 1 OFFSET ${skip}`;
    let text: string | null = null;
    for await (const batch of this.select(table, [definition.column], clauses)) text = batch.text(0, 0)!;
    return text;
  }

  private async *select(table: Table, columns: readonly Column[], clauses: string): AsyncGenerator<Batch> {
    const byName = new Map(definitionsOf(table).map((definition) => [definition.column.name, definition]));
    const cells: SelectedCell[] = [];
    for (const { name } of columns) cells.push(await this.cellOf(byName.get(name)!, table.key.includes(name)));
    const list = cells.map(({ expression }) => expression).join(", ") || "1";
    const sql = `SELECT ${SORT_HINT} ${list} FROM ${quoteTable(table)} ${clauses}`;
    const command = Buffer.concat([Buffer.of(COM_QUERY), Buffer.from(sql)]);
    const reader = new RowReader(
      table,
      columns,
      cells.map(({ write }) => write),
      this.commit,
    );
    for await (const batch of this.connection.exchange(command, reader)) {
      if (batch.rowCount > 0) yield batch;
    }
  }

  /** A key in an older character set is read as its bytes, as the server's conversion could make two keys alike. */
  private async cellOf(definition: Definition, isKey: boolean): Promise<SelectedCell> {
    const { column, field } = definition;
    const write = cellWriter(definition);
    const transcoder = isKey && field.charset && !field.labels && (await this.charsets.transcoder(field.charset));
    if (!transcoder) return { expression: selectExpression(definition), write };
    return {
      expression: `CAST(${quoteName(column.name)} AS BINARY)`,
      write: transcodedWriter(column, transcoder, write, true),
    };
  }
}

function definitionOf(table: Table, name: string): Definition {
  const definition = definitionsOf(table).find(({ column }) => column.name === name);
  if (!definition) throw tableChanged(`${displayName(table)} has no column ${name}.`);
  return definition;
}
