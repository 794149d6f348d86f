import { quoteName } from "@rowtide/core";
import type { ViewShape } from "../definition.ts";
import { scanUnder } from "../plan/joins.ts";
import {
  afresh,
  columnsOf,
  keyOfScan,
  type Operand,
  type Plan,
  queryOver,
  type Scan,
  select,
  storedColumns,
} from "../plan/plan.ts";
import { keepGroups } from "./group.ts";
import { changesOfJoin } from "./join.ts";
import { asChanges, Program, type Relation } from "./program.ts";
import { applyByKey, applyToBag, digestOf, fitsIndex, net } from "./rows.ts";

/** Gives the names and types of a query's columns. */
export type Describer = (query: string) => Promise<ViewShape["columns"]>;

/** Writes the program that keeps the table `result` equal to a plan's rows. Its own tables go into `schema`. */
export async function compile(
  plan: Plan,
  { columns, key, keyMayBeNull }: ViewShape,
  { schema, result }: { readonly schema: string; readonly result: string },
  describe: Describer,
): Promise<Program> {
  const program = new Program(schema);
  const top = await new Compiler(program, describe).relation(plan);
  const store = { table: result, columns: top.columns, storedAs: columns.map(({ name }) => quoteName(name)) };
  const places = key.map((name) => columns.findIndex((column) => column.name === name));
  const typed = top.columns.map((name, place) => `${name}::${columns[place]!.type} AS ${name}`);
  const apply = (changes: string): string =>
    key.length > 0 ? applyByKey(store, places, keyMayBeNull, changes) : applyToBag(store, changes);
  program.step(top.sources, apply(select(["w", ...typed], top.changes)));
  // The result outlasts a build, which writes only the difference.
  const stored = `SELECT ${store.storedAs.join(", ")} FROM ${result}`;
  program.build(apply(`${asChanges(select(typed, top.rows))} UNION ALL ${asChanges(stored, -1)}`));
  return program;
}

class Compiler {
  private readonly program: Program;
  private readonly describe: Describer;
  private readonly done = new Map<Plan, Relation>();

  constructor(program: Program, describe: Describer) {
    this.program = program;
    this.describe = describe;
  }

  async relation(plan: Plan): Promise<Relation> {
    if (!this.done.has(plan)) this.done.set(plan, await this.compile(plan));
    return this.done.get(plan)!;
  }

  private async held(plan: Plan): Promise<Relation> {
    this.done.set(plan, this.program.held(await this.relation(plan)));
    return this.done.get(plan)!;
  }

  private async compile(plan: Plan): Promise<Relation> {
    switch (plan.kind) {
      case "scan":
        return this.scan(plan);
      case "operand":
        return this.operand(plan, await this.linear(plan, [plan.from]));
      case "filter":
      case "project":
        return this.linear(plan, [plan.from]);
      case "union":
        return this.linear(
          plan,
          plan.branches.map(({ from }) => from),
        );
      case "join": {
        const [left, right] = [await this.held(plan.left), await this.held(plan.right)];
        const changes = changesOfJoin(plan, left, right);
        return { ...this.over(plan), changes, sources: [...left.sources, ...right.sources] };
      }
      case "group": {
        const types = (await this.describe(afresh(plan.from))).map(({ name, type }) => [name, type] as const);
        return keepGroups(this.program, plan, await this.held(plan.from), new Map(types));
      }
    }
  }

  private over(plan: Plan): Pick<Relation, "columns" | "rows"> {
    return { columns: columnsOf(plan), rows: queryOver(plan, (below) => this.done.get(below)!.rows) };
  }

  /** For a plan that takes each row alone, and so does to changes just what it does to rows. */
  private async linear(plan: Plan, below: readonly Plan[]): Promise<Relation> {
    const sources: string[] = [];
    for (const each of below) sources.push(...(await this.relation(each)).sources);
    if (plan.kind === "operand" && plan.computed.length === 0) return this.done.get(plan.from)!;
    return { ...this.over(plan), changes: queryOver(plan, (each) => this.done.get(each)!.changes, ["w"]), sources };
  }

  private scan(plan: Scan): Relation {
    const { columns, rows } = this.over(plan);
    const log = this.program.table("log", asChanges(rows));
    const stored = [...storedColumns(plan).values()].map(({ storedAs }) => storedAs);
    this.program.captures.push({ input: plan.input, log, columns: stored });
    // A change to other columns ends here.
    return this.program.computed({ columns, rows }, [], (into) => into(net(`TABLE ${log}`, columns)));
  }

  /**
   * Sees to it that an index serves each of its lookups: on the input's table, or else on a copy of its rows. On the
   * table, a value that is too long or an expression that fails would stop that input for all views.
   */
  private operand({ from, lookups }: Operand, relation: Relation): Relation {
    if (lookups.length === 0) return relation;
    const scan = scanUnder(from);
    if (scan) {
      const [stored, key] = [storedColumns(scan), scan.input.keyMayBeNull ? [] : keyOfScan(scan)];
      const keyServes = (lookup: readonly string[]): boolean =>
        key.length > 0 && key.slice(0, lookup.length).every((column) => lookup.includes(column));
      const wanted = lookups.filter((lookup) => !keyServes(lookup));
      if (wanted.flat().every((column) => fitsIndex(stored.get(column)?.type ?? ""))) {
        for (const lookup of wanted) {
          const columns = lookup.map((column) => stored.get(column)!.storedAs);
          this.program.inputIndexes.push({ input: scan.input, columns });
        }
        return relation;
      }
    }
    const { columns } = relation;
    const [held, table] = [this.program.held(relation), this.program.table("state", relation.rows)];
    for (const indexed of [digestOf(columns), ...new Set(lookups.map((lookup) => lookup.join(", ")))]) {
      this.program.definitions.push(`CREATE INDEX ON ${table} (${indexed})`);
    }
    this.program.keep(table, held, (changes) => applyToBag({ table, columns, storedAs: columns }, changes));
    return { ...held, rows: `TABLE ${table}` };
  }
}
