import { describePostgresTables, postgresFingerprintOf, type TableFinder } from "@rowtide/connectors";
import { INTERNAL_PREFIX, quoteName, quoteTable, quoteText, type Table, type TableName, tableId } from "@rowtide/core";
import type { PostgresConnection } from "@rowtide/postgres";
import type { ViewShape } from "../definition.ts";
import { RESULTS } from "../names.ts";

export function resultTable(name: string): TableName {
  return { namespace: RESULTS, name };
}

/** What a result table's comment says. A key that may be null is no primary key, so the catalog does not know it. */
interface Label extends Pick<ViewShape, "key" | "keyMayBeNull"> {
  readonly viewId: string;
}

/** Makes the table known as the view's result. Run it in the transaction that fills or alters the table. */
export function labelResultSql(viewId: string, name: string, { key, keyMayBeNull }: ViewShape): string {
  const label: Label = { viewId, key, keyMayBeNull };
  return `COMMENT ON TABLE ${quoteTable(resultTable(name))} IS ${quoteText(JSON.stringify(label))}`;
}

/**
 * Makes way for a result with another key. The log does not say which key a row had, so a table keeps one for life: its
 * deletes are sent under the old key, and the next table is copied under the new one.
 */
export function retireResultSql(name: string): string {
  const retired = resultTable(`${INTERNAL_PREFIX}retired`);
  // The new name makes the log describe the table, so that a mirror stops before the deletes and is never seen empty.
  return `ALTER TABLE ${quoteTable(resultTable(name))} RENAME TO ${quoteName(retired.name)};
    DELETE FROM ${quoteTable(retired)}; DROP TABLE ${quoteTable(retired)}`;
}

interface Result {
  readonly oid: number;
  readonly table: TableName;
  readonly label: Label;
}

/** Undefined until the view's first result. */
export async function findResult(server: PostgresConnection, viewId: string): Promise<Result | undefined> {
  const [row] = await server.query<{ oid: number; name: string; label: string }>(
    `SELECT c.oid, relname AS name, description AS label
     FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
       JOIN pg_description ON objoid = c.oid AND classoid = 'pg_class'::regclass AND objsubid = 0
     WHERE nspname = $1 AND starts_with(description, $2)`,
    [RESULTS, `{"viewId":${JSON.stringify(viewId)},`],
  );
  return row && { oid: row.oid, table: resultTable(row.name), label: JSON.parse(row.label) };
}

export function withKey(table: Table, { key, keyMayBeNull }: Pick<ViewShape, "key" | "keyMayBeNull">): Table {
  return { ...table, key, ...(keyMayBeNull && key.length > 0 && { keyMayBeNull: true }) };
}

/** Finds this view's result under its present name, and no other table, even one that has taken an earlier name. */
export function resultFinder(viewId: string): TableFinder {
  return {
    async describe(server, names, publication) {
      for (;;) {
        const result = await findResult(server, viewId);
        if (!result || !names.some((name) => tableId(name) === tableId(result.table))) return [];
        const [table] = await describePostgresTables(server, [result.table], publication);
        // If not, an edit has committed between the two questions.
        const isSame = table && postgresFingerprintOf(table).oid === result.oid;
        if (isSame) return [withKey(table, result.label)];
      }
    },
    async findRenamed(server, stored) {
      const result = await findResult(server, viewId);
      return result ? { ...stored, ...result.table } : null;
    },
  };
}
