import { type Column, LARGE_BYTES, quoteText, RowtideError } from "@rowtide/core";
import type { Query } from "../sql/bookkeeping.ts";
import { columnList } from "../sql/table-statements.ts";
import { type CsvShape, readCsv } from "./csv.ts";
import { ANY_ORDER, KEEP_ORDER } from "./engine.ts";

/** Rows on disk that wait for the commit. */
export interface Spool {
  readonly path: string;
  readonly table: string;
  readonly columns: readonly Column[];
  /** The expressions for the last of them, which the file leaves out. */
  readonly shared: readonly string[];
  readonly extractedAt: string;
  readonly keepsOrder: boolean;
  readonly shape: CsvShape;
  rows: number;
}

/** DuckDB holds 2,048 rows at a time however long they are, so it is given long ones in small files. */
export function isFull({ shape }: Spool): boolean {
  return Math.min(shape.bytes, 2048 * shape.longestLine) >= LARGE_BYTES;
}

/** Within its memory limit, DuckDB keeps the order only by using one thread. A spool is never empty, as ANY_ORDER asks. */
export async function insertRows(query: Query, spool: Spool): Promise<void> {
  if (spool.keepsOrder) await query(KEEP_ORDER);
  await readAll(query, spool, (columns, rows) => `INSERT INTO ${spool.table} (${columns}) ${rows}`);
  if (spool.keepsOrder) await query(ANY_ORDER);
}

export function createView(query: Query, spool: Spool): Promise<void> {
  const count = `SELECT count(*) AS "Count" FROM ${spool.table}`;
  return readAll(
    query,
    spool,
    (columns, rows) => `CREATE OR REPLACE TEMPORARY VIEW ${spool.table} (${columns}) AS ${rows}; ${count}`,
  );
}

/** The rows are counted, since DuckDB's reader of CSV can pass over lines without an error. */
async function readAll(query: Query, spool: Spool, counting: (columns: string, rows: string) => string): Promise<void> {
  const { path, table, columns, shared, shape, extractedAt, rows } = spool;
  const constants = [...shared, `${quoteText(extractedAt)}::TIMESTAMPTZ`];
  const [result] = await query<{ Count: bigint }>(
    counting(columnList(columns), readCsv(path, columns.slice(0, columns.length - shared.length), shape, constants)),
  );
  if (Number(result!.Count) === rows) return;
  throw new RowtideError("DUCKDB_ROWS_MISCOUNTED", `DuckDB read ${result!.Count} of ${rows} rows for ${table}.`, {
    hint: "Nothing was committed. Please report this, with the job's log.",
  });
}
