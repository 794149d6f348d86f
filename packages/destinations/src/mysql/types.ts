import type { Column } from "@rowtide/core";
import { NOT_FINITE, type ValueLimit } from "../values/limits.ts";

const MAX_DECIMAL_DIGITS = 65;
const MAX_DECIMAL_SCALE = 30;
export const TEXT = "LONGTEXT";
export const BYTES = "LONGBLOB";
export const INTEGERS = ["SMALLINT", "INT", "BIGINT"] as const;

const OUT_OF_RANGE: ValueLimit = {
  reason: "DATE_OUT_OF_RANGE",
  suspects: (bytes, start, end) => bytes[start + 4] !== 0x2d || bytes[end - 1] === 0x43,
  replace: (value) => (value[4] !== "-" || value.endsWith("BC") ? null : value),
};

const NEGATIVE_ZERO: ValueLimit = {
  reason: "NEGATIVE_ZERO",
  suspects: (bytes, start, end) => end - start === 2 && bytes[start] === 0x2d,
  replace: (value) => (value === "-0" ? "0" : value),
};

export function typeOf({ type }: Pick<Column, "type">): string {
  switch (type.kind) {
    case "boolean":
      return "BOOLEAN";
    case "integer":
      return INTEGERS[Math.log2(type.bits / 16)]!;
    case "decimal": {
      const { precision = Number.POSITIVE_INFINITY, scale = 0 } = type;
      return precision > MAX_DECIMAL_DIGITS || scale > MAX_DECIMAL_SCALE ? TEXT : `DECIMAL(${precision},${scale})`;
    }
    // Also for 32 bits, since MySQL prints only six digits of a FLOAT.
    case "float":
      return "DOUBLE";
    case "bytes":
      return BYTES;
    case "uuid":
      return "CHAR(36)";
    case "date":
      return "DATE";
    case "time":
    case "duration":
      return "TIME(6)";
    // A TIMESTAMP ends in 2038.
    case "timestamp":
    case "timestamptz":
      return "DATETIME(6)";
    // JSON too, since MySQL's own type rounds long numbers, drops repeated keys and refuses deep documents.
    default:
      return TEXT;
  }
}

export function isNumber(column: Column): boolean {
  return ["integer", "decimal", "float"].includes(column.type.kind) && typeOf(column) !== TEXT;
}

export function isLong(column: Column): boolean {
  return typeOf(column) === TEXT || typeOf(column) === BYTES;
}

export function limitsOf(column: Column): ValueLimit[] {
  switch (column.type.kind) {
    case "decimal":
      return isNumber(column) ? [NOT_FINITE] : [];
    case "float":
      return [NOT_FINITE, NEGATIVE_ZERO];
    case "date":
    case "timestamp":
    case "timestamptz":
      return [OUT_OF_RANGE];
    default:
      return [];
  }
}
