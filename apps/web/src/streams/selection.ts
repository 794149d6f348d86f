import type { Stream, StreamProperties, StreamRequest, SyncMode } from "@rowtide/control/api-types";
import { MODES } from "./modes.ts";

interface Named {
  readonly namespace: string;
  readonly name: string;
}

export interface StreamChoice extends Named {
  readonly syncMode: SyncMode;
  /** Undefined means every column, also those that are added later. */
  readonly columns?: readonly string[];
  readonly destinationObjectName?: string;
}

/** The chosen streams, by `streamKey`. */
export type Selection = ReadonlyMap<string, StreamChoice>;

export function streamKey({ namespace, name }: Named): string {
  return JSON.stringify([namespace, name]);
}

export function fullName({ namespace, name }: Named): string {
  return namespace ? `${namespace}.${name}` : name;
}

export function nameOf(table: StreamProperties): Named {
  return { namespace: table.streamnamespace, name: table.streamName };
}

function toSelection(choices: readonly StreamChoice[]): Selection {
  return new Map(choices.map((choice) => [streamKey(choice), choice]));
}

export function defaultChoice(table: StreamProperties): StreamChoice {
  return { ...nameOf(table), syncMode: table.defaultSyncMode ?? "full_refresh_overwrite" };
}

/** Every table but no view, as the API chooses when it is given no streams. */
export function defaultSelection(tables: readonly StreamProperties[]): Selection {
  return toSelection(tables.filter(({ kind }) => kind === "table").map(defaultChoice));
}

export function storedSelection(streams: readonly Stream[]): Selection {
  return toSelection(
    streams.map(({ namespace, name, syncMode, selectedFields, destinationObjectName }) => {
      const columns = selectedFields.length > 0 ? selectedFields.flatMap(({ fieldPath }) => fieldPath) : undefined;
      return { namespace, name, syncMode, columns, destinationObjectName };
    }),
  );
}

export function toRequests(selection: Selection): StreamRequest[] {
  return [...selection.values()].map(({ columns, ...stream }) => ({
    ...stream,
    selectedFields: (columns ?? []).map((column) => ({ fieldPath: [column] })),
  }));
}

/** The log names a row by its key, so a stream that reads the log cannot leave the key out. */
export function lockedColumns(table: StreamProperties, { syncMode }: StreamChoice): string[] {
  return MODES[syncMode].readsLog ? table.sourceDefinedPrimaryKey.flat() : [];
}

export function hasColumn(choice: StreamChoice, column: string): boolean {
  return choice.columns?.includes(column) ?? true;
}

/** Leaves the choice as it is if no column would remain: to the API, an empty list means all of them. */
export function withColumns(
  table: StreamProperties,
  choice: StreamChoice,
  wants: (column: string) => boolean,
): StreamChoice {
  const locked = lockedColumns(table, choice);
  const columns = table.columns.map(({ name }) => name).filter((name) => wants(name) || locked.includes(name));
  if (columns.length === 0) return choice;
  return { ...choice, columns: columns.length < table.columns.length ? columns : undefined };
}

export function withColumn(
  table: StreamProperties,
  choice: StreamChoice,
  column: string,
  isWanted: boolean,
): StreamChoice {
  return withColumns(table, choice, (name) => (name === column ? isWanted : hasColumn(choice, name)));
}

/** Leaves the choice as it is if the table cannot use the mode. */
export function withMode(table: StreamProperties, choice: StreamChoice, syncMode: SyncMode): StreamChoice {
  if (!table.syncModes.includes(syncMode)) return choice;
  return withColumns(table, { ...choice, syncMode }, (name) => hasColumn(choice, name));
}
