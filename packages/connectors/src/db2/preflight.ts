import {
  type CheckScope,
  displayName,
  durationInWords,
  errorCode,
  type Finding,
  failedWith,
  passed,
  quoteName,
  quoteTable,
  RowtideError,
  type Table,
  type TableName,
  tableId,
} from "@rowtide/core";
import { namesInWords, warning } from "../findings.ts";
import { type Agent, captureStopped, readAgent, serviceSql } from "./agent.ts";
import { describeTables, discoverTables } from "./catalog.ts";
import { type Connection, type Server, withConnection } from "./connection.ts";
import { fingerprintOf } from "./layout.ts";
import { registerAgainSql, uncapturedFields } from "./obstacles.ts";
import { readPrunePoints } from "./register.ts";
import { isLarge } from "./types.ts";

const PATIENCE_SECONDS = 20;
const CONTROL_TABLES = ["REGISTER", "UOW", "RESTART", "CAPPARMS", "PRUNCNTL", "PRUNE_SET"];
const PROMPT_COMMIT_SECONDS = 5;

export async function check(server: Server, scope: CheckScope = {}): Promise<Finding[]> {
  const findings: Finding[] = [];
  const patience = new AbortController();
  const silence = new RowtideError(
    "DB2_NO_ANSWER",
    `Db2 did not finish the check within ${PATIENCE_SECONDS} seconds.`,
    {
      hint: "Check the host and port, and name only the schemas that are needed.",
    },
  );
  const timer = setTimeout(() => patience.abort(silence), PATIENCE_SECONDS * 1000);
  const run = async (connection: Connection): Promise<void> => {
    for await (const finding of checkAll(connection, scope)) findings.push(finding);
  };
  await withConnection(server, run, patience.signal).catch((error: unknown) => findings.push(failedWith(error)));
  clearTimeout(timer);
  return findings;
}

async function* checkAll(
  connection: Connection,
  { streams, longestPauseSeconds = 0 }: CheckScope,
): AsyncGenerator<Finding> {
  const { database, username, ssl_mode } = connection.settings;
  yield passed("DB2_CONNECTED", `Connected to ${database} as ${username}.`);
  if (ssl_mode.mode === "disabled") {
    yield warning("DB2_NO_TLS", "The connection is not encrypted.", {
      hint: "Use the server's TLS port, with the mode verify_identity.",
    });
  }
  const usesLog = streams?.some(({ logged }) => logged) ?? true;
  // Before streams are chosen, full refresh is still a way out.
  const status = streams ? "failed" : "warning";
  yield* checkGrants(
    connection,
    CONTROL_TABLES.slice(0, usesLog ? undefined : 1).map((table) => connection.control(table)),
    "failed",
  );
  const tables = await (streams ? describeTables(connection, streams) : discoverTables(connection));
  const loggedIds = new Set(
    (streams?.filter(({ logged }) => logged) ?? tables.filter(({ kind }) => kind === "table")).map(tableId),
  );
  const logged = tables.filter((table) => loggedIds.has(tableId(table)));
  const changeTables = logged.flatMap((table): TableName | [] => fingerprintOf(table).capture?.changeTable ?? []);
  yield* checkGrants(connection, [...tables, ...changeTables].map(quoteTable), status);
  if (!usesLog) return;
  try {
    yield* checkAgent(connection, await readAgent(connection), longestPauseSeconds, status);
    const prunePoints = await readPrunePoints(connection);
    const shared = logged.filter((table) => /[^0]/.test(prunePoints.get(tableId(table)) ?? ""));
    if (shared.length > 0) {
      const message = `The changes of ${namesInWords(shared)} are pruned as soon as other subscribers have them.`;
      yield warning("DB2_PRUNED_FOR_OTHERS", message, {
        hint: "Sync them continuously, or give Rowtide a capture schema of its own.",
      });
    }
  } catch (error) {
    yield { ...failedWith(error), status };
  }
  for (const table of logged) yield* checkTable(connection, table, status);
}

async function* checkGrants(
  connection: Connection,
  tables: readonly string[],
  status: Finding["status"],
): AsyncGenerator<Finding> {
  const denied: string[] = [];
  for (const table of tables) {
    await connection.query(`SELECT 1 FROM ${table} WHERE 1 = 0`).catch((error: unknown) => {
      connection.signal.throwIfAborted();
      if (errorCode(error) === "DB2_PERMISSION_DENIED") denied.push(table);
    });
  }
  if (denied.length === 0) return;
  const user = quoteName(connection.settings.username.toUpperCase());
  const sql = denied.map((table) => `GRANT SELECT ON ${table} TO USER ${user};`).join("\n");
  yield {
    status,
    code: "DB2_PERMISSION_DENIED",
    message: `The user may not read ${denied.join(", ")}.`,
    hint: "Grant it SELECT.",
    sql,
  };
}

function* checkAgent(
  connection: Connection,
  agent: Agent,
  longestPauseSeconds: number,
  status: Finding["status"],
): Generator<Finding> {
  const { settings } = connection;
  const { now, position, retentionSeconds, commitSeconds } = agent;
  const behind = Math.max(now - position.time, 0) / 1e6;
  if (behind > settings.replication_method.capture_timeout_seconds) {
    const message = `The capture agent has stopped, or is ${durationInWords(behind)} behind.`;
    yield { ...failedWith(captureStopped(settings, message)), status, sql: serviceSql(settings, "start") };
  } else yield passed("DB2_CAPTURE_RUNNING", "The capture agent is up to date.");

  const hint = "Change it, then stop the capture agent and start it warm.";
  const update = `UPDATE ${connection.control("CAPPARMS")} SET`;
  if (commitSeconds > PROMPT_COMMIT_SECONDS) {
    const message = `With the agent's COMMIT_INTERVAL, each sync and each table's copy waits up to ${durationInWords(commitSeconds)}.`;
    yield warning("DB2_SLOW_CAPTURE", message, { hint, sql: `${update} COMMIT_INTERVAL = 1;` });
  }
  if (retentionSeconds !== null && Number.isFinite(longestPauseSeconds) && retentionSeconds < 2 * longestPauseSeconds) {
    const message = `RETENTION_LIMIT keeps changes for ${durationInWords(retentionSeconds)}, so one missed sync can lose some.`;
    yield warning("DB2_SHORT_RETENTION", message, {
      hint,
      sql: `${update} RETENTION_LIMIT = ${Math.ceil((3 * longestPauseSeconds) / 60)};`,
    });
  }
}

function* checkTable({ settings }: Connection, table: Table, status: Finding["status"]): Generator<Finding> {
  if (table.captureObstacle) return yield { status, ...table.captureObstacle };
  const late = uncapturedFields(table);
  if (late.length > 0) {
    const message = `The change table of ${displayName(table)} lacks ${late.map(({ name }) => name).join(", ")}, so each change gets the table's present values.`;
    const remedy = late.every(isLarge)
      ? { hint: "Change tables hold no large objects. Leave those out if each version must be exact." }
      : {
          hint: "Register the table again, which drops its change table and calls for a new copy.",
          sql: registerAgainSql(settings, table),
        };
    yield warning("DB2_READ_LATE", message, remedy);
  }
  if (table.key.length === 0) {
    const message = `${displayName(table)} has no key, so if it changes during its copy, its writers wait while it is read again.`;
    yield warning("DB2_NO_KEY", message, { hint: "Give it a primary key." });
  }
}
