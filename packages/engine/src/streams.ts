import {
  type Destination,
  displayName,
  isLogged,
  RowtideError,
  remedyOf,
  type Source,
  type StreamSettings,
  SYNC_MODES,
  type SyncMode,
  type Table,
  tableId,
} from "@rowtide/core";
import { CHANGE_PREFIX } from "./layout.ts";

/** A stream as a user gives it, with the defaults still open. */
export interface StreamRequest {
  readonly name: string;
  readonly namespace?: string;
  readonly syncMode?: SyncMode;
  readonly primaryKey?: readonly string[];
  readonly selectedFields?: readonly string[];
  readonly destinationObjectName?: string;
}

/** The modes that a table can be synced in. Without a destination, those that some destination offers. */
export function syncModesOf(table: Table, source: Source, destination?: Destination): SyncMode[] {
  return SYNC_MODES.filter((mode) => !whyNot(mode, table, source, destination));
}

/** Mirror into a database, append elsewhere, and full refresh where changes cannot be captured. */
export function defaultSyncMode(table: Table, source: Source, destination: Destination): SyncMode {
  const preferred = ["incremental_deduped_history", "incremental_append"] as const;
  return preferred.find((mode) => !whyNot(mode, table, source, destination)) ?? "full_refresh_overwrite";
}

/** Checks the requested streams against the source's tables and fills in the defaults. None means every table. */
export function resolveStreams(
  requests: readonly StreamRequest[],
  tables: readonly Table[],
  source: Source,
  destination: Destination,
): StreamSettings[] {
  const byName = new Map<string, Table[]>();
  for (const table of tables) byName.set(loosely(table.name), [...(byName.get(loosely(table.name)) ?? []), table]);
  const wanted: readonly StreamRequest[] =
    requests.length > 0 ? requests : tables.filter(({ kind }) => kind === "table");
  if (wanted.length === 0) {
    throw new RowtideError("NO_STREAMS", "The source has no tables to sync.", {
      hint: "Check the source's database and schemas, and that its user may read the tables.",
    });
  }
  const seen = new Set<string>();
  return wanted.map((request) => {
    const table = findTable(request, byName.get(loosely(request.name)) ?? []);
    if (seen.has(tableId(table))) {
      throw new RowtideError("DUPLICATE_STREAM", `${displayName(table)} is listed twice.`, { hint: "List it once." });
    }
    seen.add(tableId(table));
    const syncMode = request.syncMode ?? defaultSyncMode(table, source, destination);
    const obstacle = whyNot(syncMode, table, source, destination);
    if (obstacle) throw obstacle;
    if (syncMode === "incremental_deduped_history") checkKey(table, request.primaryKey ?? []);
    return {
      namespace: table.namespace,
      name: table.name,
      syncMode,
      selectedFields: checkSelection(table, syncMode, request.selectedFields ?? []),
      destinationObjectName: request.destinationObjectName,
    };
  });
}

/** The reason that a table cannot be synced in a mode, or null when it can. */
export function whyNot(mode: SyncMode, table: Table, source: Source, destination?: Destination): RowtideError | null {
  if (!isLogged(mode)) return null;
  if (!source.readsLog) {
    return new RowtideError(
      "MODE_NEEDS_CDC",
      `${displayName(table)} cannot use ${mode}: the source does not use CDC.`,
      {
        hint: "Set the source's replication method to CDC, or sync this table with full refresh.",
      },
    );
  }
  if (table.captureObstacle) {
    const { code, message } = table.captureObstacle;
    return new RowtideError(code, message, { hint: remedyOf(table.captureObstacle) });
  }
  if (mode === "incremental_deduped_history" && destination?.deletion === null) {
    return new RowtideError("MODE_NOT_SUPPORTED", `This destination cannot hold a mirror of ${displayName(table)}.`, {
      hint: "Use incremental_append or a full refresh, or choose a database as the destination.",
    });
  }
  return null;
}

function loosely(name: string): string {
  return name.trim().toLowerCase();
}

/** An exact name wins; else a name typed in another case or with stray spaces, if only one table fits it. */
function findTable(request: StreamRequest, namesakes: readonly Table[]): Table {
  const { name, namespace } = request;
  const similar = namesakes.filter((table) => !namespace || loosely(table.namespace) === loosely(namespace));
  const exact = similar.filter((table) => table.name === name && (!namespace || table.namespace === namespace));
  const [table, ...others] = exact.length > 0 ? exact : similar;
  const typed = displayName({ namespace: namespace ?? "", name });
  if (!table) {
    throw new RowtideError("STREAM_NOT_FOUND", `The source has no table ${typed}.`, {
      hint: "Give the table's name in `name` and its schema in `namespace`, and check that the source's user may read it.",
    });
  }
  if (others.length > 0) {
    throw new RowtideError(
      "STREAM_AMBIGUOUS",
      `${typed} could be ${[table, ...others].map(displayName).join(" or ")}.`,
      {
        hint: "Give the stream's exact name and namespace.",
      },
    );
  }
  return table;
}

function findColumn(table: Table, name: string): string {
  if (table.columns.some((column) => column.name === name)) return name;
  const [only, ...others] = table.columns.filter((column) => loosely(column.name) === loosely(name));
  if (only && others.length === 0) return only.name;
  throw new RowtideError("FIELD_NOT_FOUND", `${displayName(table)} has no column ${name}.`, {
    hint: `Its columns are ${table.columns.map((column) => column.name).join(", ")}.`,
  });
}

function checkKey(table: Table, requested: readonly string[]): void {
  const key = requested.map((name) => findColumn(table, name));
  if (key.length === 0 || table.key.length === 0) return;
  if (key.length === table.key.length && table.key.every((name) => key.includes(name))) return;
  throw new RowtideError(
    "KEY_MISMATCH",
    `The log identifies rows of ${displayName(table)} by ${table.key.join(", ")}.`,
    {
      hint: "Leave primaryKey out, or give those columns.",
    },
  );
}

function checkSelection(table: Table, mode: SyncMode, requested: readonly string[]): string[] | undefined {
  // Airbyte's clients list the CDC columns among the fields; they are always written.
  const fields = requested
    .filter((name) => !name.startsWith(CHANGE_PREFIX) || table.columns.some((column) => column.name === name))
    .map((name) => findColumn(table, name));
  if (fields.length === 0) return undefined;
  const missing = isLogged(mode) ? table.key.filter((name) => !fields.includes(name)) : [];
  if (missing.length > 0) {
    throw new RowtideError("KEY_NOT_SELECTED", `The changes of ${displayName(table)} are identified by its key.`, {
      hint: `Add ${missing.join(", ")} to the selected fields.`,
    });
  }
  return [...new Set(fields)];
}
