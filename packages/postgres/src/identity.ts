import type { PostgresConnection } from "./connection.ts";

/**
 * Tells one running database from any other. A clone has its original's system identifier, but not its start time.
 * A standby leaves that out, so that its identity is the start of its primary's.
 */
export async function identityOf(connection: PostgresConnection): Promise<string> {
  const { identity } = await connection.one<{ identity: string }>(
    `SELECT format('%s %L;', system_identifier, current_database())
       || CASE WHEN pg_is_in_recovery() THEN '' ELSE extract(epoch FROM pg_postmaster_start_time()) || ';' END AS identity
     FROM pg_control_system()`,
  );
  return identity;
}
