import {
  DELETED_AT,
  displayName,
  EXTRACTED_AT,
  INTERNAL_PREFIX,
  META,
  quoteName,
  quoteTable,
  RowtideError,
  type Target,
  type TargetColumn,
} from "@rowtide/core";
import type { Bookkeeping } from "./bookkeeping.ts";
import type { Dialect } from "./dialect.ts";
import { canCast, columnOf, holdsExactly, isSameType, typeMeant } from "./found-types.ts";
import type { SqlSession } from "./session.ts";
import { columnNamed, nameList } from "./table-statements.ts";

export interface FoundColumn {
  readonly name: string;
  /** As the database prints it. */
  readonly type: string;
  readonly isNullable: boolean;
  readonly hasDefault: boolean;
  readonly isGenerated: boolean;
  /** Whether a view or index of the user's would block a change of its type. */
  readonly isPinned: boolean;
  readonly isInPrimaryKey: boolean;
}

/** A column as it has to be: nullable unless it is in the primary key, and of this type. */
export interface ColumnChange {
  readonly name: string;
  readonly type: string;
  /** Missing for a column to add. */
  readonly found?: FoundColumn;
  /** Set if the type is another than the one found. Values that cannot be cast come anew from the source. */
  readonly values?: "cast" | "dropped";
}

/** What differs between databases when a table is taken over. */
export interface Adopter<Found extends FoundColumn = FoundColumn> {
  readonly dialect: Dialect;
  readonly session: SqlSession;
  readonly books: Bookkeeping;
  /** Empty for what is no table. */
  describe(target: Target): Promise<Found[]>;
  /** Makes the changes, or returns the statements that do. */
  alter(target: Target, changes: readonly (ColumnChange & { readonly found?: Found })[]): Promise<string[]>;
}

export function cannotAdopt(target: Target, problem: string, hint: string): RowtideError {
  return new RowtideError("ADOPT_NOT_POSSIBLE", `${displayName(target)} cannot be adopted: ${problem}.`, { hint });
}

/** See `Mirrors.adopt`. */
export async function adoptTable(adopter: Adopter, planned: Target, softDelete: boolean): Promise<Target> {
  const { dialect, session, books } = adopter;
  const found = await adopter.describe(planned);
  const { target, changes } = fitTo(dialect, planned, found);
  const statements = await adopter.alter(target, changes);
  if (!found.some(({ isInPrimaryKey, name }) => isInPrimaryKey && name !== dialect.rowId) && target.key.length > 0) {
    const { tables } = dialect;
    statements.push(...tables.dropKey(target), removeSurplus(dialect, target), ...tables.addKey(target));
  }
  if (target.key.length === 0 && !softDelete)
    statements.push(`DELETE FROM ${quoteTable(target)} WHERE ${DELETED_AT} IS NOT NULL`);
  session.workFor(target);
  await session.run([books.shutOutOwner(target), ...statements, books.claim(target)].join(";\n"));
  return target;
}

/** For a database whose DDL is part of the transaction. */
export function alterStatements(target: Target, changes: readonly ColumnChange[]): string[] {
  const table = `ALTER TABLE ${quoteTable(target)}`;
  return changes.flatMap(({ name, type, found, values }) => {
    const column = quoteName(name);
    if (!found) return `${table} ADD COLUMN ${column} ${type}`;
    const actions = [
      !found.isNullable && !found.isInPrimaryKey && "DROP NOT NULL",
      values && found.hasDefault && "DROP DEFAULT",
      values && `TYPE ${type} USING CAST(${values === "cast" ? column : "NULL"} AS ${type})`,
    ];
    return actions.flatMap((action) => (action ? `${table} ALTER COLUMN ${column} ${action}` : []));
  });
}

/** Removes the rows with a null that the key may not have, and all but the latest of each key. */
function removeSurplus(dialect: Dialect, target: Target): string {
  const table = quoteTable(target);
  const key = target.key.map((name) => ({ sql: quoteName(name), column: columnNamed(target, name) }));
  const latestFirst = `${DELETED_AT} IS NOT NULL, ${EXTRACTED_AT} IS NULL, ${EXTRACTED_AT} DESC`;
  const ranked = `SELECT ${dialect.rowId} AS ${INTERNAL_PREFIX}id, ${nameList(target.key)},
    row_number() OVER (PARTITION BY ${dialect.partition(key)} ORDER BY ${latestFirst}) AS ${INTERNAL_PREFIX}nth FROM ${table}`;
  const nulls = target.keyMayBeNull ? [] : key.map(({ sql }) => `${sql} IS NULL`);
  const isSurplus = [`${INTERNAL_PREFIX}nth > 1`, ...nulls].join(" OR ");
  const surplus = `(SELECT ${INTERNAL_PREFIX}id FROM (${ranked}) ranked WHERE ${isSurplus})`;
  return dialect.deleteMatching(table, surplus, `t.${dialect.rowId} = s.${INTERNAL_PREFIX}id`);
}

/** Airbyte puts `_` for what is no letter or digit, and in some databases lowers the case. */
function loosely(name: string): string {
  return name.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "_");
}

function fitTo(
  dialect: Dialect,
  planned: Target,
  found: readonly FoundColumn[],
): { target: Target; changes: ColumnChange[] } {
  const others = new Set(found.filter(({ name }) => name !== dialect.rowId));
  const claim = ({ name, source }: TargetColumn): FoundColumn | undefined => {
    const isFree = (other: FoundColumn): boolean => !planned.columns.some((column) => column.name === other.name);
    const alike = [...others].filter((other) => loosely(other.name) === loosely(name) && isFree(other));
    const match = found.find((other) => other.name === name) ?? (source && alike.length === 1 ? alike[0] : undefined);
    if (match) others.delete(match);
    return match;
  };
  const time = { ...columnOf(EXTRACTED_AT, { kind: "timestamptz" }), source: null };
  const placed = [...planned.columns, time].map((column) => place(dialect, column, claim(column)));
  const notes = claim({ ...columnOf(META, { kind: "json" }), source: null });
  const changes = [...placed.map(({ change }) => change), retyped(META, dialect.metaType, notes)];
  const columns = placed.slice(0, -1).map(({ column }) => column);
  const key = planned.key.map((name) => columns[planned.columns.findIndex((column) => column.name === name)]!.name);
  const kept = [...others].flatMap(({ name, type, hasDefault, isGenerated }): TargetColumn[] => {
    const meant = !hasDefault && !isGenerated && typeMeant(dialect, type);
    return meant ? [{ ...columnOf(name, meant), source: null }] : [];
  });
  const target = { ...planned, columns, kept, key };
  requireFit(
    target,
    changes,
    found.filter(({ name }) => name !== dialect.rowId),
  );
  // Rows that Rowtide adds have no values for these.
  const required = [...others].filter(
    ({ isNullable, hasDefault, isGenerated }) => !isNullable && !hasDefault && !isGenerated,
  );
  return { target, changes: [...changes, ...required.map((found) => ({ name: found.name, type: found.type, found }))] };
}

/** A column keeps its type if that holds the source's values, so that what the user has built on it goes on working. */
function place(
  dialect: Dialect,
  wanted: TargetColumn,
  found: FoundColumn | undefined,
): { column: TargetColumn; change: ColumnChange } {
  const name = found?.name ?? wanted.name;
  const type = dialect.typeOf(wanted);
  const meant = found && !isSameType(found.type, type) && typeMeant(dialect, found.type);
  if (!meant || !holdsExactly(meant, wanted.type))
    return { column: { ...wanted, name }, change: retyped(name, type, found) };
  const stored = found.isPinned ? found.type : dialect.typeOf(columnOf(name, meant));
  const change = retyped(name, stored, found);
  if (wanted.source === null) return { column: wanted, change };
  const adoptedFor = { type: wanted.type, postgresType: wanted.postgresType };
  const column = { ...wanted, ...columnOf(name, meant, stored.toLowerCase()), postgresType: undefined, adoptedFor };
  return { column, change };
}

function retyped(name: string, type: string, found: FoundColumn | undefined): ColumnChange {
  if (!found || isSameType(found.type, type)) return { name, type: found?.type ?? type, found };
  return { name, type, found, values: canCast(found.type, type) ? "cast" : "dropped" };
}

function requireFit(target: Target, changes: readonly ColumnChange[], found: readonly FoundColumn[]): void {
  const elsewhere = "Or give the stream another destination name.";
  const refuse = (problem: string, hint: string): never => {
    throw cannotAdopt(target, problem, `${hint} ${elsewhere}`);
  };
  if (found.length === 0) refuse("it is not a table, or its name differs in case", "Name the table exactly.");
  const identity = [...target.key, ...(target.shard ? [target.shard.column] : [])];
  for (const { name, type, found, values } of changes) {
    if (found?.isGenerated) refuse(`its column ${name} is generated`, "Make it an ordinary column.");
    if (!identity.includes(name)) continue;
    if (!found) refuse(`it has no column ${name}, by which rows are matched`, "Rename the column with a mapper.");
    if (values === "dropped") refuse(`its key ${name} is ${found!.type}, not ${type}`, "Change that column's type.");
  }
  if (!target.columns.some(({ source }, place) => source !== null && changes[place]!.found))
    refuse("it has none of the stream's columns", "Check that it is the right table.");
  const primary = found.flatMap(({ name, isInPrimaryKey }) => (isInPrimaryKey ? name : []));
  if (primary.length > 0 && target.keyMayBeNull)
    refuse("its primary key cannot hold the nulls that the stream's key may have", "Drop that primary key.");
  if (primary.length > 0 && nameList(primary.sort()) !== nameList(target.key.toSorted()))
    refuse(`its primary key (${primary.join(", ")}) is not the stream's`, "Drop that primary key.");
}
