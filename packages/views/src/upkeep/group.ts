import { type Group, select } from "../plan/plan.ts";
import { aggregateOver } from "./aggregates.ts";
import type { Program, Relation } from "./program.ts";
import { Tally } from "./tally.ts";

const NOTHING = "SELECT 0 INTO unused";

function columnFor(columns: Map<string, string>, prefix: string, sql: string): string {
  const name = [...columns].find(([, other]) => other === sql)?.[0] ?? `${prefix}${columns.size}`;
  columns.set(name, sql);
  return name;
}

/** `from` holds its changes in a variable, and `types` are those of its columns. */
export function keepGroups(
  program: Program,
  plan: Group,
  from: Relation,
  types: ReadonlyMap<string, string>,
): Relation {
  const { keys, aggregates } = plan;
  const [totals, lookups] = [new Map<string, string>(), new Map<string, string>()];
  const valueTallies = new Map<string, Tally>();

  /** Counts each group's rows by value, so that an index finds the next lowest when the lowest has gone. */
  function tallyValues(value: string): Tally {
    const values = (rows: string, carried: readonly string[]): string =>
      `${select([...carried, ...keys, `${value} AS value`], rows)} WHERE num_nonnulls(${value}) = 1`;
    const tally = new Tally(program, values(from.rows, []), keys, {
      ordered: "value",
      totals: new Map(),
      lookups: new Map(),
    });
    program.keep(tally.table, from, (changes) => `${tally.taking(values(changes, ["w"]))} ${NOTHING}`);
    valueTallies.set(value, tally);
    return tally;
  }

  const measures = {
    total: (weighted: string): string => columnFor(totals, "total", weighted),
    extreme(value: string, order: string): string {
      const { table, matches } = valueTallies.get(value) ?? tallyValues(value);
      return columnFor(
        lookups,
        "extreme",
        `SELECT value FROM ${table} t WHERE ${matches} ORDER BY value ${order} LIMIT 1`,
      );
    },
  };
  const results = aggregates.map(
    (each) => `${aggregateOver(measures, each, types.get(each.argument!)!)} AS ${each.name}`,
  );
  const tally = new Tally(program, from.rows, keys, { totals, lookups });
  program.fill(tally.table, from, (changes) => `${tally.taking(changes)} ${NOTHING}`);
  const state = program.computed(
    { columns: tally.columns, rows: `TABLE ${tally.table}` },
    from.sources,
    (into) => `${tally.taking(from.changes)} ${into(tally.changes)}`,
  );
  return {
    columns: [...keys, ...aggregates.map(({ name }) => name)],
    rows: select([...keys, ...results], state.rows),
    changes: select(["w", ...keys, ...results], state.changes),
    sources: state.sources,
  };
}
