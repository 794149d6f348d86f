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

/** The reason of a note on an absent cell that holds only if the table has no row to take the value from. */
export const NO_EARLIER_ROW = "NO_EARLIER_ROW";

const INITIAL_ROWS = 16;
const MOST_EXPECTED_BYTES = 8 * 1024 * 1024;

/** The size of a snapshot's batches: small enough to stay in the processor's cache. */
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
  /** Like the other arrays, it may be longer than `rowCount`. */
  commits: Commit[];
  /** By row, for the few rows that have any. */
  readonly fieldChanges = new Map<number, FieldChange[]>();
  /** All rows have the same values in the columns from this one on, as a copy's have in the change columns. */
  sharedFrom: number;
  private next = 0;

  /** A batch derived from another shares its `data`, so that no value is copied. */
  constructor(columns: readonly Column[], data = new ByteWriter(), expectedRows = INITIAL_ROWS) {
    const rows = Math.max(expectedRows, 1);
    this.columns = columns;
    this.width = columns.length;
    this.sharedFrom = columns.length;
    this.data = data;
    [this.cells, this.ops, this.ordinals] = this.roomFor(rows);
    this.commits = new Array(rows);
  }

  /** The memory that its rows take, for back-pressure. */
  get size(): number {
    return this.data.length + this.rowCount * (this.width * 8 + 17);
  }

  /** How much of `data` its rows reach over, if they lie there in order. The slices of a batch share all of it. */
  get valueBytes(): number {
    const { cells } = this;
    const count = this.rowCount * this.width * 2;
    let [first, last] = [0, count - 1];
    while (first < count && cells[first]! < 0) first++;
    while (last > first && cells[last]! < 0) last--;
    return first < last ? Math.max(cells[last]! - cells[first]!, 0) : 0;
  }

  /** An empty batch with room for as much as this one holds, and for the change columns' values. */
  successor(): Batch {
    const bytes = Math.min(this.data.length + (this.data.length >> 2), MOST_EXPECTED_BYTES);
    return new Batch(this.columns, new ByteWriter(bytes), this.rowCount + (this.rowCount >> 3));
  }

  /**
   * The same rows with other columns: some of its own, or NULL for a negative one, and then cells of `data` that all
   * rows share. No cell may be absent.
   */
  withColumns(columns: readonly Column[], own: Int32Array, shared: Int32Array): Batch {
    const { rowCount } = this;
    const batch = new Batch(columns, this.data, rowCount);
    const [stride, sourceStride] = [columns.length * 2, this.width * 2];
    const cells = batch.cells.subarray(0, rowCount * stride);
    cells.fill(NULL_CELL, 0, own.length * 2);
    cells.set(shared, own.length * 2);
    for (let filled = stride; filled < cells.length; filled *= 2) cells.copyWithin(filled, 0, filled);
    for (const [place, column] of own.entries()) {
      if (column >= 0) copyColumn(this.cells, column * 2, sourceStride, cells, place * 2, stride);
    }
    batch.ops.set(this.ops.subarray(0, rowCount));
    batch.ordinals.set(this.ordinals.subarray(0, rowCount));
    batch.commits = this.commits.slice(0, rowCount);
    batch.rowCount = rowCount;
    batch.sharedFrom = own.length;
    for (const [row, changes] of this.fieldChanges) batch.fieldChanges.set(row, changes);
    return batch;
  }

  /** Some of its rows, as a batch that shares their bytes. */
  slice(first: number, end: number): Batch {
    const part = new Batch(this.columns, this.data, end - first);
    for (let row = first; row < end; row++) part.addRow(this, row);
    return part;
  }

  startRow(op: Op, commit: Commit, ordinal = 0): void {
    if (this.rowCount === this.ops.length) this.grow();
    this.next = this.rowCount * this.width * 2;
    this.ops[this.rowCount] = op;
    this.ordinals[this.rowCount] = ordinal;
    this.commits[this.rowCount] = commit;
    this.rowCount++;
  }

  /** Starts a row that stands for a row of another batch, and keeps what is noted about it. */
  startRowFrom(source: Batch, row: number, op: Op): void {
    const changes = source.fieldChanges.size > 0 ? source.fieldChanges.get(row) : undefined;
    if (changes) this.fieldChanges.set(this.rowCount, changes);
    this.startRow(op, source.commits[row]!, source.ordinals[row]!);
  }

  /** Starts a row with all the cells of one in a batch that shares this one's `data`. */
  addRow(source: Batch, row: number, op = source.ops[row] as Op): void {
    this.startRowFrom(source, row, op);
    const from = source.cells;
    const to = this.cells;
    let next = this.next;
    for (let at = row * source.width * 2, end = at + source.width * 2; at < end; at += 2, next += 2) {
      to[next] = from[at]!;
      to[next + 1] = from[at + 1]!;
    }
    this.next = next;
  }

  /** Adds these columns' cells likewise. A negative column gives NULL, and `absent` stands in for an absent cell. */
  addCells(source: Batch, row: number, columns: Int32Array, absent: number): void {
    const from = source.cells;
    const to = this.cells;
    const first = row * source.width * 2;
    let next = this.next;
    for (let index = 0; index < columns.length; index++, next += 2) {
      const column = columns[index]!;
      const start = column < 0 ? NULL_CELL : from[first + column * 2]!;
      const mark = start === ABSENT_CELL ? absent : start;
      to[next] = mark;
      to[next + 1] = mark < 0 ? mark : from[first + column * 2 + 1]!;
    }
    this.next = next;
  }

  /** Adds a cell of a batch that shares this one's `data`. */
  addCell(source: Batch, row: number, column: number): void {
    const at = (row * source.width + column) * 2;
    this.addRange(source.cells[at]!, source.cells[at + 1]!);
  }

  /** Fills a row's absent cells from another row. Returns whether any is still absent. */
  inherit(row: number, from: number): boolean {
    const { cells } = this;
    const length = this.width * 2;
    const shift = (from - row) * length;
    let absent = false;
    for (let at = row * length, end = at + length; at < end; at += 2) {
      if (cells[at] !== ABSENT_CELL) continue;
      cells[at] = cells[at + shift]!;
      cells[at + 1] = cells[at + shift + 1]!;
      absent ||= cells[at] === ABSENT_CELL;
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

  private roomFor(rows: number): [cells: Int32Array, ops: Uint8Array, ordinals: Float64Array] {
    const [cellsAt, opsAt] = [rows * 8, rows * (this.width + 1) * 8];
    const memory = this.data.lease(opsAt + rows);
    return [
      new Int32Array(memory, cellsAt, rows * this.width * 2),
      new Uint8Array(memory, opsAt, rows),
      new Float64Array(memory, 0, rows),
    ];
  }

  private grow(): void {
    const { cells, ops, ordinals } = this;
    [this.cells, this.ops, this.ordinals] = this.roomFor(ops.length * 2);
    this.cells.set(cells);
    this.ops.set(ops);
    this.ordinals.set(ordinals);
  }
}

function copyColumn(
  from: Int32Array,
  first: number,
  step: number,
  to: Int32Array,
  place: number,
  stride: number,
): void {
  for (let at = first, next = place; next < to.length; at += step, next += stride) {
    to[next] = from[at]!;
    to[next + 1] = from[at + 1]!;
  }
}
