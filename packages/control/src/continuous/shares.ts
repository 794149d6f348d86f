import { lockKey, WORKER_LOCK } from "../store/session.ts";
import { locksBySession, type Store } from "../store/store.ts";
import { ALWAYS_ON } from "./prompts.ts";

/** A worker uses its session every second. One that has not for this long is frozen or stopping, and gets no share. */
const SILENT_SECONDS = 3;

export interface Share {
  /** The continuous connections that should run and that no one has. */
  readonly unheld: readonly string[];
  /** How many each worker should have at most. */
  readonly share: number;
}

export async function shareOfWork(store: Store): Promise<Share> {
  const connections = await store.connection.findMany({ where: ALWAYS_ON, select: { id: true } });
  if (connections.length === 0) return { unheld: [], share: Infinity };
  const sessions = await locksBySession(store);
  const holders = new Map([...sessions].flatMap(([pid, keys]) => keys.map((key) => [key, pid] as const)));
  const workers = [...sessions].filter(([, keys]) => keys.includes(lockKey(WORKER_LOCK))).map(([pid]) => pid);
  const silent = workers.length > 1 ? await silentAmong(store, workers) : [];
  const open = connections
    .map(({ id }) => ({ id, pid: holders.get(lockKey(id)) }))
    .filter(({ pid }) => !pid || !silent.includes(pid));
  const answering = workers.length - silent.length;
  return {
    unheld: open.filter(({ pid }) => !pid).map(({ id }) => id),
    share: answering > 1 ? Math.ceil(open.length / answering) : Infinity,
  };
}

async function silentAmong(store: Store, pids: readonly number[]): Promise<number[]> {
  const rows = await store.$queryRaw<{ pid: number }[]>`
    SELECT pid FROM pg_stat_activity
    WHERE pid = ANY (${pids}::int[]) AND state_change < now() - ${SILENT_SECONDS}::int * interval '1 s'`;
  return rows.map(({ pid }) => pid);
}
