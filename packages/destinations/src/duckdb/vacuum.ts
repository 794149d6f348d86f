import { quoteTable, type TableName } from "@rowtide/core";
import type { Query } from "../sql/bookkeeping.ts";

const ROWS_PER_GROUP = 122_880;
const BULK_ROWS = 50_000;
const MOST_DEAD_SHARE = 1 / 4;
const ALL_TASKS = 100;

/** For an opening of the file that adds no rows. */
export const NO_VACUUM = vacuuming(0);

function vacuuming(tasks: number): string {
  return `SET max_vacuum_tasks = ${tasks}`;
}

/**
 * The setting for a transaction that is to load these numbers of rows. Left to itself, DuckDB writes up to four groups of rows
 * anew wherever three would hold them, at every close, which costs more than the load.
 */
export async function vacuumFor(query: Query, loads: readonly number[]): Promise<string> {
  if (loads.length === 0) return NO_VACUUM;
  // Each commit starts a new group in the tables that it adds to, and these must not pile up.
  if (loads.every((rows) => rows < BULK_ROWS)) return vacuuming(1);
  const large = await query<TableName & { stored: bigint }>(
    `SELECT schema_name AS namespace, table_name AS name, estimated_size AS stored FROM duckdb_tables()
     WHERE database_name = current_database() AND estimated_size > ${ROWS_PER_GROUP}`,
  );
  for (const table of large) {
    const [live] = await query<{ rows: bigint }>(`SELECT count(*) AS rows FROM ${quoteTable(table)}`);
    if (Number(live!.rows) < Number(table.stored) * (1 - MOST_DEAD_SHARE)) return vacuuming(ALL_TASKS);
  }
  return NO_VACUUM;
}
