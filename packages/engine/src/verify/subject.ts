import {
  type Batch,
  type BinaryRows,
  type Column,
  type Condition,
  CURSOR,
  DELETED_AT,
  type Mirror,
  releasing,
  type Snapshot,
  type Table,
  type Target,
  type TargetColumn,
} from "@rowtide/core";
import { passesInBinary } from "../rows/delivery.ts";
import type { Stream } from "../stream/stream.ts";

/** The integer that leads the key at both ends. */
export interface RangeColumn {
  readonly name: string;
  readonly source: string;
  readonly bits: number;
}

/** Types whose cast to text gives their canonical form. */
const CASTS_AS_PRINTED = /^(smallint|integer|bigint|uuid|text|character varying(\(\d+\))?|date|timestamp[^[]*)$/;

function asText(name: string): Column {
  return { name, type: { kind: "text" }, sourceType: "text", postgresType: "text" };
}

/** One stream's table in a snapshot, and its mirror: what is compared, and how each side is read. */
export class Subject {
  readonly stream: Stream;
  readonly mirror: Mirror;
  /** The source's values, which lead the rows of both sides. Each has the type that it is compared as. */
  readonly columns: readonly TargetColumn[];
  /** The places of those that identify a row. */
  readonly key: readonly number[];
  readonly rangeColumn: RangeColumn | undefined;
  /** Whether a row that is marked as deleted counts, as one that differs. The mark then follows the columns. */
  readonly readsMarks: boolean;
  private readonly snapshot: Snapshot;
  private readonly table: Table;
  private readonly target: Target;

  constructor(stream: Stream, snapshot: Snapshot, table: Table, target: Target) {
    this.stream = stream;
    this.snapshot = snapshot;
    this.table = table;
    this.target = target;
    const mirror = stream.context.writer.mirrors!.open(target);
    this.mirror = stream.state.published ? mirror : { ...mirror, read: async function* () {}, readBinary: undefined };
    const sources = new Map(table.columns.map((column) => [column.name, column]));
    this.columns = this.mirror.target.columns.flatMap((column) => {
      const own = column.source === null ? undefined : sources.get(column.source)!.type;
      return own ? { ...column, type: own.kind === "float" && column.type.kind === "decimal" ? own : column.type } : [];
    });
    const key = table.key.map((name) => this.columns.findIndex(({ source }) => source === name));
    // A full refresh may leave its key out, or mask it.
    const isIntact = !key.includes(-1) && table.key.every((name) => !stream.shape.treatmentOf(name).disguises.length);
    this.key = stream.mirror || isIntact ? key : [];
    this.readsMarks = stream.logged && !stream.softDelete && this.key.length > 0;
    const first = this.columns[this.key[0]!];
    const { type, postgresType, sourceType } = sources.get(table.key[0]!) ?? asText("");
    // Not an oid or a year, which do not compare with every number as an integer does.
    if (first?.type.kind === "integer" && type.kind === "integer" && /int/.test(postgresType ?? sourceType))
      this.rangeColumn = { name: first.name, source: first.source!, bits: type.bits };
  }

  /** The source's rows as the mirror would hold them. */
  async *sourceRows(where?: Condition): AsyncGenerator<Batch> {
    const { stream, table } = this;
    const range = where && { column: this.rangeColumn!.source, where };
    for await (const rows of releasing(this.snapshot.read(table, stream.syncedColumns(table), range))) {
      const batch = stream.shapeCopied(rows, this.target, 0);
      this.mirror.conform(batch);
      yield batch;
    }
  }

  /** With `_ab_cdc_deleted_at` after the columns if the stream has it, and then `_ab_cdc_cursor` if that is asked for. */
  mirrorRows(withCursor: boolean, where?: Condition): AsyncIterable<Batch> {
    const stamps = this.stream.logged ? [DELETED_AT, ...(withCursor ? [CURSOR] : [])].map(asText) : [];
    const columns = [...this.mirror.target.columns.slice(0, this.columns.length), ...stamps];
    return releasing(this.mirror.read({ columns, liveOnly: this.stream.logged && !this.readsMarks, where }));
  }

  /** Both sides unparsed, where a copy passes them so. The key comes first, as text, and the mirror's mark last. */
  tuples(): { source: AsyncIterable<BinaryRows>; mirror: AsyncIterable<BinaryRows> } | undefined {
    const { stream, snapshot, table, mirror, columns, key } = this;
    const synced = stream.syncedColumns(table);
    const hasPlainKey = key.length > 0 && key.every((place) => CASTS_AS_PRINTED.test(columns[place]!.postgresType!));
    if (!snapshot.readBinary || !mirror.readBinary || !hasPlainKey || !passesInBinary(stream, synced, this.target))
      return undefined;
    const keyFirst = (all: readonly Column[]): Column[] => [
      ...key.map((place) => ({ ...all[place]!, postgresType: "text" })),
      ...all.filter((_, place) => !key.includes(place)),
    ];
    const marks = this.readsMarks ? [asText(DELETED_AT)] : [];
    const request = { columns: [...keyFirst(columns), ...marks], liveOnly: stream.logged && !this.readsMarks };
    return {
      source: releasing(snapshot.readBinary(table, keyFirst(synced))),
      mirror: releasing(mirror.readBinary(request)),
    };
  }
}
