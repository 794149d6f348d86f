import { type Batch, type FieldChange, keyNotStorable, type Target, type TargetColumn } from "@rowtide/core";

/** A kind of value that a destination's column cannot hold, and what is stored in its place. */
export interface ValueLimit {
  readonly reason: string;
  /** A text that every bad value holds. One search then clears a whole batch. */
  readonly mark?: string;
  /** A quick look at the bytes. It may accuse a good value, but never misses a bad one. */
  suspects(bytes: Buffer, start: number, end: number): boolean;
  /** What to store. A good value is returned as it is. */
  replace(value: string): string | null;
}

/** Replaces, in place, the values that the target cannot hold, and notes each original on its row. */
export function enforceLimits(batch: Batch, target: Target, limitsOf: (column: TargetColumn) => ValueLimit[]): void {
  const marked = new Map<string, boolean>();
  const mayApply = ({ mark }: ValueLimit): boolean => {
    if (mark !== undefined && !marked.has(mark)) marked.set(mark, batch.data.view().includes(mark));
    return mark === undefined || marked.get(mark)!;
  };
  for (const [index, column] of target.columns.entries()) {
    for (const limit of column.source === null ? [] : limitsOf(column).filter(mayApply)) {
      for (let row = 0; row < batch.rowCount; row++) {
        const start = batch.start(row, index);
        if (start < 0 || !limit.suspects(batch.data.buffer, start, batch.end(row, index))) continue;
        const original = batch.text(row, index)!;
        const replacement = limit.replace(original);
        if (replacement === original) continue;
        if (target.key.includes(column.name)) throw keyNotStorable(target, column.name, original, limit.reason);
        batch.setText(row, index, replacement);
        const change = replacement === null ? "NULLED" : "REPLACED";
        batch.noteChange(row, { field: column.name, change, reason: limit.reason, ...keep(original) });
      }
    }
  }
}

/** PostgreSQL's jsonb cannot hold a NUL either. */
function keep(original: string): Pick<FieldChange, "original" | "originalEncoding"> {
  if (!original.includes("\0")) return { original };
  return { original: Buffer.from(original).toString("base64"), originalEncoding: "base64" };
}

export const NOT_FINITE: ValueLimit = {
  reason: "NOT_A_FINITE_VALUE",
  suspects: (bytes, _start, end) => bytes[end - 1] === 0x4e || bytes[end - 1] === 0x79,
  replace: (value) => (/^-?(NaN|infinity)$/i.test(value) ? null : value),
};

/** MySQL stores dates such as 0000-00-00, 2024-00-10 and, if told to, 2024-02-31. */
export const OFF_CALENDAR: ValueLimit = {
  reason: "DATE_NOT_ON_CALENDAR",
  suspects(bytes, start) {
    const pair = (at: number): number => (bytes[start + at]! - 0x30) * 10 + bytes[start + at + 1]! - 0x30;
    return pair(0) === 0 || pair(5) === 0 || pair(8) === 0 || pair(8) > 28;
  },
  replace(value) {
    const match = /^(\d{4})-(\d\d)-(\d\d)/.exec(value);
    if (!match || value.endsWith("BC")) return value;
    const [year, month, day] = match.slice(1).map(Number) as [number, number, number];
    const leap = year % 4 === 0 && (year % 100 !== 0 || year % 400 === 0);
    const days = [31, leap ? 29 : 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31][month - 1] ?? 0;
    return year > 0 && day > 0 && day <= days ? value : null;
  },
};

/** A row's `_airbyte_meta` as JSON, or null when it has nothing to say. */
export function metaOf(batch: Batch, row: number): string | null {
  const changes = batch.fieldChanges.size > 0 ? batch.fieldChanges.get(row) : undefined;
  return changes ? JSON.stringify({ changes }) : null;
}
