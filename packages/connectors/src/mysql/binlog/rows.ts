import { ABSENT_CELL, type Batch, ByteWriter, isCut, LARGE_BYTES, NULL_CELL } from "@rowtide/core";
import type { CellWriter } from "@rowtide/mysql";
import { textWriter } from "../../texts.ts";
import { damagedBinlog } from "../errors.ts";
import { type BinlogEvent, Cursor, cutShort, inflate } from "./events.ts";
import { writeEditedJson } from "./json-diff.ts";
import { Stored, type StoredColumn } from "./table-map.ts";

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
const HAS_JSON_EDITS = 0x01;

/** Which columns the rows of an event hold. */
export interface Image {
  /** Null when they hold all. */
  readonly included: readonly boolean[] | null;
  /** The bytes of the bitmap of NULLs that starts each row. */
  readonly nullBytes: number;
}

export function holds({ included }: Image, column: number): boolean {
  return included?.[column] ?? true;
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
  private buffer: Buffer;
  private end: number;
  private at: number;
  /** Where JSON values may be edits: by column, the document of the row before. */
  private readonly documents: Map<number, Buffer> | null;

  constructor(event: BinlogEvent, format: RowsFormat, columns: readonly StoredColumn[]) {
    const cursor = event.cursor(8);
    if (format.hasExtraHeader) cursor.skip(Math.max(cursor.integer(2) - 2, 0));
    const width = cursor.packedInteger();
    if (width !== columns.length) throw damagedBinlog(`the rows before ${event.file}:${event.offset} fit no table`);
    this.columns = columns;
    this.first = readImage(cursor, width);
    this.second = format.action === "update" ? readImage(cursor, width) : this.first;
    this.buffer = format.compressed ? inflate(cursor) : event.buffer;
    this.at = format.compressed ? 0 : cursor.at;
    this.end = format.compressed ? this.buffer.length : event.end;
    this.documents = format.partialJson ? new Map() : null;
    // Rows that take no bytes would never end.
    if (this.first.nullBytes + this.second.nullBytes === 0 && !this.done)
      throw damagedBinlog("its rows hold no columns");
  }

  /** Whether each JSON value that may be a list of edits comes with the document that they apply to. */
  get editsAreComplete(): boolean {
    const { documents, columns, first, second } = this;
    const lacksDocument = ({ type }: StoredColumn, index: number): boolean =>
      type === Stored.Json && !holds(first, index) && holds(second, index);
    return !documents || !columns.some(lacksDocument);
  }

  get isCut(): boolean {
    return isCut(this.buffer);
  }

  get isLarge(): boolean {
    return this.end - this.at >= LARGE_BYTES;
  }

  /** Keeps only what is still to be read, so that a large old row can be freed before the new one is decoded. */
  dropWhatWasRead(): void {
    if (this.at < LARGE_BYTES || this.documents) return;
    const rest = new ByteWriter(this.end - this.at);
    rest.bytes(this.buffer, this.at, this.end);
    [this.buffer, this.at, this.end] = [rest.buffer, 0, rest.length];
  }

  /** Whether the next update changes any of these columns. It is left to be read. */
  nextChanges(places: readonly number[]): boolean {
    const { at } = this;
    const changes = this.readChanges(places);
    this.at = at;
    return changes;
  }

  /** Steps over an update, and returns whether it changes any of these columns. */
  readChanges(places: readonly number[]): boolean {
    return this.differ(this.locate(this.first, places), this.locate(this.second, places));
  }

  /** Steps over the next update's old row if the new one has the same key, whose places ascend. See `areWhole`. */
  skipsOldRow(key: readonly number[]): boolean {
    const oldRow = this.at;
    const before = this.locate(this.first, key);
    const newRow = this.at;
    const isSame = !this.differ(before, this.locate(this.second, key, key.at(-1)! + 1));
    this.at = isSame ? newRow : oldRow;
    return isSame;
  }

  /** Whether every row has all columns, each with its value as it is. */
  get areWhole(): boolean {
    return !this.first.included && !this.second.included && !this.documents;
  }

  get done(): boolean {
    return this.at === this.end;
  }

  /** Adds a cell for each writer. The columns after those are the server's hidden ones, behind some indexes. */
  decode(image: Image, writers: readonly CellWriter[], batch: Batch): void {
    const { buffer, columns, documents } = this;
    const { included } = image;
    const edited = this.readEdited(image);
    const nulls = this.skip(image.nullBytes);
    for (let index = 0, held = 0; index < columns.length; index++) {
      const write = writers[index];
      if (included && !included[index]) {
        if (write) batch.addAbsent();
      } else if (hasBit(buffer, nulls, held++)) {
        if (write) batch.addNull();
      } else {
        const start = this.stepOver(columns[index]!);
        if (write && edited?.has(index)) this.addEdited(batch, index, start);
        else write?.(batch, buffer, start, this.at);
        if (documents && columns[index]!.type === Stored.Json) documents.set(index, buffer.subarray(start, this.at));
      }
    }
  }

  /** The stored bytes of some columns: null for NULL, undefined where the row leaves one out. */
  pick(image: Image, places: readonly number[]): (string | null | undefined)[] {
    const bounds = this.locate(image, places);
    return places.map((_, place) => {
      const start = bounds[2 * place]!;
      if (start < 0) return start === NULL_CELL ? null : undefined;
      return this.buffer.toString("latin1", start, bounds[2 * place + 1]);
    });
  }

  /** Steps over a row's first `count` columns. Gives the start and end of each of `places`, as a batch has them. */
  private locate(image: Image, places: readonly number[], count = this.columns.length): number[] {
    const { buffer, columns } = this;
    const { included } = image;
    this.readEdited(image);
    const nulls = this.skip(image.nullBytes);
    const bounds: number[] = [];
    for (let place = 0; place < places.length; place++) bounds.push(ABSENT_CELL, ABSENT_CELL);
    for (let index = 0, held = 0; index < count; index++) {
      if (included && !included[index]) continue;
      const start = hasBit(buffer, nulls, held++) ? NULL_CELL : this.stepOver(columns[index]!);
      for (let place = 0; place < places.length; place++) {
        if (places[place] !== index) continue;
        bounds[2 * place] = start;
        bounds[2 * place + 1] = start < 0 ? start : this.at;
      }
    }
    return bounds;
  }

  /** Whether the new row has a value that the old one has otherwise, or leaves out. */
  private differ(before: readonly number[], after: readonly number[]): boolean {
    const { buffer } = this;
    for (let place = 0; place < after.length; place += 2) {
      const [start, end, newStart] = [before[place]!, before[place + 1]!, after[place]!];
      if (newStart === ABSENT_CELL || newStart === start) continue;
      if (start < 0 || newStart < 0 || after[place + 1]! - newStart !== end - start) return true;
      for (let at = start; at < end; at++) if (buffer[at] !== buffer[at + newStart - start]) return true;
    }
    return false;
  }

  /** Reads what precedes the new row of a partial update: a bit for each JSON column, set if it holds edits. */
  private readEdited(image: Image): Set<number> | null {
    if (image === this.first) this.documents?.clear();
    if (!this.documents || image === this.first) return null;
    const cursor = new Cursor(this.buffer, this.at, this.end);
    const hasEdits = (cursor.packedInteger() & HAS_JSON_EDITS) !== 0;
    const places = this.columns.flatMap(({ type }, index) => (hasEdits && type === Stored.Json ? index : []));
    const bitmap = cursor.skip((places.length + 7) >> 3);
    this.at = cursor.at;
    return new Set(places.filter((_, nth) => hasBit(this.buffer, bitmap, nth)));
  }

  private addEdited(batch: Batch, column: number, start: number): void {
    const before = this.documents!.get(column);
    if (!before) throw damagedBinlog("a partial JSON update has no document");
    const text = new ByteWriter(before.length);
    writeEditedJson(text, before, this.buffer.subarray(start, this.at));
    textWriter(batch.columns[column]!.name)(batch, text.buffer, 0, text.length);
  }

  /** Returns where the value starts. */
  private stepOver({ prefix, size }: StoredColumn): number {
    return this.skip(prefix === 0 ? size : this.buffer.readUIntLE(this.skip(prefix), prefix));
  }

  private skip(size: number): number {
    this.at += size;
    if (this.at > this.end) throw cutShort();
    return this.at - size;
  }
}
