import { ByteWriter } from "./byte-writer.ts";
import type { Column } from "./table.ts";

export const Op = {
  /** A row of a snapshot. */
  Read: 0,
  Insert: 1,
  /** The old image of the `Update` in the next row. Without one, the update kept its key. */
  Before: 2,
  Update: 3,
  Delete: 4,
} as const;
export type Op = (typeof Op)[keyof typeof Op];

/** In place of a cell's start: SQL NULL. */
export const NULL_CELL = -1;
/** In place of a cell's start: the log left the value out, as it does for an unchanged TOAST value. */
export const ABSENT_CELL = -2;

/** A source transaction, or a snapshot. All its rows share the one object. */
export interface Commit {
  /** Microseconds since 1970. */
  readonly time: number;
  /** One canonical text for each of the source's `logColumns`. */
  readonly log: readonly string[];
  /** PostgreSQL's xid, or MySQL's GTID where it has one. */
  readonly transactionId?: string;
  /** The MySQL server on which it was first run. */
  readonly serverId?: number;
  /** The ordinal of the last change before it, from which its own count on. A snapshot has none. */
  readonly ordinalBefore?: number;
}

/** An entry of `_airbyte_meta.changes`: a value that is not simply what the log held. */
export interface FieldChange {
  readonly field: string;
  readonly change: "NULLED" | "REPLACED" | "READ_LATE" | "UNAVAILABLE";
  readonly reason: string;
  readonly original?: string;
  readonly originalEncoding?: "base64";
}

/** Whole tuples of PostgreSQL's binary COPY format, which one server can hand to another untouched. */
export interface BinaryRows {
  readonly bytes: Buffer;
  readonly rowCount: number;
  readonly commit: Commit;
}

const INITIAL_ROWS = 16;

/** The size of a snapshot's batches: small enough to stay in the processor's cache and be collected young. */
export const COPY_BATCH_BYTES = 512 * 1024;

/**
 * Rows of one table, as bytes and offsets. Cell (row, column) lies at `cells[(row * width + column) * 2]`: its
 * start in `data` (or NULL_CELL or ABSENT_CELL), followed by its end.
 *
 * To add a row, call `startRow`, then one of the `add…` methods or `endCell` for each column in order.
 */
export class Batch {
  readonly columns: readonly Column[];
  readonly width: number;
  readonly data: ByteWriter;
  rowCount = 0;
  cells: Int32Array;
  ops: Uint8Array;
  /** Each row's place in the log, across all tables of one read. */
  ordinals: Float64Array;
  readonly commits: Commit[] = [];
  /** By row, for the few rows that have any. */
  readonly fieldChanges = new Map<number, FieldChange[]>();
  private next = 0;

  /** A batch derived from another shares its `data`, so that no value is copied. */
  constructor(columns: readonly Column[], data = new ByteWriter(), expectedRows = INITIAL_ROWS) {
    const rows = Math.max(expectedRows, 1);
    this.columns = columns;
    this.width = columns.length;
    this.data = data;
    this.cells = new Int32Array(rows * this.width * 2);
    this.ops = new Uint8Array(rows);
    this.ordinals = new Float64Array(rows);
  }

  /** The memory that its rows take, for back-pressure. */
  get size(): number {
    return this.data.length + this.rowCount * (this.width * 8 + 17);
  }

  /** An empty batch with room for as much as this one holds, and for the change columns' values. */
  successor(): Batch {
    return new Batch(this.columns, new ByteWriter(COPY_BATCH_BYTES), this.rowCount + (this.rowCount >> 3));
  }

  startRow(op: Op, commit: Commit, ordinal = 0): void {
    if (this.rowCount === this.ops.length) this.grow();
    this.next = this.rowCount * this.width * 2;
    this.ops[this.rowCount] = op;
    this.ordinals[this.rowCount] = ordinal;
    this.commits.push(commit);
    this.rowCount++;
  }

  /** Starts a row that stands for a row of another batch, and keeps what is noted about it. */
  startRowFrom(source: Batch, row: number, op: Op): void {
    const changes = source.fieldChanges.size > 0 ? source.fieldChanges.get(row) : undefined;
    if (changes) this.fieldChanges.set(this.rowCount, changes);
    this.startRow(op, source.commits[row]!, source.ordinals[row]!);
  }

  /** Adds a cell of a batch that shares this one's `data`. */
  addCell(source: Batch, row: number, column: number): void {
    const at = (row * source.width + column) * 2;
    this.addRange(source.cells[at]!, source.cells[at + 1]!);
  }

  /** Fills a row's absent cells from another row. Returns whether any is still absent. */
  inherit(row: number, from: number): boolean {
    let absent = false;
    for (let column = 0; column < this.width; column++) {
      if (this.start(row, column) !== ABSENT_CELL) continue;
      this.setRange(row, column, this.start(from, column), this.end(from, column));
      absent ||= this.start(row, column) === ABSENT_CELL;
    }
    return absent;
  }

  /** Adds a cell whose bytes are already in `data`. */
  addRange(start: number, end: number): void {
    this.cells[this.next++] = start;
    this.cells[this.next++] = end;
  }

  /** Adds what was written to `data` since `start` as a cell. */
  endCell(start: number): void {
    this.addRange(start, this.data.length);
  }

  addNull(): void {
    this.addRange(NULL_CELL, NULL_CELL);
  }

  addAbsent(): void {
    this.addRange(ABSENT_CELL, ABSENT_CELL);
  }

  addBytes(source: Buffer, start: number, end: number): void {
    const at = this.data.length;
    this.data.bytes(source, start, end);
    this.endCell(at);
  }

  addText(value: string): void {
    const at = this.data.length;
    this.data.text(value);
    this.endCell(at);
  }

  start(row: number, column: number): number {
    return this.cells[(row * this.width + column) * 2]!;
  }

  end(row: number, column: number): number {
    return this.cells[(row * this.width + column) * 2 + 1]!;
  }

  setRange(row: number, column: number, start: number, end: number): void {
    const at = (row * this.width + column) * 2;
    this.cells[at] = start;
    this.cells[at + 1] = end;
  }

  setText(row: number, column: number, value: string | null): void {
    if (value === null) {
      this.setRange(row, column, NULL_CELL, NULL_CELL);
      return;
    }
    const at = this.data.length;
    this.data.text(value);
    this.setRange(row, column, at, this.data.length);
  }

  /** Decodes one cell, off the hot path: null for NULL, undefined where absent. */
  text(row: number, column: number): string | null | undefined {
    const start = this.start(row, column);
    if (start < 0) return start === NULL_CELL ? null : undefined;
    return this.data.buffer.toString("utf8", start, this.end(row, column));
  }

  /** The same by the column's name. A column that the batch lacks is absent. */
  textOf(row: number, name: string): string | null | undefined {
    const column = this.columns.findIndex((column) => column.name === name);
    return column < 0 ? undefined : this.text(row, column);
  }

  /** Whether two rows hold the same bytes in these columns. */
  sameCells(left: number, right: number, columns: readonly number[]): boolean {
    const bytes = this.data.buffer;
    for (const column of columns) {
      const a = this.start(left, column);
      const b = this.start(right, column);
      const length = this.end(left, column) - a;
      if (length !== this.end(right, column) - b || ((a < 0 || b < 0) && a !== b)) return false;
      for (let index = 0; index < length; index++) if (bytes[a + index] !== bytes[b + index]) return false;
    }
    return true;
  }

  noteChange(row: number, change: FieldChange): void {
    this.fieldChanges.set(row, [...(this.fieldChanges.get(row) ?? []), change]);
  }

  private grow(): void {
    const { cells, ops, ordinals } = this;
    this.cells = new Int32Array(cells.length * 2);
    this.ops = new Uint8Array(ops.length * 2);
    this.ordinals = new Float64Array(ordinals.length * 2);
    this.cells.set(cells);
    this.ops.set(ops);
    this.ordinals.set(ordinals);
  }
}
