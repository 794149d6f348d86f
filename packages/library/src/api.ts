// What `import … from "rowtide"` offers. The build ships this file as the package's declarations, so it imports nothing.

/** A source's `configuration`, as in the HTTP API. */
export type SourceConfiguration = DatabaseConfiguration | TopicsConfiguration;

export interface TopicsConfiguration {
  readonly sourceType: "kafka";
  readonly bootstrap_servers: string;
  readonly [setting: string]: unknown;
}

export interface DatabaseConfiguration {
  readonly sourceType: "postgres" | "mysql" | "db2";
  readonly host: string;
  readonly port?: number | string;
  readonly database: string;
  readonly username: string;
  readonly password?: string;
  readonly [setting: string]: unknown;
}

/** A destination's `configuration`, as in the HTTP API. */
export interface DestinationConfiguration {
  readonly destinationType: "postgres" | "mysql" | "duckdb" | "local-json" | "kafka" | "webhook";
  readonly [setting: string]: unknown;
}

export type Filter =
  | { readonly type: "EQUAL"; readonly fieldName: string; readonly comparisonValue: string }
  | { readonly type: "NOT"; readonly conditions: readonly Filter[] };

interface MapperConfigurations {
  hashing: {
    targetField: string;
    method?: "SHA-256" | "SHA-512" | "SHA-384" | "SHA-224" | "SHA-1" | "MD5";
    fieldNameSuffix?: string;
    /** Default: a random one that the state file keeps. */
    key?: string;
  };
  masking: { targetField: string; mask?: string; keepLast?: number };
  "field-renaming": { originalFieldName: string; newFieldName: string };
  "field-filtering": { targetField: string };
  "row-filtering": { where: string } | { conditions: Filter };
}

export type Mapper = {
  [Type in keyof MapperConfigurations]: {
    readonly type: Type;
    readonly mapperConfiguration: MapperConfigurations[Type];
  };
}[keyof MapperConfigurations];

export interface Outbox {
  /** Default: `outbox.event.${routedByValue}`. */
  readonly topic?: string;
  readonly idField?: string;
  readonly routeField?: string;
  readonly keyField?: string;
  readonly payloadField?: string;
  readonly headerFields?: readonly string[];
}

export interface TableName {
  readonly name: string;
  readonly namespace?: string;
}

/** A stream, as in the HTTP API. */
export interface Stream extends TableName {
  readonly syncMode?:
    | "full_refresh_overwrite"
    | "full_refresh_append"
    | "incremental_append"
    | "incremental_deduped_history"
    | "incremental_history";
  readonly cursorField?: readonly string[];
  readonly primaryKey?: readonly (readonly string[])[];
  readonly selectedFields?: readonly { readonly fieldPath: readonly string[] }[];
  readonly destinationObjectName?: string;
  readonly initialCopy?: boolean;
  /** Takes over a table that the destination has already, by verifying and repairing it. */
  readonly adopt?: boolean;
  readonly mappers?: readonly Mapper[];
  readonly outbox?: Outbox;
}

export interface Route {
  /** A regular expression for the whole of `namespace.name`. */
  readonly pattern: string;
  readonly replacement: string;
  readonly keyField?: string;
}

export interface Log {
  info(message: string): void;
  warn(message: string): void;
}

export interface Options {
  /** Where progress is kept, with the identity that names the replication slot. One file for each use. */
  readonly stateFile: string;
  /** Each as `schema.table`, a bare name, or a stream. Default: every table. */
  readonly tables?: readonly (string | Stream)[];
  /** False starts at the present, without the rows that the tables have. A stream's own setting wins. */
  readonly initialCopy?: boolean;
  readonly routes?: readonly Route[];
  /** The table `(id, type, data)` whose rows ask for backfills. */
  readonly signalTable?: string | TableName;
  /** Whether to go on once it has caught up. Default: true for `changes`, false for `sync`. */
  readonly continuous?: boolean;
  /** How often a continuous run copies its full-refresh streams. Default: 3600. */
  readonly refreshSeconds?: number;
  /** How often it reads its streams with a cursor. Default: 10. */
  readonly pollSeconds?: number;
  /** `ignore` leaves new columns out. */
  readonly nonBreakingSchemaUpdatesBehavior?: "propagate_columns" | "ignore";
  /** Copies every table again first, which is the way on after `LOG_LOST`. */
  readonly refresh?: boolean;
  readonly signal?: AbortSignal;
  /** Default: warnings go to standard error. */
  readonly log?: Log;
  /** Called each time that a continuous run has read all there is. */
  readonly onCaughtUp?: () => void;
}

export interface ChangesOptions extends Options {
  /** Default: none, so that a table's topic is `schema.table`. */
  readonly topicPrefix?: string;
  /** How many changes may be handed out from the first unacknowledged one on. Default: 100,000. */
  readonly maxUnacknowledged?: number;
}

export interface SyncOptions extends Options {
  readonly prefix?: string;
  readonly namespaceDefinition?: "destination" | "source" | "custom_format";
  readonly namespaceFormat?: string;
  /** The folder that a `destination_path` lies under. Default: the working directory. */
  readonly localRoot?: string;
  /** Called often, with the one table that moved. */
  readonly onProgress?: (progress: Progress) => void;
}

export interface Progress extends Required<TableName> {
  readonly state: string;
  /** Rows and changes so far. They start at zero again after a fault. */
  readonly rows: number;
  /** While the table is copied: how far that has come, and the source's guess at its size. */
  readonly copiedRows?: number;
  readonly estimatedRows?: number;
}

/** The options of the `sync` whose mirrors are meant. */
export interface VerifyOptions extends Omit<SyncOptions, "continuous" | "refresh"> {
  /** Some of its tables, each as `schema.table` or a bare name. Default: all. */
  readonly only?: readonly string[];
}

/** Rows that only the source has, that only the destination has, and that both have with other values. */
export type DifferenceCounts = Readonly<Record<RowDifference["kind"], number>>;

export interface RowDifference {
  readonly kind: "missing" | "extra" | "different";
  readonly key: Readonly<Record<string, string | null>>;
  /** For a `different` row, the columns whose values differ. */
  readonly columns: readonly string[];
}

export interface StreamVerification extends Required<TableName>, DifferenceCounts {
  /** `repaired`: the counts are what a repair found and mended. `unverified`: nothing is known of its rows. */
  readonly status: "equal" | "differs" | "repaired" | "unverified";
  /** Why it is unverified, or why a full refresh may differ. */
  readonly reason?: string;
  /** It is unverified only because it is no mirror, and was not named. */
  readonly skipped?: boolean;
  /** It is a full refresh, so its differences include the source's changes since its last copy. */
  readonly fullRefresh?: boolean;
  readonly comparedRows: number;
  /** The first 1,000 that differ. */
  readonly rows: readonly RowDifference[];
  /** Whether more rows are counted than listed. */
  readonly truncated: boolean;
}

export interface Verification extends DifferenceCounts {
  /** How many tables should have been compared and were not. Their rows are in no count. Left out if there is none. */
  readonly unverified?: number;
  readonly streams: readonly StreamVerification[];
}

/** A number that JavaScript cannot hold exactly is the string of its digits. */
export type Json = null | boolean | number | string | Json[] | { [name: string]: Json };
export type Row = Record<string, Json>;

/** Debezium's envelope. */
export interface Envelope<TableRow = Row> {
  before: TableRow | null;
  after: TableRow | null;
  source: Row;
  op: Change["op"];
  ts_ms: number;
  ts_us: number;
}

/** For an outbox, give the payload's type as `Value`. */
export interface Change<Value = Envelope> {
  /** The same each time that a change from the log is delivered. */
  readonly id: string;
  /** Read by a copy, created, updated, deleted, or truncated. */
  readonly op: "r" | "c" | "u" | "d" | "t";
  readonly topic: string;
  /** The key's columns, or an outbox's `aggregateid`. Null where there is none. */
  readonly key: Row | string | null;
  readonly value: Value;
  readonly headers: Readonly<Record<string, string>>;
  /** The key and the value as JSON, with every number as the source has it. */
  readonly keyText: string | null;
  readonly valueText: string | null;
  /** Marks this one change as dealt with. Await it only to know that the state file has been written. */
  readonly ack: () => Promise<void>;
}

export declare class RowtideError extends Error {
  private constructor();
  readonly code: string;
  /** What to do about it. */
  readonly hint: string;
  readonly retryable: boolean;
}

/** The tables' rows and then their changes, in commit order. What is not acknowledged comes again in the next run. */
export declare function changes<Value = Envelope>(
  source: SourceConfiguration,
  options: ChangesOptions,
): AsyncGenerator<Change<Value>, void, void>;

/** Brings the destination up to date, and gives the number of rows and changes that it committed. */
export declare function sync(
  source: SourceConfiguration,
  destination: DestinationConfiguration,
  options: SyncOptions,
): Promise<{ readonly rows: number }>;

/** Compares the mirrors that `sync` keeps with the source. Differences are a result, and are not thrown. */
export declare function verify(
  source: SourceConfiguration,
  destination: DestinationConfiguration,
  options: VerifyOptions,
): Promise<Verification>;

/** The same, and mends the rows that differ. */
export declare const repair: typeof verify;

/** Drops the replication slot and the publication that were made for a state file, and forgets its progress. */
export declare function release(source: SourceConfiguration, options: { readonly stateFile: string }): Promise<void>;
