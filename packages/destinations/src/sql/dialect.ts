import {
  type Column,
  type ColumnType,
  quoteText,
  type Reshaping,
  type TableName,
  type Target,
  type TargetColumn,
} from "@rowtide/core";
import type { ValueLimit } from "../values/limits.ts";
import { TransactionalTables } from "./tables.ts";

/** A quoted column, and the expression that it gets. */
export type Assignment = readonly [column: string, value: string];

/** An expression, and the column whose type it has. */
export interface Typed {
  readonly sql: string;
  readonly column: Column;
}

/** How a database makes and alters tables. What a method returns is run in the rows' transaction. */
export interface Tables {
  /** The quoted name under which statements find the table at this point of the transaction. */
  name(table: TableName): string;
  /** The same for one of its columns. Those that Rowtide fills always have their own names. */
  column(table: TableName, name: string): string;
  createStaging(staging: Target): string[];
  createTemporary(name: string, columns: readonly Column[]): string;
  drop(table: TableName): string[];
  /** Makes a staging table the target, which is new. */
  rename(staging: TableName, target: Target, time: string): string[];
  /** Renames columns, and sets aside the values of those that give way to another. */
  reshape(reshaping: Reshaping): string[];
  /** Adds and retypes columns. A retyped column keeps its values unless the rows are about to be replaced. */
  alterColumns(target: Target, previous: Target, keepValues: boolean): string[];
  addKey(target: Target): string[];
  dropKey(target: Target): string[];
  addIndex(target: Target, columns: readonly string[]): string[];
}

/** What a database can hold. */
export interface Storage {
  typeOf(column: Column): string;
  limitsOf(column: TargetColumn): ValueLimit[];
  /**
   * An expression for the `_airbyte_meta` with these notes but those for `NO_EARLIER_ROW`, and with the `earlier` ones
   * on a list of `fields`. Either may be null, and so is the result if no note is left.
   */
  joinNotes(notes: string, earlier: string, fields: string): string;
  /** The condition that two values of one type are equal or both null, in a form that a join can look up or hash. */
  notDistinct(left: string, right: string, type: ColumnType): string;
  /** The type of `_airbyte_meta`. */
  readonly metaType: string;
  /** The hidden column that tells equal rows apart, or an expression that starts with it, since an alias is put in front. */
  readonly rowId: string;
  readonly temporarySchema: string;
  /** How a row takes the place of one with its key. With `delete-insert`, tables have no indexes. */
  readonly writesBy: "upsert" | "update-insert" | "delete-insert";
}

/** Where the databases differ. */
export interface Dialect extends Storage {
  readonly tables: Tables;
  /** For whole numbers, texts, UUIDs and instants. */
  literal(value: string, column: Column): string;
  /** Removes the rows `t` of `table` for which `rows`, as `s`, has one that meets the condition. */
  deleteMatching(table: string, rows: string, condition: string): string;
  /** Updates the rows of `table` that meet the condition together with the FROM items `others`. */
  updateMatching(
    table: string,
    alias: string,
    values: readonly Assignment[],
    others: string,
    condition: string,
  ): string;
  /** The condition that the columns hold one of these rows of literals. */
  among(columns: string, rows: readonly string[]): string;
  /** Two values whose types may differ, as expressions that are equal where they print alike. */
  asTexts(left: Typed, right: Typed): readonly [string, string];
  /** One value, never null, that is equal where all of these are. Not every type has an equality of its own. */
  content(values: readonly Typed[]): string;
  /** The list by which a window is partitioned into keys. */
  partition(key: readonly Typed[]): string;
  /** The latest time so far in a window. After its first row, the times of each batch are in order. */
  latestSoFar(time: string, window: string): string;
  /** Set where one statement cannot read a temporary table twice. */
  duplicate?(table: string, copy: string): { readonly make: string; readonly drop: string };
}

export function assignments(values: readonly Assignment[], alias = ""): string {
  return values.map(([column, value]) => `${alias}${column} = ${value}`).join(", ");
}

/** The SQL that PostgreSQL and DuckDB share. */
export function standardDialect(storage: Storage): Dialect {
  return {
    ...storage,
    tables: new TransactionalTables(storage),
    literal: (value, column) => `${quoteText(value)}::${storage.typeOf(column)}`,
    deleteMatching: (table, rows, condition) => `DELETE FROM ${table} t USING ${rows} s WHERE ${condition}`,
    updateMatching: (table, alias, values, others, condition) =>
      `UPDATE ${table} ${alias} SET ${assignments(values)} FROM ${others} WHERE ${condition}`,
    among: (columns, rows) => `(${columns}) IN (SELECT * FROM (VALUES ${rows.join(", ")}) AS listed)`,
    asTexts: (left, right) => [`${left.sql}::text`, `${right.sql}::text`],
    content(values) {
      // The cast drops trailing spaces, which only a character type of no fixed length can differ in.
      const texts = values.flatMap(({ sql, column }) =>
        storage.typeOf(column) === "bpchar" ? [`${sql}::text`, `octet_length(${sql})::text`] : `${sql}::text`,
      );
      return `ARRAY[${texts.join(", ")}]`;
    },
    partition: (key) => key.map(({ sql }) => sql).join(", "),
    latestSoFar: (time, window) => `max(${time}) OVER (${window} ROWS UNBOUNDED PRECEDING)`,
  };
}
