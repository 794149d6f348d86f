import type { TestDatabase } from "@rowtide/testkit";
import { printed } from "./landed.ts";
import type { Sheet, SourceDialect } from "./sheets.ts";

const dialect: SourceDialect = {
  markType: "mark",
  logWholeRows: (table) => `; ALTER TABLE ${table} REPLICA IDENTITY FULL`,
  insert: (rest) => `INSERT INTO ${rest} ON CONFLICT DO NOTHING`,
  copyDown: (table, columns, distance) =>
    `UPDATE ${table} t SET ${columns.map((name) => `${name} = s.${name}`)} FROM ${table} s WHERE t.id = s.id + ${distance}`,
};

/** Cuts an array's elements into its dimensions, which are given as in `[1:2][1:3]`. */
function nest(items: unknown[], bounds: string): unknown[] {
  const lengths = [...bounds.matchAll(/(-?\d+):(-?\d+)/g)].map(([, low, high]) => high - low + 1);
  return lengths
    .slice(1)
    .reduceRight(
      (flat, length) =>
        Array.from({ length: flat.length / length }, (_, n) => flat.slice(n * length, (n + 1) * length)),
      items,
    );
}

/** The part of a trial that is PostgreSQL's. The database's session must be set to `PRINTING`. */
export function postgresSource(database: TestDatabase) {
  async function select({ name, cases, label }: Sheet) {
    const cells = cases.map(({ dimensions }, column) => {
      const items = `array_dims(c${column}), ARRAY(SELECT ${printed("e")} FROM (SELECT unnest(c${column}) AS e) items)`;
      return `json_build_array(${printed(`c${column}`)}${dimensions ? `, ${items}` : ""})`;
    });
    const rows = await database.query(`SELECT id, ${label}, json_build_array(${cells}) AS cells FROM ${name}`);
    const toCell = ([text, bounds, items]) => (text === null ? null : { text, items: nest(items, bounds ?? "") });
    return rows.map((row) => ({ ...row, cells: row.cells.map(toCell) }));
  }
  return { type: "postgres", database, dialect, select };
}
