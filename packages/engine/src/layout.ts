import { isDeepStrictEqual } from "node:util";
import {
  type Column,
  type ColumnType,
  CURSOR,
  DELETED_AT,
  EXTRACTED_AT,
  INTERNAL_PREFIX,
  META,
  type NamingRules,
  type Target,
  type TargetColumn,
  UPDATED_AT,
} from "@rowtide/core";
import { freeName, NameSet } from "./naming.ts";

/** How the names of all change columns and log columns start. */
export const CHANGE_PREFIX = "_ab_cdc_";

const CHANGE_COLUMNS: readonly Column[] = [
  { name: UPDATED_AT, type: { kind: "timestamptz" }, sourceType: "timestamptz" },
  { name: DELETED_AT, type: { kind: "timestamptz" }, sourceType: "timestamptz" },
  { name: CURSOR, type: { kind: "integer", bits: 64 }, sourceType: "bigint" },
];

export interface LayoutRequest {
  /** The source's columns that are synced. */
  readonly columns: readonly Column[];
  /** The source's log columns. Null for a stream that is not read from the log. */
  readonly logColumns: readonly Column[] | null;
  /** The source's key, for a mirror. */
  readonly key: readonly string[];
}

/** The target that these columns need: theirs first, then the change columns. A name once given stays. */
export function layOut(request: LayoutRequest, previous: Target, rules: NamingRules): Target {
  const existing = [...previous.columns, ...previous.kept];
  const given = new Map(existing.map((column) => [column.source, column.name]));
  const stamps = request.logColumns ? [...CHANGE_COLUMNS, ...request.logColumns] : [];
  const taken = new NameSet(rules.columnsIgnoreCase, [
    ...existing.map((column) => column.name),
    ...rules.reservedColumns,
    EXTRACTED_AT,
    META,
  ]);
  const columns: TargetColumn[] = request.columns.map((column) => {
    // Also in a stream that has no change columns, since its mode may change.
    const reserved = column.name.startsWith(INTERNAL_PREFIX) || column.name.startsWith(CHANGE_PREFIX);
    const wish = reserved ? `source${column.name}` : column.name;
    const name = given.get(column.name) ?? freeName(wish, column.name, rules.maxColumnBytes, (name) => taken.has(name));
    taken.add(name);
    return { ...column, name, source: column.name };
  });
  columns.push(...stamps.map((column) => ({ ...column, source: null })));
  const live = new Set(columns.map((column) => column.name));
  return {
    namespace: previous.namespace,
    name: previous.name,
    columns,
    kept: existing.filter((column) => !live.has(column.name)),
    key: request.key.map((name) => columns.find((column) => column.source === name)!.name),
  };
}

export function sameType(a: Column, b: Column): boolean {
  return a.postgresType === b.postgresType && isDeepStrictEqual(plain(a.type), plain(b.type));
}

/** Whether rows of the one target are rows of the other: the same columns in any order, and the same key. */
export function sameLayout(a: Target, b: Target): boolean {
  const others = new Map(b.columns.map((column) => [column.name, column]));
  return (
    a.columns.length === others.size &&
    a.columns.every((column) => others.has(column.name) && sameType(column, others.get(column.name)!)) &&
    isDeepStrictEqual(a.key, b.key)
  );
}

/**
 * The column that holds the values of both types exactly, for a target whose rows stay. Null when there is none.
 * Where two spellings of a PostgreSQL type differ, as varchar(10) and varchar(20) do, the canonical type holds both.
 */
export function commonColumn(stored: TargetColumn, wanted: TargetColumn): TargetColumn | null {
  if (sameType(stored, wanted)) return wanted;
  const type = [stored.type, wanted.type].find((type) => holds(type, stored.type) && holds(type, wanted.type));
  return type ? { name: wanted.name, source: wanted.source, sourceType: wanted.sourceType, type } : null;
}

function holds(wide: ColumnType, narrow: ColumnType): boolean {
  if (wide.kind === "integer" && narrow.kind === "integer") return wide.bits >= narrow.bits;
  if (wide.kind === "decimal" && narrow.kind === "decimal") {
    if (wide.precision === undefined || narrow.precision === undefined) return wide.precision === undefined;
    const addedScale = (wide.scale ?? 0) - (narrow.scale ?? 0);
    return addedScale >= 0 && wide.precision - narrow.precision >= addedScale;
  }
  return isDeepStrictEqual(plain(wide), plain(narrow));
}

/** A stored type has lost the properties that were undefined. */
function plain(type: ColumnType): unknown {
  return JSON.parse(JSON.stringify(type));
}
