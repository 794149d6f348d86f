import {
  type Destination,
  type DestinationConnector,
  RowtideError,
  type RunContext,
  remedyOf,
  type Writer,
} from "@rowtide/core";
import { Connection, Errno, errnoOf, isDenial, serverShape, withLegacySsl } from "@rowtide/mysql";
import { z } from "zod";
import type { Query } from "../sql/bookkeeping.ts";
import { deletionOf, deletionSetting } from "../sql/session.ts";
import { MysqlBookkeeping } from "./bookkeeping.ts";
import { Catalog } from "./catalog.ts";
import { AdoptingWriter } from "./mirrors.ts";
import { preflight } from "./preflight.ts";
import { mysqlReadBack } from "./reader.ts";
import { evictEarlier, identify, pinSession } from "./server.ts";
import { DeferredTables } from "./tables.ts";

/** MySQL counts characters, so this is on the safe side. */
const MAX_NAME_BYTES = 64;
/** In the name of a table's file, each takes five bytes. */
const MOST_SPECIAL_CHARACTERS = 40;

const { ssl_mode, ...server } = serverShape;
const settings = z.preprocess(withLegacySsl, z.object({ ...server, cdc_deletion_mode: deletionSetting, ssl_mode }));
type Settings = z.infer<typeof settings>;

/** A name holds no character past U+FFFF, and does not end in white space. */
function legalName(name: string): string {
  return name.replace(/[\0\u{10000}-\u{10ffff}]|[ \t-\r]$|^#(?=mysql50#)/gu, "_");
}

function legalTableName(name: string): string {
  const special = /[^\w\u0080-\uffff]/g;
  return legalName((name.match(special)?.length ?? 0) > MOST_SPECIAL_CHARACTERS ? name.replace(special, "_") : name);
}

export const mysqlDestination: DestinationConnector<Settings> = {
  type: "mysql",
  title: "MySQL",
  description: "Typed tables in a MySQL or MariaDB database.",
  definitionId: "ca81ee7c-3163-4246-af40-094cc31e5e42",
  traits: {
    isQueried: true,
    reading: {
      holder: "the MySQL database {place}",
      command: "mysql --host={host} --port={port} --user={username} --database={database} -p",
      advice: "Each stream has a table. `SHOW TABLES;` lists them.",
    },
  },
  settings,
  create(settings): Destination {
    return {
      deletion: deletionOf(settings.cdc_deletion_mode),
      naming: {
        defaultNamespace: settings.database,
        maxTableBytes: MAX_NAME_BYTES,
        maxColumnBytes: MAX_NAME_BYTES,
        // That depends on the server, and a dump may move to another.
        tablesIgnoreCase: true,
        columnsIgnoreCase: true,
        columnsIgnoreAllCase: true,
        reservedNamespaces: ["mysql", "sys", "information_schema", "performance_schema"],
        reservedColumns: ["db_row_id", "db_trx_id", "db_roll_ptr", "fts_doc_id"],
        legalTableName,
        legalName,
      },
      check: () => preflight(settings),
      readBack: mysqlReadBack(settings),
      begin: (connectionId, context) => begin(settings, connectionId, context),
    };
  },
};

async function begin(settings: Settings, connectionId: string, { signal, log }: RunContext): Promise<Writer> {
  const { database } = settings;
  const connection = await Connection.open(settings, signal, { runsScripts: true, log });
  try {
    const server = await identify(connection);
    await pinSession(connection, server, database);
    await evictEarlier(connection, database, connectionId, log);
    const query = ((sql) => connection.query(sql)) as Query;
    const catalog = new Catalog(connection, log);
    const books = new MysqlBookkeeping(database, connectionId, query, catalog);
    const attempt = await books.open(server.collation);
    const tables = new DeferredTables(server.collation, connectionId);
    const parts = { connection, catalog, books, tables, limits: server.limits };
    return new AdoptingWriter(server.collation, parts, database, attempt);
  } catch (error) {
    connection.close();
    const hasRemedy = isDenial(error) || errnoOf(error) === Errno.UnknownDatabase;
    const unmet = hasRemedy && (await preflight(settings)).find(({ status, sql }) => status === "failed" && sql);
    throw unmet ? new RowtideError(unmet.code, unmet.message, { hint: remedyOf(unmet), cause: error }) : error;
  }
}
