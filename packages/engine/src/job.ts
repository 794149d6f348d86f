import type { ConnectionSettings, Destination, Reader, RunContext, Source, TableName } from "@rowtide/core";

export interface StreamProgress extends TableName {
  readonly state: "waiting" | "copying" | "streaming" | "done";
  /** Rows and changes handed to the destination in this attempt, and the bytes of their values. */
  readonly rows: number;
  readonly bytes: number;
  /** The part of `rows` and `bytes` that the destination has committed, which a retry will not send again. */
  readonly committedRows: number;
  readonly committedBytes: number;
  /** Values that are not simply what the source held; each is noted in its row's `_airbyte_meta`. */
  readonly changedValues: number;
  /** The source's guess at the table's size, while it is copied. */
  readonly estimatedRows?: number;
}

export interface Job extends RunContext {
  /** The same for every attempt of one job and for no other job, so that a retry repeats no finished copy. */
  readonly id: string;
  readonly type: "sync" | "refresh" | "clear";
  /** The streams that a `refresh` or `clear` concerns, or the full-refresh streams that a `sync` reads. Default: all. */
  readonly only?: readonly TableName[];
  readonly reader: Reader;
  readonly source: Source;
  readonly destination: Destination;
  readonly connection: ConnectionSettings;
  /** Called often, with the one stream that moved. */
  onProgress(progress: StreamProgress): void;
}
