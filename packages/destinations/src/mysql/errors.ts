import { blame, displayName, RowtideError, type TableName } from "@rowtide/core";
import { errnoOf } from "@rowtide/mysql";

const FAULTS: readonly { errnos: readonly number[]; code: string; hint: string }[] = [
  {
    errnos: [1117, 1118, 4092, 4158],
    code: "TABLE_TOO_WIDE",
    hint: "MySQL holds about 1,000 columns, and 8 kB of short values in a row. Leave some out of the stream's fields.",
  },
  {
    errnos: [1054],
    code: "DESTINATION_EDITED",
    hint: "A column that Rowtide made is gone. Put it back, or drop the table, which the next sync creates anew.",
  },
];

/** Lays a fault at the door of the table that the work was for. */
export function explain(error: unknown, table: TableName | null): unknown {
  if (!table) return error;
  const fault = FAULTS.find(({ errnos }) => errnos.includes(errnoOf(error) ?? 0));
  if (!fault) return blame(error, "destination", [table]);
  const message = `${displayName(table)} cannot be written. ${(error as Error).message}`;
  return blame(new RowtideError(fault.code, message, { hint: fault.hint, cause: error }), "destination", [table]);
}
