import type { Batch, TableName } from "@rowtide/core";

export interface Load {
  /** Quoted. */
  readonly table: string;
  /** Its columns, and then `_airbyte_extracted_at` and `_airbyte_meta`, are what the table gets. */
  readonly batch: Batch;
  /** The list of those columns, where the table may have them under other names. */
  readonly storedAs?: string;
  /** The canonical text of `_airbyte_extracted_at`. */
  readonly extractedAt: string;
  /** Whether this transaction created the table. */
  readonly fresh: boolean;
  /** Whether the rows are to be stored in their order, where that costs time. */
  readonly keepsOrder?: boolean;
  /** Set where nothing will read `_airbyte_extracted_at`, so that it may be left null. */
  readonly isUndated?: boolean;
}

/**
 * One transaction after another. `run`, `load` and `apply` only accept work, in order; it is done, at the latest, by
 * `commit`, and a failure may surface at any later call.
 */
export interface SqlSession {
  /** The work that follows, up to the commit, is for this table. If it fails, the error blames the table. */
  workFor(target: TableName): void;
  run(sql: string): Promise<void>;
  load(load: Load): Promise<void>;
  /**
   * Loads a temporary table and runs `sql`, which applies it to one mirror and empties it. Where tables have no
   * indexes, successive changes of a mirror for which `combines` is true may be loaded and applied as one.
   */
  apply(load: Load, sql: string, combines: boolean): Promise<void>;
  /**
   * Ends the transaction with `sql` and `guard`, an update that finds a row only while this attempt holds the epoch.
   * Work that is accepted after the call belongs to the next transaction, even while this one is being committed.
   */
  commit(sql: string, guard: string): Promise<void>;
  isDue(): boolean;
  close(): Promise<void>;
}
