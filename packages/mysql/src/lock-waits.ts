import type { Connection, Row } from "./connection.ts";
import { errnoOf } from "./errors.ts";
import type { ServerSettings } from "./settings.ts";

const TRANSACTIONS = "information_schema.INNODB_TRX";

/** What a session of the process list waits for, if that is a lock. `observer` is another session of its account. */
export async function describeLockWait(
  observer: Connection,
  session: Row,
  { host, port }: ServerSettings,
): Promise<string | undefined> {
  const held = `that another session holds on ${host}:${port}.`;
  if (/^Waiting for .*lock$/.test(session.STATE ?? ""))
    return `Waiting for a lock ${held} SHOW PROCESSLIST lists the sessions.`;
  if (session.COMMAND === "Query" && (await waitsForRow(observer, Number(session.ID))))
    return `Waiting for a row's lock ${held} SELECT * FROM ${TRANSACTIONS} lists the open transactions.`;
  return undefined;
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
