import { ABSENT_CELL, type Batch, Op, quoteName, type Table } from "@rowtide/core";
import { type PostgresConnection, sqlState } from "@rowtide/postgres";
import { rowsOf } from "./copy.ts";
import { fingerprintOf } from "./fingerprint.ts";

/** Values that the log leaves out tend to be large, so few are fetched at a time. */
const ROWS_PER_QUERY = 200;
const [UNDEFINED_TABLE, UNDEFINED_COLUMN] = ["42P01", "42703"];

/**
 * Fills the cells that the log left out and that no destination row can supply, from the table as it is now, and
 * marks each. Those are generated columns, and for an appended stream also unchanged TOAST values.
 */
export async function readLate(
  server: PostgresConnection,
  table: Table,
  batch: Batch,
  appended: boolean,
): Promise<void> {
  for (const [column, { name, generated }] of fingerprintOf(table).columns.entries()) {
    if (!generated && !appended) continue;
    const rows: number[] = [];
    for (let row = 0; row < batch.rowCount; row++) {
      const isNewImage = batch.ops[row] === Op.Insert || batch.ops[row] === Op.Update;
      if (isNewImage && batch.start(row, column) === ABSENT_CELL) rows.push(row);
    }
    const reason = generated ? "GENERATED_COLUMN" : "UNCHANGED_TOAST_VALUE";
    for (let first = 0; first < rows.length; first += ROWS_PER_QUERY) {
      const some = rows.slice(first, first + ROWS_PER_QUERY);
      const values = await fetchValues(server, table, name, batch, some);
      for (const [index, row] of some.entries()) {
        batch.setText(row, column, values.get(index) ?? null);
        batch.noteChange(row, { field: name, change: values.has(index) ? "READ_LATE" : "UNAVAILABLE", reason });
      }
    }
  }
}

/** The column's present value for each of the rows that still exists, by its place among them. */
async function fetchValues(
  server: PostgresConnection,
  table: Table,
  name: string,
  batch: Batch,
  rows: readonly number[],
): Promise<Map<number, string | null>> {
  if (table.key.length === 0) return new Map();
  const key = table.key.map((name) => table.columns.findIndex((column) => column.name === name));
  const matches = key.map((column, index) => {
    const { name, sourceType } = table.columns[column]!;
    return `t.${quoteName(name)} = wanted.k${index}::${sourceType}`;
  });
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
    if (sqlState(error) === UNDEFINED_TABLE || sqlState(error) === UNDEFINED_COLUMN) return new Map();
    throw error;
  }
}
