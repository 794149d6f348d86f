import { type ColumnType, NO_EARLIER_ROW, type ScalarType } from "@rowtide/core";
import { type Dialect, standardDialect } from "../sql/dialect.ts";
import { parseArrayLiteral } from "../values/array-literal.ts";
import { NOT_FINITE, OFF_CALENDAR, type ValueLimit } from "../values/limits.ts";

const MAX_DECIMAL_DIGITS = 38;
/**
 * `| 0` leaves the value as it is, and only keeps DuckDB from pushing a join's filter down to the hidden column, where
 * 2.0.0 can corrupt its memory. It binds tighter than `=`, so `t.rowid | 0 = s.id` needs no parentheses.
 */
const ROW_ID = "rowid | 0";
/** DuckDB's microseconds count from 1970 and PostgreSQL's from 2000, so its range ends 30 years sooner. */
const FIRST_OUT_OF_RANGE = "294247-01-10 04:00:54.775807";

const TOO_LATE: ValueLimit = {
  reason: "TIMESTAMP_OUT_OF_RANGE",
  suspects: (bytes, start) => bytes[start + 6] === 0x2d,
  replace: (value) => (value[6] === "-" && value >= FIRST_OUT_OF_RANGE ? null : value),
};

const HALF_A_CHARACTER: ValueLimit = {
  reason: "UNPAIRED_SURROGATE_IN_JSON",
  mark: "\\u",
  suspects(bytes, start, end) {
    for (let at = start; at < end - 2; at++) {
      if (bytes[at] === 0x5c && bytes[at + 1] === 0x75 && (bytes[at + 2]! | 0x20) === 0x64) return true;
    }
    return false;
  },
  replace: (value) =>
    value.replace(/\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)|\\./gi, (match, alone) => (alone ? "\\ufffd" : match)),
};

/** Whether the type is stored as its exact text because DuckDB has nothing that holds it. */
function isTooWide(type: ScalarType): boolean {
  return type.kind === "decimal" && (type.precision ?? Number.POSITIVE_INFINITY) > MAX_DECIMAL_DIGITS;
}

/** Nested into one document, an array of JSON values could not be told from the arrays and nulls within them. */
export function isArrayAsText(type: ColumnType): boolean {
  return type.kind === "array" && type.dimensions > 1 && type.element.kind === "json";
}

export function typeName(type: ColumnType): string {
  switch (type.kind) {
    case "integer":
      return `INT${type.bits / 8}`;
    case "float":
      return type.bits === 32 ? "FLOAT" : "DOUBLE";
    case "decimal":
      return isTooWide(type) ? "VARCHAR" : `DECIMAL(${type.precision},${type.scale ?? 0})`;
    case "text":
      return "VARCHAR";
    case "bytes":
      return "BLOB";
    case "duration":
      return "INTERVAL";
    case "array":
      if (isArrayAsText(type)) return "VARCHAR";
      return type.dimensions > 1 ? "JSON" : `${typeName(type.element)}[]`;
    default:
      return type.kind.toUpperCase();
  }
}

function limitsOf(type: ColumnType): ValueLimit[] {
  switch (type.kind) {
    case "decimal":
      return isTooWide(type) ? [] : [NOT_FINITE];
    case "interval":
      return [NOT_FINITE];
    case "json":
      return [HALF_A_CHARACTER];
    case "date":
      return [OFF_CALENDAR];
    case "timestamp":
    case "timestamptz":
      return [OFF_CALENDAR, TOO_LATE];
    case "array":
      return type.dimensions > 1 ? [] : [listLimit(type.element)];
    default:
      return [];
  }
}

/** PostgreSQL does not hold an array to its declared shape. */
function listLimit(element: ScalarType): ValueLimit {
  const limits = limitsOf(element);
  const fits = (item: unknown): boolean =>
    item === null || (typeof item === "string" && limits.every((limit) => limit.replace(item) === item));
  return {
    reason: "ARRAY_DOES_NOT_FIT_LIST",
    suspects: (bytes, start) => limits.length > 0 || bytes[start] !== 0x7b || bytes[start + 1] === 0x7b,
    replace: (value) => (parseArrayLiteral(value)?.every(fits) ? value : null),
  };
}

export const duckdbDialect: Dialect = standardDialect({
  typeOf: (column) => typeName(column.type),
  limitsOf: (column) => limitsOf(column.type),
  joinNotes(notes, earlier, fields) {
    const those = (meta: string, member: string, test: string): string =>
      `list_filter(json_extract(${meta}, '$.changes[*]'), lambda note: json_extract_string(note, '${member}') ${test})`;
    const joined = `list_concat(${those(notes, "reason", `<> '${NO_EARLIER_ROW}'`)}, ${those(earlier, "field", `IN (${fields})`)})`;
    return `CASE WHEN len(${joined}) > 0 THEN json_object('changes', ${joined}) END`;
  },
  notDistinct: (left, right) => `${left} IS NOT DISTINCT FROM ${right}`,
  metaType: "JSON",
  rowId: ROW_ID,
  temporarySchema: "temp.main",
  // An index would have to fit in memory, and makes a delete and an insert of one key conflict.
  writesBy: "delete-insert",
});
