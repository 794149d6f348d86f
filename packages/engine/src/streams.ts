import {
  awaitsChanges,
  blame,
  type CaptureObstacle,
  CHANGE_PREFIX,
  type Column,
  type Destination,
  didYouMean,
  displayName,
  isIncremental,
  loosely,
  RowtideError,
  readsLog,
  remedyOf,
  type Source,
  type StreamRequest,
  type StreamSettings,
  SYNC_MODES,
  type SyncMode,
  type Table,
  tableId,
} from "@rowtide/core";
import { findColumn, isOrderedText } from "./columns.ts";
import { resolveMappers } from "./mappers/resolve.ts";

/** The modes that a table can be synced in. Without a destination, those that some destination offers. */
export function syncModesOf(table: Table, source: Source, destination?: Destination): SyncMode[] {
  return SYNC_MODES.filter((mode) => !whyNot(mode, table, source, destination));
}

/** Mirror into a database, append elsewhere, and full refresh where changes cannot be captured. */
export function defaultSyncMode(table: Table, source: Source, destination: Destination): SyncMode {
  const offered = syncModesOf(table, source, destination);
  const isFollowed = source.readsLog || table.pulled?.cursor !== undefined;
  const canMirror = !table.pulled || table.key.length > 0;
  const preferred: SyncMode[] = [
    ...(isFollowed && canMirror ? (["incremental_deduped_history"] as const) : []),
    ...(isFollowed ? (["incremental_append"] as const) : []),
    "full_refresh_overwrite",
  ];
  return preferred.find((mode) => offered.includes(mode)) ?? offered[0] ?? "full_refresh_overwrite";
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
      hint: source.replaysLog
        ? "Check the source's settings and what its user may read. Its producer may not have begun yet."
        : "Check the source's database and schemas, and that its user may read the tables.",
    });
  }
  const seen = new Set<string>();
  const resolve = (request: StreamRequest): StreamSettings => {
    const table = findTable(request, byName.get(loosely(request.name)) ?? [], tables);
    if (seen.has(tableId(table))) {
      throw new RowtideError("DUPLICATE_STREAM", `${displayName(table)} is listed twice.`, { hint: "List it once." });
    }
    seen.add(tableId(table));
    const { namespace, name } = table;
    if (source.replaysLog && awaitsChanges(table)) checkAwaited(request, table);
    if (request.outbox) checkOutboxMode(request, table, source, destination);
    const reading = (table.pulled ? byPull : source.readsLog ? byLog : byCursor)(request, table, source, destination);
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
    const { destinationObjectName, mappers, outbox } = request;
    const stream = { namespace, name, ...reading, selectedFields, destinationObjectName, mappers, outbox };
    const initialCopy = initialCopyOf(request, stream, table);
    if (request.adopt) checkAdoption({ ...stream, initialCopy }, source, destination);
    return { ...stream, ...resolveMappers(stream, table), initialCopy, adopt: request.adopt };
  };
  return wanted.map((request) => {
    try {
      return resolve(request);
    } catch (error) {
      throw blame(error, "source", [{ namespace: request.namespace ?? "", name: request.name }]);
    }
  });
}

/** Such a stream starts once its first changes are there, so "the present" would be after them. */
function checkAwaited({ initialCopy, outbox, selectedFields, mappers }: StreamRequest, table: Table): void {
  if (initialCopy !== false && !outbox && !selectedFields?.length && !mappers?.length) return;
  throw emptyStream(table, "Wait for its first change, or leave out selectedFields, mappers, outbox and initialCopy.");
}

export function emptyStream(table: Table, hint: string): RowtideError {
  return new RowtideError("STREAM_EMPTY", `${displayName(table)} has no change yet, so its columns are not known.`, {
    hint,
  });
}

function checkAdoption(stream: StreamSettings, source: Source, destination: Destination): void {
  const refusal = (need: string, hint: string): RowtideError =>
    new RowtideError("ADOPT_NOT_SUPPORTED", `To adopt a table, ${displayName(stream)} needs ${need}.`, { hint });
  if (destination.deletion === null || destination.isWriteOnly)
    throw refusal("a database as its destination", "Leave adopt out.");
  if (source.replaysLog || source.pulls) throw refusal("a source with rows to compare it with", "Leave adopt out.");
  if (stream.syncMode !== "incremental_deduped_history" || !readsLog(stream)) {
    throw refusal(
      "to be a mirror that is read from the log",
      "Use the mode incremental_deduped_history with a source that uses CDC, or leave adopt out.",
    );
  }
  if (!stream.initialCopy) throw refusal("to compare it with the source's rows", "Leave initialCopy out.");
}

function initialCopyOf({ initialCopy, outbox }: StreamRequest, stream: StreamSettings, table: Table): boolean {
  if (initialCopy !== false || (readsLog(stream) && !table.pulled)) return initialCopy ?? !outbox;
  throw new RowtideError(
    "INITIAL_COPY_REQUIRED",
    `${displayName(stream)} is not read from the log, so it cannot start without a copy.`,
    { hint: "Leave initialCopy out, or sync the table incrementally from a source that uses CDC." },
  );
}

function checkOutboxMode({ syncMode }: StreamRequest, table: Table, source: Source, destination: Destination): void {
  const refusal = (need: string, hint: string): RowtideError =>
    new RowtideError("OUTBOX_NOT_SUPPORTED", `The outbox ${displayName(table)} needs ${need}.`, { hint });
  if (!destination.takesEvents)
    throw refusal("a destination that sends messages", "Choose Kafka or a webhook, or leave outbox out.");
  if (!source.readsLog) throw refusal("the source's log", "Set the source's replication method to CDC.");
  if (syncMode && syncMode !== "incremental_append")
    throw refusal("the mode incremental_append", "Leave syncMode out.");
  const obstacle = table.captureObstacle;
  if (obstacle) throw new RowtideError(obstacle.code, obstacle.message, { hint: remedyWithinLog(obstacle) });
}

/** For an outbox or a signal table, which cannot fall back on a full refresh. */
export function remedyWithinLog({ sql }: CaptureObstacle): string {
  return sql ? `Run as its owner: ${sql}` : "Use an ordinary table with a primary key in its place.";
}

type Reading = Pick<StreamSettings, "syncMode" | "cursorField" | "primaryKey">;

/** Airbyte's clients send a change column as the cursor of a CDC stream. */
function cursorOf({ cursorField }: StreamRequest): string | undefined {
  return cursorField && !cursorField.startsWith(CHANGE_PREFIX) ? cursorField : undefined;
}

function byLog(request: StreamRequest, table: Table, source: Source, destination: Destination): Reading {
  const syncMode =
    request.syncMode ?? (request.outbox ? "incremental_append" : defaultSyncMode(table, source, destination));
  if (isIncremental(syncMode) && cursorOf(request)) {
    throw new RowtideError("CURSOR_NOT_USED", `${displayName(table)} is read from the log, and takes no cursor.`, {
      hint: "Leave cursorField out, or set the source's replication method to Standard.",
    });
  }
  if (isIncremental(syncMode) && syncMode !== "incremental_append") checkKey(table, request.primaryKey ?? []);
  return { syncMode };
}

function byCursor(request: StreamRequest, table: Table, _source: Source, destination: Destination): Reading {
  const requested = cursorOf(request);
  const key = request.primaryKey ?? [];
  const mirrors = destination.deletion !== null && table.key.length + key.length > 0;
  const incremental = mirrors ? "incremental_deduped_history" : "incremental_append";
  const syncMode = request.syncMode ?? (requested ? incremental : "full_refresh_overwrite");
  if (!isIncremental(syncMode) || syncMode === "incremental_history") return { syncMode };
  const candidates = cursorCandidates(table).map(({ name }) => name);
  const cursorField = requested && findColumn(table, requested);
  if (!cursorField || !candidates.includes(cursorField)) throw needsCursor(table, cursorField);
  if (syncMode === "incremental_append") return { syncMode, cursorField };
  return { syncMode, cursorField, ...chosenKey(key, table, destination) };
}

function chosenKey(key: readonly string[], table: Table, destination: Destination): Pick<Reading, "primaryKey"> {
  checkKey(table, key);
  if (table.key.length > 0) return {};
  if (key.length === 0 && destination.deletion !== null) throw needsKey(table);
  return { primaryKey: [...new Set(key.map((name) => findColumn(table, name)))] };
}

function byPull(request: StreamRequest, table: Table, source: Source, destination: Destination): Reading {
  const { isIncremental: canFollow, cursor, choosesCursor, hasChanges } = table.pulled!;
  const chosen = canFollow && choosesCursor && request.cursorField ? findColumn(table, request.cursorField) : cursor;
  const key = table.key.length > 0 ? table.key : (request.primaryKey ?? []);
  const asChosen = { ...table, key, pulled: { ...table.pulled!, cursor: chosen } };
  const syncMode = request.syncMode ?? defaultSyncMode(asChosen, source, destination);
  if (!isIncremental(syncMode) || whyNot(syncMode, table, source, destination)) return { syncMode };
  if (chosen === undefined) {
    throw new RowtideError("CURSOR_REQUIRED", `${displayName(table)} has no cursor of its own.`, {
      hint: "Set cursorField to a field that rises with every change, or sync this stream with full refresh.",
    });
  }
  const keyed = syncMode !== "incremental_append" && chosenKey(request.primaryKey ?? [], table, destination);
  return { syncMode, cursorField: hasChanges ? undefined : chosen, ...keyed };
}

/** In the order in which they make good cursors. */
const CURSOR_KINDS = ["timestamptz", "timestamp", "integer", "decimal", "date", "uuid", "text"];

/** The columns that can be a cursor, best first. */
export function cursorCandidates(table: Table): Column[] {
  const rank = ({ name, type }: Column): number =>
    CURSOR_KINDS.indexOf(type.kind) +
    (/updated|modified|changed|last_update/i.test(name) && type.kind.startsWith("timestamp") ? 0 : CURSOR_KINDS.length);
  return table.columns
    .filter((column) => (column.type.kind === "text" ? isOrderedText(column) : CURSOR_KINDS.includes(column.type.kind)))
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
  const refusal = (message: string): RowtideError =>
    new RowtideError("MODE_NOT_SUPPORTED", message, { hint: "Choose one of the stream's other sync modes." });
  const { pulled } = table;
  if (destination?.modes && !destination.modes.includes(mode))
    return refusal(`This destination does not take ${mode}.`);
  if (pulled && !(isIncremental(mode) ? pulled.isIncremental : pulled.isRefreshable))
    return refusal(`The source does not offer ${displayName(table)} for ${mode}.`);
  if (destination?.isWriteOnly && source.readsLog && mode === "incremental_deduped_history" && table.key.length === 0)
    return refusal(`${displayName(table)} has no key, which a mirror in this destination needs.`);
  if (source.replaysLog && !isIncremental(mode) && !table.captureObstacle) {
    return new RowtideError("MODE_NOT_SUPPORTED", `The source has only changes of ${displayName(table)}, no rows.`, {
      hint: "Use an incremental mode. A refresh job reads it from the start again.",
    });
  }
  if (!isIncremental(mode) && !source.replaysLog) return null;
  const history = mode === "incremental_history";
  if (history && pulled && !pulled.hasChanges)
    return refusal(`The source gives no changes of ${displayName(table)}, which a history needs.`);
  if (history && !source.readsLog && !pulled) {
    return new RowtideError("MODE_NOT_SUPPORTED", `The history of ${displayName(table)} needs the source's log.`, {
      hint: "Set the source's replication method to CDC, or choose another mode.",
    });
  }
  if (!source.readsLog && !pulled && cursorCandidates(table).length === 0) return needsCursor(table);
  if (source.readsLog && table.captureObstacle) {
    const { code, message } = table.captureObstacle;
    return new RowtideError(code, message, { hint: remedyOf(table.captureObstacle) });
  }
  if (mode !== "incremental_append" && destination?.deletion === null) {
    const what = `${history ? "the history" : "a mirror"} of ${displayName(table)}`;
    return new RowtideError("MODE_NOT_SUPPORTED", `This destination cannot hold ${what}.`, {
      hint: "Use incremental_append or a full refresh, or choose a database as the destination.",
    });
  }
  // Its key is judged when its first change comes.
  if (source.replaysLog && awaitsChanges(table)) return null;
  if (source.replaysLog && mode !== "incremental_append" && table.key.length === 0) {
    return new RowtideError("KEY_REQUIRED", `The changes of ${displayName(table)} have no key to tell its rows by.`, {
      hint: "Have their producer give each a key, or use incremental_append.",
    });
  }
  if (history && table.key.length === 0) {
    return new RowtideError("KEY_REQUIRED", `${displayName(table)} has no key to tie a row's versions together.`, {
      hint: "Give the table a primary key, or use incremental_append.",
    });
  }
  return null;
}

/** An exact name wins; else a name typed in another case or with stray spaces, if only one table fits it. */
function findTable(request: StreamRequest, namesakes: readonly Table[], tables: readonly Table[]): Table {
  const { name, namespace } = request;
  const similar = namesakes.filter((table) => !namespace || loosely(table.namespace) === loosely(namespace));
  const exact = similar.filter((table) => table.name === name && (!namespace || table.namespace === namespace));
  const [table, ...others] = exact.length > 0 ? exact : similar;
  const typed = displayName({ namespace: namespace ?? "", name });
  if (!table) {
    const names = tables.map((table) => (namespace ? displayName(table) : table.name));
    throw new RowtideError("STREAM_NOT_FOUND", `The source has no table ${typed}.${didYouMean(typed, names)}`, {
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
