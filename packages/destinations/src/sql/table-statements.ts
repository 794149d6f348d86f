import {
  type Column,
  type ColumnType,
  CURSOR,
  DELETED_AT,
  type DeletionMark,
  EXTRACTED_AT,
  INTERNAL_PREFIX,
  META,
  quoteName,
  quoteText,
  shortHash,
  type TableName,
  type Target,
  type TargetColumn,
  tableId,
  UPDATED_AT,
  VALID_TO,
} from "@rowtide/core";
import type { Dialect } from "./dialect.ts";

const TIME: Column = { name: "", type: { kind: "timestamptz" }, sourceType: "timestamptz" };

export function instant(dialect: Dialect, time: string): string {
  return dialect.literal(time, TIME);
}

/** A table of Rowtide's own that belongs to one target. */
export function internalName(purpose: string, target: TableName, owner = ""): string {
  return `${INTERNAL_PREFIX}${purpose}_${shortHash(owner + tableId(target))}`;
}

export function nameList(names: readonly string[]): string {
  return names.map(quoteName).join(", ");
}

/** The names of these columns and the two that every table has. */
export function namesWithOwn(columns: readonly Column[]): string[] {
  return [...columns.map(({ name }) => name), EXTRACTED_AT, META];
}

export function columnList(columns: readonly Column[]): string {
  return nameList(namesWithOwn(columns));
}

/** The same list as the table has them at this point of the transaction. */
export function storedList({ tables }: Dialect, table: TableName, columns: readonly Column[]): string {
  return namesWithOwn(columns)
    .map((name) => tables.column(table, name))
    .join(", ");
}

export function columnNamed({ columns, kept }: Target, name: string): TargetColumn {
  return [...columns, ...kept].find((column) => column.name === name)!;
}

/** Adds the rows of a query that has these columns, and the two that every table has. */
export function insertRows(dialect: Dialect, target: Target, columns: readonly Column[], query: string): string {
  return `INSERT INTO ${dialect.tables.name(target)} (${storedList(dialect, target, columns)}) ${query}`;
}

/** The condition that two values are the same for the key's column at this place. */
export function sameValue(dialect: Dialect, target: Target, place: number, left: string, right: string): string {
  if (!target.keyMayBeNull) return `${left} = ${right}`;
  return dialect.notDistinct(left, right, columnNamed(target, target.key[place]!).type);
}

/**
 * The condition that the table's row `alias` is the one for the key of another row, whose values `other` gives. Of a
 * key's versions, that is the current one.
 */
export function sameKey(
  dialect: Dialect,
  target: Target,
  other: (name: string, index: number) => string = (name) => `s.${quoteName(name)}`,
  alias = "t",
): string {
  const { key, keyedFrom, versioned } = target;
  return [
    ...key.map((name, index) =>
      sameValue(dialect, target, index, `${alias}.${dialect.tables.column(target, name)}`, other(name, index)),
    ),
    ...(keyedFrom ? [`${alias}.${CURSOR} >= ${keyedFrom}`] : []),
    ...(versioned ? [`${alias}.${VALID_TO} IS NULL`] : []),
  ].join(" AND ");
}

/**
 * Stands for a value that may be null in PostgreSQL, which can neither hash IS NOT DISTINCT FROM nor look it up. In an
 * array, null equals null. An array that is null would pass for an empty one.
 */
export function neverNull(value: string, { kind }: ColumnType): string {
  return kind === "array" ? `(ARRAY[${value}]), (${value} IS NULL)` : `(ARRAY[${value}])`;
}

/** What PostgreSQL's index of the key holds. */
export function indexedKey(target: Target): string {
  if (!target.keyMayBeNull) return nameList(target.key);
  return target.key.map((name) => neverNull(quoteName(name), columnNamed(target, name).type)).join(", ");
}

/** The key as an index or ON CONFLICT names it. */
export function keyDefinition(target: Target): string {
  return `(${indexedKey(target)})${target.keyedFrom ? ` WHERE ${CURSOR} >= ${target.keyedFrom}` : ""}`;
}

/** The condition that a row is this stream's, in a table that it may share with others. */
export function inShard({ shard }: Target, alias = ""): string {
  return shard ? `${alias}${quoteName(shard.column)} = ${quoteText(shard.value)}` : "true";
}

/** The condition that a row stands for one that the stream's table has now. */
export function isLive(target: Target, alias = ""): string {
  return `${alias}${target.versioned ? VALID_TO : DELETED_AT} IS NULL AND ${inShard(target, alias)}`;
}

export function markAllDeleted(dialect: Dialect, target: Target, mark: DeletionMark, extractedAt: string): string {
  const time = instant(dialect, mark.time);
  return `UPDATE ${dialect.tables.name(target)} SET ${DELETED_AT} = ${time}, ${UPDATED_AT} = ${time},
    ${CURSOR} = ${mark.cursor}, ${EXTRACTED_AT} = ${instant(dialect, extractedAt)} WHERE ${isLive(target)}`;
}

export function deleteAll({ tables }: Dialect, target: Target): string {
  return `DELETE FROM ${tables.name(target)} WHERE ${inShard(target)}`;
}

/** Gives the rows of a table that had one stream to that stream's shard. */
export function joinShard({ tables }: Dialect, target: Target, previous: Target): string[] {
  if (!target.shard) return [];
  const column = quoteName(target.shard.column);
  return [
    ...tables.dropKey(previous),
    `UPDATE ${tables.name(target)} SET ${column} = ${quoteText(target.shard.value)} WHERE ${column} IS NULL`,
    ...tables.addKey(target),
  ];
}
