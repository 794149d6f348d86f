import type { Node } from "@pgsql/types";
import { columnOf, columnsIn, sidesOfEquality } from "../sql/expressions.ts";
import { wordsOf } from "../sql/tree.ts";
import { columnsOf, type Join, keyOfScan, type Output, type Plan, type Union } from "./plan.ts";

const TAG_TYPES = ["text", "varchar", "int2", "int4", "int8", "date", "uuid"];

/** Rows that agree in the first columns agree in the others, where null agrees with null. */
type Dependency = readonly [from: readonly string[], to: readonly string[]];

/** What holds for a plan's rows, whatever its inputs have. It may speak of columns that were left behind. */
interface Facts {
  /** Columns in which no two rows agree. Null when rows may repeat. */
  readonly identity: readonly string[] | null;
  readonly dependencies: readonly Dependency[];
  readonly neverNull: readonly string[];
}

/** The fewest of the plan's columns that are sure to tell its rows apart. Null if none are. */
export function inferKey(plan: Plan): string[] | null {
  const { identity, dependencies, neverNull } = factsOf(plan);
  const identifies = (columns: readonly string[]): boolean => determines(columns, identity, dependencies);
  let key = columnsOf(plan);
  if (!identifies(key)) return null;
  const isNeverNull = (column: string): number => Number(neverNull.includes(column));
  for (const column of key.toReversed().sort((a, b) => isNeverNull(a) - isNeverNull(b))) {
    const fewer = key.filter((other) => other !== column);
    if (identifies(fewer)) key = fewer;
  }
  return key;
}

export function mayBeNull(plan: Plan, columns: readonly string[]): boolean {
  const { neverNull } = factsOf(plan);
  return !columns.every((column) => neverNull.includes(column));
}

function determines(columns: readonly string[], wanted: Facts["identity"], all: readonly Dependency[]): boolean {
  const known = new Set(columns);
  for (let size = -1; size < known.size; ) {
    size = known.size;
    for (const [from, to] of all) if (from.every((column) => known.has(column))) for (const each of to) known.add(each);
  }
  return wanted?.every((column) => known.has(column)) ?? false;
}

const found = new WeakMap<Plan, Facts>();

function factsOf(plan: Plan): Facts {
  if (!found.has(plan)) found.set(plan, derive(plan));
  return found.get(plan)!;
}

function derive(plan: Plan): Facts {
  switch (plan.kind) {
    case "scan": {
      const key = keyOfScan(plan);
      if (key.length === 0) return { identity: null, dependencies: [], neverNull: [] };
      return { identity: key, dependencies: [[key, plan.names]], neverNull: plan.input.keyMayBeNull ? [] : key };
    }
    case "operand":
      return withOutputs(factsOf(plan.from), plan.computed);
    case "project":
      return withOutputs(factsOf(plan.from), plan.outputs);
    case "filter":
      return factsOf(plan.from);
    case "join":
      return ofJoin(plan);
    case "union":
      return ofUnion(plan);
    case "group": {
      const { dependencies, neverNull } = factsOf(plan.from);
      return { identity: plan.keys, dependencies: [...dependencies, [plan.keys, columnsOf(plan)]], neverNull };
    }
  }
}

function withOutputs(facts: Facts, outputs: readonly Output[]): Facts {
  const isNeverNull = ({ value }: Output): boolean =>
    isLiteral(value) || facts.neverNull.includes(columnOf(value) ?? "");
  return {
    identity: facts.identity,
    dependencies: [...facts.dependencies, ...outputs.flatMap(({ name, value }) => dependenciesOf(name, value))],
    neverNull: [...facts.neverNull, ...outputs.filter(isNeverNull).map(({ name }) => name)],
  };
}

function dependenciesOf(column: string, value: Node): Dependency[] {
  const forward: Dependency = [columnsIn(value), [column]];
  return columnOf(value) ? [forward, [[column], forward[0]]] : [forward];
}

function ofJoin({ left, right, on, isLeft }: Join): Facts {
  const [first, second] = [factsOf(left), factsOf(right)];
  const identity = first.identity && second.identity && [...first.identity, ...second.identity];
  const equated = on.flatMap((condition) => {
    const [a, b] = sidesOfEquality(condition) ?? [];
    return a && b ? [[columnOf(a), b] as const, [columnOf(b), a] as const].filter(([column]) => column) : [];
  }) as [string, Node][];
  if (!isLeft) {
    const implied = equated.flatMap(([column, value]) => dependenciesOf(column, value));
    return {
      identity,
      dependencies: [...first.dependencies, ...second.dependencies, ...implied],
      neverNull: [...first.neverNull, ...second.neverNull, ...equated.map(([column]) => column)],
    };
  }
  const [leftColumns, rightColumns] = [columnsOf(left), columnsOf(right)];
  const isLeftColumn = (column: string): boolean => leftColumns.includes(column);
  const given = equated.flatMap(([column, value]) =>
    !isLeftColumn(column) && columnsIn(value).every(isLeftColumn) ? column : [],
  );
  const matchesOne = determines(given, second.identity, second.dependencies);
  // A missing row is all nulls, and must not pass for one that is there.
  const lasting = second.dependencies.filter(([from]) => from.some((column) => second.neverNull.includes(column)));
  const matched: Dependency[] = matchesOne ? [[on.flatMap(columnsIn).filter(isLeftColumn), rightColumns]] : [];
  return {
    identity: matchesOne ? first.identity : identity,
    dependencies: [...first.dependencies, ...lasting, ...matched],
    neverNull: first.neverNull,
  };
}

/** Branches that have keys make one together with a column in which each has a literal of its own. */
function ofUnion({ columns, branches }: Union): Facts {
  const neverNull = columns.filter((_, place) =>
    branches.every(({ from, values }) => !mayBeNull(from, [columnOf(values[place]!) ?? ""])),
  );
  const tag = columns.find((_, place) => {
    const literals = branches.map(({ from }) => from.kind === "project" && from.outputs[place]?.value);
    const texts = literals.map((value) => (value ? tagOf(value) : undefined));
    return !texts.includes(undefined) && new Set(texts).size === branches.length;
  });
  const keys = branches.map(({ from, values }) =>
    inferKey(from)?.map((name) => columns[values.findIndex((value) => columnOf(value) === name)]!),
  );
  const identity = tag && !keys.includes(undefined) ? [...new Set([tag, ...(keys.flat() as string[])])] : null;
  return { identity, dependencies: identity ? [[identity, columns]] : [], neverNull };
}

/** Null does not count. */
function isLiteral(value: Node): boolean {
  return "TypeCast" in value ? isLiteral(value.TypeCast.arg!) : "A_Const" in value && !value.A_Const.isnull;
}

/** A literal's text, if no other text means the same value. So not 1.0, which equals 1, nor a cast that may round or cut. */
function tagOf(value: Node): string | undefined {
  const { arg = value, typeName } = "TypeCast" in value ? value.TypeCast : {};
  const isSpeltOneWay = !typeName || (!typeName.typmods && TAG_TYPES.includes(wordsOf(typeName.names).at(-1)!));
  if (!isSpeltOneWay || !("A_Const" in arg)) return undefined;
  // The parser leaves out a value that is zero, false or empty.
  const { ival, boolval, sval } = arg.A_Const;
  if (ival) return String(ival.ival ?? 0);
  if (boolval) return String(Number(boolval.boolval ?? false));
  return sval && (sval.sval ?? "");
}
