import { blame, displayName, RowtideError, type TableName, type Target } from "@rowtide/core";
import { errnoOf } from "@rowtide/mysql";

const TOO_WIDE = {
  code: "TABLE_TOO_WIDE",
  hint: "MySQL holds about 1,000 columns, and 8 kB of short values in a row. Leave some out of the stream's fields.",
};
/** InnoDB has 1,017. The rest is for Rowtide's own in a delta table, which also repeats the key. */
const MOST_COLUMNS = 1010;

const [UNKNOWN_COLUMN, TOO_MANY_COLUMNS, ROW_TOO_LARGE] = [1054, 1117, 1118];

const FAULTS: readonly { errnos: readonly number[]; code: string; hint: string }[] = [
  { errnos: [TOO_MANY_COLUMNS, ROW_TOO_LARGE], ...TOO_WIDE },
  {
    errnos: [UNKNOWN_COLUMN],
    code: "DESTINATION_EDITED",
    hint: "A column that Rowtide made is gone. Put it back, or drop the table, which the next sync creates anew.",
  },
];

export function requireRoom(target: Target): void {
  const count = target.columns.length + target.kept.length;
  if (count + target.key.length <= MOST_COLUMNS) return;
  const error = new RowtideError(TOO_WIDE.code, `${displayName(target)} would have ${count} columns.`, TOO_WIDE);
  throw blame(error, "destination", [target]);
}

/** Lays a fault at the door of the table that the work was for. */
export function explain(error: unknown, table: TableName | null): unknown {
  if (!table) return error;
  const fault = FAULTS.find(({ errnos }) => errnos.includes(errnoOf(error) ?? 0));
  if (!fault) return blame(error, "destination", [table]);
  const message = `${displayName(table)} cannot be written. ${(error as Error).message}`;
  return blame(new RowtideError(fault.code, message, { hint: fault.hint, cause: error }), "destination", [table]);
}
