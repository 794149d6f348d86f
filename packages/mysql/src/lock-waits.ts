import type { Connection, Row } from "./connection.ts";
import { errnoOf } from "./errors.ts";
import type { ServerSettings } from "./settings.ts";

const TRANSACTIONS = "information_schema.INNODB_TRX";
const HOLDERS_NAMED = 5;

/** What a session of the process list waits for, if that is a lock. `observer` is another session of its account. */
export async function describeLockWait(
  observer: Connection,
  session: Row,
  { host, port }: ServerSettings,
): Promise<string | undefined> {
  const held = `that another session holds on ${host}:${port}.`;
  if (/^Waiting for .*lock$/.test(session.STATE ?? "")) {
    const holders = await holdersFor(observer, Number(session.ID));
    const named = holders.map(({ id, user }) => `session ${id} (${user})`).join(", ");
    const kills = holders.map(({ id }) => `KILL ${id};`).join(" ");
    const advice = named
      ? `It is in use by ${named}. To end that now: ${kills}`
      : "SHOW PROCESSLIST lists the sessions.";
    return `Waiting for a lock ${held} ${advice}`;
  }
  if (session.COMMAND === "Query" && (await waitsForRow(observer, Number(session.ID))))
    return `Waiting for a row's lock ${held} SELECT * FROM ${TRANSACTIONS} lists the open transactions.`;
  return undefined;
}

/** The sessions that hold what this one waits for. None where performance_schema is off, or closed to the account. */
function holdersFor(observer: Connection, id: number): Promise<Row[]> {
  const sql = `SELECT DISTINCT holder.PROCESSLIST_ID AS id, holder.PROCESSLIST_USER AS user
    FROM performance_schema.threads AS waiter
    JOIN performance_schema.metadata_locks AS wanted ON wanted.OWNER_THREAD_ID = waiter.THREAD_ID
    JOIN performance_schema.metadata_locks AS held ON held.OBJECT_TYPE = wanted.OBJECT_TYPE
      AND held.OBJECT_SCHEMA <=> wanted.OBJECT_SCHEMA AND held.OBJECT_NAME <=> wanted.OBJECT_NAME
    JOIN performance_schema.threads AS holder ON holder.THREAD_ID = held.OWNER_THREAD_ID
    WHERE waiter.PROCESSLIST_ID = ? AND holder.PROCESSLIST_ID <> waiter.PROCESSLIST_ID
      AND wanted.LOCK_STATUS = 'PENDING' AND held.LOCK_STATUS = 'GRANTED'
    ORDER BY 1 LIMIT ${HOLDERS_NAMED}`;
  return observer
    .query(sql, [id])
    .catch((error: unknown) => (errnoOf(error) === undefined ? Promise.reject(error) : []));
}

/** The process list does not show such a wait. */
async function waitsForRow(observer: Connection, id: number): Promise<boolean> {
  try {
    const [own] = await observer.query(`SELECT trx_state FROM ${TRANSACTIONS} WHERE trx_mysql_thread_id = ?`, [id]);
    return own?.trx_state === "LOCK WAIT";
  } catch (error) {
    if (errnoOf(error) === undefined) throw error;
    // Without PROCESS, an account sees only that some session waits. This one has long been silent.
    const [waits] = await observer.query("SHOW GLOBAL STATUS LIKE 'Innodb_row_lock_current_waits'");
    return Number(waits?.Value) > 0;
  }
}
