import type { ColumnType } from "@rowtide/core";
import { quoteName, type Row } from "@rowtide/mysql";
import { tokenize } from "./ddl/sql-tokens.ts";
import type { Definition, Field } from "./layout.ts";

export const TEXT_TYPES = [
  "char",
  "varchar",
  "tinytext",
  "text",
  "mediumtext",
  "longtext",
  "enum",
  "set",
  "inet4",
  "inet6",
];
export const BYTES_TYPES = [
  ...["binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob", "vector", "geometry", "point"],
  ...["linestring", "polygon", "multipoint", "multilinestring", "multipolygon", "geometrycollection", "geomcollection"],
];

/** Null for a type that Rowtide does not know. */
function canonicalType({ type, unsigned, charset }: Field, precision: number, scale: number): ColumnType | null {
  switch (type) {
    case "tinyint":
    case "year":
      return { kind: "integer", bits: 16 };
    case "smallint":
      return { kind: "integer", bits: unsigned ? 32 : 16 };
    case "mediumint":
      return { kind: "integer", bits: 32 };
    case "int":
      return { kind: "integer", bits: unsigned ? 64 : 32 };
    case "bigint":
      return unsigned ? { kind: "decimal", precision: 20, scale: 0 } : { kind: "integer", bits: 64 };
    case "decimal":
      return { kind: "decimal", precision, scale };
    case "float":
      return { kind: "float", bits: 32 };
    case "double":
      return { kind: "float", bits: 64 };
    case "bit":
      return { kind: precision === 1 ? "boolean" : "bytes" };
    case "date":
    case "json":
    case "uuid":
      return { kind: type };
    case "time":
      return { kind: "duration" };
    case "datetime":
      return { kind: "timestamp" };
    case "timestamp":
      return { kind: "timestamptz" };
    default:
      if (BYTES_TYPES.includes(type) || charset === "binary") return { kind: "bytes" };
      return TEXT_TYPES.includes(type) ? { kind: "text" } : null;
  }
}

/** Reads a row of information_schema.COLUMNS. */
export function defineColumn(row: Row, checkedAsJson: boolean): Definition {
  const sourceType = row.COLUMN_TYPE!;
  const type = checkedAsJson && row.CHARACTER_SET_NAME ? "json" : row.DATA_TYPE!.toLowerCase();
  const labelled = type === "enum" || type === "set";
  // MySQL names no character set for binary labels.
  const charset = row.CHARACTER_SET_NAME ?? (labelled ? "binary" : null);
  const field: Field = {
    type,
    ...(!labelled && sourceType.includes(" unsigned") && { unsigned: true }),
    ...(charset && { charset: charset === "utf8" ? "utf8mb3" : charset }),
    ...(labelled && { labels: tokenize(sourceType).flatMap((token) => (token.kind === "string" ? [token.text] : [])) }),
  };
  const canonical = canonicalType(field, Number(row.NUMERIC_PRECISION), Number(row.NUMERIC_SCALE));
  return { column: { name: row.COLUMN_NAME!, type: canonical ?? { kind: "text" }, sourceType }, field };
}

/** Why a column's values cannot be decoded from the binlog, and the change that would let them. */
export function whyUndecodable({
  column,
  field,
}: Definition): { problem: string; remedy: string; alteration?: string } | null {
  if (field.labelsUncertain) {
    return { problem: "has labels that this server's catalog cannot print", remedy: "Make it a VARCHAR" };
  }
  if (!canonicalType(field, 0, 0)) {
    return { problem: `has the type ${column.sourceType}`, remedy: "Give it another type" };
  }
  if (["time", "datetime", "timestamp"].includes(field.type) && column.sourceType.includes("/*")) {
    return { problem: "is stored in an old format", remedy: "Rebuild the table", alteration: "FORCE" };
  }
  return null;
}

/** What a copy selects for a column, so that the server prints all of its value and no padding. */
export function selectExpression({ column, field }: Definition): string {
  const name = quoteName(column.name);
  // A FLOAT is printed with six digits only, and a DOUBLE(10,2) rounded.
  if (column.type.kind === "float") return `${name} * 1e0`;
  const padded = field.type === "year" || (!field.labels && column.sourceType.endsWith(" zerofill"));
  return padded || column.type.kind === "boolean" ? `${name} + 0` : name;
}
