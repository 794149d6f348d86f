import {
  type Column,
  CURSOR,
  DELETED_AT,
  type DeletionMark,
  EXTRACTED_AT,
  INTERNAL_PREFIX,
  META,
  quoteName,
  quoteTable,
  quoteText,
  type Reshaping,
  shortHash,
  type TableName,
  type Target,
  tableId,
  UPDATED_AT,
} from "@rowtide/core";
import type { Dialect } from "./session.ts";

/** A table of Rowtide's own that belongs to one target. */
export function internalName(purpose: string, target: TableName, owner = ""): string {
  return `${INTERNAL_PREFIX}${purpose}_${shortHash(owner + tableId(target))}`;
}

/** The quoted names of these columns and the two that every table has. */
export function columnList(columns: readonly Column[]): string {
  return [...columns.map(({ name }) => name), EXTRACTED_AT, META].map(quoteName).join(", ");
}

export function createTable(dialect: Dialect, table: string, columns: readonly Column[], temporary = false): string {
  const definitions = columns.map((column) => `${quoteName(column.name)} ${dialect.typeOf(column)}`);
  definitions.push(`${EXTRACTED_AT} timestamptz`, `${META} ${dialect.metaType}`);
  return `CREATE ${temporary ? "TEMPORARY " : ""}TABLE ${table} (${definitions.join(", ")})`;
}

/**
 * Where a publication has all tables, PostgreSQL refuses to update or delete rows of one that has no replica identity.
 * So a table without a key is identified by its whole rows.
 */
export function identifyRows(dialect: Dialect, table: string, identity: "FULL" | "DEFAULT"): string[] {
  return dialect.declaresKeys ? [`ALTER TABLE ${table} REPLICA IDENTITY ${identity}`] : [];
}

/** The condition that the mirror's row `t` and the row `s` have the same key, which `s` holds in `columnOf`. */
export function sameKey(
  { key, keyedFrom }: Target,
  columnOf: (name: string, index: number) => string = quoteName,
): string {
  const matches = key.map((name, index) => `t.${quoteName(name)} = s.${columnOf(name, index)}`);
  return [...matches, ...(keyedFrom ? [`t.${CURSOR} >= ${keyedFrom}`] : [])].join(" AND ");
}

/** The key as an index or ON CONFLICT names it. */
export function keyDefinition({ key, keyedFrom }: Target): string {
  return `(${key.map(quoteName).join(", ")})${keyedFrom ? ` WHERE ${CURSOR} >= ${keyedFrom}` : ""}`;
}

export function markAllDeleted(target: Target, mark: DeletionMark, extractedAt: string): string {
  const time = quoteText(mark.time);
  return `UPDATE ${quoteTable(target)} SET ${DELETED_AT} = ${time}, ${UPDATED_AT} = ${time}, ${CURSOR} = ${mark.cursor},
    ${EXTRACTED_AT} = ${quoteText(extractedAt)} WHERE ${DELETED_AT} IS NULL AND ${inShard(target)}`;
}

export function deleteAll(target: Target): string {
  return `DELETE FROM ${quoteTable(target)} WHERE ${inShard(target)}`;
}

/** The condition that a row is this stream's, in a table that it may share with others. */
export function inShard({ shard }: Target, alias = ""): string {
  return shard ? `${alias}${quoteName(shard.column)} = ${quoteText(shard.value)}` : "true";
}

/** Adds and retypes columns. A retyped column keeps its values unless the rows are about to be replaced. */
export function alterColumns(dialect: Dialect, target: Target, previous: Target, keepValues: boolean): string[] {
  const stored = new Map(
    [...previous.columns, ...previous.kept].map((column) => [column.name, dialect.typeOf(column)]),
  );
  return target.columns.flatMap((column) => {
    const [name, type, alter] = [quoteName(column.name), dialect.typeOf(column), `ALTER TABLE ${quoteTable(target)}`];
    if (!stored.has(column.name)) return `${alter} ADD COLUMN ${name} ${type}`;
    if (stored.get(column.name) === type) return [];
    return `${alter} ALTER COLUMN ${name} TYPE ${type} USING CAST(${keepValues ? name : "NULL"} AS ${type})`;
  });
}

/** Gives the rows of a table that had one stream to that stream's shard. */
export function joinShard(dialect: Dialect, target: Target, previous: Target): string[] {
  if (!target.shard) return [];
  const column = quoteName(target.shard.column);
  return [
    ...dropKey(dialect, previous),
    `UPDATE ${quoteTable(target)} SET ${column} = ${quoteText(target.shard.value)} WHERE ${column} IS NULL`,
    ...addKey(dialect, target),
  ];
}

/** Renames columns, and sets aside the values of those that give way to another. */
export function reshape(dialect: Dialect, { before, successions, renames, after }: Reshaping): string[] {
  const table = quoteTable(before);
  const statements = after.key.length === 0 ? dropKey(dialect, before) : [];
  for (const { column, aside, successor, filledFrom } of successions) {
    const [name, type] = [quoteName(column.name), dialect.typeOf(successor)];
    const values = `CAST(${filledFrom ? quoteName(filledFrom) : "NULL"} AS ${type})`;
    statements.push(
      `ALTER TABLE ${table} ADD COLUMN ${quoteName(aside)} ${dialect.typeOf(column)}`,
      `UPDATE ${table} SET ${quoteName(aside)} = ${name}`,
      type === dialect.typeOf(column)
        ? `UPDATE ${table} SET ${name} = ${values}`
        : `ALTER TABLE ${table} ALTER COLUMN ${name} TYPE ${type} USING ${values}`,
    );
  }
  // By way of other names, since columns can swap theirs.
  const rename = (from: string, to: string): string =>
    `ALTER TABLE ${table} RENAME COLUMN ${quoteName(from)} TO ${quoteName(to)}`;
  const interim = (index: number): string => `${INTERNAL_PREFIX}renamed_${index}`;
  return [
    ...statements,
    ...[...renames.keys()].map((from, index) => rename(from, interim(index))),
    ...[...renames.values()].map((to, index) => rename(interim(index), to)),
  ];
}

export function addKey(dialect: Dialect, target: Target): string[] {
  if (!dialect.declaresKeys || target.key.length === 0) return [];
  const [table, name] = [quoteTable(target), quoteName(internalName("key", target))];
  if (target.keyedFrom) return [`CREATE UNIQUE INDEX ${name} ON ${table} ${keyDefinition(target)}`];
  return [
    `ALTER TABLE ${table} ADD CONSTRAINT ${name} PRIMARY KEY ${keyDefinition(target)}`,
    ...identifyRows(dialect, table, "DEFAULT"),
  ];
}

/** An earlier table of this name that a user has renamed still has the name of the key's index. */
export function freeKeyName(dialect: Dialect, target: Target, time: string): string[] {
  const index = quoteTable({ namespace: target.namespace, name: internalName("key", target) });
  const former = quoteName(internalName("former_key", target, time));
  return dialect.declaresKeys ? [`ALTER INDEX IF EXISTS ${index} RENAME TO ${former}`] : [];
}

export function dropKey(dialect: Dialect, target: Target): string[] {
  if (!dialect.declaresKeys || target.key.length === 0) return [];
  const [alter, name] = [`ALTER TABLE ${quoteTable(target)}`, internalName("key", target)];
  if (target.keyedFrom) return [`DROP INDEX IF EXISTS ${quoteTable({ namespace: target.namespace, name })}`];
  return [
    `${alter} DROP CONSTRAINT IF EXISTS ${quoteName(name)}`,
    ...target.key.map((name) => `${alter} ALTER COLUMN ${quoteName(name)} DROP NOT NULL`),
    ...identifyRows(dialect, quoteTable(target), "FULL"),
  ];
}
