import { nowInMicroseconds, RowtideError } from "@rowtide/core";
import { needsCursor } from "../choice/cursors.ts";
import type { SyncParts } from "../sync-parts.ts";

/** Has the source log the streams' changes, and makes sure that its log still reaches the checkpoint. */
export async function followLog(parts: SyncParts): Promise<void> {
  const { job, source, checkpoint, commits, streams } = parts;
  const logged = streams.filter((stream) => stream.logged);
  const { atStart, signals } = parts.tables;
  if (logged.length === 0) {
    // With no reader left, a slot would hold the server's log for ever.
    if (checkpoint.position) await job.source.release(job.reader);
    checkpoint.position = null;
    return;
  }
  const tables = logged.flatMap((stream) => atStart.get(stream) ?? []);
  if (!job.source.readsLog && tables[0]) throw needsCursor(tables[0]);
  if (signals && !tables.includes(signals)) tables.push(signals);
  const continuity = await source.follow(tables, checkpoint.position);
  if (continuity.state === "intact") return;

  const { state, reason, resumesAt } = continuity;
  const refreshesAll = job.type === "refresh" && streams.every((stream) => stream.chosen);
  const stranded = logged.filter((stream) => stream.state.live && !stream.needsCopy);
  if (state === "foreign" && !refreshesAll && streams.some((stream) => stream.state.mode !== null)) {
    throw new RowtideError("SOURCE_CHANGED", `This is not the server that the connection has read so far: ${reason}.`, {
      hint: "If the source's settings are wrong, mend them. If it is the right server, refresh the connection.",
    });
  }
  const appended = stranded.filter((stream) => stream.appendsChanges);
  if (appended.length > 0 || (stranded.length > 0 && !source.copiesAgainOnLostLog)) {
    throw new RowtideError("LOG_LOST", `The source's log no longer reaches back to the last sync: ${reason}.`, {
      hint:
        "Refresh the connection to copy its tables again. Append streams keep their rows and get a new copy; " +
        "the changes that the log has dropped cannot be recovered. If a file destination was restored from a back-up " +
        "and you still have its newer files, put those back instead.",
    });
  }
  job.log.warn(`The log does not continue from the last sync (${reason}), so the tables are copied again.`);
  // No copy shows a delete, or a row that came and went, so streams that keep changes first get those that are left.
  const salvaged = logged.filter((stream) => resumesAt && stream.refreshing && stream.state.live && !stream.mirror);
  for (const stream of logged) {
    if (salvaged.includes(stream)) stream.update({ stale: true });
    else stream.fallBehind();
  }
  checkpoint.position = salvaged.length > 0 ? resumesAt! : null;
  // A restored checkpoint has forgotten cursors that readers have seen. No count of changes outruns the clock.
  checkpoint.cursor = Math.max(checkpoint.cursor, nowInMicroseconds());
  // Stored before the source starts a new log, which a later attempt could otherwise take for the old one.
  await commits.commit();
}
