import { type Column, LARGE_BYTES, RowtideError } from "@rowtide/core";
import type { Query } from "../sql/bookkeeping.ts";
import { columnList } from "../sql/table-statements.ts";
import { type CsvShape, readCsv } from "./csv.ts";
import { ANY_ORDER, KEEP_ORDER } from "./engine.ts";

/** Rows on disk that wait for the commit. */
export interface Spool {
  readonly path: string;
  readonly table: string;
  readonly columns: readonly Column[];
  readonly extractedAt: string;
  readonly shape: CsvShape;
  bytes: number;
  rows: number;
}

/** DuckDB holds 2,048 rows at a time however long they are, so it is given long ones in small files. */
export function isFull({ bytes, shape }: Spool): boolean {
  return Math.min(bytes, 2048 * shape.longestLine) >= LARGE_BYTES;
}

/** A spool is never empty, so its rows can keep their order. */
export async function insertRows(query: Query, spool: Spool): Promise<void> {
  await readAll(query, spool, (columns, rows) => `${KEEP_ORDER}; INSERT INTO ${spool.table} (${columns}) ${rows}`);
  await query(ANY_ORDER);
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
  const { path, table, columns, shape, extractedAt, rows } = spool;
  const [result] = await query<{ Count: bigint }>(
    counting(columnList(columns), readCsv(path, columns, shape, extractedAt)),
  );
  if (Number(result!.Count) === rows) return;
  throw new RowtideError("DUCKDB_ROWS_MISCOUNTED", `DuckDB read ${result!.Count} of ${rows} rows for ${table}.`, {
    hint: "Nothing was committed. Please report this, with the job's log.",
  });
}
