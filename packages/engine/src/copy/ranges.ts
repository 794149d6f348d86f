/** A range is a share of what is copied so far, which is all that an interruption can cost. */
const RANGE_SHARE = 1 / 16;
const FEWEST_ROWS_PER_RANGE = 10_000;
const MOST_ROWS_PER_RANGE = 2_000_000;

export function rangeSize(rowsSoFar: number): number {
  return Math.min(Math.max(Math.round(rowsSoFar * RANGE_SHARE), FEWEST_ROWS_PER_RANGE), MOST_ROWS_PER_RANGE);
}

export interface Sliceable<Rows> {
  readonly rowCount: number;
  slice(first: number, end: number): Rows;
  text(row: number, column: number): string | null | undefined;
}

/**
 * Hands on rows that come in the order of one column. Where a range ends, once all rows up to a value and no others
 * have been taken, it calls `endRange` with that value. Nulls come first, and end no range.
 */
export async function* cutIntoRanges<Rows extends Sliceable<Rows>>(
  ordered: AsyncIterable<Rows>,
  column: number,
  rowsBefore: number,
  endRange: (through: string) => Promise<void>,
): AsyncGenerator<Rows> {
  let taken = rowsBefore;
  let due = taken + rangeSize(taken);
  let last: string | null = null;
  for await (let rows of ordered) {
    for (;;) {
      const valueBefore = (row: number): string | null => (row === 0 ? last : (rows.text(row - 1, column) ?? null));
      const final: string | null = valueBefore(rows.rowCount);
      let cut = Math.max(due - taken, 0);
      const through = cut < rows.rowCount ? valueBefore(cut) : final;
      if (through === final || through === null) {
        [taken, last] = [taken + rows.rowCount, final];
        yield rows;
        break;
      }
      while (rows.text(cut, column) === through) cut++;
      if (cut > 0) yield rows.slice(0, cut);
      await endRange(through);
      taken += cut;
      due = taken + rangeSize(taken);
      rows = rows.slice(cut, rows.rowCount);
    }
  }
}
