import { randomBytes } from "node:crypto";
import {
  type Column,
  INTERNAL_PREFIX,
  quoteName,
  quoteTable,
  type Reshaping,
  shortHash,
  storedColumns,
  type TableName,
  type Target,
  tableId,
} from "@rowtide/core";
import type { Tables } from "../sql/dialect.ts";
import { canBePrimaryKey, lookupColumns, tableDefinition, tableOptions } from "./definitions.ts";
import { isNumber, typeOf } from "./types.ts";

/** How the name of a table or column starts that is not yet committed. */
export const INTERIM = `${INTERNAL_PREFIX}new_`;

export function interimTablePrefix(connectionId: string): string {
  return `${INTERIM}${shortHash(connectionId)}_`;
}

export function uniqueName(prefix: string): string {
  return prefix + randomBytes(8).toString("hex");
}

/** What a transaction needs of a table, and makes of it. Columns go by the names that they have until the commit. */
export interface Alteration {
  readonly table: TableName;
  /** Where the table is until the commit. */
  readonly stored: TableName;
  /** For each column that gets another name after the commit: its present name by that one. */
  readonly names: Map<string, string>;
  /** Columns that it must have, of these types or wider ones. */
  readonly needed: { readonly name: string; readonly type: string; readonly after?: string }[];
  /** Columns that go after the commit, since one of another type has taken their place. */
  readonly replaced: string[];
  /** The keys that its rows have during the transaction. Null for one that cannot be a primary key. */
  readonly keys: (readonly string[] | null)[];
  readonly indexes: (readonly string[])[];
}

export interface Alterations {
  readonly altered: readonly Alteration[];
  readonly dropped: readonly TableName[];
}

/** Whether the wider of two types prints every value of both as its own type does. */
function differInSizeAlone(a: Column, b: Column): boolean {
  const scale = ({ type }: Column): number | undefined => (type.kind === "decimal" ? (type.scale ?? 0) : undefined);
  return a.type.kind === b.type.kind && isNumber(a) && isNumber(b) && scale(a) === scale(b);
}

/**
 * MySQL commits at each DDL statement, so none can be part of a transaction. What only adds to a table is done before
 * it, under interim names, and does no harm if the transaction fails. Renames and drops follow it, and are recorded in it.
 */
export class DeferredTables implements Tables {
  private readonly collation: string;
  private readonly connectionId: string;
  private altered = new Map<string, Alteration>();
  private dropped: TableName[] = [];

  constructor(collation: string, connectionId: string) {
    this.collation = collation;
    this.connectionId = connectionId;
  }

  /** Ends the transaction's record. The next one runs after all of it is done, and so uses the final names. */
  take(): Alterations {
    const taken = { altered: [...this.altered.values()], dropped: this.dropped };
    this.altered = new Map();
    this.dropped = [];
    return taken;
  }

  /** Whether this transaction has created the staging table, so that no checkpoint knows of it. */
  isNew(staging: TableName): boolean {
    return this.storedAt(staging).name !== staging.name;
  }

  name(table: TableName): string {
    return quoteTable(this.storedAt(table));
  }

  column(table: TableName, name: string): string {
    return quoteName(this.storedName(table, name));
  }

  createStaging(staging: Target): string[] {
    this.place(staging, { namespace: staging.namespace, name: uniqueName(interimTablePrefix(this.connectionId)) });
    const definition = tableDefinition(storedColumns(staging), staging);
    return [`CREATE TABLE ${this.name(staging)} ${definition} ${tableOptions(this.collation)}`];
  }

  createTemporary(name: string, columns: readonly Column[]): string {
    return `CREATE TEMPORARY TABLE ${name} ${tableDefinition(columns)} ${tableOptions(this.collation)}`;
  }

  drop(table: TableName): string[] {
    this.dropped.push(this.storedAt(table));
    this.altered.delete(tableId(table));
    return [];
  }

  rename(staging: TableName, target: Target): string[] {
    this.place(target, this.storedAt(staging));
    this.altered.delete(tableId(staging));
    return [];
  }

  reshape({ before, successions, renames }: Reshaping): string[] {
    const { names } = this.alterationOf(before);
    const statements = successions.flatMap(({ column, aside, successor, filledFrom }) => {
      const from = filledFrom && this.storedName(before, filledFrom);
      names.set(aside, this.storedName(before, column.name));
      return this.addColumn(before, column.name, successor, { after: names.get(aside), from });
    });
    const moves = [...renames].map(([from, to]) => [to, this.storedName(before, from)] as const);
    for (const from of renames.keys()) names.delete(from);
    for (const [to, stored] of moves) names.set(to, stored);
    return statements;
  }

  alterColumns(target: Target, previous: Target, keepValues: boolean): string[] {
    const { needed, replaced, keys } = this.alterationOf(target);
    const stored = new Map(storedColumns(previous).map((column) => [column.name, column]));
    const statements = target.columns.flatMap((column) => {
      const [old, name, type] = [stored.get(column.name), this.storedName(target, column.name), typeOf(column)];
      if (old && typeOf(old) === type) return [];
      if (old ? differInSizeAlone(old, column) : column.source === null) {
        needed.push({ name, type });
        return [];
      }
      if (old) replaced.push(name);
      return this.addColumn(target, column.name, column, old ? { after: name, from: keepValues && name } : {});
    });
    keys.push(canBePrimaryKey(target) ? target.key.map((name) => this.storedName(target, name)) : null);
    if (target.key.length > 0) this.addIndex(target, lookupColumns(target));
    return statements;
  }

  /** Staging is made with its key, and `alterColumns` sees to that of any other table. */
  addKey(): string[] {
    return [];
  }

  dropKey(): string[] {
    return [];
  }

  addIndex(target: Target, columns: readonly string[]): string[] {
    this.alterationOf(target).indexes.push(columns.map((name) => this.storedName(target, name)));
    return [];
  }

  private addColumn(
    table: TableName,
    name: string,
    column: Column,
    { after, from }: { after?: string; from?: string | false },
  ): string[] {
    const { names, needed } = this.alterationOf(table);
    const interim = uniqueName(INTERIM);
    names.set(name, interim);
    needed.push({ name: interim, type: typeOf(column), after });
    return from ? [`UPDATE ${this.name(table)} SET ${interim} = ${quoteName(from)}`] : [];
  }

  private storedAt({ namespace, name }: TableName): TableName {
    return (this.altered.size > 0 && this.altered.get(tableId({ namespace, name }))?.stored) || { namespace, name };
  }

  private storedName(table: TableName, name: string): string {
    return (this.altered.size > 0 && this.altered.get(tableId(table))?.names.get(name)) || name;
  }

  private alterationOf(table: TableName): Alteration {
    return this.altered.get(tableId(table)) ?? this.place(table, this.storedAt(table));
  }

  private place({ namespace, name }: TableName, stored: TableName): Alteration {
    const table = { namespace, name };
    const alteration = { table, stored, names: new Map(), needed: [], replaced: [], keys: [], indexes: [] };
    this.altered.set(tableId(table), alteration);
    return alteration;
  }
}
