import { type TableName, tableId } from "@rowtide/core";
import type { Transaction } from "../store/store.ts";

/**
 * `settled`: there is nothing more to say or do about it.
 * `declined`: an edit of the streams left it out before any sync had reported it.
 * `blocked`: it was reported, and is to be added once it can be synced.
 */
export type TableState = "settled" | "declined" | "blocked";

export interface KnownTable {
  readonly state: TableState;
  readonly checkedAt: Date;
}

/** By `tableId`. */
export async function knownTablesOf(store: Transaction, connectionId: string): Promise<Map<string, KnownTable>> {
  const rows = await store.knownTable.findMany({ where: { connectionId }, omit: { connectionId: true } });
  return new Map(rows.map((row) => [row.tableId, row as KnownTable]));
}

/** The caller holds the connection's lock. `declined` is given only to tables that have no state yet. */
export async function rememberTables(
  tx: Transaction,
  connectionId: string,
  tables: readonly TableName[],
  state: TableState,
): Promise<void> {
  const ids = tables.map(tableId);
  if (ids.length === 0) return;
  const checkedAt = new Date().toISOString();
  await tx.$executeRaw`
    INSERT INTO public.known_table ("connectionId", "tableId", state, "checkedAt")
    SELECT DISTINCT ${connectionId}::uuid, id, ${state}, ${checkedAt}::timestamp FROM unnest(${ids}::text[]) AS id
    ON CONFLICT ("connectionId", "tableId") DO UPDATE SET state = excluded.state, "checkedAt" = excluded."checkedAt"
    WHERE excluded.state <> 'declined' AND known_table.state <> 'settled'`;
}
