import {
  ABSENT_CELL,
  BATCH_BYTES,
  Batch,
  type Column,
  isCut,
  NULL_CELL,
  Op,
  quoteName,
  quoteText,
  rowTooLarge,
  splitLine,
  type Table,
} from "@rowtide/core";
import type { PostgresConnection } from "@rowtide/postgres";
import { rewritten, rowsOf, wasDropped } from "./copy.ts";
import { fingerprintOf } from "./layout.ts";

/** Values that the log leaves out tend to be large, so queries start small and grow only while their answers do not. */
const FIRST_ROWS_PER_QUERY = 4;
const MOST_ROWS_PER_QUERY = 200;

export interface Layouts {
  /** That of the batch. */
  readonly logged: Table;
  readonly present: Table | undefined;
}

/** The changes that need all their cells. */
export type WholeRows = "all" | "rekeyed" | "none";

/**
 * Fills the cells of `synced` columns that the log left out and that no destination row can supply, from the table as
 * it is now, and marks each. Those are generated columns, and in `whole` rows also unchanged TOAST values.
 * The values can be far larger than the batch, so its rows are handed on in parts.
 */
export async function* readLate(
  server: PostgresConnection,
  layouts: Layouts,
  batch: Batch,
  synced: readonly Column[],
  whole: WholeRows,
): AsyncIterable<Batch> {
  const key = layouts.logged.key.map((name) => batch.columns.findIndex((column) => column.name === name));
  const isRekeyed = (rows: Batch, row: number): boolean =>
    rows.ops[row - 1] === Op.Before && !rows.sameCells(row - 1, row, key);
  const wanted = (rows: Batch, column: number, first: number): number[] => {
    if (whole === "all" || fingerprintOf(layouts.logged).columns[column]!.generated)
      return rowsLacking(rows, column, first);
    return whole === "rekeyed" ? rowsLacking(rows, column, first).filter((row) => isRekeyed(rows, row)) : [];
  };
  const names = new Set(synced.map(({ name }) => name));
  const columns = fingerprintOf(layouts.logged).columns.flatMap(({ name }, column) =>
    names.has(name) && wanted(batch, column, 0).length > 0 ? column : [],
  );
  if (columns.length === 0) return yield batch;

  let part = new Batch(batch.columns);
  for (let row = 0, step = FIRST_ROWS_PER_QUERY; row < batch.rowCount; ) {
    const { rowCount: first, size } = part;
    const end = Math.min(row + step, batch.rowCount);
    while (row < end || batch.ops[row - 1] === Op.Before) copyRow(part, batch, row++);
    for (const column of columns) await fill(server, layouts, part, column, wanted(part, column, first));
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
    batch.setRange(row, column, ...(values.get(index) ?? [NULL_CELL, NULL_CELL]));
    batch.noteChange(row, { field: name, change: values.has(index) ? "READ_LATE" : "UNAVAILABLE", reason });
  }
}

type CellRange = readonly [start: number, end: number];

/** Where in the batch's bytes the column's present value lies, by the place of each row that still exists. */
async function fetchValues(
  server: PostgresConnection,
  { logged, present: table }: Layouts,
  column: number,
  batch: Batch,
  rows: readonly number[],
): Promise<Map<number, CellRange>> {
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
  const literal = (text: string | null | undefined): string => (typeof text === "string" ? quoteText(text) : "NULL");
  const wanted = key.map((column) => `ARRAY[${rows.map((row) => literal(batch.text(row, column)))}]::text[]`);
  const select = `SELECT place - 1, t.${quoteName(name)}
    FROM unnest(${wanted.join(", ")}) WITH ORDINALITY AS wanted (${key.map((_, index) => `k${index}`).join(", ")}, place)
    JOIN ${rowsOf(table)} t ON ${matches.join(" AND ")}`;
  // Each line's two cells go straight into the batch's bytes.
  const found = new Batch([batch.columns[column]!, batch.columns[column]!], batch.data);
  const values = new Map<number, CellRange>();
  const tooLarge: number[] = [];
  const message = (line: Buffer, start: number, end: number): void => {
    const place = Number.parseInt(line.toString("latin1", start, start + 8), 10);
    if (isCut(line, end - start)) tooLarge.push(rows[place]!);
    else {
      found.startRow(Op.Read, batch.commits[0]!);
      found.data.take(line, start, end);
      splitLine(found, found.data.length - (end - start), found.data.length);
      values.set(place, [found.start(found.rowCount - 1, 1), found.end(found.rowCount - 1, 1)]);
    }
  };
  // COPY prints a value as the log does, and makes no string of it.
  await server.copyOut(`COPY (${select}) TO STDOUT`, { message }).catch((error: unknown) => {
    throw wasDropped(error) ? rewritten(table) : error;
  });
  if (tooLarge.length > 0) throw rowTooLarge(logged, (name) => batch.textOf(tooLarge[0]!, name));
  return values;
}
