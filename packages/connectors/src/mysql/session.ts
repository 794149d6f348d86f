import type { Column, Doubt, RunContext, SourceSession, Table } from "@rowtide/core";
import { describeTables, useDatabase } from "./catalog.ts";
import { Charsets } from "./charsets.ts";
import { sameCascades, sameLayout } from "./layout.ts";
import { binlogPosition, endOfLog, Positions } from "./position.ts";
import { requireBinlog } from "./preflight.ts";
import { Server } from "./server.ts";
import type { MysqlSettings } from "./settings.ts";
import { openSnapshot } from "./snapshot.ts";
import { streamChanges } from "./stream.ts";
import { haveEnded, openTransactions } from "./transactions.ts";

const LOG_COLUMNS: readonly Column[] = [
  { name: "_ab_cdc_log_file", type: { kind: "text" }, sourceType: "text" },
  { name: "_ab_cdc_log_pos", type: { kind: "integer", bits: 64 }, sourceType: "bigint" },
];

/** The stream finds the DDL behind these in the binlog, but a mirror is copied again anyway and need not wait. */
function doubtBetween(stored: Table, present: Table): Doubt | null {
  if (!sameLayout(stored, present)) return { cause: "unlogged", reason: "its definition changed" };
  if (!sameCascades(stored, present)) return { cause: "unlogged", reason: "the foreign keys that act on it changed" };
  return null;
}

export async function openSession(settings: MysqlSettings, { signal, log }: RunContext): Promise<SourceSession> {
  const server = await Server.open(settings, signal);
  try {
    await useDatabase(server);
  } catch (error) {
    server.close();
    throw error;
  }
  const positions = new Positions(server);
  const charsets = new Charsets(server.control);
  return {
    logColumns: LOG_COLUMNS,
    copiesAgainOnLostLog: settings.replication_method.invalid_cdc_cursor_position_behavior === "Re-sync data",
    describe: (names) => describeTables(server, names),
    follow: async (tables, from) => {
      await requireBinlog(server, tables);
      return from ? positions.continuity(binlogPosition(from)) : { state: "intact" };
    },
    doubtBetween,
    openTransactions: () => openTransactions(server),
    haveEnded: (transactions) => haveEnded(server, transactions),
    currentPosition: async () => positions.at(await endOfLog(server)),
    snapshot: (names, { positioned }) => openSnapshot(server, positioned ? positions : null, names, log),
    changes: (request) => streamChanges(server, charsets, positions, request),
    // The server purges its binlog by age, whoever has read it.
    acknowledge: async () => {},
    close: async () => server.close(),
  };
}
