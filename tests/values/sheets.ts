import type { Case, Value } from "./case.ts";

/** Few enough for InnoDB's limit on a row's size. */
const COLUMNS = 24;

/**
 * A source table with one column for each of its cases. Each row holds one value, so rows that are paired by value
 * differ in nothing else. The row `id` has the value `values[id % values.length]`.
 */
export interface Sheet {
  readonly name: string;
  readonly shape: "with a key" | "with no key" | "as a key";
  readonly cases: readonly Case[];
  readonly values: readonly (Value & { column: number })[];
  /** The column that is compared beside the values. A database gets no `id` of a table with no key. */
  readonly label: "id" | "mark";
}

/** What the sources spell differently. */
export interface SourceDialect {
  /** An enum of `old` and `new`, which also keeps a PostgreSQL copy from going in binary. */
  readonly markType: string;
  /** What follows the definition of a table with no key. */
  logWholeRows(table: string): string;
  /** Leaves out rows whose key is equal to an earlier one's. */
  insert(rest: string): string;
  /** Gives each row the columns of the row whose id is `distance` lower. */
  copyDown(table: string, columns: readonly string[], distance: number): string;
}

export function sheetsOf(cases: readonly Case[]): Sheet[] {
  const sheets: Sheet[] = [];
  const add = (shape: Sheet["shape"], cases: readonly Case[], keep = (_: Value) => true) => {
    const values = cases.flatMap((entry, column) => entry.values.filter(keep).map((value) => ({ ...value, column })));
    sheets.push({ name: `t${sheets.length}`, shape, cases, values, label: shape === "with no key" ? "mark" : "id" });
  };
  const inText = ({ stored, textOnly }: Case) => Boolean(stored || textOnly);
  for (const kind of [cases.filter((entry) => !inText(entry)), cases.filter(inText)]) {
    for (let start = 0; start < kind.length; start += COLUMNS) {
      add("with a key", kind.slice(start, start + COLUMNS));
      add("with no key", kind.slice(start, start + COLUMNS));
    }
  }
  const fitsAnIndex = ({ sql, noted }: Value) => !noted && sql.length < 1000 && !/repeat|string_agg/i.test(sql);
  for (const entry of cases.filter(({ key }) => key)) add("as a key", [entry], fitsAnIndex);
  return sheets;
}

/** What is done to a sheet before its copy, and then before each of two syncs that read the log. */
export function scriptOf({ name, shape, cases, values }: Sheet, dialect: SourceDialect): string[][] {
  const count = values.length;
  const columns = cases.map((_, column) => `c${column}`);
  const definitions = cases.map(({ type }, column) => `c${column} ${type}`);
  const fill = (keep = (_: number) => true) =>
    columns.flatMap((columnName, column) => {
      const rows = values.flatMap((value, id) => (value.column === column && keep(id) ? `(${id}, ${value.sql})` : []));
      return rows.length > 0 ? dialect.insert(`${name} (id, ${columnName}) VALUES ${rows}`) : [];
    });
  const repeat = (round: number, list = ["", ...columns].join()) =>
    dialect.insert(`${name} (id${list}) SELECT id + ${round * count} ${list} FROM ${name} WHERE id < ${count}`);
  const inRound = (round: number) => `id >= ${round * count} AND id < ${(round + 1) * count}`;

  if (shape === "with a key") {
    return [
      [`CREATE TABLE ${name} (${definitions}, id int PRIMARY KEY)`, ...fill(), repeat(1, "")],
      [dialect.copyDown(name, columns, count), repeat(2)],
      [`UPDATE ${name} SET id = id + ${3 * count} WHERE ${inRound(0)}`, `DELETE FROM ${name} WHERE ${inRound(2)}`],
    ];
  }
  if (shape === "with no key") {
    const create = `CREATE TABLE ${name} (${definitions}, id int, mark ${dialect.markType} DEFAULT 'old')`;
    // Neighbouring values are the most alike, and get different fates.
    const change = (parity: number) => [
      `DELETE FROM ${name} WHERE ${inRound(0)} AND id % 2 = ${parity}`,
      `UPDATE ${name} SET mark = 'new' WHERE ${inRound(1)} AND (id - ${count}) % 2 <> ${parity}`,
    ];
    return [[create + dialect.logWholeRows(name), ...fill(), repeat(1)], [repeat(2), ...change(0)], change(1)];
  }
  const move = `UPDATE ${name} SET c0 = ${values[0].sql} WHERE id = ${count + 1}`;
  return [
    [`CREATE TABLE ${name} (${definitions} PRIMARY KEY, id int)`, ...fill()],
    [`DELETE FROM ${name} WHERE id % 2 = 0`, `UPDATE ${name} SET id = id + ${count}`],
    [move, `DELETE FROM ${name} WHERE id > ${count + 1}`, ...fill((id) => id % 2 === 0)],
  ];
}
