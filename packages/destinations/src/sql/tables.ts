import {
  type Column,
  EXTRACTED_AT,
  INTERNAL_PREFIX,
  META,
  quoteName,
  quoteTable,
  type Reshaping,
  storedColumns,
  type TableName,
  type Target,
  VALID_FROM,
  VALID_TO,
} from "@rowtide/core";
import type { Storage, Tables } from "./dialect.ts";
import { indexedKey, internalName, keyDefinition, nameList } from "./table-statements.ts";

/** Tables of a database whose DDL is part of the transaction. */
export class TransactionalTables implements Tables {
  private readonly storage: Storage;
  private readonly hasIndexes: boolean;

  constructor(storage: Storage) {
    this.storage = storage;
    this.hasIndexes = storage.writesBy !== "delete-insert";
  }

  name(table: TableName): string {
    return quoteTable(table);
  }

  column(_table: TableName, name: string): string {
    return quoteName(name);
  }

  createStaging(staging: Target): string[] {
    const definitions = this.define(storedColumns(staging));
    return [`CREATE TABLE ${quoteTable(staging)} ${definitions}`, ...this.identifyRows(staging, "FULL")];
  }

  createTemporary(name: string, columns: readonly Column[]): string {
    return `CREATE TEMPORARY TABLE ${name} ${this.define(columns)}`;
  }

  drop(table: TableName): string[] {
    return [`DROP TABLE ${quoteTable(table)}`];
  }

  rename(staging: TableName, target: Target, time: string): string[] {
    // An earlier table of this name that a user has renamed still has the name of the key's index.
    const index = quoteTable({ namespace: target.namespace, name: internalName("key", target) });
    const freeName = `ALTER INDEX IF EXISTS ${index} RENAME TO ${quoteName(internalName("former_key", target, time))}`;
    return [
      `ALTER TABLE ${quoteTable(staging)} RENAME TO ${quoteName(target.name)}`,
      ...(this.hasIndexes ? [freeName] : []),
      ...this.addKey(target),
    ];
  }

  reshape({ before, successions, renames, after }: Reshaping): string[] {
    const { typeOf } = this.storage;
    const table = quoteTable(before);
    const statements = after.key.length === 0 ? this.dropKey(before) : [];
    for (const { column, aside, successor, filledFrom } of successions) {
      const [name, type] = [quoteName(column.name), typeOf(successor)];
      const values = `CAST(${filledFrom ? quoteName(filledFrom) : "NULL"} AS ${type})`;
      statements.push(
        `ALTER TABLE ${table} ADD COLUMN ${quoteName(aside)} ${typeOf(column)}`,
        `UPDATE ${table} SET ${quoteName(aside)} = ${name}`,
        type === typeOf(column)
          ? `UPDATE ${table} SET ${name} = ${values}`
          : `ALTER TABLE ${table} ALTER COLUMN ${name} TYPE ${type} USING ${values}`,
      );
    }
    // By way of other names, since columns can swap theirs.
    const rename = (from: string, to: string): string =>
      `ALTER TABLE ${table} RENAME COLUMN ${quoteName(from)} TO ${quoteName(to)}`;
    const interim = (index: number): string => `${INTERNAL_PREFIX}renamed_${index}`;
    return [
      ...statements,
      ...[...renames.keys()].map((from, index) => rename(from, interim(index))),
      ...[...renames.values()].map((to, index) => rename(interim(index), to)),
    ];
  }

  alterColumns(target: Target, previous: Target, keepValues: boolean): string[] {
    const { typeOf } = this.storage;
    const stored = new Map(storedColumns(previous).map((column) => [column.name, typeOf(column)]));
    return target.columns.flatMap((column) => {
      const [name, type, alter] = [quoteName(column.name), typeOf(column), `ALTER TABLE ${quoteTable(target)}`];
      // A table that has held versions before has kept these two.
      const mayExist = target.versioned && [VALID_FROM, VALID_TO].includes(column.name);
      if (!stored.has(column.name)) return `${alter} ADD COLUMN ${mayExist ? "IF NOT EXISTS " : ""}${name} ${type}`;
      if (stored.get(column.name) === type) return [];
      // Other shards go on sending 0.1 for the short float that a cast would make 0.10000000149011612.
      const value = target.shard && column.type.kind === "float" ? `CAST(${name} AS text)` : name;
      return `${alter} ALTER COLUMN ${name} TYPE ${type} USING CAST(${keepValues ? value : "NULL"} AS ${type})`;
    });
  }

  addKey(target: Target): string[] {
    if (!this.hasIndexes || target.key.length === 0) return [];
    const [table, name] = [quoteTable(target), quoteName(internalName("key", target))];
    if (target.versioned) return [`CREATE INDEX ${name} ON ${table} (${indexedKey(target)}, ${VALID_TO})`];
    if (target.keyedFrom || target.keyMayBeNull)
      return [`CREATE UNIQUE INDEX ${name} ON ${table} ${keyDefinition(target)}`];
    return [
      `ALTER TABLE ${table} ADD CONSTRAINT ${name} PRIMARY KEY ${keyDefinition(target)}`,
      ...this.identifyRows(target, "DEFAULT"),
    ];
  }

  dropKey(target: Target): string[] {
    if (!this.hasIndexes || target.key.length === 0) return [];
    const [alter, name] = [`ALTER TABLE ${quoteTable(target)}`, internalName("key", target)];
    if (target.keyedFrom || target.keyMayBeNull || target.versioned) {
      return [`DROP INDEX IF EXISTS ${quoteTable({ namespace: target.namespace, name })}`];
    }
    return [
      `${alter} DROP CONSTRAINT IF EXISTS ${quoteName(name)}`,
      ...target.key.map((name) => `${alter} ALTER COLUMN ${quoteName(name)} DROP NOT NULL`),
      ...this.identifyRows(target, "FULL"),
    ];
  }

  addIndex(target: Target, columns: readonly string[]): string[] {
    const name = quoteName(internalName("reference", target, nameList(columns)));
    return this.hasIndexes
      ? [`CREATE INDEX IF NOT EXISTS ${name} ON ${quoteTable(target)} (${nameList(columns)})`]
      : [];
  }

  private define(columns: readonly Column[]): string {
    const { typeOf, metaType } = this.storage;
    const definitions = columns.map((column) => `${quoteName(column.name)} ${typeOf(column)}`);
    return `(${[...definitions, `${EXTRACTED_AT} timestamptz`, `${META} ${metaType}`].join(", ")})`;
  }

  /**
   * Where a publication has all tables, PostgreSQL refuses to update or delete rows of one that has no replica identity.
   * So a table without a key is identified by its whole rows.
   */
  private identifyRows(table: TableName, identity: "FULL" | "DEFAULT"): string[] {
    return this.hasIndexes ? [`ALTER TABLE ${quoteTable(table)} REPLICA IDENTITY ${identity}`] : [];
  }
}
