import { select } from "../plan/plan.ts";
import { asChanges, type Program } from "./program.ts";
import { hashOf, sameValues, within } from "./rows.ts";

interface Parts {
  /** A further column to group by, which is never null, and in whose order the rows of a key can be read. */
  readonly ordered?: string;
  /** By column: what it is the sum of. */
  readonly totals: ReadonlyMap<string, string>;
  /** By column: the query that gives it, for the keys of the row `s`. */
  readonly lookups: ReadonlyMap<string, string>;
}

/** A table with a row for each value of some columns, which counts the rows that have it, in `n`. */
export class Tally {
  readonly table: string;
  readonly columns: readonly string[];
  private readonly keys: readonly string[];
  private readonly parts: Parts;

  constructor(program: Program, rows: string, keys: readonly string[], parts: Parts) {
    const { ordered, totals, lookups } = parts;
    this.keys = keys;
    this.parts = parts;
    this.columns = [...this.grouped, "n", ...totals.keys(), ...lookups.keys()];
    const looked = [...lookups].map(([name, query]) => `(${query}) AS ${name}`);
    this.table = program.table("state", select(["*", ...looked], this.summed(asChanges(rows))));
    const indexed = [...(keys.length > 0 ? [hashOf(keys)] : []), ...(ordered ? [ordered] : [])];
    if (indexed.length > 0) program.definitions.push(`CREATE INDEX ON ${this.table} (${indexed.join(", ")})`);
  }

  /** The condition that its row `t` is for the keys of the row `s`. */
  get matches(): string {
    return sameValues(within("t", this.keys), within("s", this.keys));
  }

  /** The WITH clause that takes changes in. After it, `moved` has each row that they touch, as it was and as it is. */
  taking(changes: string): string {
    const { ordered, totals, lookups } = this.parts;
    const values = [
      ...this.grouped.map((key) => `coalesce(t.${key}, s.${key}) AS ${key}`),
      ...["n", ...totals.keys()].map((name) => `coalesce(t.${name} + s.${name}, t.${name}, s.${name}) AS ${name}`),
      ...[...lookups].map(([name, query]) => `(${query}) AS ${name}`),
    ];
    const measured = this.columns.slice(this.grouped.length).map((name) => `${name} = s.${name}`);
    return `WITH moved AS MATERIALIZED (
        ${select(["t.ctid AS place", "t AS was", ...values], this.summed(changes))}
        LEFT JOIN ${this.table} t ON ${this.matches}${ordered ? ` AND t.${ordered} = s.${ordered}` : ""}),
      removed AS (DELETE FROM ${this.table} WHERE ctid = ANY (ARRAY(SELECT place FROM moved WHERE NOT ${this.stays}))),
      updated AS (UPDATE ${this.table} t SET ${measured.join(", ")} FROM moved s
        WHERE t.ctid = s.place AND s.${this.stays}),
      inserted AS (INSERT INTO ${this.table} SELECT ${this.columns.join(", ")} FROM moved WHERE place IS NULL AND ${this.stays})`;
  }

  /** A query for its own changes, to follow `taking`. */
  get changes(): string {
    return `SELECT -1 AS w, (was).* FROM moved WHERE place IS NOT NULL
      UNION ALL SELECT 1, ${this.columns.join(", ")} FROM moved WHERE ${this.stays}`;
  }

  private get grouped(): string[] {
    return [...this.keys, ...(this.parts.ordered ? [this.parts.ordered] : [])];
  }

  /** With nothing to group by, there is one row even for none. */
  private get stays(): string {
    return this.grouped.length > 0 ? "n > 0" : "n >= 0";
  }

  private summed(changes: string): string {
    const sums = [...this.parts.totals].map(([name, weighted]) => `sum(${weighted}) AS ${name}`);
    return `${select([...this.grouped, "coalesce(sum(w), 0) AS n", ...sums], changes)} GROUP BY (${this.grouped.join(", ")})`;
  }
}
