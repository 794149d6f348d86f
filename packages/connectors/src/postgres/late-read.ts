import { ABSENT_CELL, BATCH_BYTES, Batch, type Column, Op, quoteName, type Table } from "@rowtide/core";
import type { PostgresConnection } from "@rowtide/postgres";
import { rewritten, rowsOf, wasDropped } from "./copy.ts";
import { fingerprintOf } from "./fingerprint.ts";

/** Values that the log leaves out tend to be large, so queries start small and grow only while their answers do not. */
const FIRST_ROWS_PER_QUERY = 4;
const MOST_ROWS_PER_QUERY = 200;

export interface Layouts {
  /** That of the batch. */
  readonly logged: Table;
  readonly present: Table | undefined;
}

/**
 * Fills the cells of `synced` columns that the log left out and that no destination row can supply, from the table as
 * it is now, and marks each. Those are generated columns, and for an appended stream also unchanged TOAST values.
 * The values can be far larger than the batch, so its rows are handed on in parts.
 */
export async function* readLate(
  server: PostgresConnection,
  layouts: Layouts,
  batch: Batch,
  synced: readonly Column[],
  appended: boolean,
): AsyncIterable<Batch> {
  const names = new Set(synced.map(({ name }) => name));
  const columns = fingerprintOf(layouts.logged).columns.flatMap(({ name, generated }, column) =>
    (generated || appended) && names.has(name) && rowsLacking(batch, column, 0).length > 0 ? column : [],
  );
  if (columns.length === 0) return yield batch;

  let part = new Batch(batch.columns);
  for (let row = 0, step = FIRST_ROWS_PER_QUERY; row < batch.rowCount; ) {
    const { rowCount: first, size } = part;
    const end = Math.min(row + step, batch.rowCount);
    while (row < end || batch.ops[row - 1] === Op.Before) copyRow(part, batch, row++);
    for (const column of columns) await fill(server, layouts, part, column, rowsLacking(part, column, first));
    step = Math.min(Math.ceil((step * BATCH_BYTES) / (part.size - size)), 2 * step, MOST_ROWS_PER_QUERY);
    if (part.size < BATCH_BYTES && row < batch.rowCount) continue;
    yield part;
    part = new Batch(batch.columns);
  }
}

function rowsLacking(batch: Batch, column: number, first: number): number[] {
  const rows: number[] = [];
  for (let row = first; row < batch.rowCount; row++) {
    const isNewImage = batch.ops[row] === Op.Insert || batch.ops[row] === Op.Update;
    if (isNewImage && batch.start(row, column) === ABSENT_CELL) rows.push(row);
  }
  return rows;
}

function copyRow(into: Batch, from: Batch, row: number): void {
  into.startRowFrom(from, row, from.ops[row] as Op);
  for (let column = 0; column < from.width; column++) {
    const start = from.start(row, column);
    if (start < 0) into.addRange(start, start);
    else into.addBytes(from.data.buffer, start, from.end(row, column));
  }
}

async function fill(
  server: PostgresConnection,
  layouts: Layouts,
  batch: Batch,
  column: number,
  rows: readonly number[],
): Promise<void> {
  if (rows.length === 0) return;
  const { name, generated } = fingerprintOf(layouts.logged).columns[column]!;
  const reason = generated ? "GENERATED_COLUMN" : "UNCHANGED_TOAST_VALUE";
  const values = await fetchValues(server, layouts, column, batch, rows);
  for (const [index, row] of rows.entries()) {
    batch.setText(row, column, values.get(index) ?? null);
    batch.noteChange(row, { field: name, change: values.has(index) ? "READ_LATE" : "UNAVAILABLE", reason });
  }
}

/** The column's present value for each of the rows that still exists, by its place among them. */
async function fetchValues(
  server: PostgresConnection,
  { logged, present: table }: Layouts,
  column: number,
  batch: Batch,
  rows: readonly number[],
): Promise<Map<number, string | null>> {
  if (!table) return new Map();
  const today = (column: number): Column | undefined => {
    const { number } = fingerprintOf(logged).columns[column]!;
    return table.columns[fingerprintOf(table).columns.findIndex((print) => print.number === number)];
  };
  const key = logged.key.map((name) => logged.columns.findIndex((column) => column.name === name));
  const isStillKey = key.length > 0 && String(key.map((column) => today(column)?.name)) === String(table.key);
  const name = today(column)?.name;
  const sameTypes = [column, ...key].every((index) => today(index)?.type.kind === logged.columns[index]!.type.kind);
  if (!isStillKey || !sameTypes || name === undefined) return new Map();
  const matches = key.map(
    (column, index) => `t.${quoteName(today(column)!.name)} = wanted.k${index}::${today(column)!.sourceType}`,
  );
  try {
    // format() prints a value as COPY and the log do, which a cast to text does not for every type.
    const found = await server.query<{ place: number; value: string | null }>(
      `SELECT place::int - 1 AS place,
         CASE WHEN num_nulls(t.${quoteName(name)}) = 0 THEN format('%s', t.${quoteName(name)}) END AS value
       FROM unnest(${key.map((_, index) => `$${index + 1}::text[]`).join(", ")})
         WITH ORDINALITY AS wanted (${key.map((_, index) => `k${index}`).join(", ")}, place)
       JOIN ${rowsOf(table)} t ON ${matches.join(" AND ")}`,
      key.map((column) => rows.map((row) => batch.text(row, column))),
    );
    return new Map(found.map(({ place, value }) => [place, value]));
  } catch (error) {
    throw wasDropped(error) ? rewritten(table) : error;
  }
}
