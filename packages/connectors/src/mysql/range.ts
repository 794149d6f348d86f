import { type ConditionDialect, conditionSql, type RowRange, RowtideError } from "@rowtide/core";
import { quoteName } from "@rowtide/mysql";
import type { Definition } from "./layout.ts";

const NUMBER = /^-?\d+(\.\d+)?(e[+-]?\d+)?$/;

/** A column as it is both compared and sorted. An ENUM or SET sorts by its number, but compares by its label. */
export function comparable({ column, field }: Definition): string {
  return field.labels ? `CONCAT(${quoteName(column.name)})` : quoteName(column.name);
}

function quoted(text: string): string {
  return `_utf8mb4 x'${Buffer.from(text).toString("hex")}'`;
}

/** A cell's text as a constant of its column's kind. The server would compare a quoted number as a double. */
function literal({ column, field }: Definition, text: string): string {
  const checked = (pattern: RegExp): string => {
    if (pattern.test(text)) return text;
    throw new RowtideError("MYSQL_BAD_CURSOR", `The stored cursor does not fit the type of ${column.name}.`, {
      hint: "Refresh the stream.",
    });
  };
  switch (column.type.kind) {
    case "integer":
    case "decimal":
      return checked(NUMBER);
    case "float": {
      const value = Number(checked(NUMBER));
      return (column.type.bits === 32 ? Math.fround(value) : value).toExponential();
    }
    case "boolean":
      return text === "t" ? "1" : "0";
    case "bytes":
      return `0x${checked(/^\\x[\da-f]*$/).slice(2)}`.replace(/^0x$/, "''") + (field.type === "bit" ? " + 0" : "");
    case "date":
    case "duration":
    case "timestamp":
    case "timestamptz":
      return `'${checked(/^[-\d :.+]+$/).replace(/\+00$/, "")}'`;
    default:
      return quoted(text);
  }
}

/** The conditions that a row must meet, for a WHERE clause. */
export function rangeConditions(
  definitionOf: (name: string) => Definition,
  { column, above, atLeast, atMost, where }: RowRange,
): string[] {
  const definition = definitionOf(column);
  const dialect: ConditionDialect = {
    column: (name) => comparable(definitionOf(name)),
    value: (name, text) => literal(definitionOf(name), text),
    like: (name, pattern) => `${quoteName(name)} LIKE ${quoted(pattern)}`,
  };
  const value = comparable(definition);
  const bound = (text: string): string => literal(definition, text);
  return [
    ...(above === undefined ? [] : [`${value} > ${bound(above)}`]),
    // IS NULL would also match the zero dates of a NOT NULL column.
    ...(atLeast === undefined ? [] : [`(${value} >= ${bound(atLeast)} OR ${value} <=> NULL)`]),
    ...(atMost === undefined ? [] : [`${value} <= ${bound(atMost)}`]),
    ...(where ? [conditionSql(where, dialect)] : []),
  ];
}
