import type { Node } from "@pgsql/types";
import { quoteName } from "@rowtide/core";
import { print, printAll } from "../sql/expressions.ts";

/** A table that a view reads. */
export interface Input {
  /** What the catalog knows it by. */
  readonly id: string;
  /** Quoted. */
  readonly table: string;
  /** `name` is the SQL's, and `storedAs` the table's. */
  readonly columns: readonly { readonly name: string; readonly storedAs: string; readonly type: string }[];
  readonly key: readonly string[];
  readonly keyMayBeNull: boolean;
}

export interface Output {
  readonly name: string;
  readonly value: Node;
}

export interface Scan {
  readonly kind: "scan";
  readonly input: Input;
  /** One for each of the input's columns. */
  readonly names: readonly string[];
  /** Those that the query refers to. */
  readonly used: Set<string>;
}

/** One table or subquery in a join. */
export interface Operand {
  readonly kind: "operand";
  from: Plan;
  /** Expressions that it is joined by, as further columns. */
  readonly computed: Output[];
  /** The lists of columns that its rows are looked up by. */
  readonly lookups: string[][];
}

export interface Join {
  readonly kind: "join";
  readonly left: Join | Operand;
  readonly right: Join | Operand;
  readonly on: Node[];
  readonly isLeft: boolean;
}

export interface Aggregate {
  readonly name: string;
  readonly call: string;
  /** Null for `count(*)`. */
  readonly argument: string | null;
}

export interface Group {
  readonly kind: "group";
  readonly from: Plan;
  readonly keys: readonly string[];
  readonly aggregates: readonly Aggregate[];
}

export interface Union {
  readonly kind: "union";
  readonly columns: readonly string[];
  readonly branches: readonly { readonly from: Plan; readonly values: readonly Node[] }[];
}

/** A query as relational algebra. A column's name needs no quotes, and means the same wherever it occurs. */
export type Plan =
  | Scan
  | Operand
  | Join
  | Group
  | Union
  | { readonly kind: "filter"; readonly from: Plan; readonly where: readonly Node[] }
  | { readonly kind: "project"; readonly from: Plan; readonly outputs: readonly Output[] };

/** Gives a name that the plan does not have yet. */
export type Namer = () => string;

export function filtered(from: Plan, where: readonly Node[]): Plan {
  return where.length > 0 ? { kind: "filter", from, where } : from;
}

export function columnsOf(plan: Plan): string[] {
  switch (plan.kind) {
    case "scan":
      return plan.names.filter((name) => plan.used.has(name));
    case "operand":
      return [...columnsOf(plan.from), ...plan.computed.map(({ name }) => name)];
    case "join":
      return [...columnsOf(plan.left), ...columnsOf(plan.right)];
    case "group":
      return [...plan.keys, ...plan.aggregates.map(({ name }) => name)];
    case "union":
      return [...plan.columns];
    case "filter":
      return columnsOf(plan.from);
    case "project":
      return plan.outputs.map(({ name }) => name);
  }
}

/** Every grouping within a plan. */
export function groupsIn(plan: Plan): Group[] {
  if (plan.kind === "scan") return [];
  if (plan.kind === "join") return [plan.left, plan.right].flatMap(groupsIn);
  if (plan.kind === "union") return plan.branches.flatMap(({ from }) => groupsIn(from));
  return [...groupsIn(plan.from), ...(plan.kind === "group" ? [plan] : [])];
}

export function select(items: readonly string[], from: string): string {
  return `SELECT ${items.join(", ")} FROM (${from}) s`;
}

function selectItems(outputs: readonly Output[]): string[] {
  return outputs.map(({ name, value }) => `${print(value)} AS ${name}`);
}

export function keyOfScan({ input, names }: Scan): string[] {
  return input.key.map((key) => names[input.columns.findIndex(({ name }) => name === key)]!);
}

/** The scan's used columns as its table has them. */
export function storedColumns({ input, names, used }: Scan): Map<string, Input["columns"][number]> {
  return new Map(names.flatMap((name, place) => (used.has(name) ? [[name, input.columns[place]!]] : [])));
}

/**
 * The query for a plan's rows, given the queries for those of the plans directly below it. `carried` are further
 * columns of those, which come first in its own.
 */
export function queryOver(plan: Plan, below: (plan: Plan) => string, carried: readonly string[] = []): string {
  switch (plan.kind) {
    case "scan": {
      const columns = [...storedColumns(plan)].map(([name, { storedAs }]) => `${quoteName(storedAs)} AS ${name}`);
      return `SELECT ${columns.join(", ")} FROM ${plan.input.table}`;
    }
    case "operand":
      return select(["*", ...selectItems(plan.computed)], below(plan.from));
    case "join":
      return `${select(["*"], below(plan.left))} ${plan.isLeft ? "LEFT " : ""}JOIN (${below(plan.right)}) r ON ${printAll(plan.on)}`;
    case "group": {
      const calls = plan.aggregates.map(({ name, call, argument }) => `${call}(${argument ?? "*"}) AS ${name}`);
      return `${select([...plan.keys, ...calls], below(plan.from))} GROUP BY (${plan.keys.join(", ")})`;
    }
    case "union":
      return plan.branches
        .map(({ from, values }) => {
          const outputs = values.map((value, place) => ({ name: plan.columns[place]!, value }));
          return select([...carried, ...selectItems(outputs)], below(from));
        })
        .join(" UNION ALL ");
    case "filter":
      return `${select(["*"], below(plan.from))} WHERE ${printAll(plan.where)}`;
    case "project":
      return select([...carried, ...selectItems(plan.outputs)], below(plan.from));
  }
}

/** The query that computes a plan's rows from the inputs alone. */
export function afresh(plan: Plan): string {
  return queryOver(plan, afresh);
}
