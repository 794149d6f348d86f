import type { Batch } from "@rowtide/core";
import { damagedBinlog } from "../errors.ts";
import type { CellWriter } from "../values.ts";
import { type BinlogEvent, Cursor, inflate } from "./events.ts";
import type { StoredColumn } from "./table-map.ts";

export interface RowsFormat {
  readonly action: "insert" | "update" | "delete";
  readonly hasExtraHeader: boolean;
  readonly compressed: boolean;
  /** Its JSON values may be lists of edits. */
  readonly partialJson: boolean;
}

/** By event type. */
export const ROWS_FORMATS: ReadonlyMap<number, RowsFormat> = new Map<number, RowsFormat>([
  ...[23, 30, 166, 169].flatMap((first) =>
    (["insert", "update", "delete"] as const).map((action, index): [number, RowsFormat] => [
      first + index,
      { action, hasExtraHeader: first === 30 || first === 169, compressed: first >= 166, partialJson: false },
    ]),
  ),
  [39, { action: "update", hasExtraHeader: true, compressed: false, partialJson: true }],
]);

const NO_FOREIGN_KEY_CHECKS = 0x02;

/** Which columns the rows of an event hold. */
export interface Image {
  /** Null when they hold all. */
  readonly included: readonly boolean[] | null;
  /** The bytes of the bitmap of NULLs that starts each row. */
  readonly nullBytes: number;
}

function hasBit(buffer: Buffer, bitmap: number, index: number): boolean {
  return (buffer[bitmap + (index >> 3)]! & (1 << (index & 7))) !== 0;
}

function readImage(cursor: Cursor, width: number): Image {
  const bitmap = cursor.skip((width + 7) >> 3);
  let count = 0;
  for (let index = 0; index < width; index++) if (hasBit(cursor.buffer, bitmap, index)) count++;
  const included = count === width ? null : Array.from({ length: width }, (_, at) => hasBit(cursor.buffer, bitmap, at));
  return { included, nullBytes: (count + 7) >> 3 };
}

export function checksForeignKeys(event: BinlogEvent): boolean {
  return (event.buffer[event.body + 6]! & NO_FOREIGN_KEY_CHECKS) === 0;
}

/** Reads the rows of one event in turn. An update is a row of `first`, then one of `second`. */
export class RowsReader {
  readonly first: Image;
  readonly second: Image;
  private readonly columns: readonly StoredColumn[];
  private readonly buffer: Buffer;
  private readonly end: number;
  private at: number;

  constructor(event: BinlogEvent, format: RowsFormat, columns: readonly StoredColumn[]) {
    const cursor = new Cursor(event.buffer, event.body + 8);
    if (format.hasExtraHeader) cursor.skip(event.buffer.readUInt16LE(cursor.at));
    const width = cursor.packedInteger();
    if (width !== columns.length) throw damagedBinlog(`the rows before ${event.file}:${event.offset} fit no table`);
    this.columns = columns;
    this.first = readImage(cursor, width);
    this.second = format.action === "update" ? readImage(cursor, width) : this.first;
    this.buffer = format.compressed ? inflate(event.buffer, cursor.at, event.end) : event.buffer;
    this.at = format.compressed ? 0 : cursor.at;
    this.end = format.compressed ? this.buffer.length : event.end;
  }

  get done(): boolean {
    if (this.at > this.end) throw damagedBinlog("a row runs past the end of its event");
    return this.at === this.end;
  }

  /** Adds a cell for each writer. The columns after those are the server's hidden ones, behind some indexes. */
  decode({ included, nullBytes }: Image, writers: readonly CellWriter[], batch: Batch): void {
    const { buffer, columns } = this;
    const nulls = this.at;
    this.at += nullBytes;
    for (let index = 0, held = 0; index < columns.length; index++) {
      const write = writers[index];
      if (included && !included[index]) {
        if (write) batch.addAbsent();
      } else if (hasBit(buffer, nulls, held++)) {
        if (write) batch.addNull();
      } else {
        const start = this.stepOver(columns[index]!);
        write?.(batch, buffer, start, this.at);
      }
    }
  }

  /** The stored bytes of some columns: null for NULL, undefined where the row leaves one out. */
  pick({ included, nullBytes }: Image, places: readonly number[]): (string | null | undefined)[] {
    const { buffer } = this;
    const nulls = this.at;
    const values: (string | null | undefined)[] = places.map(() => undefined);
    let held = 0;
    this.at += nullBytes;
    this.columns.forEach((column, index) => {
      if (included && !included[index]) return;
      const start = hasBit(buffer, nulls, held++) ? null : this.stepOver(column);
      const place = places.indexOf(index);
      if (place >= 0) values[place] = start === null ? null : buffer.toString("latin1", start, this.at);
    });
    return values;
  }

  /** Returns where the value starts. */
  private stepOver({ prefix, size }: StoredColumn): number {
    const start = this.at + prefix;
    this.at = start + (prefix === 0 ? size : this.buffer.readUIntLE(this.at, prefix));
    return start;
  }
}
