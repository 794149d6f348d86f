import type { ConnectionSettings, Destination, Reader, RunContext, Source, TableName } from "@rowtide/core";
import type { Fault } from "./checkpoint.ts";
import type { SchemaChange } from "./schema/changes.ts";
import type { Watcher } from "./tail/tail.ts";
import type { Verification } from "./verify/verification.ts";

export interface StreamProgress extends TableName {
  readonly state: "waiting" | "copying" | "streaming" | "done" | "parked" | "gone";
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
  /** How far that copy has come, with those. `rows` has the stream's changes as well. */
  readonly copiedRows?: number;
}

export interface Job extends RunContext {
  /** The same for every attempt of one job and for no other job, so that a retry repeats no finished copy. */
  readonly id: string;
  /** `verify` and `repair` are a sync that then compares the mirrors with the source. */
  readonly type: "sync" | "refresh" | "clear" | "backfill" | "verify" | "repair";
  /** The streams that it concerns. For a `sync`, those without a log that it reads. Default: all. */
  readonly only?: readonly TableName[];
  /** For a `backfill` of some rows only: conditions as a user writes them, such as `region = 'EU' AND id > 10`. */
  readonly filters?: readonly (TableName & { readonly filter: string })[];
  /** Whether parked streams among those are copied again. A refresh always does that. */
  readonly resumesParked?: boolean;
  /** For a `clear` amid streaming: whether streams with no first copy go on from the checkpoint, and so miss nothing. */
  readonly keepsPlace?: boolean;
  readonly reader: Reader;
  readonly source: Source;
  readonly destination: Destination;
  readonly connection: ConnectionSettings;
  /** Called often, with the one stream that moved. */
  onProgress(progress: StreamProgress): void;
  /** A later attempt may report the same change again. */
  onSchemaChange?(change: SchemaChange): void;
  /** Called when the lag is known or has changed, at most about once a second. */
  onLag?(lag: Lag): void;
  /** Who looks at its changes now. It is asked for each batch. */
  watchers?(): readonly Watcher[];
}

export interface JobOutcome {
  /** Set by `verify` and `repair`. */
  readonly verification?: Verification;
}

/** How far the destination is behind the source. */
export interface Lag {
  /** The age of the oldest change that is not yet committed. Zero when there is none. */
  readonly seconds: number;
  /** The size of the log that has yet to be read or committed. */
  readonly bytes: number;
}

/** A sync with no end. */
export interface ContinuousJob extends Omit<Job, "id" | "type" | "only" | "filters" | "resumesParked" | "keepsPlace"> {
  /** Called each time that all streams have caught up, and changes are passed on as they come. */
  onCaughtUp?(): void;
}
