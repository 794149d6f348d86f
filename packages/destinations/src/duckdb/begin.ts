import { join } from "node:path";
import { EXTRACTED_AT, type RunContext, type Writer } from "@rowtide/core";
import { Bookkeeping } from "../sql/bookkeeping.ts";
import { duckdbDialect } from "./dialect.ts";
import { DuckdbFile } from "./file.ts";
import { duckdbMirrors } from "./mirrors.ts";
import { DuckdbSession } from "./session.ts";
import { DuckdbWriter } from "./writer.ts";

const RELATIONS = `SELECT schema_name AS namespace, table_name AS name,
    (SELECT contains(d.sql, '${EXTRACTED_AT}') FROM duckdb_tables() d
     WHERE (d.database_name, d.schema_name, d.table_name) = (t.table_catalog, t.table_schema, t.table_name)) AS stamped
  FROM information_schema.schemata s LEFT JOIN information_schema.tables t
    ON t.table_catalog = s.catalog_name AND t.table_schema = s.schema_name
  WHERE catalog_name = current_database()`;

/** Shuts out any earlier attempt, and gives this one's writer. */
export async function begin(path: string, schema: string, connectionId: string, context: RunContext): Promise<Writer> {
  const file = await DuckdbFile.prepare(path, context);
  try {
    const books = new Bookkeeping(schema, connectionId, true);
    return await file.whileOpen(async (query) => {
      await query(`BEGIN; ${books.install(false)}`);
      const attempt = await books.takeOver(query, "NULL", RELATIONS);
      await query("COMMIT");
      const session = await DuckdbSession.start(file, connectionId, attempt.epoch);
      // Beside the session's folder, where the next attempt clears away what a crash has left.
      const exportPath = join(file.sideFolder, encodeURIComponent(connectionId), `${attempt.epoch}.tsv`);
      const mirrors = duckdbMirrors(file, session, books, exportPath);
      const close = (): Promise<void> => file.questions.rest().then(() => session.close());
      return Object.assign(new DuckdbWriter(duckdbDialect, session, books, attempt), { mirrors, close });
    });
  } catch (error) {
    file.close();
    throw error;
  }
}
