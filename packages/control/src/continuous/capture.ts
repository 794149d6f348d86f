import { isDeepStrictEqual } from "node:util";
import { tableId } from "@rowtide/core";
import type { StreamProgress } from "../api-types.ts";
import { streamsOf } from "../catalog/streams.ts";
import { lockKey, WORKER_LOCK } from "../store/session.ts";
import { type ConnectionRow, heldLocks, type Store } from "../store/store.ts";
import { isAlwaysOn, waitWhile } from "./prompts.ts";
import { reportOf } from "./status.ts";

function withoutCopy(connection: ConnectionRow): string[] {
  return streamsOf(connection).flatMap((stream) => (stream.initialCopy === false ? tableId(stream) : []));
}

/**
 * No copy makes up for what a new signal table, or a new stream that starts at the present, misses before the worker
 * has begun it. So the call that adds one waits for that. `before` is the connection as it was, if it was there.
 */
export async function untilCaptured(store: Store, connection: ConnectionRow, before?: ConnectionRow): Promise<void> {
  const running = before && isAlwaysOn(before) ? before : undefined;
  const begun = new Set(running && withoutCopy(running));
  const added = new Set(withoutCopy(connection).filter((id) => !begun.has(id)));
  const addsSignals = connection.signalTable && !isDeepStrictEqual(connection.signalTable, running?.signalTable);
  if (!isAlwaysOn(connection) || (added.size === 0 && !addsSignals)) return;
  await waitWhile(async () => {
    if (!(await heldLocks(store)).has(lockKey(WORKER_LOCK))) return false;
    const live = await store.live.findUnique({ where: { connectionId: connection.id } });
    const { state } = reportOf(live);
    if (!live || live.revision < connection.revision || state === "starting" || state === "stopped") return true;
    const progress = live.progress as StreamProgress[];
    return state !== "retrying" && progress.some((stream) => stream.state === "waiting" && added.has(tableId(stream)));
  });
}
