import type { PostgresConnection } from "@rowtide/postgres";
import type { ViewShape } from "../definition.ts";

/** A temporary view, made only to learn what PostgreSQL makes of a query. */
export const DESCRIBED = "pg_temp._rowtide_described";

/** The columns of a query. It must be called in a transaction. */
export async function columnsOfQuery(database: PostgresConnection, query: string): Promise<ViewShape["columns"]> {
  await database.run(`CREATE VIEW ${DESCRIBED} AS ${query}`);
  const columns = await columnsOfTable(database, DESCRIBED);
  await database.run(`DROP VIEW ${DESCRIBED}`);
  return columns;
}

export function columnsOfTable(database: PostgresConnection, table: string): Promise<ViewShape["columns"]> {
  return database.query(
    `SELECT attname AS name, format_type(atttypid, atttypmod) AS type FROM pg_attribute
     WHERE attrelid = $1::regclass AND attnum > 0 ORDER BY attnum`,
    [table],
  );
}
