import type { Column, RunContext, SourceSession, Table, TableName } from "@rowtide/core";
import { PostgresConnection } from "@rowtide/postgres";
import type { TableFinder } from "./catalog.ts";
import { SlotReads } from "./changes.ts";
import { continuity } from "./continuity.ts";
import { readFacts, type ServerFacts } from "./facts.ts";
import { follow } from "./follow.ts";
import { doubtBetween, lineageBetween } from "./layout.ts";
import { bytesAfter, currentPosition } from "./log-end.ts";
import { lsnOf, parseLsn } from "./position.ts";
import { ReplicationConnections } from "./replication.ts";
import type { LogObjects, PostgresSettings } from "./settings.ts";
import { openSnapshot } from "./snapshot.ts";
import { haveEnded, openTransactions } from "./transactions.ts";

const LOG_COLUMNS: readonly Column[] = [
  { name: "_ab_cdc_lsn", type: { kind: "integer", bits: 64 }, sourceType: "pg_lsn" },
];

/** What the parts of one session share. */
export interface SessionParts {
  readonly settings: PostgresSettings;
  readonly objects: LogObjects;
  readonly context: RunContext;
  /** For short queries. */
  readonly server: PostgresConnection;
  readonly facts: ServerFacts;
  readonly replication: ReplicationConnections;
  describe(through: PostgresConnection, names: readonly TableName[]): Promise<Table[]>;
}

export async function openSession(
  settings: PostgresSettings,
  objects: LogObjects,
  finder: TableFinder,
  { signal, log }: RunContext,
): Promise<SourceSession> {
  const context = { signal, log };
  const server = await PostgresConnection.open(settings, { ...context, settings: { synchronous_commit: "local" } });
  const facts = await readFacts(server).catch(async (error: unknown) => {
    await server.close();
    throw error;
  });
  const replication = new ReplicationConnections(settings, facts, context);
  const describe: SessionParts["describe"] = (through, names) =>
    finder.describe(through, names, objects.publication.name);
  const parts: SessionParts = { settings, objects, context, server, facts, replication, describe };
  const reads = new SlotReads(parts);
  return {
    logColumns: LOG_COLUMNS,
    copiesAgainOnLostLog: settings.replication_method.invalid_cdc_cursor_position_behavior !== "Fail sync",
    describe: (names) => describe(server, names),
    findRenamed: (stored) => finder.findRenamed(server, stored),
    async follow(tables, from) {
      // A sync of an idle server has nothing to read.
      if (!from || lsnOf(from) !== parseLsn(facts.flushed)) replication.openAhead();
      const slot = await follow(parts, tables);
      return from ? continuity(parts, from, slot) : { state: "intact" };
    },
    doubtBetween,
    lineageBetween,
    openTransactions: () => openTransactions(server),
    haveEnded: (transactions) => haveEnded(server, transactions),
    currentPosition: () => currentPosition(server, facts),
    bytesAfter: (position) => bytesAfter(server, position),
    snapshot: (names, { positioned }) => openSnapshot(parts, names, positioned),
    changes: (request) => reads.changes(request),
    acknowledge: async (position) => reads.acknowledge(position),
    async close() {
      await Promise.all([reads.close(), replication.closeSpare()]);
      await server.close();
    },
  };
}
