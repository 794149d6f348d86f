import { quoteName } from "@rowtide/core";
import type { Remedy } from "../findings.ts";

/** A service that gives nobody a superuser, so that ALTER SYSTEM is no advice there. */
export type Hosting = "rds" | "cloudsql" | "supabase";

/** Each service is known by a role of its own. A superuser is on a server that was only restored from one. */
export const HOSTING_SQL = `(
  SELECT hosting FROM (VALUES ('rds_superuser', 'rds'), ('rds_replication', 'rds'), ('cloudsqlsuperuser', 'cloudsql'),
    ('supabase_admin', 'supabase')) AS known (role, hosting)
  WHERE to_regrole(role) IS NOT NULL AND current_setting('is_superuser') = 'off' LIMIT 1)`;

/** Who can do there most of what a superuser does. */
const ADMINISTRATORS: Readonly<Record<Hosting, string>> = {
  rds: "the master user",
  cloudsql: "a member of cloudsqlsuperuser, such as postgres",
  supabase: "postgres",
};

/** How to change a setting of the server. */
export function setParameter(hosting: Hosting | null, name: string, value: string | number, restarts: boolean): Remedy {
  const setting = `${name}=${value}`;
  switch (hosting) {
    case "rds":
      return {
        hint:
          `Set ${name} to ${value} in a DB parameter group of your own (on Aurora, the cluster's)` +
          `${restarts ? ", and reboot the instance" : ""}.`,
        setting,
      };
    case "cloudsql":
      return {
        setting,
        hint: `Set the database flag ${name} to ${value}, if Edit, Flags offers it${restarts ? ". That restarts the instance" : ""}.`,
      };
    case "supabase": {
      const command = `supabase --experimental --project-ref <project> postgres-config update --config ${setting}`;
      return {
        hint: `As an owner of the project, run this${restarts ? ", which restarts the database" : ""}: ${command}`,
        setting: command,
      };
    }
    default:
      return {
        hint: `On a managed service, set the parameter. Elsewhere run as a superuser${restarts ? ", then restart the server" : ""}:`,
        sql: `ALTER SYSTEM SET ${name} = ${value};${restarts ? "" : "\nSELECT pg_reload_conf();"}`,
      };
  }
}

export function enableLogicalWal(hosting: Hosting | null): Remedy {
  if (hosting === "rds") return setParameter(hosting, "rds.logical_replication", 1, true);
  if (hosting === "cloudsql") return setParameter(hosting, "cloudsql.logical_decoding", "on", true);
  if (hosting === "supabase") return { hint: "Supabase's projects have it, so ask its support why this one does not." };
  return setParameter(hosting, "wal_level", "logical", true);
}

function administrator(hosting: Hosting | null): string {
  return hosting ? ADMINISTRATORS[hosting] : "a superuser";
}

export function allowReplication(hosting: Hosting | null, user: string, version: number): Remedy {
  if (hosting === "supabase" && version < 170000) {
    return { hint: "Sign in as postgres: before PostgreSQL 17, Supabase lets no other user replicate." };
  }
  const sql =
    hosting === "rds" ? `GRANT rds_replication TO ${quoteName(user)};` : `ALTER ROLE ${quoteName(user)} REPLICATION;`;
  return { hint: `Run as ${administrator(hosting)}:`, sql };
}

export function bypassRowSecurity(hosting: Hosting | null, user: string): Remedy {
  const otherwise = hosting
    ? " (if that is refused, sign in as the tables' owner, whom a policy binds only under FORCE ROW LEVEL SECURITY)"
    : "";
  return { hint: `Run as ${administrator(hosting)}${otherwise}:`, sql: `ALTER ROLE ${quoteName(user)} BYPASSRLS;` };
}

export function avoidPooler(hosting: Hosting | null): string {
  const poolers = { rds: "RDS Proxy", cloudsql: "a pooler", supabase: "pooler.supabase.com" };
  return `Replication needs a direct connection to the server, not one through ${hosting ? poolers[hosting] : "a pooler"}.`;
}
