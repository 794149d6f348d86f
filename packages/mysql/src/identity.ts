import type { Connection } from "./connection.ts";

/**
 * Tells one running server from any other. It starts with what a replica knows of it: MySQL's server_uuid, or the
 * server_id of a MariaDB that has a binlog. Above its counter, UUID_SHORT holds the server's id and start time.
 */
export async function identityOf(connection: Connection): Promise<string> {
  const [uuid] = await connection.query("SHOW GLOBAL VARIABLES LIKE 'server_uuid'");
  const [row] = await connection.query(
    "SELECT IF(@@log_bin, @@server_id, '') AS id, CONCAT_WS(' ', @@hostname, @@port, UUID_SHORT() >> 24) AS running",
  );
  return `${uuid?.Value ?? row!.id};${row!.running};`;
}
