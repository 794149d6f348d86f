import {
  type CheckedStream,
  type CheckScope,
  chosenColumns,
  displayName,
  type Finding,
  failedWith,
  passed,
  type Table,
  type TableName,
} from "@rowtide/core";
import { connectionLost, Errno, errnoOf, isDenial, quoteName, quoteTable, tlsWarnings } from "@rowtide/mysql";
import { failed, namesInWords, warning } from "../findings.ts";
import { readFileStamp } from "./binlog/dump.ts";
import { describeTables, discoverTables, listTables, useDatabase } from "./catalog.ts";
import { checkRetention } from "./expiry.ts";
import { grant, hostingOf, isAmazon } from "./hosting.ts";
import { fingerprintOf } from "./layout.ts";
import { isReplica } from "./replica.ts";
import { checkBinlog, checkVersion } from "./requirements.ts";
import { byVariableName, ifPermitted, Server } from "./server.ts";
import type { MysqlSettings } from "./settings.ts";

const CHECK_TIMEOUT_MS = 20_000;
/** Each table takes a few round trips, which to a distant server add up. */
const MS_PER_TABLE = 250;

export async function check(settings: MysqlSettings, scope: CheckScope = {}): Promise<Finding[]> {
  const deadline = new AbortController();
  const giveUp = (): void => deadline.abort(connectionLost("MySQL took too long to answer."));
  let timer = setTimeout(giveUp, CHECK_TIMEOUT_MS);
  const findings: Finding[] = [];
  let server: Server | undefined;
  try {
    server = await Server.open(settings, deadline.signal);
    findings.push(await checkConnection(server), ...tlsWarnings(settings), checkVersion(server));
    const { length: tableCount } = scope.streams ?? (await listTables(server));
    clearTimeout(timer);
    timer = setTimeout(giveUp, CHECK_TIMEOUT_MS + tableCount * MS_PER_TABLE);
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

async function checkConnection(server: Server): Promise<Finding> {
  const { ssl_version: tls } = byVariableName(await server.control.query("SHOW STATUS LIKE 'Ssl_version'"));
  return passed("MYSQL_CONNECTED", `Signed in as ${server.settings.username}, ${tls ? `over ${tls}` : "without TLS"}.`);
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
    findings.push(report("MYSQL_SELECT", `The user may not read ${namesInWords(denied)}.`, grantAll));
  } else if (readable.length === 0) {
    findings.push(warning("MYSQL_SELECT", `The database ${database} has no table that the user can see.`, grantAll));
  } else findings.push(passed("MYSQL_SELECT", `The user can read ${namesInWords(readable)}.`));
  return discovered ?? describeTables(server, readable);
}

async function checkLateCommits(server: Server): Promise<Finding> {
  const risk = "a row that commits more than an hour after its cursor value was set can be missed";
  if (await isReplica(server)) {
    const message = `The server is a replica and cannot see the primary's open transactions, so ${risk}.`;
    return warning("MYSQL_PROCESS", message, { hint: "Connect to the primary, or use CDC." });
  }
  const listed = await ifPermitted(server.control.query("SELECT COUNT(*) FROM information_schema.INNODB_TRX"));
  return listed
    ? passed("MYSQL_PROCESS", "The user can see open transactions, so a cursor misses no late commit.")
    : warning("MYSQL_PROCESS", `The user may not see open transactions, so ${risk}.`, await grant(server, "PROCESS"));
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
  const message = `Foreign keys can change rows of ${namesInWords(children)} with no trace in the binlog.`;
  const hint = "A mirror gets those changes, if need be by a new copy. An append stream cannot carry them.";
  return [...findings, warning("MYSQL_CASCADES", message, { hint })];
}
