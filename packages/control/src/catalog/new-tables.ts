import { isDeepStrictEqual } from "node:util";
import {
  displayName,
  EXTRACTED_AT,
  type Finding,
  type Log,
  remedyOf,
  type Source,
  type Table,
  type TableName,
  tableId,
  toRowtideError,
} from "@rowtide/core";
import type { Services } from "../services.ts";
import { asJson, lockRow } from "../store/store.ts";
import { findConnection, type LoadedConnection, readerOf } from "./connections.ts";
import { sourceOf } from "./connectors.ts";
import { knownTablesOf, rememberTables, type TableState } from "./known-tables.ts";
import { streamsForNewTables } from "./new-streams.ts";
import { routesOf } from "./routing.ts";
import { type ReportedChange, storeChanges } from "./schema-changes.ts";
import { checkedStream, type StoredStream, streamsOf } from "./streams.ts";

/** Each look at a blocked table costs the source a discovery and a check, which a tight schedule should not repeat. */
export const SCHEDULED_RECHECK_MS = 5 * 60_000;
/** The streams wait for these checks, and hundreds of tables may lack one grant. */
const CHECKS_PER_SYNC = 50;

export interface NewTable {
  readonly table: Table;
  readonly state: TableState | undefined;
}

export interface Survey {
  /** Those that have waited longest for a check come first. */
  readonly newTables: readonly NewTable[];
  /** Whether a stream's table is missing, so that a new name may be that table's. */
  readonly missesStream: boolean;
}

const NOTHING_NEW: Survey = { newTables: [], missesStream: false };

/** Finds the tables that are still to be reported or added. When there are none, it costs the source one query. */
export async function surveyTables(
  services: Services,
  connection: LoadedConnection,
  trigger: string,
  log: Log,
): Promise<Survey> {
  if (connection.isFeed) return NOTHING_NEW;
  const source = sourceOf(services, connection.source);
  const names = await source.listTables();
  const known = await knownTablesOf(services.store, connection.id);
  const recheckUpTo = Date.now() - (trigger === "schedule" ? SCHEDULED_RECHECK_MS : 0);
  const isOpen = (name: TableName): boolean => {
    const { state, checkedAt } = known.get(tableId(name)) ?? {};
    if (state !== "blocked") return state !== "settled";
    return connection.schemaBehavior === "propagate_fully" && checkedAt!.getTime() <= recheckUpTo;
  };
  if (!names.some(isOpen)) return NOTHING_NEW;

  const tables = await source.discover().catch((error: unknown) => {
    // A table that cannot be described must not hold up the streams.
    log.warn(`The source's new tables are left for the next sync. ${toRowtideError(error).message}`);
    return [];
  });
  const open = tables.filter((table) => table.kind === "table" && isOpen(table));
  // A connection into its own source's database would otherwise sync its output, and then the output of that.
  const output = open.filter(({ columns }) => columns.some(({ name }) => name === EXTRACTED_AT));
  await rememberTables(services.store, connection.id, output, "settled");
  const lastCheck = (table: Table): number => known.get(tableId(table))?.checkedAt.getTime() ?? 0;
  const present = new Set(tables.map(tableId));
  return {
    newTables: open
      .filter((table) => !output.includes(table))
      .sort((a, b) => lastCheck(a) - lastCheck(b))
      .map((table) => ({ table, state: known.get(tableId(table))?.state })),
    missesStream: streamsOf(connection).some((stream) => !present.has(tableId(stream))),
  };
}

export function tableAdded({ namespace, name }: TableName, consequence: string, hint?: string): ReportedChange {
  const message = `${displayName({ namespace, name })} is a new table. ${consequence}`;
  return { namespace, name, kind: "table_added", message, hint };
}

export const NOT_SYNCED = "It is not synced unless you add it to the streams.";

/**
 * What each stream fails in the source's check, by `tableId`. A check does not say which table is at fault, so the
 * streams are halved until it does. Those that there were no checks left for are missing.
 */
async function judge(
  source: Source,
  connection: LoadedConnection,
  streams: readonly StoredStream[],
): Promise<Map<string, Finding[]>> {
  const verdicts = new Map<string, Finding[]>();
  const groups = streams.length > 0 ? [streams] : [];
  for (let checks = 0; checks < CHECKS_PER_SYNC && groups.length > 0; checks++) {
    const group = groups.shift()!;
    const findings = await source.check({ streams: group.map(checkedStream), reader: readerOf(connection) });
    const failed = findings.filter(({ status }) => status === "failed");
    const half = group.length >> 1;
    if (failed.length > 0 && half > 0) groups.unshift(group.slice(0, half), group.slice(half));
    else for (const stream of group) verdicts.set(tableId(stream), failed);
  }
  return verdicts;
}

/** Reports new tables, and under `propagate_fully` adds those that can be synced. Gives what it reported. */
export async function admitTables(
  services: Services,
  connection: LoadedConnection,
  jobId: number | null,
  newTables: readonly NewTable[],
): Promise<ReportedChange[]> {
  const { id, schemaBehavior } = connection;
  const wanted = newTables.filter(({ state }) => schemaBehavior === "propagate_fully" && state !== "declined");
  const { streams, refusals } = streamsForNewTables(
    services,
    connection,
    wanted.map(({ table }) => table),
  );
  const verdicts = new Map([...refusals, ...(await judge(sourceOf(services, connection.source), connection, streams))]);
  const streamOf = new Map(streams.map((stream) => [tableId(stream), stream]));

  return services.store.$transaction(async (tx) => {
    await lockRow(tx, "connection", id);
    // The user may have edited the connection while the source was asked, and has the last word.
    const present = await findConnection(tx, id);
    const hasSameRoutes = isDeepStrictEqual(present.routes, connection.routes);
    const hasSameShards = routesOf(present).length === 0 || isDeepStrictEqual(present.streams, connection.streams);
    if (present.schemaBehavior !== schemaBehavior || !hasSameRoutes || !hasSameShards) return [];
    const known = await knownTablesOf(tx, id);
    const changes: ReportedChange[] = [];
    const added: StoredStream[] = [];
    const blocked: Table[] = [];
    const settled: Table[] = [];
    for (const { table } of newTables) {
      const state = known.get(tableId(table))?.state;
      if (state === "settled") continue;
      const stream = streamOf.get(tableId(table));
      const isWanted = state !== "declined" && (stream !== undefined || refusals.has(tableId(table)));
      const failed = isWanted ? verdicts.get(tableId(table)) : [];
      if (!failed) continue;
      (failed.length > 0 ? blocked : settled).push(table);
      if (!isWanted) changes.push(tableAdded(table, NOT_SYNCED));
      else if (stream && failed.length === 0) {
        added.push(stream);
        changes.push(tableAdded(table, "It was added to the streams."));
      } else if (state !== "blocked") {
        const reasons = failed.map(({ message }) => message).join(" ");
        changes.push(
          tableAdded(table, `It is added once it can be synced. ${reasons}`, failed.map(remedyOf).join("\n")),
        );
      }
    }
    await rememberTables(tx, id, blocked, "blocked");
    await rememberTables(tx, id, settled, "settled");
    await storeChanges(tx, { connectionId: id, jobId }, changes);
    if (added.length > 0) {
      await tx.connection.update({ where: { id }, data: { streams: asJson([...streamsOf(present), ...added]) } });
    }
    return changes;
  });
}
