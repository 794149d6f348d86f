import {
  displayName,
  loosely,
  meantBy,
  Op,
  quoteTable,
  RowtideError,
  type Source,
  type SourceEvent,
  type Table,
  type TableName,
} from "@rowtide/core";
import { z } from "zod";
import { remedyWithinLog } from "../choice/modes.ts";
import { askForBackfill, changeFills, startsEmpty } from "../copy/fills.ts";
import { findColumn, namesOf } from "../rows/columns.ts";
import type { Stream } from "../stream/stream.ts";
import type { SyncParts } from "../sync-parts.ts";
import { routeTables } from "../target/routes.ts";

const LONGEST_DATA = 1024 * 1024;
const EXAMPLE = '{"data-collections": ["schema.table"]}';

const signalData = z.object({
  "data-collections": z.array(z.string()).optional(),
  "additional-conditions": z.array(z.object({ "data-collection": z.string(), filter: z.string() })).default([]),
  "additional-condition": z.string().optional(),
});
type SignalData = z.infer<typeof signalData>;

/** Checks that a table can be a connection's signal table. */
export function requireSignalTable(table: Table, source: Source): TableName {
  const label = `The signal table ${displayName(table)}`;
  if (!source.readsLog)
    throw invalidSignal(`${label} is read from the log.`, "Set the source's replication method to CDC.");
  if (source.replaysLog)
    throw invalidSignal(`${label} asks for rows, and this source has only changes.`, "Leave it out.");
  if (table.captureObstacle) throw invalidSignal(table.captureObstacle.message, remedyWithinLog(table.captureObstacle));
  for (const name of ["id", "type", "data"]) findColumn(table, name);
  return { namespace: table.namespace, name: table.name };
}

/**
 * Acts on the rows inserted in the signal table, and returns whether any stream's backfills have changed. A signal
 * that cannot be followed is reported and passed over: it is in the log for good, and would stop every later sync.
 */
export function obeySignals(event: SourceEvent, parts: SyncParts): boolean {
  const { streams } = parts;
  const { log } = parts.job;
  if (event.kind === "doubt" && event.doubt.cause !== "unlogged") {
    log.warn(`Signals in ${displayName(event.table)} may have been missed: ${event.doubt.reason}.`);
  }
  if (event.kind !== "batch") return false;
  const { batch } = event;
  const before = streams.map(({ state }) => state);
  for (let row = 0; row < batch.rowCount; row++) {
    if (batch.ops[row] !== Op.Insert) continue;
    const field = (name: string): string => batch.textOf(row, meantBy(name, namesOf(batch.columns)) ?? name) ?? "";
    const attempt = (step: () => void): void => {
      try {
        step();
      } catch (error) {
        if (!(error instanceof RowtideError)) throw error;
        log.warn(`The signal ${field("id").trim().slice(0, 80)} cannot be followed. ${error.message} ${error.hint}`);
      }
    };
    attempt(() => obey(loosely(field("type")), field("data"), parts, attempt));
  }
  return streams.some(({ state }, index) => state !== before[index]);
}

/** What fails for one table is left to `attempt`, so that the others are not passed over with it. */
function obey(type: string, text: string, { streams, tables }: SyncParts, attempt: (step: () => void) => void): void {
  // A Debezium connector that shares the table writes these for itself.
  if (type.startsWith("snapshot-window-")) return;
  if (type !== "execute-snapshot" && type !== "stop-snapshot") {
    throw invalidSignal(`Its type is "${type.slice(0, 80)}".`, "Use execute-snapshot or stop-snapshot.");
  }
  const data = parseData(text.trim() || "{}");
  const collections = data["data-collections"] ?? [];
  const chosen = new Set(type === "stop-snapshot" && collections.length === 0 ? streams : []);
  if (chosen.size + collections.length === 0) throw invalidSignal("It names no table.", `Give its data as ${EXAMPLE}.`);
  for (const name of collections) {
    attempt(() => {
      for (const stream of streamsNamed(name, streams)) chosen.add(stream);
    });
  }
  const filterOf = filtersIn(data, streams);
  for (const stream of chosen) {
    const table = stream.state.live ? stream.state.table : tables.present.get(stream);
    const getsCopy = stream.logged && !stream.state.live && !startsEmpty(stream);
    if (!table || getsCopy) continue;
    if (type === "execute-snapshot") attempt(() => askForBackfill(stream, table, filterOf(stream)));
    else changeFills(stream, (pending) => pending.filter(({ job, isCopy }) => job || isCopy));
  }
}

function parseData(text: string): SignalData {
  if (text.length > LONGEST_DATA) throw invalidSignal("Its data is over 1 MB.", "Name the tables by a pattern.");
  try {
    return signalData.parse(JSON.parse(text));
  } catch {
    throw invalidSignal("Its data is not JSON of the right shape.", `Give it as ${EXAMPLE}.`);
  }
}

function filtersIn(data: SignalData, streams: readonly Stream[]): (stream: Stream) => string | undefined {
  const filters = data["additional-conditions"].map(({ "data-collection": name, filter }) => ({
    streams: streamsNamed(name, streams),
    filter,
  }));
  return (stream) => filters.find(({ streams }) => streams.includes(stream))?.filter ?? data["additional-condition"];
}

/** A table's name as it is, quoted, or in another case; failing that, a regular expression for whole names. */
function streamsNamed(typed: string, streams: readonly Stream[]): readonly Stream[] {
  const spellings = ({ settings }: Stream): string[] => [
    displayName(settings),
    quoteTable(settings),
    `${settings.namespace}."${settings.name}"`,
    settings.name,
  ];
  for (const fold of [(name: string): string => name.trim(), loosely]) {
    const named = streams.filter((stream) => spellings(stream).some((name) => fold(name) === fold(typed)));
    if (named.length === 1) return named;
    if (named.length > 1)
      throw invalidSignal(
        `${typed} could be ${named.map(({ label }) => label).join(" or ")}.`,
        "Give its exact name and schema.",
      );
  }
  const matches = matchesOf(typed.trim(), streams);
  if (matches.length > 0) return matches;
  throw invalidSignal(`The connection has no stream ${typed.slice(0, 200)}.`, "Add the table to the connection first.");
}

function matchesOf(pattern: string, streams: readonly Stream[]): Stream[] {
  try {
    const routed = routeTables(
      [{ pattern, replacement: "matched" }],
      streams.map(({ settings }) => settings),
    );
    return streams.filter((stream, index) => routed[index] && stream.logged);
  } catch {
    return [];
  }
}

function invalidSignal(message: string, hint: string): RowtideError {
  return new RowtideError("SIGNAL_INVALID", message, { hint });
}
