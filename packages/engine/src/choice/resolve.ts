import {
  awaitsChanges,
  blame,
  CHANGE_PREFIX,
  type Destination,
  didYouMean,
  displayName,
  isIncremental,
  loosely,
  RowtideError,
  readsLog,
  type Source,
  type StreamRequest,
  type StreamSettings,
  type Table,
  tableId,
} from "@rowtide/core";
import { resolveMappers } from "../mappers/resolve.ts";
import { findColumn } from "../rows/columns.ts";
import { obstacleToMode, remedyWithinLog } from "./modes.ts";
import { readingOf } from "./reading.ts";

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
    const reading = readingOf(request, table, source, destination);
    const obstacle = obstacleToMode(reading.syncMode, table, source, destination);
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
