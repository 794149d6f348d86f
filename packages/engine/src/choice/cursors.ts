import { type Column, displayName, RowtideError, type Table } from "@rowtide/core";
import { isOrderedText } from "../rows/columns.ts";

/** In the order in which they make good cursors. */
const CURSOR_KINDS = ["timestamptz", "timestamp", "integer", "decimal", "date", "uuid", "text"];

/** The columns that can be a cursor, best first. */
export function cursorCandidates(table: Table): Column[] {
  const rank = ({ name, type }: Column): number =>
    CURSOR_KINDS.indexOf(type.kind) +
    (/updated|modified|changed|last_update/i.test(name) && type.kind.startsWith("timestamp") ? 0 : CURSOR_KINDS.length);
  return table.columns
    .filter((column) => (column.type.kind === "text" ? isOrderedText(column) : CURSOR_KINDS.includes(column.type.kind)))
    .sort((a, b) => rank(a) - rank(b));
}

export function needsCursor(table: Table, unfit?: string): RowtideError {
  const candidates = cursorCandidates(table).map(({ name }) => name);
  const problem = unfit
    ? `has no column ${unfit} that can be a cursor`
    : "needs a cursor, as the source does not use CDC";
  const choice =
    candidates.length > 0
      ? `Set cursorField to a column that rises with every change (${candidates.slice(0, 5).join(", ")}), or set`
      : "Set";
  return new RowtideError("CURSOR_REQUIRED", `${displayName(table)} ${problem}.`, {
    hint: `${choice} the source's replication method to CDC, or sync this table with full refresh.`,
  });
}

export function needsKey(table: Table): RowtideError {
  return new RowtideError("KEY_REQUIRED", `${displayName(table)} has no key, which a mirror with a cursor needs.`, {
    hint: "Set primaryKey to columns that identify a row, or use incremental_append.",
  });
}
