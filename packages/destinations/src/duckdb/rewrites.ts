import { quoteTable, type TableName, tableId } from "@rowtide/core";
import type { Query } from "../sql/bookkeeping.ts";
import type { Dialect } from "../sql/dialect.ts";
import { duckdbDialect } from "./dialect.ts";

/** Up to here, writing a table anew takes about as long as deleting from it. */
const MAX_ROWS = 10_000;

/** The tables that have nothing but columns and rows, which is all that a new table would get. */
const PLAIN_TABLES = `SELECT schema_name AS namespace, table_name AS name, estimated_size AS stored
  FROM duckdb_tables()
  WHERE database_name = current_database() AND index_count = 0 AND comment IS NULL
    AND table_oid NOT IN (
      SELECT table_oid FROM duckdb_constraints()
      UNION ALL SELECT table_oid FROM duckdb_columns() WHERE comment IS NOT NULL OR column_default IS NOT NULL
      UNION ALL SELECT objid FROM duckdb_dependencies())
    AND table_name NOT IN (SELECT table_name FROM duckdb_triggers())`;

/** Deletes rows by writing the table anew without them. For a DELETE, DuckDB pins 256 KB until the commit. */
export const rewritingDialect: Dialect = {
  ...duckdbDialect,
  deleteMatching: (table, rows, condition) =>
    `CREATE OR REPLACE TABLE ${table} AS SELECT t.* FROM ${table} t ANTI JOIN ${rows} s ON ${condition}`,
};

/** Decides which tables one transaction writes anew. */
export class Rewrites {
  private candidates: Map<string, bigint> | undefined;

  /** True at most once for a table, since the rows of each earlier version would stay in memory. */
  async admits(query: Query, table: TableName): Promise<boolean> {
    this.candidates ??= new Map(
      (await query<TableName & { stored: bigint }>(PLAIN_TABLES)).map((plain) => [tableId(plain), plain.stored]),
    );
    const stored = this.candidates.get(tableId(table));
    if (!this.candidates.delete(tableId(table))) return false;
    // The catalog counts deleted rows too, and none of a table that this transaction has filled.
    if (stored! > 0 && stored! <= MAX_ROWS) return true;
    return (await query(`SELECT 1 FROM ${quoteTable(table)} LIMIT 1 OFFSET ${MAX_ROWS}`)).length === 0;
  }
}
