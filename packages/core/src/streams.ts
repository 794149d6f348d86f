import type { Column, Table, TableName } from "./table.ts";
import type { Mapper, OutboxSettings, Route } from "./transforms.ts";

export const SYNC_MODES = [
  "full_refresh_overwrite",
  "full_refresh_append",
  "incremental_append",
  "incremental_deduped_history",
  "incremental_history",
] as const;
export type SyncMode = (typeof SYNC_MODES)[number];

export function isIncremental(mode: SyncMode): boolean {
  return mode.startsWith("incremental_");
}

/** One table of a connection, with every default filled in. */
export interface StreamSettings extends TableName {
  readonly syncMode: SyncMode;
  /** The column by which an incremental stream finds new rows, where the source has no log to read. Empty for a source's own cursor that is no column. */
  readonly cursorField?: string;
  /** The key of a mirror with a cursor, where its table or view has none. */
  readonly primaryKey?: readonly string[];
  /** The columns to sync. Without it, all. */
  readonly selectedFields?: readonly string[];
  readonly destinationObjectName?: string;
  /** False starts a stream that is read from the log at the present, without the rows that its table has. */
  readonly initialCopy?: boolean;
  /** Whether a table that exists under its name, and is no connection's, is taken over. */
  readonly adopt?: boolean;
  /** In their order: a later one knows a column by the name that the earlier ones gave it. */
  readonly mappers?: readonly Mapper[];
  /** Its columns are named as the mappers leave them. */
  readonly outbox?: OutboxSettings;
}

export function readsLog({ syncMode, cursorField }: StreamSettings): boolean {
  return isIncremental(syncMode) && cursorField === undefined;
}

/** The columns that are read for a choice of them. Changes cannot do without their key, chosen or not. */
export function chosenColumns(table: Table, names: readonly string[] | undefined, keyed: boolean): readonly Column[] {
  if (!names) return table.columns;
  const chosen = new Set([...names, ...(keyed ? table.key : [])]);
  return table.columns.filter((column) => chosen.has(column.name));
}

export const SCHEMA_POLICIES = ["propagate_columns", "propagate_fully", "disable_connection", "ignore"] as const;
export type SchemaPolicy = (typeof SCHEMA_POLICIES)[number];

export interface ConnectionSettings {
  readonly streams: readonly StreamSettings[];
  readonly prefix: string;
  readonly namespaceDefinition: "destination" | "source" | "custom_format";
  /** For `custom_format`: a name in which `${SOURCE_NAMESPACE}` stands for the table's own. */
  readonly namespaceFormat?: string;
  /** The first that matches a table names its target. Tables that are routed to one name are merged. */
  readonly routes?: readonly Route[];
  /** The key of each hashing mapper that has none of its own. */
  readonly hashKey?: string;
  readonly schemaPolicy: SchemaPolicy;
  /** Under `disable_connection`: the layouts of an earlier request for review that the user has agreed to. */
  readonly approvedLayouts?: readonly string[];
  /** The source's table whose inserted rows ask for backfills, as Debezium's signals do. */
  readonly signalTable?: TableName;
  /** Set for a continuous connection, whose streams go on while a table is copied. */
  readonly continuous?: {
    /** How often its full-refresh streams are copied. */
    readonly refreshSeconds: number;
    /** How often its streams with a cursor are read. */
    readonly pollSeconds: number;
  };
}
