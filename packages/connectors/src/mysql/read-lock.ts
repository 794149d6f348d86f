import { setTimeout as sleep } from "node:timers/promises";
import { type Log, RowtideError, type Table } from "@rowtide/core";
import { type Connection, Errno, errnoOf, isDenial, quoteTable } from "@rowtide/mysql";
import type { Server } from "./server.ts";

/** The application's writes wait while Rowtide does, so each try is short, and the pauses between tries grow. */
const TRY_SECONDS = 2;
const [FIRST_PAUSE_MS, LONGEST_PAUSE_MS] = [1000, 60_000];
/** During a pause the wait is reported this often, which also keeps the connection from being idle. */
const REPORT_MS = 8000;
/** After this long the server ends the lock of a worker that has frozen while it holds it. */
const IDLE_SECONDS = 15;

/** Holds back all writes to these tables during `work`. It waits for the lock as long as it takes. */
export async function underReadLock<Result>(
  server: Server,
  tables: readonly Table[],
  log: Log,
  work: (locker: Connection) => Promise<Result>,
): Promise<Result> {
  const locker = await server.connect();
  try {
    await locker.query(`SET lock_wait_timeout = ${TRY_SECONDS}, wait_timeout = ${IDLE_SECONDS}`);
    const since = Date.now();
    for (
      let pause = FIRST_PAUSE_MS;
      !(await tryToLock(locker, tables));
      pause = Math.min(pause * 2, LONGEST_PAUSE_MS)
    ) {
      for (let left = pause; left > 0; left -= REPORT_MS) {
        log.waitsForLock?.(await describeWait(server, locker), since);
        await sleep(Math.min(left, REPORT_MS), null, { signal: server.signal }).catch(() =>
          server.signal.throwIfAborted(),
        );
      }
    }
    const result = await work(locker);
    await locker.query("UNLOCK TABLES");
    return result;
  } finally {
    locker.close();
  }
}

async function tryToLock(locker: Connection, tables: readonly Table[]): Promise<boolean> {
  try {
    await locker.query("FLUSH TABLES WITH READ LOCK").catch(async (error: unknown) => {
      // Hosted servers refuse the global lock to everyone.
      if (!isDenial(error)) throw error;
      const locks = tables.filter((table) => !table.captureObstacle).map((table) => `${quoteTable(table)} READ`);
      if (locks.length > 0) await locker.query(`LOCK TABLES ${locks.join(", ")}`);
    });
    return true;
  } catch (error) {
    if (errnoOf(error) === Errno.LockWaitTimeout || errnoOf(error) === Errno.Deadlock) return false;
    if (!isDenial(error)) throw error;
    throw new RowtideError("MYSQL_PERMISSION_DENIED", "The user may not take the read lock that a snapshot needs.", {
      hint: "Grant it RELOAD ON *.*, or on a hosted server LOCK TABLES on the database.",
      cause: error,
    });
  }
}

/** The lock waits for every running statement. Other accounts' are listed only with the PROCESS privilege. */
async function describeWait({ settings: { host, port } }: Server, locker: Connection): Promise<string> {
  const [oldest] = await locker.query(
    `SELECT ID, USER FROM information_schema.PROCESSLIST
     WHERE COMMAND IN ('Query', 'Execute') AND TIME >= ${TRY_SECONDS} ORDER BY TIME DESC, ID LIMIT 1`,
  );
  const advice = oldest
    ? `The longest running statement is that of session ${oldest.ID} (${oldest.USER}). To end it now: KILL QUERY ${oldest.ID};`
    : "A long statement or LOCK TABLES is in the way. SHOW PROCESSLIST lists the sessions.";
  return `Waiting for the read lock that starts a copy on ${host}:${port}. ${advice}`;
}
