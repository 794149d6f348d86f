import type { Source, SourceConnector } from "@rowtide/core";
import { db2Position } from "./agent.ts";
import { discoverTables, listTables } from "./catalog.ts";
import { type Server, withConnection } from "./connection.ts";
import { loadIbmDb } from "./driver.ts";
import { logStatus } from "./gaps.ts";
import { check } from "./preflight.ts";
import { openSession } from "./session.ts";
import { type Db2Settings, db2Settings } from "./settings.ts";

export function createDb2Source(server: Server): Source {
  return {
    readsLog: true,
    origin: { connector: "db2", database: server.settings.database },
    check: (scope) => check(server, scope),
    discover: () => withConnection(server, discoverTables),
    listTables: () => withConnection(server, listTables),
    open: (_reader, context) => openSession(server, context),
    logStatus: (_reader, position) =>
      withConnection(server, (connection) => logStatus(connection, position && db2Position(position))),
    // A reader of change tables leaves nothing on the server.
    release: async () => {},
  };
}

export const db2Source: SourceConnector<Db2Settings> = {
  type: "db2",
  title: "Db2",
  description:
    "Copies tables and follows the SQL replication change tables of Db2 for Linux, UNIX and Windows. It has not been run against a real Db2.",
  definitionId: "447e0381-3780-4b46-bb62-00a4e3c8b8e2",
  traits: {
    isQueried: true,
    whilePaused: "Meanwhile Db2 may prune its change tables before they are synced.",
    caution: {
      title: "This connector has not been run against a real Db2.",
      detail:
        "It was written from IBM's documentation, and tested on capture tables emulated in another database. " +
        "Try it on a copy, and check what arrives, before you rely on it.",
    },
  },
  settings: db2Settings,
  complete: (settings) => settings,
  create: (settings) => createDb2Source({ settings, loadDriver: loadIbmDb }),
};
