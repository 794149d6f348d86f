import { type AirbyteStream, holdsAt, RawJson } from "@rowtide/airbyte";
import {
  Batch,
  type Commit,
  DELETED_AT,
  displayName,
  type Log,
  nowInMicroseconds,
  Op,
  type PulledStream,
  UNDECLARED_FIELD,
  UPDATED_AT,
} from "@rowtide/core";
import { fieldsOf, HEARTBEAT, nestedKeysOf, WHOLE_RECORD } from "./catalog.ts";
import { type CellWriter, cellWriter, textAt } from "./cells.ts";
import type { Envelope } from "./envelope.ts";
import { microsecondsOf, readInstant } from "./values.ts";

const MOST_WARNINGS = 20;
const NO_COLUMN = -1;

/** What a name in a record's data stands for. */
interface Field {
  readonly quoted: Buffer;
  readonly name: string;
  readonly column: number;
  readonly isUndeclared: boolean;
}

/** Gathers one stream's records into batches. */
export class Rows {
  readonly stream: PulledStream;
  private readonly log: Log;
  private readonly writers: readonly CellWriter[];
  private readonly columnsByName: ReadonlyMap<string, number>;
  private readonly declared: ReadonlySet<string>;
  private readonly nestedKeys: readonly (readonly [column: number, path: readonly string[]])[];
  private readonly wholeRecord: number;
  private readonly takesDeletes: boolean;
  /** The fields of the last record, in its order, which the next one nearly always shares. */
  private readonly expected: Field[] = [];
  private readonly warned = new Set<string>();
  /** The start and end of each column's value in the line. */
  private readonly ranges: Int32Array;
  private commit: Commit = { time: nowInMicroseconds(), log: [] };
  private batch: Batch;

  constructor(stream: PulledStream, discovered: AirbyteStream, log: Log) {
    const { columns } = stream;
    this.stream = stream;
    this.log = log;
    this.takesDeletes = stream.isChanges || stream.key.length > 0;
    this.writers = columns.map((column) => cellWriter(column, stream.takesAnyNumber));
    this.columnsByName = new Map(columns.map(({ name }, index) => [name, index]));
    this.declared = new Set(Object.keys(fieldsOf(discovered)));
    this.nestedKeys = [...nestedKeysOf(discovered)].flatMap(([name, path]) =>
      this.columnsByName.has(name) ? [[this.columnsByName.get(name)!, path] as const] : [],
    );
    const holdsWhole = !this.declared.has(WHOLE_RECORD) && !stream.table.key.includes(WHOLE_RECORD);
    this.wholeRecord = holdsWhole ? (this.columnsByName.get(WHOLE_RECORD) ?? NO_COLUMN) : NO_COLUMN;
    this.ranges = new Int32Array(columns.length * 2);
    this.batch = new Batch(columns);
  }

  get size(): number {
    return this.batch.size;
  }

  /** The rows since the last call. */
  take(): Batch | undefined {
    const { batch } = this;
    if (batch.rowCount === 0) return undefined;
    this.batch = batch.successor();
    return batch;
  }

  add(record: Envelope, ordinal: number): void {
    const { line, fields } = record;
    const { batch, ranges, writers } = this;
    const { isChanges, key } = this.stream;
    let [deletedAt, updatedAt] = [-1, -1];
    ranges.fill(0);
    for (let index = 0, at = 0; index < record.fieldCount; index++, at += 4) {
      const field = this.fieldAt(index, line, fields[at]!, fields[at + 1]!);
      const start = fields[at + 2]!;
      if (line[start] === 0x6e) continue;
      if (field.name === HEARTBEAT && record.fieldCount === 1) return;
      if (field.name === DELETED_AT && fields[at + 3]! - start > '""'.length) deletedAt = at;
      else if (field.name === UPDATED_AT) updatedAt = at;
      if (field.isUndeclared) this.noteUndeclared(field.name, line, start, fields[at + 3]!);
      if (field.column === NO_COLUMN) continue;
      ranges[field.column * 2] = start;
      ranges[field.column * 2 + 1] = fields[at + 3]!;
    }
    if (this.wholeRecord !== NO_COLUMN) ranges.set([record.dataStart, record.dataEnd], this.wholeRecord * 2);
    for (const [column, path] of this.nestedKeys) {
      const value = new RawJson(line, record.dataStart).at(...path);
      if (value && line[value.start] !== 0x6e) ranges.set([value.start, value.end], column * 2);
    }
    const deletes = deletedAt >= 0 && this.takesDeletes;
    const timeAt = deletes ? deletedAt : updatedAt;
    if (isChanges) this.takeTime(timeAt < 0 ? "" : textAt(line, fields[timeAt + 2]!, fields[timeAt + 3]!));
    batch.startRow(deletes ? Op.Delete : isChanges ? Op.Update : Op.Read, this.commit, isChanges ? ordinal : 0);
    for (let column = 0; column < writers.length; column++) {
      const end = ranges[column * 2 + 1]!;
      if (end > 0) writers[column]!(batch, line, ranges[column * 2]!, end);
      // A row that is only marked as deleted keeps the values that its delete leaves out.
      else if (deletes && !key.includes(batch.columns[column]!.name)) batch.addAbsent();
      else batch.addNull();
    }
    if (record.metaStart > 0) this.noteSourceChanges(new RawJson(line, record.metaStart));
  }

  private fieldAt(index: number, line: Buffer, start: number, end: number): Field {
    const last = this.expected[index];
    if (last && holdsAt(line, start, end, last.quoted)) return last;
    const name = textAt(line, start, end);
    const found = this.columnsByName.get(name) ?? NO_COLUMN;
    // A full refresh has no change columns, and a row that it gives as deleted must not pass for a live one unremarked.
    const isKnown = name === DELETED_AT ? this.takesDeletes : this.declared.has(name);
    const isUndeclared = found === NO_COLUMN && !isKnown && this.wholeRecord === NO_COLUMN;
    const quoted = Buffer.from(line.subarray(start, end));
    this.expected[index] = { quoted, name, column: found, isUndeclared };
    return this.expected[index];
  }

  private takeTime(text: string): void {
    const given = microsecondsOf(readInstant(text) ?? "");
    const time = Number.isSafeInteger(given) ? given : nowInMicroseconds();
    if (time !== this.commit.time) this.commit = { time, log: [] };
  }

  private noteUndeclared(field: string, line: Buffer, start: number, end: number): void {
    const { table, notesUndeclared } = this.stream;
    if (!this.warned.has(field) && this.warned.size < MOST_WARNINGS) {
      this.warned.add(field);
      const fate = notesUndeclared ? "Its values are kept in _airbyte_meta" : "It is left out";
      this.log.warn(`${displayName(table)}: records have a field ${field} that the stream has no column for. ${fate}.`);
    }
    if (!notesUndeclared) return;
    const original = line.toString("utf8", start, end);
    this.batch.noteChange(this.batch.rowCount, { field, change: "NULLED", reason: UNDECLARED_FIELD, original });
  }

  /** What the connector itself could not read whole. */
  private noteSourceChanges(meta: RawJson): void {
    for (const note of meta.at("changes")?.members.values() ?? []) {
      const { field, change, reason } = Object(JSON.parse(note.text));
      const kind = change === "NULLED" ? "NULLED" : "REPLACED";
      this.batch.noteChange(this.batch.rowCount - 1, { field: String(field), change: kind, reason: String(reason) });
    }
  }
}
