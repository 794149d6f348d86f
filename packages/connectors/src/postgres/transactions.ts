import type { Json } from "@rowtide/core";
import type { PostgresConnection } from "@rowtide/postgres";

/** A standby cannot see what is open on its primary, so there a transaction is taken to last this long at most. */
const LONGEST_UNSEEN_TRANSACTION = "1 hour";

/** Every transaction locks its own virtual id from its start, before it writes. Any user may see those locks. */
const OPEN = `SELECT virtualxid FROM pg_locks JOIN pg_stat_activity USING (pid)
  WHERE locktype = 'virtualxid' AND virtualxid = virtualtransaction AND pid <> pg_backend_pid()
    AND datname = current_database() AND usesysid IS NOT NULL`;

type OpenTransactions = { readonly ids: readonly string[]; readonly at: string };

export function openTransactions(server: PostgresConnection): Promise<Json> {
  return server.one<OpenTransactions>(`SELECT ARRAY(${OPEN}) AS ids, now()::text AS at`);
}

export async function haveEnded(server: PostgresConnection, transactions: Json): Promise<boolean> {
  const { ids, at } = transactions as OpenTransactions;
  // A prepared transaction gives up its virtual id, and cannot be told from a later one.
  const { ended } = await server.one<{ ended: boolean }>(
    `SELECT CASE WHEN pg_is_in_recovery() THEN now() - $2::timestamptz > '${LONGEST_UNSEEN_TRANSACTION}'
       ELSE NOT EXISTS (${OPEN} AND virtualxid = ANY ($1))
         AND NOT EXISTS (SELECT FROM pg_prepared_xacts WHERE database = current_database()) END AS ended`,
    [ids, at],
  );
  return ended;
}
