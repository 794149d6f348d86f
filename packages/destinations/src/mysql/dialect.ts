import { type Column, NO_EARLIER_ROW, quoteText } from "@rowtide/core";
import { assignments, type Dialect, type Tables, type Typed } from "../sql/dialect.ts";
import { ROW_ID } from "./definitions.ts";
import { isLong, isNumber, limitsOf, TEXT, typeOf } from "./types.ts";

function literal(value: string, column: Column): string {
  // MySQL would compare a number with a text as two floats.
  if (isNumber(column) && /^-?\d+$/.test(value)) return value;
  if (column.type.kind === "timestamptz") return `CAST(${quoteText(value.replace(/\+00$/, ""))} AS ${typeOf(column)})`;
  return quoteText(value);
}

/** A digest, since MySQL sorts long values by their first kilobyte alone, and cannot index them. */
function content(values: readonly Typed[]): string {
  const parts = values.map(
    ({ sql, column }) => `coalesce(${isLong(column) ? `sha2(${sql}, 256)` : `concat(${sql})`}, '')`,
  );
  return `CAST(unhex(sha2(concat_ws(',', ${parts.join(", ")}), 256)) AS BINARY(32))`;
}

/** A side that needs no cast keeps the use of its index. */
function asTexts(left: Typed, right: Typed): [string, string] {
  const areIntegers = left.column.type.kind === "integer" && right.column.type.kind === "integer";
  if (areIntegers || typeOf(left.column) === typeOf(right.column)) return [left.sql, right.sql];
  const text = ({ sql, column }: Typed): string => (isLong(column) ? sql : `CAST(${sql} AS CHAR)`);
  return [text(left), text(right)];
}

/** For a session with ANSI_QUOTES and NO_BACKSLASH_ESCAPES, in which names and texts are quoted as in standard SQL. */
export function mysqlDialect(tables: Tables, database: string): Dialect {
  return {
    ...{ tables, typeOf, limitsOf, literal, content, asTexts },
    notDistinct: (left, right) => `${left} <=> ${right}`,
    joinNotes: (notes, earlier, fields) =>
      `(SELECT CAST(json_object('changes', json_arrayagg(json_extract(note, '$'))) AS CHAR)
        FROM json_table(json_merge_preserve(coalesce(${notes}, '{}'), coalesce(${earlier}, '{}')), '$.changes[*]' COLUMNS (
          place FOR ORDINALITY, field BLOB PATH '$.field', reason BLOB PATH '$.reason', note JSON PATH '$')) joined
        WHERE if(place <= json_length(${notes}, '$.changes'), reason <> '${NO_EARLIER_ROW}', field IN (${fields}))
        HAVING count(*) > 0)`,
    metaType: TEXT,
    rowId: ROW_ID,
    temporarySchema: database,
    writesBy: "update-insert",
    deleteMatching: (table, rows, condition) => `DELETE t FROM ${table} t, ${rows} s WHERE ${condition}`,
    updateMatching: (table, alias, values, others, condition) =>
      `UPDATE ${table} ${alias}, ${others} SET ${assignments(values, `${alias}.`)} WHERE ${condition}`,
    among: (columns, rows) => `(${columns}) IN (${rows.join(", ")})`,
    partition: (key) => key.map((part) => (isLong(part.column) ? content([part]) : part.sql)).join(", "),
    // MariaDB would find a running maximum anew for each row.
    latestSoFar: (time, window) => `greatest(${time}, first_value(${time}) OVER (${window}))`,
    duplicate: (table, copy) => ({
      make: `CREATE TEMPORARY TABLE ${copy} LIKE ${table}; INSERT INTO ${copy} SELECT * FROM ${table}`,
      drop: `DROP TEMPORARY TABLE ${copy}`,
    }),
  };
}
