import type { FuncCall, Node } from "@pgsql/types";
import { unsupportedSql } from "../errors.ts";
import { columnOf, NULL, parseExpression, reference } from "../sql/expressions.ts";
import { AGGREGATES } from "../sql/functions.ts";
import { rewrite, wordsOf } from "../sql/tree.ts";
import type { Aggregate, Group, Namer, Output, Plan, Union } from "./plan.ts";

export function isAggregate(node: Node): node is { FuncCall: FuncCall } {
  return "FuncCall" in node && AGGREGATES.has(wordsOf(node.FuncCall.funcname).at(-1)!);
}

function when(condition: Node, result: Node): Node {
  return { CaseExpr: { args: [{ CaseWhen: { expr: condition, result } }] } };
}

/** Gathers the keys and aggregates of one SELECT, while its expressions are rewritten to use them. */
export class Grouping {
  private readonly newName: Namer;
  /** Columns that the keys determine, as those of a table whose whole key is among them. */
  private readonly dependent: ReadonlySet<string>;
  /** These three are by the text of their expressions. */
  private readonly keys = new Map<string, Output>();
  private readonly arguments = new Map<string, Output>();
  private readonly aggregates = new Map<string, Aggregate & { readonly isDistinct: boolean }>();

  constructor(keys: readonly Node[], dependent: ReadonlySet<string>, newName: Namer) {
    this.newName = newName;
    this.dependent = dependent;
    for (const key of keys) this.nameIn(this.keys, key);
  }

  /** The same expression over a group's row. */
  over(expression: Node): Node {
    return rewrite(expression, (node) => {
      const column = columnOf(node);
      if (this.keys.has(JSON.stringify(node)) && !("A_Const" in node)) return reference(this.nameIn(this.keys, node));
      if (isAggregate(node)) return reference(this.aggregate(node.FuncCall));
      if (!column) return undefined;
      if (this.dependent.has(column)) return reference(this.nameIn(this.keys, node));
      throw unsupportedSql("An expression is not grouped by as it is selected.", "Compute it in a subquery first.");
    });
  }

  plan(rows: Plan): Plan {
    const outputs = [...this.keys.values(), ...this.arguments.values()];
    const group: Group = {
      kind: "group",
      from: { kind: "project", from: rows, outputs },
      keys: [...this.keys.values()].map(({ name }) => name),
      aggregates: [...this.aggregates.values()],
    };
    return [...this.aggregates.values()].some(({ isDistinct }) => isDistinct) ? this.withDistinctValues(group) : group;
  }

  private nameIn(outputs: Map<string, Output>, value: Node): string {
    const text = JSON.stringify(value);
    if (!outputs.has(text)) outputs.set(text, { name: this.newName(), value });
    return outputs.get(text)!.name;
  }

  private aggregate(node: FuncCall): string {
    const text = JSON.stringify(node);
    if (!this.aggregates.has(text)) {
      const call = wordsOf(node.funcname).at(-1)!;
      const written = node.args?.[0];
      const value = node.agg_filter ? when(node.agg_filter, written ?? parseExpression("1")) : written;
      const argument = value ? this.nameIn(this.arguments, value) : null;
      const isDistinct = node.agg_distinct === true && ["count", "sum", "avg"].includes(call);
      this.aggregates.set(text, { name: this.newName(), call, argument, isDistinct });
    }
    return this.aggregates.get(text)!.name;
  }

  /**
   * Each group gets a further row for each distinct value, and the aggregates with DISTINCT are plain ones of those.
   * Every aggregate has a column of its own, which is null in the rows that are not for it.
   */
  private withDistinctValues({ from, keys }: Group): Group {
    const aggregates = [...this.aggregates.values()];
    const slots = aggregates.map(() => this.newName());
    const keyValues = keys.map(reference);
    const own = aggregates.map(({ argument, isDistinct }) => {
      const value = argument ? reference(argument) : parseExpression("1");
      return isDistinct ? when(parseExpression("false"), value) : value;
    });
    const distinct = new Set(aggregates.flatMap(({ argument, isDistinct }) => (isDistinct ? argument! : [])));
    const branches: Union["branches"] = [...distinct].map((column) => ({
      from: { kind: "group", from, keys: [...keys, column], aggregates: [] },
      values: [
        ...keyValues,
        ...aggregates.map(({ argument, isDistinct }) => (isDistinct && argument === column ? reference(column) : NULL)),
      ],
    }));
    return {
      kind: "group",
      from: {
        kind: "union",
        columns: [...keys, ...slots],
        branches: [{ from, values: [...keyValues, ...own] }, ...branches],
      },
      keys,
      aggregates: aggregates.map(({ name, call }, place) => ({ name, call, argument: slots[place]! })),
    };
  }
}
