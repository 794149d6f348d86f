import { Batch, type Cascade, type ChangeFeed, type Commit, displayName, Op, type Reference } from "@rowtide/core";
import { cellDecoder } from "../binlog/cells.ts";
import type { BinlogEvent } from "../binlog/events.ts";
import { checksForeignKeys, type RowsFormat, RowsReader } from "../binlog/rows.ts";
import type { StoredColumn } from "../binlog/table-map.ts";
import type { Dependent, FollowedTable, FollowedTables } from "../followed.ts";
import { type CascadeSource, type Definition, definitionsOf, fingerprintOf, type Route, sameName } from "../layout.ts";

/** Each cascade is a statement of its own at the destination. Past so many for a mirror's size, a copy is quicker. */
const ALWAYS_RUN = 200;
const COPIED_ROWS_PER_STATEMENT = 2000;
/** The types whose values are equal just when their texts are. Strings go by a collation. */
const EXACT_TYPES = ["tinyint", "smallint", "mediumint", "int", "bigint", "uuid"];

/** An event that updates or deletes rows of a parent. */
export interface ParentRows {
  readonly event: BinlogEvent;
  readonly format: RowsFormat;
  readonly columns: readonly StoredColumn[] | null;
  readonly commit: Commit;
}

/** The server logs nothing of what foreign keys do. This has mirrors do the same, or else doubts them. */
export class ForeignKeyActions {
  private readonly tables: FollowedTables;
  private readonly feed: ChangeFeed;
  private readonly counts = new Map<FollowedTable, number>();
  private readonly inTransaction = new Set<FollowedTable>();

  constructor(tables: FollowedTables, feed: ChangeFeed) {
    this.tables = tables;
    this.feed = feed;
  }

  /** Returns the dependents that later events still matter to. */
  follow(rows: ParentRows, dependents: readonly Dependent[]): readonly Dependent[] {
    if (!checksForeignKeys(rows.event)) return dependents;
    const runs: { child: FollowedTable; cascade: Cascade }[] = [];
    const remaining = dependents.filter(({ child, source }) => {
      const deletes = rows.format.action === "delete";
      if (deletes ? !source.onDelete : !updatesKey(source, rows)) return true;
      const cascades = deletes ? this.plan(child, source, rows) : null;
      if (cascades) runs.push(...cascades.map((cascade) => ({ child, cascade })));
      else {
        const cause = `a change of ${displayName(source)}`;
        this.tables.unlogged(child, `${cause} may have cascaded to it through a foreign key, which is not logged`);
      }
      return cascades !== null;
    });
    // A path leads through rows that the shorter ones remove.
    for (const { child, cascade } of runs.sort((a, b) => b.cascade.path.length - a.cascade.path.length)) {
      if (cascade.keys.length === 0) continue;
      this.inTransaction.add(child);
      this.feed.cascade(child.table, cascade, rows.commit);
    }
    return remaining;
  }

  endTransaction(): void {
    if (this.inTransaction.size > 0) this.inTransaction.clear();
  }

  rollBack(): void {
    for (const child of this.inTransaction) this.tables.unlogged(child, "a cascade to it may have been rolled back");
  }

  /** Null where only a new copy can tell what the delete did to the child. */
  private plan(child: FollowedTable, source: CascadeSource, rows: ParentRows): Cascade[] | null {
    if (!source.routes?.length || child.appended || child.reasons.size > 0) return null;
    const count = (this.counts.get(child) ?? 0) + source.routes.length;
    this.counts.set(child, count);
    if (count > ALWAYS_RUN + (child.table.estimatedRows ?? 0) / COPIED_ROWS_PER_STATEMENT) return null;
    const cascades = source.routes.map((route) => this.cascadeOf(route, source, rows));
    return cascades.every((cascade) => cascade !== null) ? cascades : null;
  }

  private cascadeOf({ action, path }: Route, source: CascadeSource, rows: ParentRows): Cascade | null {
    const tables = path.map((link) => this.tables.find(link));
    if (!tables.every((followed) => followed !== undefined)) return null;
    // A generated column may change with those that are emptied.
    if (action === "set-null" && fingerprintOf(tables[0]!.table).fields.some(({ generated }) => generated)) return null;
    const references: Reference[] = [];
    let columns: Definition[] | null = null;
    for (const [index, link] of path.entries()) {
      const [own, parent] = [tables[index]!, tables[index + 1]];
      columns = exactColumns(own, link.columns);
      const parentColumns = parent ? exactColumns(parent, link.parentColumns) : [];
      if (!columns || !parentColumns) return null;
      const [names, parentNames] = [columns, parentColumns].map((list) => list.map(({ column }) => column.name));
      references.push({ table: own.table, columns: names!, parentColumns: parent ? parentNames! : link.parentColumns });
    }
    const places = path.at(-1)!.parentColumns.map((name) => source.columns.findIndex((other) => sameName(name, other)));
    const keys = deletedKeys(rows, places, columns!);
    return keys && { action, path: references, keys };
  }
}

function exactColumns({ table, reasons }: FollowedTable, names: readonly string[]): Definition[] | null {
  if (reasons.size > 0 || fingerprintOf(table).outdated) return null;
  const definitions = definitionsOf(table);
  const found = names.flatMap((name) => definitions.find(({ column }) => sameName(column.name, name)) ?? []);
  return found.length === names.length && found.every(({ field }) => EXACT_TYPES.includes(field.type)) ? found : null;
}

/** A foreign key's columns have the types of those that they refer to, so the parent's layout need not be known. */
function deletedKeys(
  rows: ParentRows,
  places: readonly number[],
  definitions: readonly Definition[],
): string[][] | null {
  const { event, format, columns, commit } = rows;
  if (!columns) return null;
  const writers = places.map((place, index) => {
    const stored = columns[place];
    return stored && cellDecoder(definitions[index]!, stored, { transcoder: null, keepsNegativeZero: false });
  });
  if (!writers.every((write) => write)) return null;
  const batch = new Batch(definitions.map(({ column }) => column));
  const keys: string[][] = [];
  for (const reader = new RowsReader(event, format, columns); !reader.done; ) {
    if (reader.isCut) return null;
    const values = reader.pick(reader.first, places);
    if (values.includes(undefined)) return null;
    if (values.includes(null)) continue;
    batch.startRow(Op.Delete, commit);
    for (const [index, value] of values.entries())
      writers[index]!(batch, Buffer.from(value!, "latin1"), 0, value!.length);
    keys.push(places.map((_, index) => batch.text(keys.length, index)!));
  }
  return keys;
}

function updatesKey({ onUpdateOf }: CascadeSource, { event, format, columns }: ParentRows): boolean {
  if (onUpdateOf?.length === 0) return false;
  if (!onUpdateOf || !columns) return true;
  const rows = new RowsReader(event, format, columns);
  while (!rows.done) if (rows.isCut || rows.readChanges(onUpdateOf)) return true;
  return false;
}
