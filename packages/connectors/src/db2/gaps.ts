import {
  displayName,
  type LogContinuity,
  type LogStatus,
  quoteTable,
  RowtideError,
  type Table,
  tableId,
} from "@rowtide/core";
import { type Agent, type Db2Position, readAgent } from "./agent.ts";
import type { Connection } from "./connection.ts";
import { fingerprintOf } from "./layout.ts";
import { readPrunePoints, readRegister } from "./register.ts";

/** Why some of a table's changes cannot be read. */
export interface Gap {
  readonly code: string;
  /** Completes "<table>: …". */
  readonly reason: string;
}

export const PRUNED: Gap = { code: "DB2_CHANGES_PRUNED", reason: "its change table was pruned past the checkpoint" };
export const NO_OLD_ROW: Gap = { code: "DB2_NO_BEFORE_IMAGE", reason: "an update was captured without the old row" };
const COLD_START: Gap = {
  code: "DB2_COLD_START",
  reason: "the capture agent was started cold, which empties the change tables",
};
const REGISTERED_AGAIN: Gap = { code: "DB2_REGISTERED_AGAIN", reason: "its change table was dropped or made anew" };
const INTERRUPTED: Gap = {
  code: "DB2_CAPTURE_INTERRUPTED",
  reason: "its change table is complete only from a point after the checkpoint",
};

export function gapError(table: Table, { code, reason }: Gap, retryable = false): RowtideError {
  return new RowtideError(code, `Changes of ${displayName(table)} are missing: ${reason}.`, {
    hint: "Refresh the stream to copy the table again. Keep RETENTION_LIMIT above the longest copy, and pause between syncs.",
    retryable,
  });
}

export function continuity({ position: head }: Agent, from: Db2Position): LogContinuity {
  if (head.database !== from.database) return { state: "foreign", reason: "the database was created at another time" };
  if (head.coldStart !== from.coldStart) return { state: "lost", reason: COLD_START.reason };
  if (head.sequence < from.sequence)
    return { state: "foreign", reason: "its log ends before the checkpoint, as after a restore" };
  return { state: "intact" };
}

export async function logStatus(connection: Connection, from: Db2Position | undefined): Promise<LogStatus> {
  const agent = await readAgent(connection);
  const { retentionSeconds } = agent;
  if (!from) return { retentionSeconds };
  const found = continuity(agent, from);
  if (found.state !== "intact") return { retentionSeconds, lostBecause: found.reason };
  return { retentionSeconds, closedForSeconds: Math.max(agent.now - from.time, 0) / 1e6 };
}

export async function hasChange(connection: Connection, table: Table, where: string): Promise<boolean> {
  const changeTable = quoteTable(fingerprintOf(table).capture!.changeTable);
  return (await connection.query(`SELECT 1 FROM ${changeTable} WHERE ${where} FETCH FIRST 1 ROWS ONLY`)).length > 0;
}

/** Which change tables no longer have all that follows a position. Pruning runs at any time, so ask after reading. */
export async function findGaps(
  connection: Connection,
  tables: readonly Table[],
  from: Db2Position,
): Promise<Map<Table, Gap>> {
  const register = await readRegister(connection);
  const prunePoints = await readPrunePoints(connection);
  const agent = await readAgent(connection);
  const hasExpired = agent.now - from.time >= (agent.retentionSeconds ?? Number.POSITIVE_INFINITY) * 1e6;

  async function gapOf(table: Table): Promise<Gap | null> {
    const registration = register.get(tableId(table));
    if (continuity(agent, from).state !== "intact") return COLD_START;
    if (!registration || registration.created !== fingerprintOf(table).capture?.created) return REGISTERED_AGAIN;
    const { isActive, oldest, newest } = registration;
    if (!isActive || (oldest ?? "") > from.sequence) return INTERRUPTED;
    if (newest === null || newest <= from.sequence) return null;
    // The oldest rows go first, so while an earlier one is there, so are all that follow.
    if (await hasChange(connection, table, `IBMSNAP_COMMITSEQ <= X'${from.sequence}'`)) return null;
    const mayBePruned = hasExpired || (prunePoints.get(tableId(table)) ?? "") > from.sequence;
    return mayBePruned || !(await hasChange(connection, table, "1 = 1")) ? PRUNED : null;
  }

  const gaps = new Map<Table, Gap>();
  for (const table of tables) {
    const gap = await gapOf(table);
    if (gap) gaps.set(table, gap);
  }
  return gaps;
}
