import { durationInWords, type Finding, passed } from "@rowtide/core";
import { type Remedy, warning } from "../findings.ts";
import { grant, hostingOf, isAmazon, setVariable } from "./hosting.ts";
import { ifPermitted, type Server } from "./server.ts";

const CODE = "MYSQL_BINLOG_RETENTION";
const HOUR_SECONDS = 3600;
const DAY_SECONDS = 24 * HOUR_SECONDS;
const AMAZON_SETTINGS = "mysql.rds_configuration";
const AMAZON_RETENTION = "'binlog retention hours'";

/** How long the binlog is kept. Null when it is not purged by age, or the user may not see when. */
export async function retentionSeconds(server: Server): Promise<number | null> {
  const { variables, control } = server;
  if (isAmazon(server)) {
    // Amazon purges by this alone, whatever the server's variables say.
    const rows = await ifPermitted(
      control.query(`SELECT value FROM ${AMAZON_SETTINGS} WHERE name = ${AMAZON_RETENTION}`),
    );
    return rows && Number(rows[0]?.value ?? 0) * HOUR_SECONDS;
  }
  if (variables.binlog_expire_logs_auto_purge === "OFF") return null;
  return Number(variables.binlog_expire_logs_seconds) || Number(variables.expire_logs_days) * DAY_SECONDS || null;
}

function keepFor(server: Server, days: number): Remedy {
  if (isAmazon(server)) {
    const most = hostingOf(server) === "aurora" ? 90 : 7;
    return {
      hint: `Run this as the master user. The service keeps ${most} days at most, so sync more often than that.`,
      sql: `CALL mysql.rds_set_configuration(${AMAZON_RETENTION}, ${Math.min(days, most) * 24});`,
    };
  }
  return server.isMariadb
    ? setVariable(server, "expire_logs_days", Math.min(days, 99))
    : setVariable(server, "binlog_expire_logs_seconds", days * DAY_SECONDS);
}

async function checkUnlimited(server: Server, remedy: Remedy): Promise<Finding> {
  if (isAmazon(server)) {
    const message = "The user may not see how long the service keeps the binlog. Unless told to, it keeps none.";
    return warning(CODE, message, await grant(server, "SELECT", AMAZON_SETTINGS));
  }
  if (hostingOf(server) === "cloudsql") {
    const hint = "Sync more often than the days of logs that are set for point-in-time recovery.";
    return warning(CODE, "Cloud SQL may purge the binlog by a setting that the server does not show.", { hint });
  }
  if (Number(server.variables.max_binlog_total_size) > 0) return passed(CODE, "The binlog is purged by size.");
  const switchedOff = server.variables.binlog_expire_logs_auto_purge === "OFF";
  const purge = switchedOff ? setVariable(server, "binlog_expire_logs_auto_purge", "ON") : remedy;
  return warning(CODE, "The server never purges its binlog, which may fill its disk.", purge);
}

export async function checkRetention(server: Server, longestPause: number | undefined): Promise<Finding> {
  const kept = await retentionSeconds(server);
  const scheduled = longestPause !== undefined && Number.isFinite(longestPause);
  const remedy = keepFor(server, Math.max(7, scheduled ? Math.ceil((3 * longestPause) / DAY_SECONDS) : 30));
  if (kept === null) return checkUnlimited(server, remedy);
  if (kept === 0)
    return warning(CODE, "The service purges the binlog as soon as it can, also before it is read.", remedy);
  const keeps = `The server keeps its binlog for ${durationInWords(kept)}`;
  if (longestPause === Number.POSITIVE_INFINITY) {
    const hint = "Give the connection a schedule, or sync by hand more often than that.";
    return warning(CODE, `${keeps}. After a longer pause between syncs, changes are lost.`, { hint });
  }
  // One failed or missed sync should not be enough to lose the log.
  if (kept >= (scheduled ? 2 * longestPause : DAY_SECONDS)) return passed(CODE, `${keeps}.`);
  const pause = scheduled ? `, and up to ${durationInWords(longestPause)} pass between syncs` : "";
  return warning(CODE, `${keeps}${pause}. Changes may be purged before they are read.`, remedy);
}
