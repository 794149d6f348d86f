import type { Position } from "@rowtide/core";
import type { PostgresConnection } from "@rowtide/postgres";

/*
 * A database that is put back from a copy of its files writes other changes at places in the log that its readers have
 * passed. Nothing in the log tells, once it has grown past them. So each position names the run of the server that it
 * lies in, and the database lists the runs that led to the present one.
 */

const RUNS = "rowtide_log.runs";
const PRESENT_RUN = "extract(epoch FROM pg_postmaster_start_time())::text";

/** Lists the server's present run, and gives its id. The one before ended cleanly, or else where recovery did. */
export async function noteRun(database: PostgresConnection): Promise<string> {
  const { id, hasList } = await database.one<{ id: string; hasList: boolean }>(
    `SELECT ${PRESENT_RUN} AS id, to_regclass('${RUNS}') IS NOT NULL AS "hasList"`,
  );
  if (hasList && (await database.query(`SELECT FROM ${RUNS} WHERE id = $1`, [id])).length > 0) return id;
  await database.run(`SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock(hashtext('${RUNS}'));
    CREATE SCHEMA IF NOT EXISTS rowtide_log;
    CREATE TABLE IF NOT EXISTS ${RUNS} (id text PRIMARY KEY, ended_at pg_lsn);
    UPDATE ${RUNS} SET ended_at = coalesce(pg_last_wal_replay_lsn(), pg_current_wal_insert_lsn())
      WHERE ended_at IS NULL AND id <> ${PRESENT_RUN};
    INSERT INTO ${RUNS} VALUES (${PRESENT_RUN}) ON CONFLICT DO NOTHING`);
  return id;
}

/** Whether all of the log up to the position is part of this database's past. */
export async function hasPassed(database: PostgresConnection, { run, lsn }: Position): Promise<boolean> {
  const found = await database.query(`SELECT FROM ${RUNS} WHERE id = $1 AND ended_at < $2 IS NOT TRUE`, [run, lsn]);
  return found.length > 0;
}
