import { ABSENT_CELL, Batch, Op } from "@rowtide/core";

/** The rows that pass, as a batch that shares their bytes. */
export function keepRows(batch: Batch, passes: (row: number) => boolean): Batch {
  const kept = new Batch(batch.columns, batch.data, batch.rowCount);
  for (let row = 0; row < batch.rowCount; row++) if (passes(row)) kept.addRow(batch, row);
  return kept;
}

/**
 * The changes of a stamped batch that concern rows with an integer of at most `through`, or null, in a column. A change
 * of key is a delete and an insert, each judged by its own key.
 * Null if a row moves in from beyond and leaves values behind.
 */
export function changesThrough(batch: Batch, column: number, through: string): Batch | null {
  const bound = BigInt(through);
  const isWithin = (row: number): boolean => BigInt(batch.text(row, column) ?? through) <= bound;
  let whole = true;
  const kept = keepRows(batch, (row) => {
    if (!isWithin(row)) return false;
    const lacksValues =
      batch.ops[row] === Op.Insert && batch.columns.some((_, at) => batch.start(row, at) === ABSENT_CELL);
    if (lacksValues && !isWithin(row - 1)) whole = false;
    return true;
  });
  return whole ? kept : null;
}
