import { describePostgresTables, postgresFingerprintOf, type TableFinder } from "@rowtide/connectors";
import { type Table, type TableName, tableId } from "@rowtide/core";
import type { PostgresConnection } from "@rowtide/postgres";
import type { ViewShape } from "../definition.ts";
import { CATALOG, RESULTS, resultTable } from "../names.ts";

interface StoredResult {
  readonly oid: number;
  readonly table: TableName;
  readonly shape: ViewShape;
}

/** Undefined until the view's first result. */
export async function findResult(server: PostgresConnection, viewId: string): Promise<StoredResult | undefined> {
  const hasCatalog = (await server.query("SELECT FROM pg_namespace WHERE nspname = $1", [CATALOG])).length > 0;
  if (!hasCatalog) return undefined;
  const [row] = await server.query<{ oid: number; name: string; shape: ViewShape }>(
    `SELECT c.oid, name, shape FROM ${CATALOG}.results JOIN pg_class c ON relname = name
    JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = $1 AND id = $2`,
    [RESULTS, viewId],
  );
  return row && { oid: row.oid, table: resultTable(row.name), shape: row.shape };
}

/** A key that may be null is no primary key, so only the view's shape knows it. */
export function withKey(table: Table, { key, keyMayBeNull }: ViewShape): Table {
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
        if (isSame) return [withKey(table, result.shape)];
      }
    },
    async findRenamed(server, stored) {
      const result = await findResult(server, viewId);
      return result ? { ...stored, ...result.table } : null;
    },
  };
}
