import type { Source, SourceConnector } from "@rowtide/core";
import { identityOf } from "@rowtide/mysql";
import { discoverTables, listTables, useDatabase } from "./catalog.ts";
import { check } from "./preflight.ts";
import { identifyPrimaries } from "./replica.ts";
import { binlogRetention } from "./retention.ts";
import { Server } from "./server.ts";
import { openSession } from "./session.ts";
import { type MysqlSettings, mysqlSettings } from "./settings.ts";

async function withServer<Result>(settings: MysqlSettings, use: (server: Server) => Promise<Result>): Promise<Result> {
  const server = await Server.open(settings, new AbortController().signal);
  try {
    await useDatabase(server);
    return await use(server);
  } finally {
    server.close();
  }
}

export const mysqlSource: SourceConnector<MysqlSettings> = {
  type: "mysql",
  title: "MySQL",
  description: "Copies tables and follows the binlog of MySQL 8 or MariaDB 10.5 and later.",
  definitionId: "435bb9a5-7887-4809-aa58-28c27df0d7ad",
  traits: {
    isQueried: true,
    signalDialect: "backticks",
    whilePaused: "Meanwhile the source may purge changes from its binlog before they are synced.",
  },
  settings: mysqlSettings,
  complete: (settings) => settings,
  create: (settings): Source => ({
    readsLog: settings.replication_method.method === "CDC",
    origin: { connector: "mysql", database: settings.database },
    check: (scope) => check(settings, scope),
    discover: () => withServer(settings, discoverTables),
    listTables: () => withServer(settings, listTables),
    open: (_reader, context) => openSession(settings, context),
    identify: () => withServer(settings, ({ control }) => identityOf(control)),
    identifyPrimaries: () => withServer(settings, identifyPrimaries),
    logStatus: (_reader, position) => withServer(settings, (server) => binlogRetention(server, position)),
    // A binlog reader leaves nothing on the server.
    release: async () => {},
  }),
};
