import { type ColumnType, NO_EARLIER_ROW } from "@rowtide/core";
import { type Dialect, standardDialect } from "../sql/dialect.ts";
import { neverNull } from "../sql/table-statements.ts";
import { OFF_CALENDAR, type ValueLimit } from "../values/limits.ts";

const NUL_IN_TEXT: ValueLimit = {
  reason: "NUL_IN_TEXT",
  mark: "\0",
  suspects: (bytes, start, end) => bytes.subarray(start, end).includes(0),
  replace: (value) => value.replaceAll("\0", "\uFFFD"),
};

function typeName(type: ColumnType): string {
  switch (type.kind) {
    case "integer":
      return `int${type.bits / 8}`;
    case "float":
      return `float${type.bits / 8}`;
    case "decimal":
      return type.precision === undefined ? "numeric" : `numeric(${type.precision},${type.scale ?? 0})`;
    case "bytes":
      return "bytea";
    case "duration":
      return "interval";
    case "array":
      return `${typeName(type.element)}[]`;
    // json, not jsonb, which drops repeated keys and refuses some values that MySQL stores.
    default:
      return type.kind;
  }
}

export const postgresDialect: Dialect = standardDialect({
  typeOf: (column) => column.postgresType ?? typeName(column.type),
  limitsOf({ type, postgresType }) {
    if (postgresType) return [];
    if (type.kind === "text") return [NUL_IN_TEXT];
    return type.kind === "date" || type.kind === "timestamp" || type.kind === "timestamptz" ? [OFF_CALENDAR] : [];
  },
  joinNotes: (notes, earlier, fields) =>
    `(SELECT jsonb_build_object('changes', jsonb_agg(note)) FROM (
        SELECT n FROM jsonb_array_elements(${notes} -> 'changes') AS own (n)
        WHERE n ->> 'reason' <> '${NO_EARLIER_ROW}' UNION ALL
        SELECT n FROM jsonb_array_elements(${earlier} -> 'changes') AS earlier (n)
        WHERE n ->> 'field' IN (${fields})) AS joined (note) HAVING count(*) > 0)`,
  notDistinct: (left, right, type) => `(${neverNull(left, type)}) = (${neverNull(right, type)})`,
  metaType: "jsonb",
  rowId: "ctid",
  temporarySchema: "pg_temp",
  writesBy: "upsert",
});
