import { displayName, nameTaken, RowtideError, type Target } from "@rowtide/core";
import { BEHIND, unpublished } from "../checkpoint.ts";
import { forgetShards, openToShards } from "../target/shards.ts";
import type { Stream } from "./stream.ts";

/** Squares a stream's stored state with the destination and the settings, before anything is read. */
export async function reconcile(stream: Stream): Promise<void> {
  const { job, writer, checkpoint } = stream.context;
  if (stream.state.mergedAs) await openToShards(checkpoint, writer, stream.state.target, stream.planner.typed);
  const { target, published, mode, keepsHistory, readBy, staged, live } = stream.state;
  const owner = writer.owner(target);
  // Only for its first table: two connections that adopt would otherwise take one from each other for ever.
  const adopts = owner === "someone else" && stream.settings.adopt === true && !published;
  if (owner === "someone else" && !adopts) throw nameTaken(displayName(target));
  if (adopts) stream.update({ ...BEHIND, adopting: true });
  else if (stream.state.adopting && !(published && stream.settings.adopt)) stream.update({ adopting: undefined });
  const changesMode = mode !== stream.settings.syncMode || keepsHistory !== (stream.publishMode !== "replace");
  const changesMethod = (readBy === undefined) !== stream.logged;
  if (owner === "nobody" && published) {
    job.log.warn(`${displayName(target)} is gone from the destination, so it is created anew.`);
    stream.forgetRows();
    stream.update(unpublished(target));
    if (target.shard) forgetShards(checkpoint, target);
  } else if (mode !== null && changesMode) {
    const erases = keepsHistory && (stream.keyed || stream.publishMode === "replace" || mode === "incremental_history");
    if (erases && job.type !== "clear") throw needsClearing(target);
    if (live) stream.fallBehind();
  } else if (live && (changesMethod || (stream.refreshing && stream.publishMode === "replace"))) {
    stream.fallBehind();
  }
  if (stream.state.live && stream.settings.initialCopy !== false && writer.mayHaveEmptied?.(target)) {
    job.log.warn(`${stream.label} is copied again: a job that was replacing its rows did not finish.`);
    stream.fallBehind();
  }
  // A refresh must not build on what an earlier job copied.
  const stale = staged && (staged.purpose !== stream.purpose || (stream.refreshing && staged.begunBy !== job.id));
  if (staged && (stale || !writer.hasStaged(target))) stream.fallBehind();
}

function needsClearing(target: Target): RowtideError {
  return new RowtideError(
    "STREAM_NEEDS_CLEARING",
    `${displayName(target)} holds rows that the source may no longer have, which its new mode has no place for.`,
    { hint: "To keep them, give the stream another destination name. To give them up, clear the stream." },
  );
}
