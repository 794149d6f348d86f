import { existsSync } from "node:fs";
import { join } from "node:path";
import {
  type Destination,
  type DestinationConnector,
  EXTRACTED_AT,
  type Finding,
  failedWith,
  lineSetting,
  passed,
  type RunContext,
  type Writer,
} from "@rowtide/core";
import { z } from "zod";
import { locateFile, pathSetting, segmentsOf } from "../files/local-path.ts";
import { Bookkeeping } from "../sql/bookkeeping.ts";
import { deletionOf, deletionSetting } from "../sql/session.ts";
import { duckdbDialect } from "./dialect.ts";
import { DuckdbFile } from "./file.ts";
import { duckdbMirrors } from "./mirrors.ts";
import { readDuckdb } from "./reader.ts";
import { DuckdbSession } from "./session.ts";
import { DuckdbWriter } from "./writer.ts";

/** DuckDB's own catalogs and schemas. It cannot tell a schema from a catalog of the same name. */
const RESERVED_SCHEMAS = ["memory", "system", "temp", "information_schema", "pg_catalog"];

const settings = z.object({
  destination_path: pathSetting("A file under Rowtide's local root. It is created if need be.", "/shop.duckdb").refine(
    (path) => segmentsOf(path).length > 0 && !/[/\\]$/.test(path),
    "Name a file, such as /shop.duckdb",
  ),
  schema: lineSetting("Schema")
    .refine(
      (name) => !RESERVED_SCHEMAS.includes(name.toLowerCase()),
      "DuckDB keeps this name for itself; choose another",
    )
    .default("main")
    .meta({ title: "Schema", description: "Where the tables are created." }),
  cdc_deletion_mode: deletionSetting,
});

export const duckdbDestination: DestinationConnector<z.infer<typeof settings>> = {
  type: "duckdb",
  title: "DuckDB",
  description: "Typed tables in a DuckDB file.",
  definitionId: "94bd199c-2ff0-4aa2-b98e-17f0acb72610",
  traits: {
    isQueried: true,
    reading: {
      holder: "the DuckDB file {name}",
      command: "duckdb -readonly {place}",
      advice:
        "Run DuckDB's own client on the machine that runs Rowtide. `SHOW ALL TABLES;` lists the tables. " +
        "Syncs wait until you close the file.",
    },
  },
  settings,
  writesLocalFiles: true,
  create({ destination_path: path, schema, cdc_deletion_mode }, { localRoot }): Destination {
    return {
      deletion: deletionOf(cdc_deletion_mode),
      naming: {
        defaultNamespace: schema,
        maxTableBytes: 1024,
        maxColumnBytes: 1024,
        tablesIgnoreCase: true,
        columnsIgnoreCase: true,
        reservedNamespaces: RESERVED_SCHEMAS,
        reservedColumns: ["rowid"],
        legalTableName: (name) => name,
      },
      check: () =>
        locateFile(localRoot, path)
          .then(check)
          .catch((error) => [failedWith(error)]),
      readBack: async (connectionId, signal, use) =>
        readDuckdb(await locateFile(localRoot, path), schema, connectionId, signal, use),
      begin: async (connectionId, context) => begin(await locateFile(localRoot, path), schema, connectionId, context),
    };
  },
};

async function check(path: string): Promise<Finding[]> {
  const findings = [passed("PATH_WRITABLE", `Tables are written to ${path}.`)];
  if (!existsSync(path)) return findings;
  const signal = AbortSignal.timeout(2000);
  let message = `${path} is in use.`;
  const warn = (reason: string): void => {
    message = reason;
  };
  const file = await DuckdbFile.prepare(path, { signal, log: { info: warn, warn } });
  try {
    await file.whileOpen(async () => {});
  } catch (error) {
    if (!signal.aborted) throw error;
    findings.push({
      status: "warning",
      code: "DUCKDB_IN_USE",
      message,
      hint: "A sync waits until the file is closed.",
    });
  } finally {
    file.close();
  }
  return findings;
}

const RELATIONS = `SELECT schema_name AS namespace, table_name AS name,
    (SELECT contains(d.sql, '${EXTRACTED_AT}') FROM duckdb_tables() d
     WHERE (d.database_name, d.schema_name, d.table_name) = (t.table_catalog, t.table_schema, t.table_name)) AS stamped
  FROM information_schema.schemata s LEFT JOIN information_schema.tables t
    ON t.table_catalog = s.catalog_name AND t.table_schema = s.schema_name
  WHERE catalog_name = current_database()`;

async function begin(path: string, schema: string, connectionId: string, context: RunContext): Promise<Writer> {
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
