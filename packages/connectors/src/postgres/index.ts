import type { Source, SourceConnector } from "@rowtide/core";
import { CHECK_OPTIONS, identityOf, withConnection } from "@rowtide/postgres";
import { BY_NAME, discoverTables, listTables, type TableFinder } from "./catalog.ts";
import { oldRowSql } from "./old-rows.ts";
import { check } from "./preflight.ts";
import { dropPublication } from "./publication.ts";
import { slotRetention } from "./retention.ts";
import { openSession } from "./session.ts";
import { completeSettings, logObjects, type PostgresSettings, postgresSettings } from "./settings.ts";
import { dropSlot } from "./slot.ts";

export const postgresSource: SourceConnector<PostgresSettings> = {
  type: "postgres",
  title: "PostgreSQL",
  description: "Tables and their changes, from PostgreSQL 14 or newer.",
  definitionId: "decd338e-5647-4c0b-adf4-da0e75f5a750",
  traits: {
    isQueried: true,
    hasSlot: true,
    signalDialect: "standard",
    whilePaused: "Meanwhile the connection's slot keeps WAL on the source's disk.",
  },
  settings: postgresSettings,
  complete: completeSettings,
  create: (settings, sourceId) => sourceOver(settings, sourceId, BY_NAME),
};

export function sourceOver(settings: PostgresSettings, sourceId: string, finder: TableFinder): Source {
  const readsLog = settings.replication_method.method === "CDC";
  return {
    readsLog,
    origin: { connector: "postgresql", database: settings.database },
    oldRowSql,
    check: (scope = {}) => check(settings, logObjects(settings, sourceId, scope.reader), scope),
    discover: () => withConnection(settings, CHECK_OPTIONS, (server) => discoverTables(server, settings.schemas)),
    listTables: () => withConnection(settings, CHECK_OPTIONS, (server) => listTables(server, settings.schemas)),
    open: (reader, context) => openSession(settings, logObjects(settings, sourceId, reader), finder, context),
    identify: () => withConnection(settings, CHECK_OPTIONS, identityOf),
    async logStatus(reader) {
      if (!readsLog) return {};
      const objects = logObjects(settings, sourceId, reader);
      return withConnection(settings, CHECK_OPTIONS, (server) => slotRetention(server, settings, objects));
    },
    giveUpLog: (reader) =>
      withConnection(settings, CHECK_OPTIONS, (server) =>
        dropSlot(server, logObjects(settings, sourceId, reader).ownName),
      ),
    release: (reader) =>
      withConnection(settings, CHECK_OPTIONS, async (server) => {
        // By Rowtide's own name, whatever the settings say now: they may have been edited since.
        const { ownName } = logObjects(settings, sourceId, reader);
        await dropSlot(server, ownName);
        await dropPublication(server, ownName);
      }),
  };
}
