import type { Column, Table } from "@rowtide/core";
import { type ColumnPrint, fingerprintOf } from "./layout.ts";
import { type TypeCatalog, type TypeReference, toColumn } from "./types.ts";

/** A column as a Relation message describes it. */
export interface LoggedColumn {
  readonly name: string;
  readonly type: TypeReference;
  /** Whether old rows carry it. */
  readonly identifying: boolean;
}

export interface LoggedLayout {
  readonly table: Table;
  /** False where the catalog does not show what each column was, or what the rows before it held. */
  readonly certain: boolean;
}

interface Known {
  readonly column: Column;
  readonly print: ColumnPrint;
}

/** A column that the table may have had at some time between the two layouts. */
interface Candidate {
  readonly number: number;
  readonly before?: Known;
  readonly after?: Known;
}

function knownColumns(table: Table | undefined): Known[] {
  return table ? fingerprintOf(table).columns.map((print, index) => ({ column: table.columns[index]!, print })) : [];
}

/** Whether the layouts tell all the types, so that `loggedLayout` needs no catalog of them. */
export function knowsTypes(logged: readonly LoggedColumn[], layouts: readonly (Table | undefined)[]): boolean {
  const known = new Set(layouts.flatMap(knownColumns).map(({ print }) => String(print.type)));
  return logged.every(({ type }) => known.has(String(type)));
}

/**
 * The layout that a Relation message stands for, somewhere between `previous` and `present`. The message has no column
 * numbers, but it lists a table's columns in their order, which never changes. A partition has an order of its own.
 */
export function loggedLayout(
  logged: readonly LoggedColumn[],
  { previous, present, inOrder }: { previous: Table; present: Table | undefined; inOrder: boolean },
  types?: TypeCatalog,
): LoggedLayout {
  const [before, after] = [knownColumns(previous), knownColumns(present)];
  const loggedNames = new Set(logged.map(({ name }) => name));
  // The log need not name a generated column.
  const isHidden = ({ print }: Known): boolean => print.generated && !loggedNames.has(print.name);
  const all = candidatesBetween(before, after, previous, present);
  const candidates = all.filter((each) => {
    const known = [each.before ?? [], each.after ?? []].flat();
    return !known.some(isHidden) || known.some(({ print }) => loggedNames.has(print.name));
  });
  const aligned = inOrder && present ? alignByOrder(logged, candidates) : null;
  const { matches, certain } = aligned ?? alignByName(logged, all, !inOrder || !present);

  const entries = logged.map(({ name, type }, index): Known & { readonly exact: boolean } => {
    const { number = 0, before: earlier, after: later } = matches[index] ?? {};
    const hasType = (known: Known | undefined): boolean => String(known?.print.type) === String(type);
    const own = [earlier, later].filter(hasType);
    const model = own.find((known) => known!.print.name === name) ?? own[0];
    if (model) return { column: { ...model.column, name }, print: { ...model.print, name }, exact: true };
    const alike = [...before, ...after].find(hasType);
    const column = alike ? { ...alike.column, name } : toColumn(name, types!(type), 1);
    return {
      column,
      print: { name, number, type, changedBy: "", generated: false, defaulted: false, labels: null },
      exact: false,
    };
  });
  const isExact = certain && entries.every(({ exact }) => exact);
  const signature = (known: readonly Known[]): string =>
    JSON.stringify(known.map(({ print }) => JSON.stringify([print.number, print.name, print.type])).sort());
  const same = [previous, present].find(
    (table) => table && signature(knownColumns(table).filter((known) => !isHidden(known))) === signature(entries),
  );
  if (same) return { table: same, certain: isExact || (certain && same === previous) };

  const numbers = new Set(entries.map(({ print }) => print.number));
  const columns = [...entries, ...before.filter((known) => isHidden(known) && !numbers.has(known.print.number))];
  const key = previous.key.map((name) => {
    const { number } = before.find(({ print }) => print.name === name)!.print;
    return columns.find(({ print }) => print.number === number)?.print.name;
  });
  const print = fingerprintOf(previous);
  const fingerprint = {
    ...print,
    columns: columns.map(({ print }) => print),
    lastNumber: Math.max(print.lastNumber, ...numbers),
  };
  const table = {
    ...previous,
    columns: columns.map(({ column }) => column),
    key: key.every((name) => name !== undefined) ? key : [],
    fingerprint,
  };
  return { table, certain: isExact };
}

function candidatesBetween(
  before: readonly Known[],
  after: readonly Known[],
  previous: Table,
  present: Table | undefined,
): Candidate[] {
  const [earlier, later] = [before, after].map((known) => new Map(known.map((each) => [each.print.number, each])));
  const [first, last] = [fingerprintOf(previous).lastNumber + 1, fingerprintOf(present ?? previous).lastNumber];
  const added = Array.from({ length: Math.max(last - first + 1, 0) }, (_, index) => first + index);
  const numbers = [...new Set([...earlier!.keys(), ...later!.keys(), ...added])].filter((number) => number > 0);
  return numbers
    .sort((a, b) => a - b)
    .map((number) => ({ number, before: earlier!.get(number), after: later!.get(number) }));
}

interface Alignment {
  readonly matches: readonly (Candidate | undefined)[];
  readonly certain: boolean;
}

/** One way to pair the first logged columns with candidates. */
interface Way {
  readonly last?: { readonly match: Candidate; readonly earlier: Way };
  readonly likeness: number;
  readonly isOnlyWay: boolean;
}

function likeness({ before, after }: Candidate, { name, type }: LoggedColumn): number {
  const known = [before?.print ?? [], after?.print ?? []].flat();
  const sameName = known.some((print) => print.name === name);
  const sameType = known.some((print) => String(print.type) === String(type));
  // Where nothing else decides, a value goes to the column that has its name now.
  return 8 * Number(sameName) + 2 * Number(sameType) + Number(after?.print.name === name);
}

/**
 * A column that the table still has was there ever since it was added, while a dropped one may or may not have been.
 * If that leaves several ways to pair them, names and types choose the likeliest.
 */
function alignByOrder(logged: readonly LoggedColumn[], candidates: readonly Candidate[]): Alignment | null {
  /** By the number of logged columns that are paired. */
  let ways = new Map<number, Way>([[0, { likeness: 0, isOnlyWay: true }]]);
  for (const candidate of candidates) {
    const next = new Map<number, Way>();
    const offer = (paired: number, way: Way): void => {
      const rival = next.get(paired);
      next.set(paired, rival ? { ...(rival.likeness >= way.likeness ? rival : way), isOnlyWay: false } : way);
    };
    for (const [paired, way] of ways) {
      const column = logged[paired];
      const isYetToCome = !column && !candidate.before;
      if (!candidate.after || isYetToCome) offer(paired, way);
      if (!column) continue;
      const last = { match: candidate, earlier: way };
      offer(paired + 1, { ...way, last, likeness: way.likeness + likeness(candidate, column) });
    }
    ways = next;
  }
  const best = ways.get(logged.length);
  if (!best) return null;
  const matches: Candidate[] = [];
  for (let { last } = best; last; last = last.earlier.last) matches.push(last.match);
  return { matches: matches.reverse(), certain: best.isOnlyWay };
}

function alignByName(
  logged: readonly LoggedColumn[],
  candidates: readonly Candidate[],
  isExpected: boolean,
): Alignment {
  const byName = new Map<string, Candidate>();
  for (const each of candidates) if (each.after) byName.set(each.after.print.name, each);
  const contested = candidates.some((each) => each.before && (byName.get(each.before.print.name) ?? each) !== each);
  for (const each of candidates) if (each.before) byName.set(each.before.print.name, each);
  const taken = new Set<Candidate | undefined>();
  const matches = logged.map(({ name }) => {
    const match = taken.has(byName.get(name)) ? undefined : byName.get(name);
    taken.add(match);
    return match;
  });
  return { matches, certain: isExpected && !contested };
}
