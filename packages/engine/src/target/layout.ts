import { isDeepStrictEqual } from "node:util";
import {
  CHANGE_PREFIX,
  type Column,
  CURSOR,
  DELETED_AT,
  EXTRACTED_AT,
  holds,
  INTERNAL_PREFIX,
  META,
  type NamingRules,
  type Reshaping,
  RowtideError,
  type Shard,
  type Succession,
  sameType,
  storedColumns,
  type Target,
  type TargetColumn,
  UPDATED_AT,
  VALID_FROM,
  VALID_TO,
} from "@rowtide/core";
import { columnNames, freeName, type NameSet } from "./naming.ts";

const CHANGE_COLUMNS: readonly Column[] = [
  { name: UPDATED_AT, type: { kind: "timestamptz" }, sourceType: "timestamptz" },
  { name: DELETED_AT, type: { kind: "timestamptz" }, sourceType: "timestamptz" },
  { name: CURSOR, type: { kind: "integer", bits: 64 }, sourceType: "bigint" },
];

/** A source's column, with the type that the mappers leave it. */
export interface WantedColumn extends Column {
  /** The name that they give it. */
  readonly as?: string;
}

export interface PlacedColumn extends TargetColumn, WantedColumn {
  /** Only other shards have values in it, and a copy leaves it null. */
  readonly foreign?: boolean;
}

export interface LayoutRequest {
  /** The source's columns that are synced. */
  readonly columns: readonly WantedColumn[];
  /** The names of those whose values the mappers hide. */
  readonly hidden: readonly string[];
  /** The source's log columns. Null for a stream that is not read from the log. */
  readonly logColumns: readonly Column[] | null;
  /** The source's key, for a mirror or a history. */
  readonly key: readonly string[];
  readonly keyMayBeNull?: true;
  /** Whether a column takes the new name of its source column. */
  readonly renames: boolean;
  /** Whether the values of a column that gives way to another have to be set aside. */
  readonly keepsDropped: boolean;
  /** Whether rows outlast a change of type, which must then keep their values. */
  readonly keepsRows: boolean;
}

export interface Plan {
  /** The synced columns first, then a shard's, then the change columns. */
  readonly target: Target;
  readonly reshaping: Reshaping;
}

const OWN_COLUMNS = [EXTRACTED_AT, META, VALID_FROM, VALID_TO];

export function wishOf({ name: source, as = source }: Pick<WantedColumn, "name" | "as">, rules: NamingRules): string {
  const name = rules.legalName?.(as) ?? as;
  // Also in a stream that has no change columns, since its mode may change.
  return [INTERNAL_PREFIX, CHANGE_PREFIX].some((prefix) => name.toLowerCase().startsWith(prefix))
    ? `source${name}`
    : name;
}

type Claim = (wish: string, identity: string, isAvoided?: (name: string) => boolean) => string;

/** Gives out column names that are free beside those of `held`. */
export function nameClaimer(held: readonly Column[], rules: NamingRules): { taken: NameSet; claim: Claim } {
  const taken = columnNames(rules, [...held.map(({ name }) => name), ...rules.reservedColumns, ...OWN_COLUMNS]);
  const claim: Claim = (wish, identity, isAvoided) => {
    const name = freeName(wish, identity, rules.maxColumnBytes, (name) => taken.has(name) || !!isAvoided?.(name));
    taken.add(name);
    return name;
  };
  return { taken, claim };
}

export function columnName(name: string, rules: NamingRules): string {
  return nameClaimer([], rules).claim(wishOf({ name }, rules), name);
}

export function shardColumn({ column: name }: Shard, others: readonly Column[]): TargetColumn {
  if (others.some((other) => other.name.toLowerCase() === name.toLowerCase())) {
    throw new RowtideError("ROUTE_INVALID", `A route's keyField is ${name}, which is a column of its tables too.`, {
      hint: "Route the streams to another name with another keyField, or rename that column with a mapper.",
    });
  }
  return { name, type: { kind: "text" }, sourceType: "text", source: null };
}

/** The target that these columns need, and the way there. A column keeps its name while its source column does. */
export function layOut(request: LayoutRequest, before: Target, rules: NamingRules): Plan {
  const existing: PlacedColumn[] = storedColumns(before);
  const bySource = new Map(existing.map((column) => [column.source, column]));
  const synced = new Set<string | null>(request.columns.map(({ name }) => name));
  const dropped = new Map(existing.filter(({ source }) => !synced.has(source)).map((column) => [column.name, column]));
  const wanted = request.columns.map((column) => {
    const own = bySource.get(column.name);
    const needsName = !own || (own.renamed === true && request.renames) || own.as !== column.as;
    // One that is no longer synced yields its name. Views of the user's then see the new one, as they would not after a rename.
    return { column, own, needsName, predecessor: needsName ? dropped.get(wishOf(column, rules)) : undefined };
  });
  const released = new Set(wanted.flatMap(({ own, needsName }) => (needsName ? own : [])));
  const held = existing.filter((column) => !released.has(column));
  const { taken, claim } = nameClaimer(held, rules);

  const renames = new Map<string, string>();
  const yielding: Omit<Succession, "aside">[] = [];
  const columns = wanted.map(({ column, own, needsName, predecessor }): TargetColumn => {
    const name = predecessor?.name ?? (needsName ? claim(wishOf(column, rules), column.name) : own!.name);
    if (own && !predecessor && name !== own.name) renames.set(own.name, name);
    const next = { ...column, name, source: column.name, ...(own?.renamed && !needsName && { renamed: own.renamed }) };
    const common = own && request.keepsRows ? commonColumn(own, next) : (asAdopted(own, next) ?? next);
    if (predecessor && request.keepsDropped) {
      yielding.push({
        column: predecessor,
        successor: (common && own) ?? next,
        filledFrom: common ? own?.name : undefined,
      });
    } else if (!common) yielding.push({ column: own!, successor: next });
    return common ?? next;
  });
  // One whose values have gone to a predecessor stays where it is, unless its name is needed.
  const vacated = wanted.flatMap(({ own, predecessor }) => (own && predecessor ? own.name : []));
  const inTheWay = vacated.filter((name) => taken.has(name));
  for (const name of vacated) taken.add(name);
  const former = columnNames(
    rules,
    existing.map(({ name }) => name),
  );
  const asideOf = (name: string): string => claim(`${name}_old`, name, (aside) => former.has(aside));
  const successions = yielding.map((succession) => ({ ...succession, aside: asideOf(succession.column.name) }));
  for (const name of inTheWay) renames.set(name, asideOf(name));
  const reshaping = { before, successions, renames, after: reshaped(before, successions, renames) };
  return completePlan(request, columns, reshaping, rules);
}

/** Adds Rowtide's own columns to the synced ones, and works out the key and which columns are merely kept. */
export function completePlan(
  request: LayoutRequest,
  synced: readonly TargetColumn[],
  reshaping: Reshaping,
  rules: NamingRules,
): Plan {
  const { before, after } = reshaping;
  const shard = before.shard ? [shardColumn(before.shard, synced)] : [];
  const stamps = request.logColumns ? [...CHANGE_COLUMNS, ...request.logColumns] : [];
  const columns = [...synced, ...shard, ...stamps.map((column) => ({ ...column, source: null }))];
  const names = new Set(columns.map(({ name }) => name));
  const sources = new Set(columns.map(({ source }) => source));
  const kept = storedColumns(after)
    .filter(({ name }) => !names.has(name))
    .map((column) => (sources.has(column.source) ? { ...column, source: null } : column));
  const key = request.key.map((name) => columns.find((column) => column.source === name)!.name);
  if (before.shard && key.length > 0) key.push(before.shard.column);
  // Deleted rows, past versions and other shards' rows may keep a null that the source's key no longer has.
  const mayBeNull = request.keyMayBeNull || (after.keyMayBeNull && isDeepStrictEqual(key, after.key));
  const target: Target = { ...before, columns, kept, key, keyMayBeNull: (key.length > 0 && mayBeNull) || undefined };
  return { target: rules.placeColumns?.(target, reshaping) ?? target, reshaping };
}

function reshaped(before: Target, successions: readonly Succession[], renames: ReadonlyMap<string, string>): Target {
  const successors = new Map(successions.map(({ column, successor }) => [column.name, successor]));
  const rename = (name: string): string => renames.get(name) ?? name;
  const move = (column: TargetColumn): TargetColumn => ({
    ...(successors.get(column.name) ?? column),
    name: rename(column.name),
    source: column.source,
  });
  const asides = successions.map(({ column, aside }) => ({ ...column, name: aside, source: null }));
  return {
    ...before,
    columns: before.columns.map(move),
    kept: [...before.kept.map(move), ...asides],
    key: before.key.some((name) => successors.has(name)) ? [] : before.key.map(rename),
  };
}

/** An adopted column keeps its type until the source's changes. */
function asAdopted(stored: TargetColumn | undefined, wanted: PlacedColumn): PlacedColumn | undefined {
  if (!stored?.adoptedFor || !sameType(stored.adoptedFor, wanted)) return undefined;
  const { type, sourceType, postgresType, adoptedFor } = stored;
  return { ...wanted, type, sourceType, postgresType, adoptedFor };
}

/**
 * The column that holds the values of both types exactly, for a target whose rows stay. Null when there is none.
 * Where two spellings of a PostgreSQL type differ, as varchar(10) and varchar(20) do, the canonical type holds both.
 */
export function commonColumn(stored: TargetColumn, wanted: PlacedColumn): PlacedColumn | null {
  if (sameType(stored, wanted)) return wanted;
  const adopted = asAdopted(stored, wanted);
  if (adopted) return adopted;
  const narrows = stored.type.kind === wanted.type.kind && holds(stored.type, wanted.type);
  const type = holds(wanted.type, stored.type) ? wanted.type : narrows ? stored.type : null;
  return type && { ...wanted, type, postgresType: undefined };
}
