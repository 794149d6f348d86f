import { ABSENT_CELL, Batch, type Condition, Op, placesOf } from "@rowtide/core";
import { testedColumns } from "./condition.ts";
import { matcherOf } from "./matcher.ts";

export interface RowFilter {
  readonly condition: Condition;
  readonly key: readonly string[];
  /** Whether a `Read` row may be a later version of one that was delivered, which it then has to remove. */
  readonly readsReplace: boolean;
  /** Whether an update is written over whatever row has its key, or none. */
  readonly upserts: boolean;
}

/**
 * The changes as they would be of a table that held just the matching rows. Where the log does not say whether a
 * row matched before, it may have: a delete too many does no harm, and one too few leaves the row for good.
 */
export function filterRows(changes: Batch, { condition, key, readsReplace, upserts }: RowFilter): Batch {
  const { columns, width, ops } = changes;
  const matches = matcherOf(condition, columns);
  const tested = placesOf(testedColumns(condition), columns).filter((place) => place >= 0);
  const keyPlaces = placesOf(key, columns);
  const testsOnlyKey = tested.every((place) => keyPlaces.includes(place));
  const mayMatch = (row: number): boolean =>
    tested.some((place) => changes.start(row, place) === ABSENT_CELL) || matches(changes, row);

  const kept = new Batch(columns, changes.data, changes.rowCount);
  const keep = (row: number, op = ops[row] as Op): void => {
    kept.startRowFrom(changes, row, op);
    for (let column = 0; column < width; column++) kept.addCell(changes, row, column);
  };
  /** The row's other values are such as the filter keeps back. */
  const deleteByKey = (row: number): void => {
    kept.startRow(Op.Delete, changes.commits[row]!, changes.ordinals[row]!);
    for (let column = 0; column < width; column++) {
      if (keyPlaces.includes(column)) kept.addCell(changes, row, column);
      else kept.addAbsent();
    }
  };

  for (let row = 0; row < changes.rowCount; row++) {
    const op = ops[row];
    if (op === Op.Before) {
      const before = row++;
      changes.inherit(row, before);
      const [matched, matchesNow] = [mayMatch(before), matches(changes, row)];
      if (matched) keep(before, matchesNow ? Op.Before : Op.Delete);
      if (matchesNow) keep(row, matched || (upserts && key.length > 0) ? Op.Update : Op.Insert);
    } else if (op === Op.Delete ? mayMatch(row) : matches(changes, row)) keep(row);
    else if (!testsOnlyKey && (op === Op.Update || (op === Op.Read && readsReplace))) deleteByKey(row);
  }
  return kept;
}
