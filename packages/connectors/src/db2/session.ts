import type { RunContext, SourceSession } from "@rowtide/core";
import { awaitAgent, db2Position, LOG_COLUMNS, readAgent } from "./agent.ts";
import { describeTables } from "./catalog.ts";
import { Connection, type Server } from "./connection.ts";
import { continuity } from "./gaps.ts";
import { doubtBetween } from "./layout.ts";
import { openSnapshot } from "./snapshot.ts";
import { streamChanges } from "./stream.ts";

export async function openSession(server: Server, context: RunContext): Promise<SourceSession> {
  const connection = await Connection.open(server, context.signal);
  return {
    logColumns: LOG_COLUMNS,
    copiesAgainOnLostLog: server.settings.replication_method.invalid_cdc_cursor_position_behavior === "Re-sync data",
    describe: (names) => describeTables(connection, names),
    // Each change table is pruned by itself, so the read finds that out, and only its table is copied again.
    follow: async (_tables, from) =>
      from ? continuity(await readAgent(connection), db2Position(from)) : { state: "intact" },
    doubtBetween,
    // Columns are known by their names alone.
    lineageBetween: () => new Map(),
    currentPosition: () => awaitAgent(connection, context.log),
    // Commit sequences are no offsets, so lag is measured in time alone.
    bytesAfter: async () => 0,
    snapshot: (names, { positioned }) => openSnapshot(server, context, names, positioned),
    changes: (request) => streamChanges(server, context.signal, request),
    // The agent prunes by age and by its own subscribers, whatever Rowtide has read.
    acknowledge: async () => {},
    close: () => connection.close(),
  };
}
