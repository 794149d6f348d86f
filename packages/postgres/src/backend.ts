import type { SessionState } from "@rowtide/core";
import type { PostgresConnection } from "./connection.ts";

/** A session as its server knows it. The start time tells it from a later one with the same process id. */
export interface Backend {
  readonly pid: number;
  readonly started: string;
}

export interface BackendReport {
  readonly state: SessionState;
  readonly blockers: readonly { readonly pid: number; readonly who: string }[];
}

const STARTED = "extract(epoch FROM backend_start)::text";

/** Not the process id of the handshake, which a pooler makes up. */
export const OWN_BACKEND = `SELECT pid, ${STARTED} AS started FROM pg_stat_get_activity(pg_backend_pid())`;

// A new slot on a standby waits for the primary's WAL, which the server counts as a wait for the client.
const WAITS_FOR_CLIENT = "wait_event_type = 'Client' AND NOT (wait_event ~* 'WaitForWal' AND query ~ '^CREATE')";

/** What the backend is doing. With `endIfStalled`, one that nobody can reach any more gives up its locks. */
export async function observe(
  observer: PostgresConnection,
  { pid, started }: Backend,
  endIfStalled: boolean,
): Promise<BackendReport> {
  const [backend] = await observer.query<{ stalled: boolean | null }>(
    `SELECT ${WAITS_FOR_CLIENT} AS stalled FROM pg_stat_activity WHERE pid = $1 AND ${STARTED} = $2`,
    [pid, started],
  );
  if (!backend) return { state: "gone", blockers: [] };
  if (backend.stalled) {
    // A server may keep this function from its users, and the verdict stands without it.
    if (endIfStalled) await observer.query("SELECT pg_terminate_backend($1)", [pid]).catch(() => {});
    return { state: "stalled", blockers: [] };
  }
  const blockers = await observer.query<BackendReport["blockers"][number]>(
    `SELECT pid, concat_ws(', ', usename, nullif(application_name, '')) AS who
     FROM pg_stat_activity WHERE pid = ANY (pg_blocking_pids($1))`,
    [pid],
  );
  return { state: "working", blockers };
}
