import {
  awaitsChanges,
  type CaptureObstacle,
  type Destination,
  displayName,
  isIncremental,
  RowtideError,
  remedyOf,
  type Source,
  SYNC_MODES,
  type SyncMode,
  type Table,
} from "@rowtide/core";
import { cursorCandidates, needsCursor } from "./cursors.ts";

/** The modes that a table can be synced in. Without a destination, those that some destination offers. */
export function syncModesOf(table: Table, source: Source, destination?: Destination): SyncMode[] {
  return SYNC_MODES.filter((mode) => !obstacleToMode(mode, table, source, destination));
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

/** The reason that a table cannot be synced in a mode, or null when it can. */
export function obstacleToMode(
  mode: SyncMode,
  table: Table,
  source: Source,
  destination?: Destination,
): RowtideError | null {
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

/** For an outbox or a signal table, which cannot fall back on a full refresh. */
export function remedyWithinLog({ sql }: CaptureObstacle): string {
  return sql ? `Run as its owner: ${sql}` : "Use an ordinary table with a primary key in its place.";
}
