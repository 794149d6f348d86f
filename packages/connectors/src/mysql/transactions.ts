import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Json } from "@rowtide/core";
import { isDenial, type Row } from "@rowtide/mysql";
import { isReplica } from "./replica.ts";
import type { Server } from "./server.ts";

/** How long a transaction is taken to last where the open ones cannot be seen. */
const ASSUMED_SECONDS = 3600;
/** InnoDB renews its list only when nobody has read it for this long. */
const CACHE_MS = 100;
const TRIES = 6;
/** The session of a prepared XA transaction whose client has left. */
const DETACHED = "0";

type Transaction = { readonly session: string; readonly started: string; readonly id: string };

/** It is stored in checkpoints. */
type OpenTransactions = {
  /** By the server's clock, in seconds. */
  readonly at: number;
  /** Null when they could not be seen. */
  readonly transactions: readonly Transaction[] | null;
  /** Sessions whose statement had its NOW() already, but no transaction yet, as when it waits for a table. */
  readonly starting: readonly string[];
};

async function serverSeconds({ control }: Server): Promise<number> {
  return Number((await control.query("SELECT UNIX_TIMESTAMP() AS now"))[0]!.now);
}

/** The other sessions that are in a statement which may write, and when each such statement began. */
function writingSessions({ control }: Server): Promise<Row[]> {
  return control.query(
    `SELECT ID AS session, UNIX_TIMESTAMP() - TIME AS began FROM information_schema.PROCESSLIST
     WHERE COMMAND IN ('Query', 'Execute') AND LEFT(INFO, 200) NOT REGEXP '^[[:space:]]*(SELECT|SHOW|START|SET)'`,
  );
}

/** The transactions that can write. Null without PROCESS, or when a monitor keeps the list from being renewed. */
async function listTransactions({ control }: Server): Promise<Transaction[] | null> {
  await control.query("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY");
  try {
    for (let tries = 0; tries < TRIES; tries++) {
      // A list that has this very query in it is not from the cache.
      const rows = await control.query(
        `SELECT LOCATE(?, trx_query) > 0 AS own, trx_is_read_only, trx_mysql_thread_id, trx_started, trx_id
         FROM information_schema.INNODB_TRX`,
        [randomUUID()],
      );
      if (rows.some((row) => row.own === "1")) {
        return rows
          .filter((row) => row.trx_is_read_only === "0")
          .map((row) => ({ session: row.trx_mysql_thread_id!, started: row.trx_started!, id: row.trx_id! }));
      }
      await sleep(CACHE_MS * (1.1 + Math.random() * tries));
    }
    return null;
  } catch (error) {
    if (isDenial(error)) return null;
    throw error;
  } finally {
    await control.query("COMMIT");
  }
}

export async function openTransactions(server: Server): Promise<Json> {
  const at = await serverSeconds(server);
  // A replica's rows come from transactions that are open on another server.
  if (await isReplica(server)) return { at, transactions: null, starting: [] } satisfies OpenTransactions;
  // In this order, a statement that begins its transaction in between is seen.
  const sessions = (await writingSessions(server)).map((row) => row.session!);
  const transactions = await listTransactions(server);
  const starting = sessions.filter((session) => !transactions?.some((open) => open.session === session));
  return { at, transactions, starting } satisfies OpenTransactions;
}

export async function haveEnded(server: Server, token: Json): Promise<boolean> {
  const { at, transactions, starting } = token as OpenTransactions;
  if (transactions?.length === 0 && starting.length === 0) return true;
  const writing = transactions && (await writingSessions(server));
  const present = transactions && (await listTransactions(server));
  if (!transactions || !writing || !present) return (await serverSeconds(server)) > at + ASSUMED_SECONDS;
  // A transaction's id changes with its first write.
  const continues = (now: Transaction, then: Transaction): boolean =>
    now.session === DETACHED
      ? now.started === then.started || now.id === then.id
      : now.started === then.started && now.session === then.session;
  return (
    !writing.some((row) => starting.includes(row.session!) && Number(row.began) <= at + 2) &&
    !present.some((now) => starting.includes(now.session) || transactions.some((then) => continues(now, then)))
  );
}
