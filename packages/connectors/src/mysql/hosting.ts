import { quoteName } from "@rowtide/mysql";
import type { Remedy } from "../findings.ts";
import type { Server } from "./server.ts";

/** A service that gives nobody SUPER, so that SET GLOBAL and option files are no advice there. */
export type Hosting = "rds" | "aurora" | "cloudsql";

export function hostingOf({ variables }: Server): Hosting | null {
  if (variables.aurora_version) return "aurora";
  if (/\/rdsdb(bin|data)\//.test(`${variables.basedir}/ ${variables.datadir}`)) return "rds";
  return variables.version?.includes("-google") ? "cloudsql" : null;
}

export function isAmazon(server: Server): boolean {
  return hostingOf(server) === "rds" || hostingOf(server) === "aurora";
}

export async function grant(server: Server, privileges: string, on: string = "*.*"): Promise<Remedy> {
  const account = (await server.control.query("SELECT CURRENT_USER() AS account"))[0]!.account!;
  const at = account.lastIndexOf("@");
  const who = isAmazon(server) ? "the master user" : "an administrator";
  return {
    hint: `Run this as ${who}. A grant to a role counts only if it is the user's default role.`,
    sql: `GRANT ${privileges} ON ${on} TO ${quoteName(account.slice(0, at))}@${quoteName(account.slice(at + 1))};`,
  };
}

/** `value` is a number or a keyword. */
export function setVariable(server: Server, name: string, value: string | number): Remedy {
  const hosting = hostingOf(server);
  const setting = `${name}=${value}`;
  if (hosting === "cloudsql") return { hint: `Set the database flag ${name} to ${value} under Edit, Flags.`, setting };
  if (hosting) {
    const group = hosting === "aurora" ? "DB cluster parameter group" : "DB parameter group";
    return {
      hint: `Set ${name} to ${value} in a ${group} of your own, and reboot if the console says that is pending.`,
      setting,
    };
  }
  const lasting = server.isMariadb ? ", and set it in the option file too, so that it outlasts a restart" : "";
  return {
    hint: `Run this as an administrator${lasting}. On a hosted server, set the parameter.`,
    sql: `SET ${server.isMariadb ? "GLOBAL" : "PERSIST"} ${name} = ${typeof value === "number" ? value : `'${value}'`};`,
  };
}

export function enableBinlog(server: Server): Remedy {
  switch (hostingOf(server)) {
    case "rds":
      return { hint: "Turn on automated backups: RDS writes a binlog while the backup retention period is above 0." };
    case "aurora":
      return setVariable(server, "binlog_format", "ROW");
    case "cloudsql":
      return { hint: "Turn on point-in-time recovery, which is how Cloud SQL turns on the binlog." };
    default:
      return {
        hint:
          "Put log_bin = binlog, binlog_format = ROW and server_id = 1 under [mysqld] in the option file, remove " +
          "skip_log_bin, and restart the server.",
        setting: "[mysqld]\nlog_bin = binlog\nbinlog_format = ROW\nserver_id = 1",
      };
  }
}
