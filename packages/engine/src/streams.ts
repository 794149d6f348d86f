import {
  type Column,
  type Destination,
  displayName,
  isIncremental,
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
  readonly cursorField?: string;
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
  if (!source.readsLog) return "full_refresh_overwrite";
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
    const { namespace, name } = table;
    const reading = source.readsLog
      ? byLog(request, table, source, destination)
      : byCursor(request, table, destination);
    const obstacle = whyNot(reading.syncMode, table, source, destination);
    if (obstacle) throw obstacle;
    const identity = [
      ...table.key,
      ...(reading.primaryKey ?? []),
      ...(reading.cursorField ? [reading.cursorField] : []),
    ];
    const selectedFields = checkSelection(
      table,
      isIncremental(reading.syncMode) ? identity : [],
      request.selectedFields ?? [],
    );
    return { namespace, name, ...reading, selectedFields, destinationObjectName: request.destinationObjectName };
  });
}

type Reading = Pick<StreamSettings, "syncMode" | "cursorField" | "primaryKey">;

/** Airbyte's clients send a change column as the cursor of a CDC stream. */
function cursorOf({ cursorField }: StreamRequest): string | undefined {
  return cursorField && !cursorField.startsWith(CHANGE_PREFIX) ? cursorField : undefined;
}

function byLog(request: StreamRequest, table: Table, source: Source, destination: Destination): Reading {
  const syncMode = request.syncMode ?? defaultSyncMode(table, source, destination);
  if (isIncremental(syncMode) && cursorOf(request)) {
    throw new RowtideError("CURSOR_NOT_USED", `${displayName(table)} is read from the log, and takes no cursor.`, {
      hint: "Leave cursorField out, or set the source's replication method to Standard.",
    });
  }
  if (syncMode === "incremental_deduped_history") checkKey(table, request.primaryKey ?? []);
  return { syncMode };
}

function byCursor(request: StreamRequest, table: Table, destination: Destination): Reading {
  const requested = cursorOf(request);
  const key = request.primaryKey ?? [];
  const mirrors = destination.deletion !== null && table.key.length + key.length > 0;
  const incremental = mirrors ? "incremental_deduped_history" : "incremental_append";
  const syncMode = request.syncMode ?? (requested ? incremental : "full_refresh_overwrite");
  if (!isIncremental(syncMode)) return { syncMode };
  const candidates = cursorCandidates(table).map(({ name }) => name);
  const cursorField = requested && findColumn(table, requested);
  if (!cursorField || !candidates.includes(cursorField)) throw needsCursor(table, cursorField);
  if (syncMode === "incremental_append") return { syncMode, cursorField };
  checkKey(table, key);
  if (table.key.length > 0) return { syncMode, cursorField };
  if (key.length === 0 && destination.deletion !== null) throw needsKey(table);
  return { syncMode, cursorField, primaryKey: [...new Set(key.map((name) => findColumn(table, name)))] };
}

/** In the order in which they make good cursors. */
const CURSOR_KINDS = ["timestamptz", "timestamp", "integer", "decimal", "date", "uuid", "text"];
/** Of all that PostgreSQL has only as text, these alone can be put in order. */
const ORDERED_TEXT = /^(text|char|varchar|bpchar|name|citext|tinytext|mediumtext|longtext)/i;

/** The columns that can be a cursor, best first. */
export function cursorCandidates(table: Table): Column[] {
  const rank = ({ name, type }: Column): number =>
    CURSOR_KINDS.indexOf(type.kind) +
    (/updated|modified|changed|last_update/i.test(name) && type.kind.startsWith("timestamp") ? 0 : CURSOR_KINDS.length);
  return table.columns
    .filter(({ type, sourceType, postgresType }) =>
      type.kind === "text" ? ORDERED_TEXT.test(postgresType ?? sourceType) : CURSOR_KINDS.includes(type.kind),
    )
    .sort((a, b) => rank(a) - rank(b));
}

export function needsCursor(table: Table, unfit?: string): RowtideError {
  const candidates = cursorCandidates(table).map(({ name }) => name);
  const problem = unfit
    ? `has no column ${unfit} that can be a cursor`
    : "needs a cursor, as the source does not use CDC";
  const choice =
    candidates.length > 0
      ? `Set cursorField to a column that rises with every change (${candidates.slice(0, 5).join(", ")}), or set`
      : "Set";
  return new RowtideError("CURSOR_REQUIRED", `${displayName(table)} ${problem}.`, {
    hint: `${choice} the source's replication method to CDC, or sync this table with full refresh.`,
  });
}

export function needsKey(table: Table): RowtideError {
  return new RowtideError("KEY_REQUIRED", `${displayName(table)} has no key, which a mirror with a cursor needs.`, {
    hint: "Set primaryKey to columns that identify a row, or use incremental_append.",
  });
}

/** The reason that a table cannot be synced in a mode, or null when it can. */
export function whyNot(mode: SyncMode, table: Table, source: Source, destination?: Destination): RowtideError | null {
  if (!isIncremental(mode)) return null;
  if (!source.readsLog && cursorCandidates(table).length === 0) return needsCursor(table);
  if (source.readsLog && table.captureObstacle) {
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
  throw new RowtideError("KEY_MISMATCH", `Rows of ${displayName(table)} are identified by ${table.key.join(", ")}.`, {
    hint: "Leave primaryKey out, or give those columns.",
  });
}

function checkSelection(table: Table, needed: readonly string[], requested: readonly string[]): string[] | undefined {
  // Airbyte's clients list the CDC columns among the fields; they are always written.
  const fields = requested
    .filter((name) => !name.startsWith(CHANGE_PREFIX) || table.columns.some((column) => column.name === name))
    .map((name) => findColumn(table, name));
  if (fields.length === 0) return undefined;
  const missing = [...new Set(needed)].filter((name) => !fields.includes(name));
  if (missing.length > 0) {
    throw new RowtideError(
      "KEY_NOT_SELECTED",
      `The changes of ${displayName(table)} cannot do without its key or cursor.`,
      {
        hint: `Add ${missing.join(", ")} to the selected fields.`,
      },
    );
  }
  return [...new Set(fields)];
}
