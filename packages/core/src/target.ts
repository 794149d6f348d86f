import type { Column, TableName } from "./table.ts";
import type { OutboxSettings } from "./transforms.ts";

export interface TargetColumn extends Column {
  /** The source column that fills it. Null for the `_ab_cdc_*` columns, and once that column is dropped. */
  readonly source: string | null;
  /** Set while it still bears a name that its source column has given up. */
  readonly renamed?: true;
  /** Set if the table has no room for it, so that its values go into one JSON column with others. */
  readonly overflows?: true;
  /** For a column that was adopted with a type of its own: the source's type, whose values it is known to hold. */
  readonly adoptedFor?: Pick<Column, "type" | "postgresType">;
}

/** One of several source tables that share a target. */
export interface Shard {
  /** The target's text column that tells them apart. It is part of the key, if there is one. */
  readonly column: string;
  readonly value: string;
}

export interface TargetName extends TableName {
  /** With it, staging is this shard's own, and whatever concerns all rows concerns only this shard's. */
  readonly shard?: Shard;
}

/** What a destination of events says about a stream's rows, beside their values. */
export interface EventOrigin extends TableName {
  /** Debezium's name for the kind of source. */
  readonly connector: string;
  readonly database: string;
  /** The target's columns that make a message's key. Empty for a table with none. */
  readonly key: readonly string[];
  readonly keyMayBeNull?: true;
  /** Set for an outbox, with its columns under the target's names. */
  readonly outbox?: OutboxSettings;
}

/** A table or file at the destination, under names that the destination can hold. */
export interface Target extends TargetName {
  /** The columns of the batches written to it, in their order. */
  readonly columns: readonly TargetColumn[];
  /** Columns that no longer get values. What they hold stays. */
  readonly kept: readonly TargetColumn[];
  /** The columns that identify a row of a mirror. Empty when rows may repeat. */
  readonly key: readonly string[];
  /** Set where the key's columns may hold null, which then equals null. Such a key is no primary key. */
  readonly keyMayBeNull?: true;
  /** Soft-deleted rows with a `_ab_cdc_cursor` below this date from an earlier key, and need not fit this one. */
  readonly keyedFrom?: number;
  /** It holds each version of a key's row. The destination adds and fills VALID_FROM and VALID_TO. */
  readonly versioned?: true;
  /** Set for a destination that `takesEvents`. */
  readonly origin?: EventOrigin;
}

/** All the columns that its table has of it. */
export function storedColumns({ columns, kept }: Target): TargetColumn[] {
  return [...columns, ...kept];
}

/** Frees a column for a successor, which starts empty or with the values of `filledFrom`. Its own move to `aside`. */
export interface Succession {
  readonly column: TargetColumn;
  readonly aside: string;
  readonly successor: Column;
  readonly filledFrom?: string;
}

/** How a target that exists comes to have the names that its next layout needs. */
export interface Reshaping {
  /** The target as it stands. */
  readonly before: Target;
  readonly successions: readonly Succession[];
  /** New names by old ones. They take effect together, after the successions. */
  readonly renames: ReadonlyMap<string, string>;
  /** The target after both. */
  readonly after: Target;
}
