import type { Batch, Commit } from "./batch.ts";
import type { BinaryRows } from "./binary-rows.ts";
import type { CheckpointStore } from "./checkpoint-store.ts";
import type { Connector, RunContext } from "./connector.ts";
import { RowtideError } from "./errors.ts";
import type { Finding } from "./findings.ts";
import type { Mirrors } from "./mirror.ts";
import type { ReadBack } from "./preview.ts";
import type { SyncMode } from "./streams.ts";
import { displayName, type Json, type TableName } from "./table.ts";
import type { Reshaping, Target, TargetName } from "./target.ts";

/**
 * How a staged copy meets the rows that are there: it replaces them, follows them, marks the vanished ones, or
 * starts a version of each row that differs and closes those of the vanished ones.
 */
export type PublishMode = "replace" | "append" | "mark-deleted" | "add-versions";

/** When, and at which cursor, rows count as deleted that no delete event named. Both are canonical text. */
export interface DeletionMark {
  readonly time: string;
  readonly cursor: string;
}

/** Stamped changes, whose absent cells are filled from earlier rows of the batch as far as those have them. */
export interface Changes {
  readonly batch: Batch;
  /**
   * For each row with absent cells: the key, as canonical texts, of the table's row that holds their values. That
   * row is meant as it was before this batch.
   */
  readonly origins: ReadonlyMap<number, readonly (string | null)[]>;
}

/** A batch of changes, folded to what they do to a mirror. */
export interface NetChanges extends Changes {
  /**
   * With a key: one row for each key. `Insert` is a row whose key the table cannot hold yet, `Update` a row to write
   * over any that is there, `Delete` a key to remove, with its cursor. A soft delete is an `Update`.
   * With no key: `Insert` adds a row, `Before` removes one equal row, `Delete` removes or marks one.
   */
  readonly batch: Batch;
  readonly softDelete: boolean;
}

/** A foreign key's action, in the destination's names. See `Cascade`. */
export interface MirrorCascade {
  readonly action: "delete" | "mark-deleted" | "set-null";
  readonly path: readonly {
    readonly table: Target;
    readonly columns: readonly string[];
    readonly parentColumns: readonly string[];
  }[];
  readonly keys: readonly (readonly string[])[];
  /** The values of the `_ab_cdc_*` columns, in their order, for the rows that it changes. */
  readonly stamps: readonly (string | null)[];
}

/** A checkpoint in named parts, so that a commit stores only the parts that changed. */
export type CheckpointEntries = ReadonlyMap<string, Json>;

/** What a commit stores beside the rows. */
export interface CheckpointChanges {
  /** They replace any of the same names. */
  readonly entries: CheckpointEntries;
  /** Tables that may have fallen behind the connection's others, to wait for a new copy, or have caught up again. */
  readonly standings: readonly { readonly table: Target; readonly isBehind: boolean }[];
}

/** Who made what stands under a name. */
export type Owner = "nobody" | "this connection" | "someone else";

/**
 * One attempt's hold on a destination. Nothing that it does is kept or (in a database) seen before `commit`, and
 * `commit` fails once a later attempt has begun. Calls are made one at a time, but see `writesWhileCommitting`.
 * A writer that needs rows after its call has returned must `retain` their data.
 */
export interface Writer {
  /** What earlier commits stored. */
  readonly checkpoint: CheckpointEntries;
  /**
   * Whether it takes the next transaction's changes while a commit is under way. If so, `commit` must close its
   * transaction before it first awaits anything. Two commits never overlap.
   */
  readonly writesWhileCommitting: boolean;
  /** Set if appended rows, and changes with all their values, cost it the same in small batches as in large ones. */
  readonly takesSmallBatches?: true;
  /** Set by databases. */
  readonly mirrors?: Mirrors;
  /** Who owned the name when the attempt began, or has published it since. */
  owner(target: TableName): Owner;
  /** For a commit that is not atomic: whether one that failed may have removed the target's rows. */
  mayHaveEmptied?(target: TargetName): boolean;
  /** Starts an empty staging area for the target, in place of any other. It outlasts commits until it is published. */
  stage(target: Target): Promise<void>;
  hasStaged(target: TargetName): boolean;
  discardStaged(target: TargetName): Promise<void>;
  writeStaged(target: Target, batch: Batch): Promise<void>;
  mergeStaged(target: Target, changes: NetChanges): Promise<void>;
  /** `stamps` are the values of the target's `_ab_cdc_*` columns, which all rows of a copy share. */
  writeStagedBinary?(target: Target, rows: BinaryRows, stamps: readonly (string | null)[]): Promise<void>;
  /** False where the rows of this target must be looked at, so that they cannot be passed through. */
  takesBinary?(target: Target): boolean;
  /** Makes the staged rows the target's. `previous` is null when the target is new. */
  publish(target: Target, previous: Reshaping | null, mode: PublishMode, mark: DeletionMark): Promise<void>;
  /** Renames, adds and widens columns. If the table had no shards before, its rows become this shard's. */
  alter(target: Target, previous: Reshaping): Promise<void>;
  append(target: Target, batch: Batch): Promise<void>;
  merge(target: Target, changes: NetChanges): Promise<void>;
  /**
   * Takes every change of a versioned target, which has a key and the change columns. `Read` rows come in batches of
   * their own, and start a version only if they differ from the current one.
   */
  addVersions?(target: Target, changes: Changes): Promise<void>;
  /** Tells a destination of events that the stream's table was truncated. Returns whether it passes that on. */
  truncated?(target: Target, commit: Commit, cursor: number): Promise<boolean>;
  cascade?(target: Target, cascade: MirrorCascade): Promise<void>;
  /** Removes all rows, or marks them as deleted, or closes their versions. */
  empty(target: Target, mark: DeletionMark | null): Promise<void>;
  /** Whether now is a good time to commit. */
  isDue(): boolean;
  /** Stores the changes atomically with all that was written. */
  commit(changes: CheckpointChanges): Promise<void>;
  /** Drops what is not committed and lets go of the destination. */
  close(): Promise<void>;
}

export interface NamingRules {
  /** The namespace of a table that is given none. Null when the destination has no namespaces. */
  readonly defaultNamespace: string | null;
  readonly maxTableBytes: number;
  readonly maxColumnBytes: number;
  /** True when two tables, or two columns, cannot differ by letter case alone. */
  readonly tablesIgnoreCase: boolean;
  readonly columnsIgnoreCase: boolean;
  /** Namespaces, in lower case, that the destination keeps for itself. */
  readonly reservedNamespaces?: readonly string[];
  /** Column names that the destination keeps for itself. */
  readonly reservedColumns: readonly string[];
  /** Rewrites the characters that a table's name cannot hold. */
  legalTableName(name: string): string;
  /** The same for a column's name, and for a namespace. */
  legalName?(name: string): string;
  /** Set where columns ignore the case of every letter, not only of those in ASCII. */
  readonly columnsIgnoreAllCase?: true;
  /** Marks the columns that overflow, where a table holds only so many. */
  placeColumns?(target: Target, reshaping: Reshaping): Target;
}

export interface Destination {
  /** How a mirror takes deletes. Null when the destination cannot hold mirrors. */
  readonly deletion: "hard" | "soft" | null;
  /** Whether it sends messages. Its appended batches then keep the `Before` row of each update that has one. */
  readonly takesEvents?: true;
  /** Whether it only takes whole rows by key, and cannot be asked what it holds or rename a column. */
  readonly isWriteOnly?: true;
  /** Whether it writes an integer's cell as it is, so that this may hold a longer number, or one with a fraction. */
  readonly takesAnyNumber?: true;
  /** Set if it takes fewer modes than `deletion` implies. */
  readonly modes?: readonly SyncMode[];
  readonly naming: NamingRules;
  /** What logs call each of its tables, where their own names mean nothing to the user. */
  readonly nameInLogs?: string;
  /** Never throws, leaves no table behind, and answers within seconds. */
  check(): Promise<Finding[]>;
  /** Takes the next epoch for the connection, which shuts out every earlier attempt. */
  begin(connectionId: string, context: RunContext): Promise<Writer>;
  /** Set where what was written can be looked at. */
  readonly readBack?: ReadBack;
}

export interface DestinationEnvironment {
  /** File destinations live under this folder and cannot leave it. */
  readonly localRoot: string;
  readonly checkpoints?: CheckpointStore;
}

export interface DestinationConnector<Settings = unknown> extends Connector<Settings> {
  /** Whether it writes under the local root, which every worker that runs it must see. */
  readonly writesLocalFiles?: true;
  create(settings: Settings, environment: DestinationEnvironment): Destination;
}

export function nameTaken(name: string): RowtideError {
  return new RowtideError(
    "DESTINATION_NAME_TAKEN",
    `${name} exists at the destination, and this connection did not create it.`,
    {
      hint:
        "Give the connection a prefix or the stream another name, or remove what is there. " +
        "A mirror in a database can also take it over, with adopt: true.",
    },
  );
}

/** `value` is null for one that must not be shown. */
export function keyNotStorable(table: TableName, column: string, value: string | null, reason: string): RowtideError {
  const what = value === null ? "a key value" : `the key value ${JSON.stringify(value)}`;
  return new RowtideError("KEY_NOT_STORABLE", `${displayName(table)} cannot hold ${what} in ${column} (${reason}).`, {
    hint: "A replacement could merge two rows. Mend the value and refresh the stream, or append to a database or file.",
  });
}

export function formatTooNew(what: string): RowtideError {
  return new RowtideError("CHECKPOINT_TOO_NEW", `A newer release of Rowtide wrote ${what}.`, {
    hint: "Upgrade Rowtide.",
  });
}
