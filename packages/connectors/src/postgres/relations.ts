import { type ChangeFeed, type ChangeRequest, type Table, type TableName, tableId } from "@rowtide/core";
import { fingerprintOf, lineageBetween } from "./layout.ts";
import { knowsTypes, type LoggedColumn, loggedLayout } from "./logged-layout.ts";
import type { TypeCatalog } from "./types.ts";

/** How to turn the tuples of one relation, a table or one of its partitions, into the table's rows. */
export interface Relation {
  readonly table: Table;
  /** For each field of a tuple, its column in the table. */
  readonly columnOf: readonly number[];
  /** A partitioned table's messages give its own replica identity, but the tuples follow its partitions'. */
  readonly oldRowsAreWhole: boolean | null;
  readonly isPartition: boolean;
}

/** Follows the layouts of the tables being read, as Relation messages give them. */
export class Relations {
  private readonly feed: ChangeFeed;
  /** The table that each relation oid belongs to. */
  private readonly owners = new Map<number, string>();
  private readonly layouts = new Map<string, Table>();
  private readonly present = new Map<string, Table>();
  private readonly replaced: ReadonlySet<string>;
  /** The tables with a partition that, at either end of the read, logs only the key of an old row. */
  private readonly partlyLogged: ReadonlySet<string>;
  /** The partitioned table whose Relation message came last, unless a truncate followed it. */
  private announcedRoot: Table | null = null;
  private readonly relations = new Map<number, Relation>();
  private readonly retired = new Set<number>();

  constructor(request: ChangeRequest, feed: ChangeFeed) {
    this.feed = feed;
    for (const table of request.tables) this.layouts.set(tableId(table), table);
    for (const table of request.present) this.present.set(tableId(table), table);
    this.replaced = new Set(request.replaced?.map(tableId));
    const tables = [...request.tables, ...request.present];
    this.partlyLogged = new Set(tables.filter((table) => !fingerprintOf(table).fullIdentity).map(tableId));
    for (const table of tables) for (const { oid } of fingerprintOf(table).leaves) this.owners.set(oid, tableId(table));
    // After a swap, one stream's old table is another's present one, which comes later and wins.
    for (const table of tables) this.owners.set(fingerprintOf(table).oid, tableId(table));
  }

  /** Whether the relation is read at all. A user's publication may have other tables too. */
  has(oid: number): boolean {
    return this.owners.has(oid);
  }

  /** Whether its changes are wanted at this point of the log. */
  expects(oid: number): boolean {
    return this.has(oid) && !this.retired.has(oid);
  }

  /**
   * Whether the relation's changes are wanted while it has this name. A table that is followed is known by its oid,
   * under any name. One that was replaced is its stream's only until it gives the name up, and one that was dropped
   * until it takes another stream's.
   */
  admit(oid: number, name: TableName): boolean {
    const id = this.owners.get(oid)!;
    const hasMoved = !this.present.has(id) && fingerprintOf(this.layouts.get(id)!).oid === oid && tableId(name) !== id;
    const retired = hasMoved && (this.replaced.has(id) || this.layouts.has(tableId(name)));
    this.retired[retired ? "add" : "delete"](oid);
    this.relations.delete(oid);
    return !retired;
  }

  /** The present layout of the table that the relation belongs to. */
  presentLayout(oid: number): Table | undefined {
    return this.present.get(this.owners.get(oid)!);
  }

  get(oid: number): Relation | undefined {
    return this.relations.get(oid);
  }

  /**
   * Call for each Relation message, and with null for each truncate. A partitioned table's message is followed by that
   * of the partition that changed, which alone reveals one that the catalog showed at neither end of the read.
   */
  announce(oid: number | null): void {
    if (this.announcedRoot && oid !== null && !this.has(oid)) {
      this.feed.doubt(this.announcedRoot, { cause: "unlogged", reason: "a partition came and went" });
    }
    const table = oid !== null && this.has(oid) ? this.layouts.get(this.owners.get(oid)!) : undefined;
    this.announcedRoot = table && fingerprintOf(table).partitioned && fingerprintOf(table).oid === oid ? table : null;
  }

  /** Whether `define` can do without types. */
  knows(oid: number, columns: readonly LoggedColumn[]): boolean {
    const id = this.owners.get(oid)!;
    return knowsTypes(columns, [this.layouts.get(id), this.present.get(id)]);
  }

  define(oid: number, columns: readonly LoggedColumn[], types?: TypeCatalog): void {
    const id = this.owners.get(oid)!;
    const previous = this.layouts.get(id)!;
    const inOrder = oid === fingerprintOf(previous).oid;
    const present = this.present.get(id);
    const { table: logged, certain } = loggedLayout(columns, { previous, present, inOrder }, types);
    // The log does not show when a key began to take nulls, so it does from the start of the read.
    const table: Table = present?.keyMayBeNull && !logged.keyMayBeNull ? { ...logged, keyMayBeNull: true } : logged;
    if (!certain)
      this.feed.doubt(previous, { cause: "unlogged", reason: "the log does not show which columns it had when" });
    if (table !== previous) {
      this.layouts.set(id, table);
      this.feed.schema(table, lineageBetween(previous, table));
    }
    this.relations.set(oid, this.relate(oid, table, columns));
  }

  private relate(oid: number, table: Table, columns: readonly LoggedColumn[]): Relation {
    const print = fingerprintOf(table);
    const positions = new Map(table.columns.map(({ name }, index) => [name, index]));
    const isRoot = print.partitioned && oid === print.oid;
    const identity = new Set(columns.filter((column) => column.identifying).map(({ name }) => name));
    const needed = table.key.length > 0 ? table.key : columns.map(({ name }) => name);
    const ends = [table, this.present.get(tableId(table)) ?? table];
    const mayBeFull =
      identity.size === columns.length && (isRoot || ends.some((end) => fingerprintOf(end).fullIdentity));
    // Under a wider key, rows can share this one. A partition may always have a wider one.
    const isWider = oid === print.oid && identity.size > needed.length && !mayBeFull;
    if (isWider || (!isRoot && !needed.every((name) => identity.has(name)))) {
      this.feed.doubt(table, { cause: "unlogged", reason: "its replica identity was different for a while" });
    }
    return {
      table,
      columnOf: columns.map(({ name }) => positions.get(name)!),
      oldRowsAreWhole: isRoot ? !this.partlyLogged.has(tableId(table)) : null,
      isPartition: oid !== print.oid,
    };
  }
}
