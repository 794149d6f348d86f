import type { Batch, Doubt, Table } from "@rowtide/core";
import { fingerprintOf } from "./layout.ts";

/**
 * The catalog does not show that an enum label was added under one name and then given another. Only the log does, by
 * a value that is no label any more. Within an array or a composite, any value may hold one.
 */
export function doubtOfLabels(batch: Batch, logged: Table, stored: Table, present: Table | undefined): Doubt | null {
  const byNumber = (table: Table, number: number): Readonly<Record<string, string>> | null | undefined =>
    fingerprintOf(table).columns.find((column) => column.number === number)?.labels;
  for (const [column, { name, number, labels }] of fingerprintOf(logged).columns.entries()) {
    const now = labels && present && byNumber(present, number);
    if (!now || Object.keys(now).length === Object.keys(byNumber(stored, number) ?? {}).length) continue;
    const known = new Set(Object.values(now));
    for (let row = 0; row < batch.rowCount; row++) {
      if (batch.start(row, column) < 0 || known.has(batch.text(row, column)!)) continue;
      return { cause: "unlogged", reason: `an enum label in ${name} may have been added and then renamed` };
    }
  }
  return null;
}
