import { CURSOR, DELETED_AT, META, quoteName, quoteTable, type Target } from "@rowtide/core";
import type { Dialect } from "./session.ts";
import { inShard } from "./table-statements.ts";

/** A row's source values as text, since not every type has an equality. */
function contentOf(dialect: Dialect, target: Target): string {
  const values = target.columns.flatMap((column) => {
    if (column.source === null) return [];
    const name = quoteName(column.name);
    // The cast drops trailing spaces, which only a character type of no fixed length can differ in.
    return dialect.typeOf(column) === "bpchar" ? [`${name}::text`, `octet_length(${name})::text`] : `${name}::text`;
  });
  return `ARRAY[${values.join(", ")}]`;
}

/**
 * For a mirror with no key: a query for one live row of it for each equal row of `rows`, as `id`, with that row's
 * `carried` columns as `carried_0` and so on. Different values can have the same replacement, so rows with the same
 * notes go first. Notes need not match, since they name columns as they were when the row was written.
 */
export function pairEqualRows(dialect: Dialect, target: Target, rows: string, carried: readonly string[]): string {
  const content = contentOf(dialect, target);
  const notes = `coalesce(${META}::text, '')`;
  const placeBy = (group: string): string => `row_number() OVER (PARTITION BY ${group} ORDER BY ${CURSOR})`;
  const alike = `SELECT ${dialect.rowId} AS id, ${CURSOR}, ${content} AS content, ${notes} AS notes,
      ${placeBy(`${content}, ${notes}`)} AS place
    FROM ${quoteTable(target)} WHERE ${DELETED_AT} IS NULL AND ${inShard(target)} AND ${content} IN (SELECT ${content} FROM ${rows})`;
  const wanted = `SELECT ${content} AS content, ${notes} AS notes, count(*) AS times FROM ${rows} GROUP BY 1, 2`;
  const mine = `SELECT id, content,
      row_number() OVER (PARTITION BY content ORDER BY place > coalesce(times, 0), ${CURSOR}) AS nth
    FROM (${alike}) alike LEFT JOIN (${wanted}) wanted USING (content, notes)`;
  const theirs = `SELECT ${content} AS content, ${placeBy(content)} AS nth
    ${carried.map((name, index) => `, ${name} AS carried_${index}`).join("")} FROM ${rows}`;
  return `SELECT mine.id ${carried.map((_, index) => `, theirs.carried_${index}`).join("")}
    FROM (${mine}) mine JOIN (${theirs}) theirs USING (content, nth)`;
}

export function deleteEqualRows(dialect: Dialect, target: Target, rows: string): string {
  return `DELETE FROM ${quoteTable(target)} WHERE ${dialect.rowId} IN (${pairEqualRows(dialect, target, rows, [])})`;
}
