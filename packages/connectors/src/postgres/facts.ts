import type { PostgresConnection } from "@rowtide/postgres";
import { HOSTING_SQL, type Hosting } from "./hosting.ts";

import type { LogIdentity } from "./position.ts";

/** Elsewhere, some servers refuse the functions that tell of the WAL. */
const WRITES_LOGICAL_WAL = "NOT pg_is_in_recovery() AND current_setting('wal_level') = 'logical'";

/** What a server and its user are, as a session or check begins. */
export interface ServerFacts extends LogIdentity {
  readonly user: string;
  readonly hosting: Hosting | null;
  readonly version: number;
  readonly versionName: string;
  readonly encoding: string;
  readonly walLevel: string;
  readonly standby: boolean;
  /** How far the WAL was flushed. Zero on a standby. */
  readonly flushed: string;
  readonly mayReplicate: boolean;
  readonly mayCreate: boolean;
  readonly slots: number;
  readonly freeSlots: number;
  readonly senders: number;
  /** `max_slot_wal_keep_size`, or null with no limit. */
  readonly walLimit: string | null;
}

export function readFacts(server: PostgresConnection): Promise<ServerFacts> {
  return server.one(
    `SELECT system_identifier::text AS system, current_database() AS database, current_user AS user,
       current_setting('server_version_num')::int AS version, current_setting('server_version') AS "versionName",
       current_setting('wal_level') AS "walLevel", pg_is_in_recovery() AS standby,
       current_setting('server_encoding') AS encoding, ${HOSTING_SQL} AS hosting,
       CASE WHEN ${WRITES_LOGICAL_WAL}
         THEN ('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::int END AS timeline,
       CASE WHEN ${WRITES_LOGICAL_WAL} THEN pg_current_wal_flush_lsn() ELSE '0/0' END AS flushed,
       rolsuper OR rolreplication
         OR EXISTS (SELECT FROM pg_roles r WHERE r.rolname = 'rds_replication' AND pg_has_role(r.oid, 'MEMBER'))
         AS "mayReplicate",
       has_database_privilege(current_database(), 'CREATE') AS "mayCreate",
       current_setting('max_replication_slots')::int AS slots, current_setting('max_wal_senders')::int AS senders,
       current_setting('max_replication_slots')::int - (SELECT count(*) FROM pg_replication_slots)::int AS "freeSlots",
       nullif(current_setting('max_slot_wal_keep_size'), '-1') AS "walLimit"
     FROM pg_control_system(), pg_roles WHERE rolname = current_user`,
  );
}
