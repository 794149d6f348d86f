import type { Connection } from "./connection.ts";

/** Tells one running server from any other. Above its counter, UUID_SHORT holds the server's id and start time. */
export async function identityOf(connection: Connection): Promise<string> {
  const [row] = await connection.query("SELECT CONCAT_WS(' ', @@hostname, @@port, UUID_SHORT() >> 24) AS identity");
  // Closed, since an identity that is the start of another stands for a standby of it.
  return `${row!.identity};`;
}
