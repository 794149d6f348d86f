import {
  type DestinationReader,
  displayName,
  previewTimedOut,
  quoteName,
  quoteTable,
  SHOWN_CHARACTERS,
  shownValue,
  type TableName,
} from "@rowtide/core";
import { Bookkeeping, type Query } from "./bookkeeping.ts";

/** How long the server may work on one of a reader's statements, and how long it may wait for a lock. */
export const [READ_SECONDS, LOCK_SECONDS] = [5, 2];
/** One more than is shown, which tells that a value goes on. */
export const READ_CHARACTERS = SHOWN_CHARACTERS + 1;
const MOST_CELLS = 5000;

export interface ListedColumn {
  readonly name: string;
  readonly type: string;
  /** Its place in the primary key, or null. */
  readonly key_place: string | null;
}

/** Where the databases differ in being read back. */
export interface ReadingDialect {
  /** A query for a table's columns, in their order, as `ListedColumn`s. */
  columns(table: TableName): string;
  /** An expression for a value's text, of which it needs to give only the first READ_CHARACTERS. */
  print(value: string, type: string): string;
  /** Whether a statement failed for one of the limits on its time. */
  isTimeout(error: unknown): boolean;
}

export function sqlReader(
  run: Query,
  dialect: ReadingDialect,
  schema: string,
  connectionId: string,
): DestinationReader {
  const books = new Bookkeeping(schema, connectionId, false);
  const query: Query = <Row extends object>(sql: string) =>
    run<Row>(sql).catch((error: unknown) => {
      throw dialect.isTimeout(error) ? previewTimedOut(error) : error;
    });
  return {
    checkpoint: async (prefix) =>
      (await query(books.installed)).length > 0 ? books.entries(query, prefix) : new Map(),
    async preview(table, rows) {
      const columns = await query<ListedColumn>(dialect.columns(table));
      if (columns.length === 0) return null;
      const primaryKey = columns
        .filter(({ key_place }) => key_place !== null)
        .sort((one, other) => Number(one.key_place) - Number(other.key_place))
        .map(({ name }) => name);
      const values = columns.map(
        ({ name, type }, place) => `${dialect.print(`t.${quoteName(name)}`, type)} AS c${place}`,
      );
      // Any other order would read the whole table.
      const order = primaryKey.map((name) => `t.${quoteName(name)} DESC`).join(", ");
      const found = await query<Record<string, string | null>>(
        `SELECT ${values.join(", ")} FROM ${quoteTable(table)} t ${order && `ORDER BY ${order}`}
         LIMIT ${Math.min(rows, Math.ceil(MOST_CELLS / columns.length))}`,
      );
      return {
        location: displayName(table),
        columns: columns.map(({ name, type }) => ({ name, type })),
        primaryKey,
        order: order ? "highest_key" : "any",
        rows: found.map((row) => columns.map((_, place) => shownValue(row[`c${place}`] ?? null))),
      };
    },
  };
}
