import { isDeepStrictEqual } from "node:util";
import type { Column, Table } from "@rowtide/core";

/** What the binlog leaves unsaid about a column. */
export type Field = {
  /** The catalog's DATA_TYPE, or `json` for MariaDB's text column with a check. */
  readonly type: string;
  readonly unsigned?: true;
  readonly charset?: string;
  readonly labels?: readonly string[];
  /** A `?` in a label may stand for a character that the catalog cannot print. */
  readonly labelsUncertain?: true;
  /** These three tell whether DDL can change its values. */
  readonly notNull?: true;
  readonly autoIncrement?: true;
  readonly generated?: string;
};

/** Foreign keys, from a table upwards, and what a delete at their top does to its rows. */
export type Route = {
  readonly action: "delete" | "set-null";
  readonly path: readonly (LoggedName & {
    readonly columns: readonly string[];
    readonly parentColumns: readonly string[];
  })[];
};

/** A table whose changes make foreign keys change another table's rows, which the binlog does not show. */
export type CascadeSource = {
  readonly namespace: string;
  readonly name: string;
  readonly onDelete: boolean;
  /** The places of the columns whose change cascades. Null when every update may. */
  readonly onUpdateOf: readonly number[] | null;
  /** The names of all its columns, by which those places are followed through DDL. */
  readonly columns: readonly string[];
  /** How its deletes reach the other table. Null where a mirror cannot do the same, or DDL has left that open. */
  readonly routes: readonly Route[] | null;
};

type LoggedName = { readonly namespace: string; readonly name: string };

/** `Table.fingerprint`. It is stored in checkpoints. */
export type Fingerprint = {
  readonly version: 1;
  /** One for each column. */
  readonly fields: readonly Field[];
  readonly cascades: readonly CascadeSource[];
  /** That of new columns which name none. Null if it is not known. */
  readonly charset: string | null;
  /** Where no binlog is read: when the table was created, or last rebuilt. */
  readonly created?: string;
  /** The name that the table has at this place in the binlog, if not its own. Null while it is dropped. */
  readonly loggedAs?: LoggedName | null;
  /** Its name before the renames that are still to be read. Until then, a table that takes that name replaces it. */
  readonly formerName?: LoggedName;
  /** Set from DDL whose outcome is not known until later DDL whose outcome is. No row can be decoded meanwhile. */
  readonly outdated?: true;
};

export interface Definition {
  readonly column: Column;
  readonly field: Field;
}

export function fingerprintOf(table: Table): Fingerprint {
  return table.fingerprint as Fingerprint;
}

export function withFingerprint(table: Table, change: Partial<Fingerprint>): Table {
  const entries = Object.entries({ ...fingerprintOf(table), ...change });
  return {
    ...table,
    fingerprint: Object.fromEntries(entries.filter(([, value]) => value !== undefined)) as Fingerprint,
  };
}

/** Whether two spellings name one column. */
export function sameName(left: string, right: string): boolean {
  return left.toLowerCase() === right.toLowerCase();
}

export function definitionsOf(table: Table): Definition[] {
  const { fields } = fingerprintOf(table);
  return table.columns.map((column, index) => ({ column, field: fields[index]! }));
}

export function withDefinitions(table: Table, definitions: readonly Definition[]): Table {
  return {
    ...table,
    columns: definitions.map(({ column }) => column),
    fingerprint: { ...fingerprintOf(table), fields: definitions.map(({ field }) => field) },
  };
}

/** Lists rather than objects, since a destination may store a checkpoint's keys in another order. */
function layoutText(table: Table): string {
  const columns = definitionsOf(table).map(({ column, field }) => [
    [column.name, column.sourceType],
    [field.type, field.charset, field.labels],
  ]);
  return JSON.stringify([table.key, columns, fingerprintOf(table).outdated]);
}

export function sameLayout(left: Table, right: Table): boolean {
  return layoutText(left) === layoutText(right);
}

/** Whether the same bytes mean the same under both. DDL and the catalog may spell one type differently. */
export function decodeAlike(left: Table, right: Table): boolean {
  const meaning = (table: Table): unknown => [
    table.key,
    definitionsOf(table).map(({ column, field }) => [
      [column.name, column.type.kind, field.unsigned],
      [field.charset?.replace(/^utf8.*/, "utf8"), field.labels],
    ]),
  ];
  return JSON.stringify(meaning(left)) === JSON.stringify(meaning(right));
}

export function sameCascades(left: Table, right: Table): boolean {
  return isDeepStrictEqual(fingerprintOf(left).cascades, fingerprintOf(right).cascades);
}
