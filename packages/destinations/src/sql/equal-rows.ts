import { CURSOR, META, quoteName, type Target } from "@rowtide/core";
import type { Dialect, Typed } from "./dialect.ts";
import { isLive } from "./table-statements.ts";

/** The same rows as three FROM items, for a database that cannot read one temporary table three times. */
export type Thrice = readonly [string, string, string];

/** The source's values in a row whose columns `spell` names. */
export function sourceValues({ columns }: Target, spell: (name: string) => string): Typed[] {
  return columns.flatMap((column) => (column.source === null ? [] : { sql: spell(column.name), column }));
}

export function notesOf(alias = ""): Typed {
  return { sql: alias + META, column: { name: META, type: { kind: "json" }, sourceType: "json" } };
}

/**
 * For a mirror with no key: a query for one live row of it for each equal row of `rows`, as `id`, with that row's
 * `carried` columns as `carried_0` and so on. Different values can have the same replacement, so rows with the same
 * notes go first. Notes need not match, since they name columns as they were when the row was written.
 */
export function pairEqualRows(dialect: Dialect, target: Target, rows: Thrice, carried: readonly string[]): string {
  const { tables, rowId } = dialect;
  const stored = dialect.content(sourceValues(target, (name) => tables.column(target, name)));
  const content = dialect.content(sourceValues(target, quoteName));
  const notes = dialect.content([notesOf()]);
  const placeBy = (group: string): string => `row_number() OVER (PARTITION BY ${group} ORDER BY ${CURSOR})`;
  const alike = `SELECT ${rowId} AS id, ${CURSOR}, ${stored} AS content, ${notes} AS notes,
      ${placeBy(`${stored}, ${notes}`)} AS place
    FROM ${tables.name(target)} WHERE ${isLive(target)} AND ${stored} IN (SELECT ${content} FROM ${rows[0]})`;
  const wanted = `SELECT ${content} AS content, ${notes} AS notes, count(*) AS times FROM ${rows[1]} GROUP BY 1, 2`;
  const mine = `SELECT id, content,
      row_number() OVER (PARTITION BY content ORDER BY place > coalesce(times, 0), ${CURSOR}) AS nth
    FROM (${alike}) alike LEFT JOIN (${wanted}) wanted USING (content, notes)`;
  const theirs = `SELECT ${content} AS content, ${placeBy(content)} AS nth
    ${carried.map((name, index) => `, ${name} AS carried_${index}`).join("")} FROM ${rows[2]}`;
  return `SELECT mine.id ${carried.map((_, index) => `, theirs.carried_${index}`).join("")}
    FROM (${mine}) mine JOIN (${theirs}) theirs USING (content, nth)`;
}

export function deleteEqualRows(dialect: Dialect, target: Target, rows: Thrice): string {
  const pairs = `(${pairEqualRows(dialect, target, rows, [])})`;
  return dialect.deleteMatching(dialect.tables.name(target), pairs, `t.${dialect.rowId} = s.id`);
}
