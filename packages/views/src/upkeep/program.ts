import { type Input, select } from "../plan/plan.ts";

/** A step that would hold more rows than this at once gives way to a build, which spills to disk. */
const MOST_STEP_ROWS = 1_000_000;

/**
 * A plan's rows. Its changes are rows with a weight `w` in front: how many times each was added or, if negative, removed.
 * They may cancel each other out.
 */
export interface Relation {
  readonly columns: readonly string[];
  /** A query for the rows as they are once this step has got here. */
  readonly rows: string;
  /** A query for the changes of this step. */
  readonly changes: string;
  /** The step's variables that those come from. If all are empty, there are none. */
  readonly sources: readonly string[];
  /** Set if the changes are just those in one variable. */
  readonly variable?: string;
}

/** Where a trigger puts an input's changes. */
export interface Capture {
  readonly input: Input;
  readonly log: string;
  /** The input's columns that follow `w` in the log. */
  readonly columns: readonly string[];
}

export interface InputIndex {
  readonly input: Input;
  readonly columns: readonly string[];
}

export function asChanges(rows: string, weight = 1): string {
  return select([`${weight} AS w`, "*"], rows);
}

export function isChanged({ sources }: Pick<Relation, "sources">): string {
  return sources.map((variable) => `cardinality(${variable}) > 0`).join(" OR ");
}

/**
 * The tables that keep one view current, and its two functions: `build` computes it from all of its inputs' rows, and
 * `step` from their changes. Changes are held in arrays, whose exact length the planner sees, and which need no vacuum.
 */
export class Program {
  readonly definitions: string[] = [];
  readonly captures: Capture[] = [];
  readonly inputIndexes: InputIndex[] = [];
  private readonly schema: string;
  private readonly variables = new Map<string, string>();
  private readonly building: string[] = [];
  private readonly stepping: string[] = [];
  private names = 0;

  constructor(schema: string) {
    this.schema = schema;
  }

  /** Defines an empty table with the columns of a query. */
  table(purpose: "state" | "log" | "row", query: string): string {
    const name = `${this.schema}.${purpose}_${++this.names}`;
    // A log is empty after nearly every commit, and a vacuum would only be in the way of its TRUNCATE.
    const [kind, options] = purpose === "log" ? ["UNLOGGED", "WITH (autovacuum_enabled = false)"] : ["", ""];
    this.definitions.push(`CREATE ${kind} TABLE ${name} ${options} AS ${query} WITH NO DATA`);
    if (purpose !== "row") this.building.unshift(`DELETE FROM ${name}`);
    return name;
  }

  /** Has the step compute the changes once, where they are needed several times. */
  held(relation: Relation): Relation {
    if (relation.variable) return relation;
    return this.computed(relation, relation.sources, (into) => into(relation.changes));
  }

  /** Has the step run a statement that ends with `into(a query for the changes of these rows)`. */
  computed(
    { columns, rows }: Pick<Relation, "columns" | "rows">,
    sources: readonly string[],
    statement: (into: (changes: string) => string) => string,
  ): Relation {
    const type = this.table("row", asChanges(rows));
    const variable = `d${this.names}`;
    this.variables.set(variable, type);
    const into = (changes: string): string =>
      `SELECT ARRAY(${select([`ROW(s.*)::${type}`], changes)} LIMIT ${MOST_STEP_ROWS}) INTO ${variable}`;
    const bound = `IF cardinality(${variable}) = ${MOST_STEP_ROWS} THEN RAISE program_limit_exceeded; END IF`;
    this.step(sources, `${statement(into)};\n${bound}`);
    return { columns, rows, changes: `SELECT * FROM unnest(${variable})`, sources: [variable], variable };
  }

  step(sources: readonly string[], statement: string): void {
    this.stepping.push(sources.length > 0 ? `IF ${isChanged({ sources })} THEN\n${statement};\nEND IF` : statement);
  }

  build(statement: string): void {
    this.building.push(statement);
  }

  /** Has the build fill a table, with a statement that takes all rows as added ones. */
  fill(table: string, { rows }: Relation, statement: (changes: string) => string): void {
    this.build(`${statement(asChanges(rows))};\nANALYZE ${table}`);
  }

  /** The same, and has the step run the statement on the changes. */
  keep(table: string, relation: Relation, statement: (changes: string) => string): void {
    this.fill(table, relation, statement);
    this.step(relation.sources, statement(relation.changes));
  }

  /** The bodies of the functions, in PL/pgSQL. A statement that has nothing else to select does so into `unused`. */
  get functions(): Readonly<Record<"build" | "step", string>> {
    // An input's or the result's column may be named as a variable is, such as `found` or `d7`.
    const body = (variables: readonly string[], statements: readonly string[]): string =>
      `#variable_conflict use_column\nDECLARE unused bigint; ${variables.join(" ")}\nBEGIN\n${statements.join(";\n")};\nEND`;
    const arrays = [...this.variables].map(([name, type]) => `${name} ${type}[] := '{}';`);
    return { build: body([], this.building), step: body(arrays, this.stepping) };
  }
}
