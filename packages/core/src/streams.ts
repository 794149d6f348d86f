import type { Column, Table, TableName } from "./table.ts";

export const SYNC_MODES = [
  "full_refresh_overwrite",
  "full_refresh_append",
  "incremental_append",
  "incremental_deduped_history",
] as const;
export type SyncMode = (typeof SYNC_MODES)[number];

/** Whether a stream in this mode is read from the source's log. */
export function isLogged(mode: SyncMode): boolean {
  return mode === "incremental_append" || mode === "incremental_deduped_history";
}

/** One table of a connection, with every default filled in. */
export interface StreamSettings extends TableName {
  readonly syncMode: SyncMode;
  /** The columns to sync. Without it, all. */
  readonly selectedFields?: readonly string[];
  readonly destinationObjectName?: string;
}

/** The columns that are read for a choice of them. Changes cannot do without their key, chosen or not. */
export function chosenColumns(table: Table, names: readonly string[] | undefined, logged: boolean): readonly Column[] {
  if (!names) return table.columns;
  const chosen = new Set([...names, ...(logged ? table.key : [])]);
  return table.columns.filter((column) => chosen.has(column.name));
}

export interface ConnectionSettings {
  readonly streams: readonly StreamSettings[];
  readonly prefix: string;
  readonly namespaceDefinition: "destination" | "source" | "custom_format";
  /** For `custom_format`: a name in which `${SOURCE_NAMESPACE}` stands for the table's own. */
  readonly namespaceFormat?: string;
  /** Whether a column that is added at the source is added at the destination. */
  readonly propagateColumns: boolean;
}
