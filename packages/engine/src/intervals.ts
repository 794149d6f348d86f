import { type ConnectionSettings, isIncremental, type StreamSettings } from "@rowtide/core";
import type { StreamState } from "./checkpoint.ts";
import type { Stream } from "./stream/stream.ts";

/** When a continuous connection is next to copy a full-refresh stream. */
function refreshTime({ syncMode }: StreamSettings, state: StreamState, { continuous }: ConnectionSettings): number {
  return state.mode === syncMode && state.copiedAt ? state.copiedAt + continuous!.refreshSeconds * 1000 : 0;
}

export function isDue(settings: StreamSettings, state: StreamState, connection: ConnectionSettings): boolean {
  return isIncremental(settings.syncMode) || refreshTime(settings, state, connection) <= Date.now();
}

/** When a continuous connection next has work that the log does not bring. Call once all that was due is done. */
export function nextDueAt(streams: readonly Stream[], connection: ConnectionSettings): number {
  const nextPoll = Date.now() + connection.continuous!.pollSeconds * 1000;
  const readsLog = streams.some((stream) => stream.logged && stream.current && !stream.context.job.source.pulls);
  const times = streams.map(({ settings, state, logged, chosen, context }) => {
    if (isIncremental(settings.syncMode)) return logged && readsLog ? Number.POSITIVE_INFINITY : nextPoll;
    // One that was due and is not copied has no table at present.
    return chosen && state.copiedBy !== context.job.id ? nextPoll : refreshTime(settings, state, connection);
  });
  return Math.min(...times);
}
