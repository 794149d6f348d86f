import {
  CHANGE_PREFIX,
  type Destination,
  displayName,
  isIncremental,
  RowtideError,
  type Source,
  type StreamRequest,
  type StreamSettings,
  type Table,
} from "@rowtide/core";
import { findColumn } from "../rows/columns.ts";
import { cursorCandidates, needsCursor, needsKey } from "./cursors.ts";
import { defaultSyncMode, obstacleToMode } from "./modes.ts";

/** How a stream is read: its mode, and the cursor and key that it needs for that. */
type Reading = Pick<StreamSettings, "syncMode" | "cursorField" | "primaryKey">;

/** Fills in what the request leaves open, in the way of its kind of source. */
export function readingOf(request: StreamRequest, table: Table, source: Source, destination: Destination): Reading {
  if (table.pulled) return byPull(request, table, source, destination);
  return source.readsLog ? byLog(request, table, source, destination) : byCursor(request, table, destination);
}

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

function byCursor(request: StreamRequest, table: Table, destination: Destination): Reading {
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
  if (!isIncremental(syncMode) || obstacleToMode(syncMode, table, source, destination)) return { syncMode };
  if (chosen === undefined) {
    throw new RowtideError("CURSOR_REQUIRED", `${displayName(table)} has no cursor of its own.`, {
      hint: "Set cursorField to a field that rises with every change, or sync this stream with full refresh.",
    });
  }
  const keyed = syncMode !== "incremental_append" && chosenKey(request.primaryKey ?? [], table, destination);
  return { syncMode, cursorField: hasChanges ? undefined : chosen, ...keyed };
}

function checkKey(table: Table, requested: readonly string[]): void {
  const key = requested.map((name) => findColumn(table, name));
  if (key.length === 0 || table.key.length === 0) return;
  if (key.length === table.key.length && table.key.every((name) => key.includes(name))) return;
  throw new RowtideError("KEY_MISMATCH", `Rows of ${displayName(table)} are identified by ${table.key.join(", ")}.`, {
    hint: "Leave primaryKey out, or give those columns.",
  });
}
