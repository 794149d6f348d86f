import { isDeepStrictEqual } from "node:util";
import { INTERNAL_PREFIX, quoteName, quoteTable, shortHash } from "@rowtide/core";
import { nameList } from "@rowtide/destinations/postgres";
import type { ViewShape } from "../definition.ts";
import { RESULTS, resultTable } from "../names.ts";
import { digestOf, fitsIndex, hashOf } from "../upkeep/rows.ts";
import type { Result } from "./catalog.ts";

type ResultColumn = ViewShape["columns"][number];

const define = ({ name, type }: ResultColumn): string => `${quoteName(name)} ${type}`;

function keyColumns({ columns, key }: ViewShape): (ResultColumn | undefined)[] {
  return key.map((name) => columns.find((column) => column.name === name));
}

/** The statements that give a view's result table its next name and shape. Rows stay, unless the key changes. */
export function shapeResult(viewId: string, before: Result | undefined, { name, shape }: Result): string[] {
  if (isDeepStrictEqual(before, { name, shape })) return [];
  const [table, index] = [quoteTable(resultTable(name)), `${INTERNAL_PREFIX}rows_${shortHash(viewId)}`];
  const alter = `ALTER TABLE ${table}`;
  const indexing = indexesOf(table, index, shape);
  if (!before || !isDeepStrictEqual(keyColumns(before.shape), keyColumns(shape))) {
    const creation = [
      `CREATE TABLE ${table} (${shape.columns.map(define).join(", ")})`,
      `${alter} REPLICA IDENTITY FULL`,
    ];
    return [...(before ? [retireResultSql(before.name)] : []), ...creation, ...indexing];
  }
  const lacking = (all: ViewShape, others: ViewShape): ResultColumn[] =>
    all.columns.filter((column) => !others.columns.some((other) => isDeepStrictEqual(column, other)));
  const rename = `ALTER TABLE ${quoteTable(resultTable(before.name))} RENAME TO ${quoteName(name)}`;
  const altering = [
    ...(before.name === name ? [] : [rename]),
    // A change of type would rewrite the rows with nothing in the log. As a new column, it is filled by updates.
    ...lacking(before.shape, shape).map((column) => `${alter} DROP COLUMN ${quoteName(column.name)}`),
    ...lacking(shape, before.shape).map((column) => `${alter} ADD COLUMN ${define(column)}`),
  ];
  // A primary key that is made anew would have every mirror of the view copied again.
  if (shape.key.length > 0 && shape.keyMayBeNull === before.shape.keyMayBeNull) return altering;
  const hasNull = `num_nulls(${nameList(shape.key)}) > 0`;
  return [
    // They are about to go in any case, and would be in the way of a primary key.
    ...(before.shape.keyMayBeNull ? [`DELETE FROM ${quoteTable(resultTable(before.name))} WHERE ${hasNull}`] : []),
    ...altering,
    `${alter} DROP CONSTRAINT IF EXISTS ${index}`,
    `DROP INDEX IF EXISTS ${RESULTS}.${index}, ${RESULTS}.${index}_order`,
    ...shape.key.map((column) => `${alter} ALTER ${quoteName(column)} DROP NOT NULL`),
    ...indexing,
  ];
}

function indexesOf(table: string, index: string, shape: ViewShape): string[] {
  const { columns, key, keyMayBeNull } = shape;
  const create = (name: string, value: string): string => `CREATE INDEX ${name} ON ${table} (${value})`;
  if (key.length === 0) return [create(index, digestOf(columns.map(({ name }) => quoteName(name))))];
  if (!keyMayBeNull) return [`ALTER TABLE ${table} ADD CONSTRAINT ${index} PRIMARY KEY (${nameList(key)})`];
  // A copy of the view reads ranges of its first key column.
  const ordering = fitsIndex(keyColumns(shape)[0]!.type) ? [create(`${index}_order`, quoteName(key[0]!))] : [];
  return [create(index, hashOf(key.map(quoteName))), ...ordering];
}

/**
 * Makes way for a result with another key. The log does not say which key a row had, so a table keeps one for life: its
 * deletes are sent under the old key, and the next table is copied under the new one.
 */
export function retireResultSql(name: string): string {
  const retired = resultTable(`${INTERNAL_PREFIX}retired`);
  // The new name makes the log describe the table, so that a mirror stops before the deletes and is never seen empty.
  return `ALTER TABLE ${quoteTable(resultTable(name))} RENAME TO ${quoteName(retired.name)};
    DELETE FROM ${quoteTable(retired)}; DROP TABLE ${quoteTable(retired)}`;
}
