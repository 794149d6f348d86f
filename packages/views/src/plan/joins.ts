import type { Node } from "@pgsql/types";
import { columnOf, columnsIn, equality, reference, sidesOfEquality } from "../sql/expressions.ts";
import { wordsOf } from "../sql/tree.ts";
import {
  columnsOf,
  filtered,
  type Join,
  type Namer,
  type Operand,
  type Plan,
  type Scan,
  storedColumns,
} from "./plan.ts";

type Side = Join | Operand;

/** A FROM clause as it is written. Inner joins are one list, in which order means nothing. */
export type From =
  | Operand
  | { readonly kind: "inner"; readonly items: readonly From[]; readonly on: readonly Node[] }
  | { readonly kind: "left"; readonly left: From; readonly right: From; readonly on: readonly Node[] };

export function operandOf(from: Plan): Operand {
  return { kind: "operand", from, computed: [], lookups: [] };
}

/** The scan whose rows these are, but for filters. */
export function scanUnder(plan: Plan): Scan | undefined {
  if (plan.kind === "filter") return scanUnder(plan.from);
  return plan.kind === "scan" ? plan : undefined;
}

/** Joins the items two at a time, with each condition as low as it can go, and notes what each operand is looked up by. */
export function planJoins(from: From, where: readonly Node[], newName: Namer): Plan {
  if (from.kind === "operand") return filtered(from.from, where);
  const [joined, above] = arrange(from, where);
  noteLookups(joined, newName);
  return filtered(joined, above);
}

function covers(sides: readonly Plan[], condition: Node): boolean {
  const columns = new Set(sides.flatMap(columnsOf));
  return columnsIn(condition).every((column) => columns.has(column));
}

function operandsIn(from: From): Operand[] {
  if (from.kind === "operand") return [from];
  return (from.kind === "inner" ? from.items : [from.left, from.right]).flatMap(operandsIn);
}

/** Takes the conditions that these sides can answer out of `pending`. */
function take(pending: Set<Node>, sides: readonly Plan[]): Node[] {
  return [...pending].filter((condition) => covers(sides, condition) && pending.delete(condition));
}

/** Also gives the conditions that must wait until all is joined, since they ask about a left join's missing rows. */
function arrange(from: From, where: readonly Node[]): [Side, Node[]] {
  if (from.kind === "operand") {
    from.from = filtered(from.from, where);
    return [from, []];
  }
  if (from.kind === "left") {
    const [pending, on] = [new Set(where), new Set(from.on)];
    const [left, aboveLeft] = arrange(from.left, take(pending, operandsIn(from.left)));
    const [right, aboveRight] = arrange(from.right, take(on, operandsIn(from.right)));
    return [{ kind: "join", left, right, on: [...on, ...aboveRight], isLeft: true }, [...aboveLeft, ...pending]];
  }
  const pending = new Set([...from.on, ...where]);
  const sides = from.items.map((item) => {
    const [side, above] = arrange(item, take(pending, operandsIn(item)));
    for (const condition of above) pending.add(condition);
    return side;
  });
  let left = sides.shift()!;
  while (sides.length > 0) {
    const links = (side: Side): boolean =>
      [...pending].some((each) => covers([left, side], each) && !covers([left], each) && !covers([side], each));
    const [right] = sides.splice(Math.max(sides.findIndex(links), 0), 1) as [Side];
    left = { kind: "join", left, right, on: take(pending, [left, right]), isLeft: false };
  }
  return [left, [...pending]];
}

/** With each, whether a left join may put nulls in place of its row. */
function operandsOf(side: Side, isOptional = false): [Operand, boolean][] {
  if (side.kind === "operand") return [[side, isOptional]];
  return [...operandsOf(side.left, isOptional), ...operandsOf(side.right, isOptional || side.isLeft)];
}

function noteLookups(side: Side, newName: Namer): void {
  if (side.kind === "operand") return;
  const operands = [...operandsOf(side.left), ...operandsOf(side.right)];
  const lookups = new Map<Operand, Set<string>>();
  const indexed = (written: Node): Node => {
    const [operand, isOptional] = operands.find(([operand]) => covers([operand], written)) ?? [];
    if (!operand) return written;
    const value = withoutRelabelling(written, operand);
    let name = columnOf(value);
    if (!name) {
      // Computed below the left join, it would be null where the query has its value for nulls.
      if (isOptional) return written;
      name = newName();
      operand.computed.push({ name, value });
    }
    lookups.set(operand, (lookups.get(operand) ?? new Set<string>()).add(name));
    return reference(name);
  };
  for (const [place, condition] of side.on.entries()) {
    const sides = sidesOfEquality(condition);
    const links = (a: Node, b: Node): boolean => covers([side.left], a) && covers([side.right], b);
    if (!sides?.every((each) => columnsIn(each).length > 0)) continue;
    if (links(...sides) || links(sides[1], sides[0])) side.on[place] = equality(indexed(sides[0]), indexed(sides[1]));
  }
  for (const [operand, columns] of lookups) operand.lookups.push([...columns]);
  noteLookups(side.left, newName);
  noteLookups(side.right, newName);
}

/** PostgreSQL spells a varchar that is compared as a cast to text, which changes nothing. */
function withoutRelabelling(value: Node, operand: Operand): Node {
  if (!("TypeCast" in value) || wordsOf(value.TypeCast.typeName!.names).join() !== "text") return value;
  const [scan, argument] = [scanUnder(operand.from), value.TypeCast.arg!];
  const type = scan && storedColumns(scan).get(columnOf(argument) ?? "")?.type;
  return type && /^character varying(\(\d+\))?$/.test(type) && !value.TypeCast.typeName!.arrayBounds ? argument : value;
}
