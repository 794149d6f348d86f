import { RowtideError, type RunContext, remedyOf, type Writer } from "@rowtide/core";
import { Connection, Errno, errnoOf, isDenial } from "@rowtide/mysql";
import type { Query } from "../sql/bookkeeping.ts";
import { MysqlBookkeeping } from "./bookkeeping.ts";
import { Catalog } from "./catalog.ts";
import { preflight } from "./preflight.ts";
import { evictEarlier, identify, pinSession } from "./server.ts";
import type { MysqlSettings } from "./settings.ts";
import { DeferredTables } from "./tables.ts";
import { MysqlWriter } from "./writer.ts";

/** Shuts out any earlier attempt, and gives this one's writer. */
export async function begin(
  settings: MysqlSettings,
  connectionId: string,
  { signal, log }: RunContext,
): Promise<Writer> {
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
    return new MysqlWriter(parts, database, server.collation, attempt);
  } catch (error) {
    connection.close();
    const hasRemedy = isDenial(error) || errnoOf(error) === Errno.UnknownDatabase;
    const unmet = hasRemedy && (await preflight(settings)).find(({ status, sql }) => status === "failed" && sql);
    throw unmet ? new RowtideError(unmet.code, unmet.message, { hint: remedyOf(unmet), cause: error }) : error;
  }
}
