import type { Column, RunContext, SourceSession } from "@rowtide/core";
import { describeTables, useDatabase } from "./catalog.ts";
import { Charsets } from "./charsets.ts";
import { renameFinders } from "./ddl/renames.ts";
import { doubtWithoutLog } from "./ddl/retyping.ts";
import { binlogPosition, endOfLog, Positions } from "./position.ts";
import { requireBinlog } from "./requirements.ts";
import { Server } from "./server.ts";
import type { MysqlSettings } from "./settings.ts";
import { openSnapshot } from "./snapshot.ts";
import { streamChanges } from "./stream.ts";
import { haveEnded, openTransactions } from "./transactions.ts";

const LOG_COLUMNS: readonly Column[] = [
  { name: "_ab_cdc_log_file", type: { kind: "text" }, sourceType: "text" },
  { name: "_ab_cdc_log_pos", type: { kind: "integer", bits: 64 }, sourceType: "bigint" },
];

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
    // The binlog has the DDL itself, which tells what became of each column.
    doubtBetween: settings.replication_method.method === "CDC" ? () => null : doubtWithoutLog,
    ...renameFinders(server, charsets, positions),
    openTransactions: () => openTransactions(server),
    haveEnded: (transactions) => haveEnded(server, transactions),
    currentPosition: async () => positions.at(await endOfLog(server)),
    bytesAfter: (position) => positions.bytesAfter(binlogPosition(position)),
    snapshot: (names, { positioned }) => openSnapshot(server, charsets, positioned ? positions : null, names, log),
    changes: (request) => streamChanges(server, charsets, positions, request),
    // The server purges its binlog by age, whoever has read it.
    acknowledge: async () => {},
    close: async () => server.close(),
  };
}
