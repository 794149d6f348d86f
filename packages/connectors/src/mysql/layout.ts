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
};

/** A table whose changes make foreign keys change another table's rows, which the binlog does not show. */
export type CascadeSource = {
  readonly namespace: string;
  readonly name: string;
  readonly onDelete: boolean;
  /** The places of the columns whose change cascades. Null when every update may. */
  readonly onUpdateOf: readonly number[] | null;
};

/** `Table.fingerprint`. It is stored in checkpoints. */
export type Fingerprint = {
  readonly version: 1;
  /** One for each column. */
  readonly fields: readonly Field[];
  readonly cascades: readonly CascadeSource[];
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

function cascadesText(table: Table): string {
  const { cascades } = fingerprintOf(table);
  return JSON.stringify(cascades.map((source) => [source.namespace, source.name, source.onDelete, source.onUpdateOf]));
}

export function sameLayout(left: Table, right: Table): boolean {
  return layoutText(left) === layoutText(right);
}

export function sameCascades(left: Table, right: Table): boolean {
  return cascadesText(left) === cascadesText(right);
}
