import type { Alias, CommonTableExpr, JoinExpr, Node, RangeVar, SelectStmt } from "@pgsql/types";
import { unsupportedSql } from "../errors.ts";
import { columnOf, conjunctsOf, equality, reference } from "../sql/expressions.ts";
import { descendantsOf, parseStatements, rewrite, wordsOf } from "../sql/tree.ts";
import { Grouping, isAggregate } from "./grouping.ts";
import { type From, operandOf, planJoins } from "./joins.ts";
import { columnsOf, filtered, type Input, keyOfScan, type Plan, type Scan } from "./plan.ts";

const MOST_SCANS = 64;

/** A plan, with the names that the SQL has for its columns. */
interface Query {
  readonly plan: Plan;
  readonly labels: readonly string[];
}

/** A table or subquery in FROM. */
interface Range extends Query {
  readonly alias: string;
}

/** WITH queries by name, each with those that it can see itself. */
type Named = ReadonlyMap<string, { readonly query: CommonTableExpr; readonly named: Named }>;

/**
 * Plans a checked query in PostgreSQL's own spelling, as `pg_get_viewdef` gives it: every star is expanded, every
 * literal typed, and GROUP BY has expressions for its numbers and aliases.
 */
export function planQuery(respelt: string, inputs: ReadonlyMap<string, Input>): Plan {
  const { node } = parseStatements(respelt)[0]!;
  return new Planner(inputs).query(selectOf(rewrite(node)), new Map()).plan;
}

function selectOf(node: Node | undefined): SelectStmt {
  return (node as { SelectStmt: SelectStmt }).SelectStmt;
}

function relabelled(labels: readonly string[], names: readonly Node[] | undefined): string[] {
  return [...wordsOf(names), ...labels.slice(names?.length ?? 0)];
}

class Planner {
  private readonly inputs: ReadonlyMap<string, Input>;
  private names = 0;
  private scans = 0;
  private readonly newName = (): string => `c${++this.names}`;

  constructor(inputs: ReadonlyMap<string, Input>) {
    this.inputs = inputs;
  }

  query(select: SelectStmt, outer: Named): Query {
    let named = outer;
    for (const node of select.withClause?.ctes ?? []) {
      const query = (node as { CommonTableExpr: CommonTableExpr }).CommonTableExpr;
      named = new Map([...named, [query.ctename!, { query, named }]]);
    }
    const { plan, labels } = select.larg ? this.union(select, named) : this.select(select, named);
    const isDistinct = select.larg ? !select.all : select.distinctClause !== undefined;
    return { plan: isDistinct ? { kind: "group", from: plan, keys: columnsOf(plan), aggregates: [] } : plan, labels };
  }

  private union({ larg, rarg }: SelectStmt, named: Named): Query {
    const [left, right] = [this.query(larg!, named), this.query(rarg!, named)];
    const branch = (from: Plan): { from: Plan; values: Node[] } => ({ from, values: columnsOf(from).map(reference) });
    const branches = [...(left.plan.kind === "union" ? left.plan.branches : [branch(left.plan)]), branch(right.plan)];
    return { plan: { kind: "union", columns: left.labels.map(this.newName), branches }, labels: left.labels };
  }

  private select(select: SelectStmt, named: Named): Query {
    const parts = select.fromClause!.map((item) => this.from(item, named));
    const ranges = parts.flatMap(([, ranges]) => ranges);
    const resolved = (expression: Node): Node => resolve(expression, ranges);
    const targets = (select.targetList ?? []).flatMap((node) => ("ResTarget" in node ? node.ResTarget : []));
    const labels = targets.map(({ name, val }) => name ?? labelOf(val!));
    let values = targets.map(({ val }) => resolved(val!));
    const keys = (select.groupClause ?? []).map(resolved);
    const having = conjunctsOf(select.havingClause).map(resolved);
    const from = innerJoin(
      parts.map(([from]) => from),
      [],
    );
    let plan = planJoins(from, conjunctsOf(select.whereClause).map(resolved), this.newName);
    if (keys.length + having.length > 0 || [...descendantsOf([values, select.sortClause])].some(isAggregate)) {
      const grouping = new Grouping(keys, dependentOn(keys, ranges), this.newName);
      values = values.map((value) => grouping.over(value));
      const conditions = having.map((condition) => grouping.over(condition));
      plan = filtered(grouping.plan(plan), conditions);
    }
    const outputs = values.map((value) => ({ name: this.newName(), value }));
    return { plan: { kind: "project", from: plan, outputs }, labels };
  }

  /** Of two ranges that USING has joined, the one whose value the common column has comes first. */
  private from(item: Node, named: Named): [From, Range[]] {
    if ("JoinExpr" in item) return this.join(item.JoinExpr, named);
    const { alias, relname, subquery } = Object.values(item)[0] as RangeVar & { alias?: Alias; subquery?: Node };
    const { plan, labels } = subquery ? this.query(selectOf(subquery), named) : this.table(relname!, named);
    const range = { plan, labels: relabelled(labels, alias?.colnames), alias: alias?.aliasname ?? relname! };
    return [operandOf(plan), [range]];
  }

  private table(name: string, named: Named): Query {
    const common = named.get(name);
    if (common) {
      const { plan, labels } = this.query(selectOf(common.query.ctequery), common.named);
      return { plan, labels: relabelled(labels, common.query.aliascolnames) };
    }
    if (++this.scans > MOST_SCANS) {
      throw unsupportedSql(`A view reads tables at most ${MOST_SCANS} times.`, "Split it into views over views.");
    }
    const input = this.inputs.get(name)!;
    const plan: Scan = { kind: "scan", input, names: input.columns.map(this.newName), used: new Set() };
    return { plan, labels: input.columns.map(({ name }) => name) };
  }

  private join({ jointype, larg, rarg, quals, usingClause }: JoinExpr, named: Named): [From, Range[]] {
    const written = [this.from(larg!, named), this.from(rarg!, named)] as const;
    const [[left, leftRanges], [right, rightRanges]] = jointype === "JOIN_RIGHT" ? [written[1], written[0]] : written;
    const ranges = [...leftRanges, ...rightRanges];
    const on = [
      ...conjunctsOf(quals).map((condition) => resolve(condition, ranges)),
      ...wordsOf(usingClause).map((name) =>
        equality(resolve(reference(name), leftRanges), resolve(reference(name), rightRanges)),
      ),
    ];
    return [jointype === "JOIN_INNER" ? innerJoin([left, right], on) : { kind: "left", left, right, on }, ranges];
  }
}

function innerJoin(items: readonly From[], on: readonly Node[]): From {
  if (items.length === 1) return items[0]!;
  return {
    kind: "inner",
    items: items.flatMap((item) => (item.kind === "inner" ? item.items : item)),
    on: [...items.flatMap((item) => (item.kind === "inner" ? item.on : [])), ...on],
  };
}

/** PostgreSQL's own spelling leaves the name out only for a column that keeps it. */
function labelOf(value: Node): string {
  return columnOf(value) ?? "?column?";
}

/** Puts the plan's names in place of the SQL's. */
function resolve(expression: Node, ranges: readonly Range[]): Node {
  return rewrite(expression, (node) => {
    if (!("ColumnRef" in node)) return undefined;
    const words = wordsOf(node.ColumnRef.fields);
    const [label, alias] = [words.at(-1)!, words.at(-2)];
    const range = ranges.find((range) => (alias ?? range.alias) === range.alias && range.labels.includes(label));
    if (!range) {
      const what = label === "" ? `the whole row of ${alias}` : `the system column ${label}`;
      throw unsupportedSql(`A view cannot use ${what}.`, "Name the table's own columns.");
    }
    const { plan, labels } = range;
    const name = (plan.kind === "scan" ? plan.names : columnsOf(plan))[labels.indexOf(label)]!;
    if (plan.kind === "scan") plan.used.add(name);
    return reference(name);
  });
}

function dependentOn(keys: readonly Node[], ranges: readonly Range[]): Set<string> {
  const grouped = new Set(keys.map(columnOf));
  return new Set(
    ranges.flatMap(({ plan }) => {
      const key = plan.kind === "scan" ? keyOfScan(plan) : [];
      return plan.kind === "scan" && key.length > 0 && key.every((name) => grouped.has(name)) ? plan.names : [];
    }),
  );
}
