import { type ChangeFeed, type Commit, Op, RowtideError, tooLarge } from "@rowtide/core";
import type { CellWriter } from "@rowtide/mysql";
import { cellDecoder } from "./binlog/cells.ts";
import type { BinlogEvent } from "./binlog/events.ts";
import { keyOfLastRow, oldValueWriters } from "./binlog/large-rows.ts";
import { holds, type RowsFormat, RowsReader } from "./binlog/rows.ts";
import { parseTableMap, type StoredColumn, tableNumber } from "./binlog/table-map.ts";
import { ForeignKeyActions } from "./cascades/actions.ts";
import { damagedBinlog } from "./errors.ts";
import type { Dependent, FollowedTable, FollowedTables } from "./followed.ts";
import { definitionsOf, fingerprintOf } from "./layout.ts";

/** Each time the server opens a table anew it gets a new number, so the old ones pile up. */
const MAPPINGS_KEPT = 10_000;

/** What to do with the rows that refer to one table map. */
interface Mapping {
  readonly event: BinlogEvent;
  readonly columns: readonly StoredColumn[] | null;
  readonly followed: FollowedTable | undefined;
  /** Null when the rows do not have the layout that the table is known by. */
  readonly writers: readonly CellWriter[] | null;
  /** The places of the key's columns, ascending. */
  readonly key: readonly number[];
  /** Those not yet reported. */
  dependents: readonly Dependent[];
}

/** Turns table maps and row events into rows of the feed, and into doubts where they cannot be. */
export class RowChanges {
  readonly actions: ForeignKeyActions;
  private readonly tables: FollowedTables;
  private readonly feed: ChangeFeed;
  private readonly keepsNegativeZero: boolean;
  private readonly mappings = new Map<number, Mapping>();

  constructor(tables: FollowedTables, feed: ChangeFeed, keepsNegativeZero: boolean) {
    this.tables = tables;
    this.feed = feed;
    this.actions = new ForeignKeyActions(tables, feed);
    this.keepsNegativeZero = keepsNegativeZero;
  }

  /** Call when a layout may have changed. */
  forgetMappings(): void {
    this.mappings.clear();
  }

  endTransaction(): void {
    this.actions.endTransaction();
    if (this.mappings.size > MAPPINGS_KEPT) this.forgetMappings();
  }

  map(event: BinlogEvent): void {
    const known = this.mappings.get(tableNumber(event))?.event;
    if (known?.buffer.compare(event.buffer, event.body, event.end, known.body, known.end) === 0) return;
    const { columns, ...name } = parseTableMap(event);
    const followed = this.tables.find(name);
    this.mappings.set(tableNumber(event), {
      event: event.detach(),
      columns,
      followed,
      writers: followed && columns ? this.writersFor(followed, columns) : null,
      key: followed?.table.columns.flatMap(({ name }, place) => (followed.table.key.includes(name) ? place : [])) ?? [],
      dependents: this.tables.dependentsOf(name),
    });
  }

  /** Whether a table map, or a row event, is of a table that is synced or watched. */
  matters(event: BinlogEvent): boolean {
    const { followed, dependents } = this.mappingOf(event);
    return followed !== undefined || dependents.length > 0;
  }

  /** Returns the table that rows were added to the feed for, if any. */
  apply(event: BinlogEvent, format: RowsFormat, commit: Commit): FollowedTable | null {
    try {
      return this.decode(event, format, commit);
    } catch (error) {
      // Values are decoded on trust, for speed, and a damaged one fails in whatever reads it.
      if (error instanceof RowtideError) throw error;
      throw damagedBinlog(`a value before ${event.file}:${event.offset} is malformed`, error);
    }
  }

  private decode(event: BinlogEvent, format: RowsFormat, commit: Commit): FollowedTable | null {
    const mapping = this.mappingOf(event);
    if (mapping.dependents.length > 0 && format.action !== "insert") {
      mapping.dependents = this.actions.follow({ event, format, commit, columns: mapping.columns }, mapping.dependents);
    }
    const { followed, writers, columns, key } = mapping;
    if (!followed || followed.abandoned) return null;
    if (!writers) return this.gap(followed, "DDL left some of its rows in a layout that cannot be known");
    const rows = new RowsReader(event, format, columns!);
    if (rows.isCut)
      return this.gap(followed, tooLarge(followed.table, keyOfLastRow(followed.table, key, rows, writers, commit)));
    if ((rows.first.included || rows.second.included) && !imagesSuffice(followed, format, rows)) {
      return this.gap(followed, "a session with binlog_row_image other than FULL changed it");
    }

    event.release();
    const { feed } = this;
    const { table } = followed;
    const op = format.action === "insert" ? Op.Insert : format.action === "delete" ? Op.Delete : Op.Before;
    // Only a stream that appends its changes, or a live tail, has any use for an old row whose key stays.
    const isUnused = op === Op.Before && !followed.appended && !this.tables.wantsOldRows?.();
    const spares = isUnused && key.length > 0 && rows.areWhole && !rows.isLarge;
    while (!rows.done) {
      if (spares && rows.skipsOldRow(key)) {
        rows.decode(rows.second, writers, feed.startRow(table, Op.Update, commit));
        feed.endChange();
        continue;
      }
      const batch = feed.startRow(table, op, commit);
      rows.decode(rows.first, op === Op.Before && rows.isLarge ? oldValueWriters(key, rows, writers) : writers, batch);
      if (op === Op.Before) {
        rows.dropWhatWasRead();
        rows.decode(rows.second, writers, feed.startRow(table, Op.Update, commit));
        if (rows.second.included) batch.inherit(batch.rowCount - 1, batch.rowCount - 2);
      }
      feed.endChange();
    }
    return followed;
  }

  private gap(followed: FollowedTable, reason: string): null {
    this.tables.gap(followed, reason);
    return null;
  }

  private mappingOf(event: BinlogEvent): Mapping {
    const mapping = this.mappings.get(tableNumber(event));
    if (!mapping) throw damagedBinlog(`the rows before ${event.file}:${event.offset} belong to no table`);
    return mapping;
  }

  private writersFor({ table, transcoders }: FollowedTable, columns: readonly StoredColumn[]): CellWriter[] | null {
    if (fingerprintOf(table).outdated || columns.length < table.columns.length) return null;
    const { keepsNegativeZero } = this;
    const writers = definitionsOf(table).map((definition, index) =>
      cellDecoder(definition, columns[index]!, {
        transcoder: transcoders[index]!,
        isKey: table.key.includes(definition.column.name),
        keepsNegativeZero,
      }),
    );
    return writers.every((writer) => writer !== null) ? writers : null;
  }
}

/** Whether rows that leave columns out still say all that the stream needs. */
function imagesSuffice({ table, appended }: FollowedTable, { action }: RowsFormat, rows: RowsReader): boolean {
  if (!rows.editsAreComplete) return false;
  return table.columns.every(({ name }, index) => {
    const identifies = table.key.length === 0 || table.key.includes(name);
    if (holds(rows.first, index)) return true;
    if (action === "insert" || identifies) return false;
    return action === "delete" || !appended || holds(rows.second, index);
  });
}
