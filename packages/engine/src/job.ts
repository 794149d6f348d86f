import type { ConnectionSettings, Destination, Reader, RunContext, Source, TableName } from "@rowtide/core";
import type { Fault } from "./checkpoint.ts";
import type { SchemaChange } from "./schema-changes.ts";

export interface StreamProgress extends TableName {
  readonly state: "waiting" | "copying" | "streaming" | "done" | "parked";
  /** Why it is parked. */
  readonly error?: Fault;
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
  /** The rows of that copy that earlier attempts had made. */
  readonly resumedRows?: number;
}

export interface Job extends RunContext {
  /** The same for every attempt of one job and for no other job, so that a retry repeats no finished copy. */
  readonly id: string;
  readonly type: "sync" | "refresh" | "clear";
  /** The streams that a `refresh` or `clear` concerns, or those without a log that a `sync` reads. Default: all. */
  readonly only?: readonly TableName[];
  /** Whether parked streams among those are copied again. A refresh always does that. */
  readonly resumesParked?: boolean;
  readonly reader: Reader;
  readonly source: Source;
  readonly destination: Destination;
  readonly connection: ConnectionSettings;
  /** Called often, with the one stream that moved. */
  onProgress(progress: StreamProgress): void;
  /** A later attempt may report the same change again. */
  onSchemaChange?(change: SchemaChange): void;
}
