import { isDeepStrictEqual } from "node:util";
import { INTERNAL_PREFIX, quoteName, quoteTable, shortHash } from "@rowtide/core";
import { nameList } from "@rowtide/destinations/postgres";
import type { ViewShape } from "../definition.ts";
import { RESULTS } from "../names.ts";
import { labelResultSql, resultTable, retireResultSql } from "../source/result-table.ts";
import { digestOf, hashOf } from "../upkeep/rows.ts";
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
  const statements: string[] = [];
  if (before && isDeepStrictEqual(keyColumns(before.shape), keyColumns(shape))) {
    const lacking = (all: ViewShape, others: ViewShape): ResultColumn[] =>
      all.columns.filter((column) => !others.columns.some((other) => isDeepStrictEqual(column, other)));
    if (before.name !== name) {
      statements.push(`ALTER TABLE ${quoteTable(resultTable(before.name))} RENAME TO ${quoteName(name)}`);
    }
    statements.push(
      `${alter} DROP CONSTRAINT IF EXISTS ${index}`,
      `DROP INDEX IF EXISTS ${RESULTS}.${index}`,
      ...(shape.keyMayBeNull ? shape.key.map((column) => `${alter} ALTER ${quoteName(column)} DROP NOT NULL`) : []),
      // A change of type would rewrite the rows with nothing in the log. As a new column, it is filled by updates.
      ...lacking(before.shape, shape).map((column) => `${alter} DROP COLUMN ${quoteName(column.name)}`),
      ...lacking(shape, before.shape).map((column) => `${alter} ADD COLUMN ${define(column)}`),
    );
  } else {
    if (before) statements.push(retireResultSql(before.name));
    statements.push(
      `CREATE TABLE ${table} (${shape.columns.map(define).join(", ")})`,
      `${alter} REPLICA IDENTITY FULL`,
    );
  }
  const hashed =
    shape.key.length > 0
      ? hashOf(shape.key.map(quoteName))
      : digestOf(shape.columns.map(({ name }) => quoteName(name)));
  const indexing =
    shape.key.length > 0 && !shape.keyMayBeNull
      ? `${alter} ADD CONSTRAINT ${index} PRIMARY KEY (${nameList(shape.key)})`
      : `CREATE INDEX ${index} ON ${table} (${hashed})`;
  return [...statements, indexing, labelResultSql(viewId, name, shape)];
}
