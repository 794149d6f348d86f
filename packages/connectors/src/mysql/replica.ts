import type { Row } from "@rowtide/mysql";
import { byVariableName, ifPermitted, type Server } from "./server.ts";

/** One row for each server that it replicates from. Null when the user may not ask. */
function channelsOf({ control, isMariadb, version }: Server): Promise<Row[] | null> {
  const statement = isMariadb ? "SHOW ALL SLAVES STATUS" : `SHOW ${version >= 80022 ? "REPLICA" : "SLAVE"} STATUS`;
  return ifPermitted(control.query(statement));
}

export async function isReplica(server: Server): Promise<boolean> {
  if (server.variables.wsrep_on === "ON") return true;
  const channels = await channelsOf(server);
  if (channels) return channels.length > 0;
  // MariaDB keeps that statement behind a privilege of its own, but tells anyone about running replication.
  const status = byVariableName(await server.control.query("SHOW GLOBAL STATUS LIKE 'Slaves_running'"));
  return Number(status.slaves_running) > 0;
}

/** How the `identityOf` its primaries starts. The GTIDs that it has applied also name those further up a chain. */
export async function identifyPrimaries(server: Server): Promise<string[]> {
  if (!(await isReplica(server))) return [];
  const { isMariadb, control } = server;
  const direct = ((await channelsOf(server)) ?? []).map((row) =>
    isMariadb ? row.Master_Server_Id : (row.Source_UUID ?? row.Master_UUID),
  );
  const [applied] = await control.query(`SELECT @@GLOBAL.${isMariadb ? "gtid_slave_pos" : "gtid_executed"} AS gtids`);
  // MariaDB's are domain-server-number, and MySQL's start with the server's UUID.
  const origins = applied!.gtids!.match(isMariadb ? /(?<=-)\d+(?=-)/g : /[\da-f-]{36}(?=:)/g) ?? [];
  return [...direct, ...origins].filter(Boolean).map((primary) => `${primary};`);
}
