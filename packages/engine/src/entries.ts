import type { StreamSettings } from "@rowtide/core";
import type { Checkpoint } from "./checkpoint.ts";
import type { Job } from "./job.ts";
import { entryName, nameStreams } from "./naming.ts";
import { BEHIND } from "./stream.ts";

/** The connection's streams by their entries in the checkpoint, which get a name at the destination if they are new. */
export function entriesOf({ connection, destination }: Job, checkpoint: Checkpoint): Map<string, StreamSettings> {
  const entries = new Map(
    connection.streams.map((stream) => [entryName(stream, connection, destination.naming), stream]),
  );
  for (const [entry, { live, staged, parked }] of checkpoint.streams) {
    // The position moves on without a stream that was taken out.
    if (!entries.has(entry) && (live || staged || parked)) checkpoint.update(entry, { ...BEHIND, parked: undefined });
  }
  const unnamed = [...entries].filter(([entry]) => !checkpoint.streams.has(entry));
  const given = [...checkpoint.streams.values()].map((state) => state.target);
  const names = nameStreams(
    unnamed.map(([, stream]) => stream),
    given,
    connection,
    destination.naming,
  );
  for (const [index, [entry]] of unnamed.entries()) {
    const target = { ...names[index]!, columns: [], kept: [], key: [] };
    const empty = { published: false, mode: null, keepsHistory: false, table: null, live: false, copiedBy: null };
    checkpoint.set(entry, { target, ...empty });
  }
  return entries;
}
