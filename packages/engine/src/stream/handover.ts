import type { StreamState } from "../checkpoint.ts";
import { startsEmpty } from "../copy/fills.ts";
import { Publication } from "../copy/publication.ts";
import { isEntryOf } from "./entries.ts";
import type { Stream } from "./stream.ts";

/**
 * Lets each stream that takes no copy, and has been given a new name, go on from the checkpoint. Starting at the
 * present would lose the changes in between. `before` is the checkpoint's streams as they were stored. Returns whether
 * there is anything to commit.
 */
export async function handOver(streams: readonly Stream[], before: ReadonlyMap<string, StreamState>): Promise<boolean> {
  const starting = streams.filter(startsEmpty);
  const followed = [...before].filter(([, { live, readBy, replaced }]) => live && readBy === undefined && !replaced);
  let hasHandedOver = false;
  for (const stream of starting) {
    const [, former] = followed.find(([entry]) => entry !== stream.entry && isEntryOf(entry, stream.settings)) ?? [];
    if (!former) continue;
    const { table, aliases, bearers, shaped, fills } = former;
    const pending = fills?.pending.map(({ done: _, ...fill }) => fill);
    stream.update({ table, aliases, bearers, shaped, gone: undefined, fills: pending && { pending } });
    await new Publication(stream).startEmpty();
    stream.context.job.log.info(`${stream.label}: goes on in ${stream.targetLabel}, with no copy.`);
    hasHandedOver = true;
  }
  return hasHandedOver;
}
