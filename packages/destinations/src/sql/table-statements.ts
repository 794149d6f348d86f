import {
  type Column,
  CURSOR,
  DELETED_AT,
  type DeletionMark,
  EXTRACTED_AT,
  INTERNAL_PREFIX,
  META,
  type PublishMode,
  quoteName,
  quoteTable,
  quoteText,
  shortHash,
  type Target,
  tableId,
  UPDATED_AT,
} from "@rowtide/core";
import type { Dialect } from "./session.ts";

/** A table of Rowtide's own that belongs to one target. */
export function internalName(purpose: string, target: Target): string {
  return `${INTERNAL_PREFIX}${purpose}_${shortHash(tableId(target))}`;
}

export function stagingTable(target: Target): string {
  return quoteTable({ namespace: target.namespace, name: internalName("stage", target) });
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

/** The condition that the mirror's row `t` and the row `s` have the same key. */
export function sameKey(target: Target): string {
  return target.key.map((name) => `t.${quoteName(name)} = s.${quoteName(name)}`).join(" AND ");
}

/**
 * For a mirror with no key: a query for one live row of it for each equal row of `rows`, as `id`, with that row's
 * `carried` columns. Rows are compared as text, since not every type has an equality.
 */
export function pairEqualRows(dialect: Dialect, target: Target, rows: string, carried: readonly string[]): string {
  const values = target.columns.flatMap((column) => (column.source === null ? [] : `${quoteName(column.name)}::text`));
  const row = `ARRAY[${values.join(", ")}]`;
  const numbered = `${row} AS content, row_number() OVER (PARTITION BY ${row} ORDER BY ${CURSOR}) AS nth`;
  return `SELECT mine.id ${carried.map((name) => `, theirs.${name}`).join("")}
    FROM (SELECT ${dialect.rowId} AS id, ${numbered} FROM ${quoteTable(target)}
          WHERE ${DELETED_AT} IS NULL AND ${row} IN (SELECT ${row} FROM ${rows})) mine
    JOIN (SELECT ${[numbered, ...carried].join(", ")} FROM ${rows}) theirs USING (content, nth)`;
}

export function deleteEqualRows(dialect: Dialect, target: Target, rows: string): string {
  return `DELETE FROM ${quoteTable(target)} WHERE ${dialect.rowId} IN (${pairEqualRows(dialect, target, rows, [])})`;
}

export function markAllDeleted(target: Target, mark: DeletionMark, extractedAt: string): string {
  const time = quoteText(mark.time);
  return `UPDATE ${quoteTable(target)} SET ${DELETED_AT} = ${time}, ${UPDATED_AT} = ${time}, ${CURSOR} = ${mark.cursor},
    ${EXTRACTED_AT} = ${quoteText(extractedAt)} WHERE ${DELETED_AT} IS NULL`;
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

export interface Publication {
  readonly target: Target;
  readonly previous: Target | null;
  readonly mode: PublishMode;
  readonly mark: DeletionMark;
  readonly extractedAt: string;
}

/**
 * Makes staged rows the target's. A table that exists is refilled, not replaced: a rename would strand the user's
 * views, indexes and grants, and TRUNCATE would show readers an empty table.
 */
export function publish(dialect: Dialect, { target, previous, mode, mark, extractedAt }: Publication): string[] {
  const [table, staging] = [quoteTable(target), stagingTable(target)];
  if (!previous) return [`ALTER TABLE ${staging} RENAME TO ${quoteName(target.name)}`, ...addKey(dialect, target)];

  const rekeys = keyShape(dialect, target) !== keyShape(dialect, previous);
  const statements = [
    ...carryKeptValues(target, previous),
    ...(rekeys ? dropKey(dialect, previous) : []),
    ...alterColumns(dialect, target, previous, mode !== "replace"),
  ];
  if (mode === "replace") statements.push(`DELETE FROM ${table}`);
  if (mode === "mark-deleted") {
    statements.push(
      target.key.length > 0
        ? `DELETE FROM ${table} t USING ${staging} s WHERE ${sameKey(target)}`
        : deleteEqualRows(dialect, target, staging),
      markAllDeleted(target, mark, extractedAt),
    );
  }
  const columns = columnList([...target.columns, ...target.kept]);
  statements.push(`INSERT INTO ${table} (${columns}) SELECT ${columns} FROM ${staging}`, `DROP TABLE ${staging}`);
  return rekeys ? [...statements, ...addKey(dialect, target)] : statements;
}

/** Copies the values of columns that the source no longer has to the staged rows of the same key. */
function carryKeptValues(target: Target, previous: Target): string[] {
  const stored = new Set([...previous.columns, ...previous.kept].map(({ name }) => name));
  const key = [target.key, previous.key].find(
    (key) => key.length > 0 && key.every((name) => stored.has(name) && target.columns.some((c) => c.name === name)),
  );
  if (target.kept.length === 0 || target.key.length === 0 || !key) return [];
  const values = target.kept.map(({ name }) => `${quoteName(name)} = t.${quoteName(name)}`);
  // As text, since the key's type may be what changed.
  const matches = key.map((name) => `t.${quoteName(name)}::text = s.${quoteName(name)}::text`);
  return [
    `UPDATE ${stagingTable(target)} s SET ${values.join(", ")} FROM ${quoteTable(target)} t WHERE ${matches.join(" AND ")}`,
  ];
}

function keyShape(dialect: Dialect, target: Target): string {
  return JSON.stringify(
    target.key.map((name) => [name, dialect.typeOf(target.columns.find((column) => column.name === name)!)]),
  );
}

function addKey(dialect: Dialect, target: Target): string[] {
  if (!dialect.declaresKeys || target.key.length === 0) return [];
  const [name, columns] = [quoteName(internalName("key", target)), target.key.map(quoteName).join(", ")];
  return [
    `ALTER TABLE ${quoteTable(target)} ADD CONSTRAINT ${name} PRIMARY KEY (${columns})`,
    ...identifyRows(dialect, quoteTable(target), "DEFAULT"),
  ];
}

function dropKey(dialect: Dialect, target: Target): string[] {
  if (!dialect.declaresKeys || target.key.length === 0) return [];
  const alter = `ALTER TABLE ${quoteTable(target)}`;
  return [
    `${alter} DROP CONSTRAINT IF EXISTS ${quoteName(internalName("key", target))}`,
    ...target.key.map((name) => `${alter} ALTER COLUMN ${quoteName(name)} DROP NOT NULL`),
    ...identifyRows(dialect, quoteTable(target), "FULL"),
  ];
}
