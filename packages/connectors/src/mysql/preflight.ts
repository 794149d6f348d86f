import {
  type CheckedStream,
  type CheckScope,
  chosenColumns,
  displayName,
  type Finding,
  failedWith,
  passed,
  RowtideError,
  remedyOf,
  type Table,
  type TableName,
} from "@rowtide/core";
import { connectionLost, Errno, errnoOf, isDenial, quoteName, quoteTable, tlsWarnings } from "@rowtide/mysql";
import { readFileStamp } from "./binlog/dump.ts";
import { describeTables, discoverTables, useDatabase } from "./catalog.ts";
import { checkRetention } from "./expiry.ts";
import { enableBinlog, grant, hostingOf, isAmazon, type Remedy, setVariable } from "./hosting.ts";
import { fingerprintOf } from "./layout.ts";
import { binlogStatus } from "./position.ts";
import { byVariableName, ifPermitted, Server } from "./server.ts";
import type { MysqlSettings } from "./settings.ts";

const CHECK_TIMEOUT_MS = 20_000;
const NAMES_SHOWN = 5;

function failed(code: string, message: string, remedy: Remedy): Finding {
  return { status: "failed", code, message, ...remedy };
}

function warning(code: string, message: string, remedy: Remedy): Finding {
  return { status: "warning", code, message, ...remedy };
}

export async function check(settings: MysqlSettings, scope: CheckScope = {}): Promise<Finding[]> {
  const deadline = new AbortController();
  const timer = setTimeout(() => deadline.abort(connectionLost("MySQL took too long to answer.")), CHECK_TIMEOUT_MS);
  const findings: Finding[] = [];
  let server: Server | undefined;
  try {
    server = await Server.open(settings, deadline.signal);
    findings.push(await checkConnection(server), ...tlsWarnings(settings), checkVersion(server));
    const tables = await checkTables(server, scope, findings);
    if (scope.streams?.some((stream) => stream.cursorField)) findings.push(await checkLateCommits(server));
    const logged = scope.streams?.filter((stream) => stream.logged) ?? null;
    if (settings.replication_method.method === "CDC" && logged?.length !== 0) {
      const keys = logged && new Set(logged.map(server.keyOf, server));
      const followed = tables.filter((table) => keys?.has(server!.keyOf(table)) ?? table.kind === "table");
      findings.push(...(await checkBinlog(server, followed)), ...(await checkReaderGrants(server)));
      if (server.variables.log_bin === "ON") findings.push(await checkRetention(server, scope.longestPauseSeconds));
      findings.push(...checkCapture(followed, logged !== null));
    }
  } catch (error) {
    findings.push(failedWith(error));
  } finally {
    clearTimeout(timer);
    server?.close();
  }
  return findings;
}

/** Throws unless every change of these tables is being logged. */
export async function requireBinlog(server: Server, tables: readonly Table[]): Promise<void> {
  const unmet = [checkVersion(server), ...(await checkBinlog(server, tables))].filter(
    (finding) => finding.status === "failed",
  );
  if (!unmet[0]) return;
  const message = unmet.map((finding) => finding.message).join(" ");
  throw new RowtideError(unmet[0].code, message, { hint: unmet.map(remedyOf).join(" ") });
}

function listNames(tables: readonly TableName[]): string {
  const more = tables.length > NAMES_SHOWN ? ` and ${tables.length - NAMES_SHOWN} more` : "";
  return tables.slice(0, NAMES_SHOWN).map(displayName).join(", ") + more;
}

async function checkConnection(server: Server): Promise<Finding> {
  const { ssl_version: tls } = byVariableName(await server.control.query("SHOW STATUS LIKE 'Ssl_version'"));
  return passed("MYSQL_CONNECTED", `Signed in as ${server.settings.username}, ${tls ? `over ${tls}` : "without TLS"}.`);
}

function checkVersion({ isMariadb, version, variables }: Server): Finding {
  const message = `The server's version is ${variables.version}.`;
  if (version >= (isMariadb ? 100500 : 80000)) return passed("MYSQL_VERSION", message);
  return failed("MYSQL_VERSION", message, { hint: "Upgrade it to MySQL 8.0 or MariaDB 10.5, or later." });
}

/** Throws what a copy of the stream's columns would. */
async function tryReading(server: Server, stream: TableName & Partial<CheckedStream>): Promise<void> {
  const select = (list: string): Promise<unknown> =>
    server.control.query(`SELECT ${list} FROM ${quoteTable(stream)} LIMIT 0`).catch((error: unknown) => {
      // The server checks the privilege before it waits for a lock.
      if (errnoOf(error) !== Errno.LockWaitTimeout) throw error;
    });
  if ((await ifPermitted(select("*"))) !== null) return;
  // Some columns may have been granted one by one.
  const [table] = await describeTables(server, [stream]);
  const columns = table ? chosenColumns(table, stream.selectedFields, stream.logged ?? false) : [];
  await select(columns.map(({ name }) => quoteName(name)).join(", ") || "*");
}

async function checkTables(server: Server, { streams }: CheckScope, findings: Finding[]): Promise<Table[]> {
  const { database } = server.settings;
  const grantAll = await grant(server, "SELECT", `${quoteName(database)}.*`);
  try {
    await useDatabase(server);
  } catch (error) {
    const message = `The database ${database} does not exist, or the user may not read it.`;
    findings.push(isDenial(error) ? failed("MYSQL_SELECT", message, grantAll) : failedWith(error));
    return [];
  }
  const discovered = streams ? null : await discoverTables(server);
  const readable: TableName[] = [];
  const denied: TableName[] = [];
  await server.control.query("SET lock_wait_timeout = 1");
  for (const table of streams ?? discovered!) {
    try {
      await tryReading(server, table);
      readable.push(table);
    } catch (error) {
      if (errnoOf(error) === undefined) throw error;
      const hint = "Mend it at the source, or leave it out of the connection.";
      const problem = errnoOf(error) === Errno.NoSuchTable ? "does not exist." : failedWith(error).message;
      if (isDenial(error)) denied.push(table);
      else findings.push(warning("MYSQL_TABLE_UNREADABLE", `${displayName(table)}: ${problem}`, { hint }));
    }
  }
  if (denied.length > 0) {
    const report = streams || readable.length === 0 ? failed : warning;
    findings.push(report("MYSQL_SELECT", `The user may not read ${listNames(denied)}.`, grantAll));
  } else if (readable.length === 0) {
    findings.push(warning("MYSQL_SELECT", `The database ${database} has no table that the user can see.`, grantAll));
  } else findings.push(passed("MYSQL_SELECT", `The user can read ${listNames(readable)}.`));
  return discovered ?? describeTables(server, readable);
}

async function checkLateCommits(server: Server): Promise<Finding> {
  const risk = "a row that commits more than an hour after its cursor value was set can be missed";
  if (await server.isReplica()) {
    const message = `The server is a replica and cannot see the primary's open transactions, so ${risk}.`;
    return warning("MYSQL_PROCESS", message, { hint: "Connect to the primary, or use CDC." });
  }
  const listed = await ifPermitted(server.control.query("SELECT COUNT(*) FROM information_schema.INNODB_TRX"));
  return listed
    ? passed("MYSQL_PROCESS", "The user can see open transactions, so a cursor misses no late commit.")
    : warning("MYSQL_PROCESS", `The user may not see open transactions, so ${risk}.`, await grant(server, "PROCESS"));
}

async function checkBinlog(server: Server, tables: readonly Table[]): Promise<Finding[]> {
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
  if ((variables.log_replica_updates ?? variables.log_slave_updates) !== "ON" && (await server.isReplica())) {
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

async function checkReaderGrants(server: Server): Promise<Finding[]> {
  // The server checks the privilege before it looks for the file.
  const mayRead = await readFileStamp(server, "").then(
    () => true,
    (error: unknown) => (errnoOf(error) === undefined ? Promise.reject(error) : !isDenial(error)),
  );
  const findings = [
    mayRead
      ? passed("MYSQL_REPLICATION_SLAVE", "The user can read the binlog.")
      : failed(
          "MYSQL_REPLICATION_SLAVE",
          "The user may not read the binlog.",
          await grant(server, "REPLICATION SLAVE"),
        ),
  ];
  if (server.isMariadb) return findings;
  // Amazon grants RELOAD, and may refuse the global lock all the same.
  const serves = isAmazon(server)
    ? /\b(ALL PRIVILEGES|LOCK TABLES)\b/
    : /\b(ALL PRIVILEGES|RELOAD|FLUSH_TABLES|LOCK TABLES)\b/;
  // Taking the lock to see would stall the server's writes. SHOW GRANTS includes the active roles.
  const mayLock = (await server.control.query("SHOW GRANTS")).some((row) => {
    const [, privileges = "", on = ""] = /^GRANT (.+?) ON (.+) TO /.exec(Object.values(row)[0]!) ?? [];
    if (on === "*.*") return serves.test(privileges);
    const onDatabase = server.fold(on.replaceAll("\\", "")) === server.fold(`${quoteName(server.settings.database)}.*`);
    return onDatabase && /\b(ALL PRIVILEGES|LOCK TABLES)\b/.test(privileges);
  });
  const lock = "the brief read lock that starts a copy";
  const needed: [string, string?] = hostingOf(server)
    ? ["LOCK TABLES", `${quoteName(server.settings.database)}.*`]
    : ["RELOAD"];
  return [
    ...findings,
    mayLock
      ? passed("MYSQL_RELOAD", `The user can take ${lock}.`)
      : failed("MYSQL_RELOAD", `The user may not take ${lock}.`, await grant(server, ...needed)),
  ];
}

function checkCapture(tables: readonly Table[], chosen: boolean): Finding[] {
  const findings = tables.flatMap(({ captureObstacle }): Finding[] =>
    captureObstacle ? [{ status: chosen ? "failed" : "warning", ...captureObstacle }] : [],
  );
  const children = tables.filter((table) => fingerprintOf(table).cascades.length > 0);
  if (children.length === 0) return findings;
  const message = `Foreign keys can change rows of ${listNames(children)} with no trace in the binlog.`;
  const hint = "A mirror gets those changes, if need be by a new copy. An append stream cannot carry them.";
  return [...findings, warning("MYSQL_CASCADES", message, { hint })];
}
