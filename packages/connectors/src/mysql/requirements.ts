import { type Finding, passed, RowtideError, remedyOf, type Table, type TableName } from "@rowtide/core";
import { failed, warning } from "../findings.ts";
import { enableBinlog, grant, hostingOf, setVariable } from "./hosting.ts";
import { fingerprintOf } from "./layout.ts";
import { binlogStatus } from "./position.ts";
import { isReplica } from "./replica.ts";
import { ifPermitted, type Server } from "./server.ts";

/** Throws unless every change of these tables is being logged. */
export async function requireBinlog(server: Server, tables: readonly Table[]): Promise<void> {
  const unmet = [checkVersion(server), ...(await checkBinlog(server, tables))].filter(
    (finding) => finding.status === "failed",
  );
  if (!unmet[0]) return;
  const message = unmet.map((finding) => finding.message).join(" ");
  throw new RowtideError(unmet[0].code, message, { hint: unmet.map(remedyOf).join(" ") });
}

export function checkVersion({ isMariadb, version, variables }: Server): Finding {
  const message = `The server's version is ${variables.version}.`;
  if (version >= (isMariadb ? 100500 : 80000)) return passed("MYSQL_VERSION", message);
  return failed("MYSQL_TOO_OLD", message, { hint: "Upgrade it to MySQL 8.0 or MariaDB 10.5, or later." });
}

export async function checkBinlog(server: Server, tables: readonly Table[]): Promise<Finding[]> {
  const { variables } = server;
  const expect = (name: string, wanted: string): Finding => {
    const code = `MYSQL_${name.toUpperCase()}`;
    if (variables[name] === wanted) return passed(code, `${name} is ${wanted}.`);
    const message = `${name} is ${variables[name]}, so the binlog does not hold whole rows.`;
    const remedy = setVariable(server, name, wanted);
    return failed(code, message, {
      ...remedy,
      hint: `${remedy.hint} Then reconnect the applications: sessions keep the old value.`,
    });
  };
  const findings = [
    variables.log_bin === "ON"
      ? passed("MYSQL_LOG_BIN", "The binlog is on.")
      : failed("MYSQL_LOG_BIN", "The binlog is off.", enableBinlog(server)),
    expect("binlog_format", "ROW"),
    expect("binlog_row_image", "FULL"),
  ];
  if ((variables.log_replica_updates ?? variables.log_slave_updates) !== "ON" && (await isReplica(server))) {
    const name = "log_replica_updates" in variables ? "log_replica_updates" : "log_slave_updates";
    findings.push(
      failed("MYSQL_REPLICA_UPDATES", "The server is a replica, and leaves what it replicates out of its binlog.", {
        hint: hostingOf(server)
          ? "Connect to the primary."
          : `Put ${name} = ON under [mysqld] and restart it, or connect to the primary.`,
        setting: hostingOf(server) ? undefined : `[mysqld]\n${name} = ON`,
      }),
    );
  }

  const status = await ifPermitted(binlogStatus(server));
  if (status === null) {
    const remedy = await grant(server, "REPLICATION CLIENT");
    return [...findings, failed("MYSQL_REPLICATION_CLIENT", "The user may not see the binlog's position.", remedy)];
  }
  findings.push(passed("MYSQL_REPLICATION_CLIENT", "The user can see the binlog's position."));
  const [only, ignored] = [status?.Binlog_Do_DB, status?.Binlog_Ignore_DB].map((list) =>
    list ? server.fold(list).split(",") : [],
  ) as [string[], string[]];
  const needed = tables.flatMap((table): TableName[] => [table, ...fingerprintOf(table).cascades]);
  const databases = new Set([server.settings.database, ...needed.map((table) => table.namespace)]);
  const left = [...databases].filter((name) =>
    only.length > 0 ? !only.includes(server.fold(name)) : ignored.includes(server.fold(name)),
  );
  const hint = "Remove binlog_do_db and binlog_ignore_db from the server's options, and restart it.";
  if (left.length > 0) {
    findings.push(failed("MYSQL_BINLOG_FILTER", `The binlog leaves out the database ${left.join(", ")}.`, { hint }));
  } else if (only.length + ignored.length > 0) {
    const message = "The binlog is filtered by database, so it misses a TRUNCATE or ALTER run from another database.";
    findings.push(warning("MYSQL_BINLOG_FILTER", message, { hint }));
  }
  return findings;
}
