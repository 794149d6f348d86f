import type { Batch, Commit } from "./batch.ts";
import type { BinaryRows } from "./binary-rows.ts";
import type { Condition } from "./condition.ts";
import type { Connector, RunContext } from "./connector.ts";
import type { Finding } from "./findings.ts";
import type { PullEvent, PullRequest } from "./pull.ts";
import type { Column, Json, Table, TableName } from "./table.ts";

/** A place between two transactions of one server's log. Only the source that made it can read it. */
export type Position = { readonly version: number; readonly [key: string]: Json };

/** A reason not to trust the log for one table. Whatever the cause, a mirror is copied again. */
export interface Doubt {
  /**
   * `unlogged`: rows may have changed with no events, as by DDL. The events are good, so an append stream goes on.
   * `gap`: events are missing or cannot be read, so an append stream stops.
   * `replaced`: a table with rows of its own has taken the name, so an append stream gets a copy of that one.
   */
  readonly cause: "unlogged" | "gap" | "replaced";
  /** Completes "<table>: …", as in "it was dropped and created again". */
  readonly reason: string;
}

/**
 * Where a layout's columns come from. For each that is not simply the earlier layout's column of the same name: the
 * name that it had there, or null for a new column that has taken the name of another.
 */
export type Lineage = ReadonlyMap<string, string | null>;

/** A foreign key of `table`, whose `columns` refer to the parent's `parentColumns`. */
export interface Reference {
  readonly table: TableName;
  readonly columns: readonly string[];
  readonly parentColumns: readonly string[];
}

/** What a foreign key did to a table's rows, with no events, when rows of a table above it were deleted. */
export interface Cascade {
  /** `set-null` empties the columns of the path's first reference. */
  readonly action: "delete" | "set-null";
  /** From the table itself up to the child of the one whose rows were deleted. The rows in between still exist. */
  readonly path: readonly Reference[];
  /** For each deleted row, the canonical texts that the last reference matches. Equal values have equal texts. */
  readonly keys: readonly (readonly string[])[];
}

export type SourceEvent =
  /** Changes in log order. The batch has the columns of the table's latest layout, in their order. */
  | { readonly kind: "batch"; readonly table: Table; readonly batch: Batch }
  /**
   * The table has this layout from here on. The engine stores it, and passes it to the next read. A mirror follows
   * columns that are renamed, dropped, moved or added without being copied again, and its rows get null in an added
   * one. So where the source's rows got anything else, a doubt must come too.
   */
  | { readonly kind: "schema"; readonly table: Table; readonly lineage?: Lineage }
  | { readonly kind: "truncate"; readonly table: Table; readonly commit: Commit; readonly ordinal: number }
  /** Where one delete reaches tables by several paths, the longer come first. */
  | {
      readonly kind: "cascade";
      readonly table: Table;
      readonly cascade: Cascade;
      readonly commit: Commit;
      readonly ordinal: number;
    }
  | { readonly kind: "doubt"; readonly table: Table; readonly doubt: Doubt }
  /** Everything before it is whole transactions, and a read from `position` yields exactly what follows. */
  | { readonly kind: "boundary"; readonly position: Position };

/** Whether the log still continues from a checkpoint. */
export type LogContinuity =
  | { readonly state: "intact" }
  /** `lost`: the same server, but the log no longer reaches back. `foreign`: another server or history. */
  | {
      readonly state: "lost" | "foreign";
      readonly reason: string;
      /** A later position from which the log can still be read. */
      readonly resumesAt?: Position;
    };

/** A read with no end has met DDL. Only one with an end, and the layouts that are present by then, can get past it. */
export class TablesAltered extends Error {}

export interface ChangeRequest {
  /** The layouts as they were at `from`. */
  readonly tables: readonly Table[];
  /** The layouts that `doubtBetween` last compared them with. A table that was dropped has none. */
  readonly present: readonly Table[];
  /** The tables whose names others have taken. Their changes are wanted only until they give the name up. */
  readonly replaced?: readonly TableName[];
  readonly from: Position;
  /**
   * Exact: every transaction committed before it is yielded and none after. The last event is its boundary.
   * Null reads on as changes come. `tables` must then be the present layouts, and DDL on one throws `TablesAltered`.
   */
  readonly until: Position | null;
  /** Ends the read with its reason, in place of the next event. */
  readonly signal?: AbortSignal;
  /** Set where larger batches would only take more memory. */
  readonly smallBatches?: boolean;
  /** The tables whose changes are appended. With no earlier row to take an absent value from, they need all cells. */
  readonly appended: readonly TableName[];
  /** The tables that need all cells only for a change of key. */
  readonly unsettled?: readonly TableName[];
  /** The tables whose changes act on the rows that are there. An `Insert` must be of a key that these cannot have. */
  readonly keyed?: readonly TableName[];
  /** While this is true, a source that could leave out old rows that no stream needs gives them. */
  wantsOldRows?(): boolean;
  /** The columns of a layout that reach the destination. Cells of the others may be absent. Default: all. */
  syncedColumns?(table: Table): readonly Column[];
}

/** The rows whose value in one column lies within bounds. Each bound is a text that `Snapshot.valueAt` gave. */
export interface RowRange {
  readonly column: string;
  readonly above?: string;
  /** Where the column leads a key that may be null, nulls lie within this bound, and not within `above`. */
  readonly atMost?: string;
  /** Rows with null in the column lie within this bound too. */
  readonly atLeast?: string;
  /** Whether the rows must come in the column's order, nulls first. */
  readonly ordered?: boolean;
  /** What the rows must meet as well. */
  readonly where?: Condition;
}

/** All tables as they were at one instant. */
export interface Snapshot {
  /** Where in the log that instant lies. Null when none was asked for. */
  readonly position: Position | null;
  /** The tables that were asked for and exist, with their layouts at that instant. */
  readonly tables: readonly Table[];
  /** Yields `Op.Read` rows with just these columns, in batches of about COPY_BATCH_BYTES. One table at a time. */
  read(table: Table, columns: readonly Column[], range?: RowRange): AsyncIterable<Batch>;
  /** The same for columns that all have a `postgresType`, without parsing them. */
  readBinary?(table: Table, columns: readonly Column[], range?: RowRange): AsyncIterable<BinaryRows>;
  /**
   * The value of the range's column that comes after `skip` others, counted from the lowest or the highest, nulls
   * aside. Null when there are too few. An integer's is its canonical text. Without this, no range is ever asked for.
   */
  valueAt?(table: Table, range: RowRange, skip: number, from: "lowest" | "highest"): Promise<string | null>;
  close(): Promise<void>;
}

/** One job's use of a source. It can read changes while a snapshot is open. */
export interface SourceSession {
  /** The columns that give a change's place in the log, such as `_ab_cdc_lsn`. */
  readonly logColumns: readonly Column[];
  /** False when the user wants a lost log to fail the sync instead of starting a new copy. */
  readonly copiesAgainOnLostLog: boolean;
  /** The present layouts. A table that does not exist is left out. */
  describe(names: readonly TableName[]): Promise<Table[]>;
  /**
   * Makes sure that all changes of these tables are logged from now on, or throws with the remedy, and reports
   * whether the log continues from `from`. It is called before any position, positioned snapshot or change is read.
   * A table with a capture obstacle is the caller's to report.
   */
  follow(tables: readonly Table[], from: Position | null): Promise<LogContinuity>;
  /** Compares a stored layout with the present one, for changes that reading the log would not reveal. */
  doubtBetween(stored: Table, present: Table): Doubt | null;
  /** For a source whose catalog tells. One that learns of renames from its log gives them with `schema` events. */
  lineageBetween?(stored: Table, present: Table): Lineage;
  /** For the latter: what its log says from `from` to its end, at the cost of a read. Undefined if it cannot be read. */
  lineageAhead?(stored: Table, from: Position | null): Promise<Lineage | undefined>;
  /**
   * For a layout as it was at `from`, whose name no table has now: the same layout under the name that its table has
   * been given since, fit for a read from `from`. Null if it was dropped. It is called before `follow`.
   */
  findRenamed?(stored: Table, from: Position | null): Promise<Table | null>;
  /** Stands for the other sessions' transactions that are open now, and so may yet commit rows with a low cursor. */
  openTransactions?(): Promise<Json>;
  /** Whether all of those have ended, so that a snapshot taken from now on has their rows. */
  haveEnded?(transactions: Json): Promise<boolean>;
  /** A position after every transaction that has committed. */
  currentPosition(): Promise<Position>;
  /** The size of the log that follows a position. */
  bytesAfter(position: Position): Promise<number>;
  /**
   * For a source that `replaysLog`: the same position, but for this table's place in it. `whole` is `earliest`, and
   * throws unless the log still has every change of the table.
   */
  rewind?(position: Position | null, table: Table, to: "earliest" | "whole" | "present"): Promise<Position>;
  snapshot(names: readonly TableName[], options: { readonly positioned: boolean }): Promise<Snapshot>;
  changes(request: ChangeRequest): AsyncIterable<SourceEvent>;
  /** For a source that `pulls`. It ends once all streams are read, or throws. */
  pull?(request: PullRequest): AsyncIterable<PullEvent>;
  /** The destination has stored everything up to here, so the source may forget it. Works outside a read too. */
  acknowledge(position: Position): Promise<void>;
  /** Waits until the server has the last acknowledgement, then disconnects. */
  close(): Promise<void>;
}

/** Which connection reads the source. */
export interface Reader {
  readonly connectionId: string;
  /** 1 for the source's first connection; no two of its connections have the same at one time. */
  readonly ordinal: number;
}

export interface CheckedStream extends TableName {
  /** Whether it is read from the log. */
  readonly logged: boolean;
  /** The column by which it is read instead. */
  readonly cursorField?: string;
  readonly selectedFields?: readonly string[];
}

export interface CheckScope {
  /** Without it, every table. */
  readonly streams?: readonly CheckedStream[];
  /** The longest time between two syncs; Infinity for a manual connection. Without it, no schedule is known yet. */
  readonly longestPauseSeconds?: number;
  /** Set when the connection exists already. */
  readonly reader?: Reader;
}

/** What a connection costs the source's log. */
export interface LogStatus {
  readonly slot?: string;
  readonly publication?: string;
  /** WAL that the slot keeps on disk. Null before the slot is made. */
  readonly retainedBytes?: number | null;
  /** How much more WAL the server lets the slot hold, if it has a limit. */
  readonly safeBytes?: number;
  /** Any text that changes when the slot moves. */
  readonly place?: string;
  /** Why the slot must not be given up, as in "you made it". */
  readonly keptBecause?: string;
  /** How long the server keeps its log. Null when it is never purged. */
  readonly retentionSeconds?: number | null;
  /** How long ago the position's part of the log was closed, which began its retention. Missing while it is open. */
  readonly closedForSeconds?: number;
  /** Why the log no longer reaches back to the reader. */
  readonly lostBecause?: string;
}

export interface Source {
  /** False when the settings rule out reading the log, which leaves full refresh. */
  readonly readsLog: boolean;
  /**
   * Set where the log is all that there is. No snapshot is asked for: a stream starts by `rewind`. A table is described
   * only then, and its later layouts come from the log alone. One that `awaitsChanges` is discovered, but not described.
   */
  readonly replaysLog?: true;
  /** Set where the source itself decides what is new, and Rowtide only stores its places. See `pullSession`. */
  readonly pulls?: true;
  /** Debezium's name for this kind of source, and the database that is read. */
  readonly origin: { readonly connector: string; readonly database: string };
  /** For a table whose log has less than whole old rows: the statements that change that. */
  oldRowSql?(table: Table): string | undefined;
  /** Never throws, changes nothing, and answers within seconds. */
  check(scope?: CheckScope): Promise<Finding[]>;
  /** Tables and views, with partitions under their parent. */
  discover(): Promise<Table[]>;
  /** The names of the tables that `discover` gives, without its views, at the cost of one quick query. */
  listTables(): Promise<TableName[]>;
  open(reader: Reader, context: RunContext): Promise<SourceSession>;
  /** A text that is the same for all sessions in one running database, whatever address they came by. */
  identify?(): Promise<string>;
  /** For a replica: how the identities of the servers that it replicates from start. */
  identifyPrimaries?(): Promise<string[]>;
  /** `position` is the last that the reader acknowledged, for a server that does not keep track. */
  logStatus(reader: Reader, position?: Position): Promise<LogStatus>;
  /** For a server that keeps its log for each reader: lets go of it, if Rowtide made the slot. The log is then lost. */
  giveUpLog?(reader: Reader): Promise<void>;
  /** Removes what Rowtide made on the server for this reader, and nothing else. Safe to repeat. */
  release(reader: Reader): Promise<void>;
}

/** For a source that `replaysLog`: whether the table is known by its name alone, since it has had no change yet. */
export function awaitsChanges({ columns, captureObstacle }: Table): boolean {
  return columns.length === 0 && !captureObstacle;
}

export interface SourceConnector<Settings = unknown> extends Connector<Settings> {
  /** Fills in the defaults that depend on the source's id, such as the name of its slot. */
  complete(settings: Settings, sourceId: string): Settings;
  create(settings: Settings, sourceId: string): Source;
}
