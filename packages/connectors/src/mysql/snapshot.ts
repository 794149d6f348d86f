import {
  type Batch,
  type Column,
  type Commit,
  displayName,
  type Log,
  nowInMicroseconds,
  type RowRange,
  type Snapshot,
  type Table,
  type TableName,
} from "@rowtide/core";
import { type Connection, quoteTable } from "@rowtide/mysql";
import { describeTables } from "./catalog.ts";
import type { Charsets } from "./charsets.ts";
import { Copier } from "./copy.ts";
import { tableChanged } from "./errors.ts";
import { sameCascades, sameLayout } from "./layout.ts";
import { type Coordinates, endOfLog, type Positions } from "./position.ts";
import { underReadLock } from "./read-lock.ts";
import { byVariableName, type Server } from "./server.ts";

const START = "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY";

export async function openSnapshot(
  server: Server,
  charsets: Charsets,
  positions: Positions | null,
  names: readonly TableName[],
  jobLog: Log,
): Promise<Snapshot> {
  const log = loggingLockWaits(jobLog);
  const reader = await server.connect(log);
  try {
    await reader.query("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ");
    // Layouts that are the same before and after it are those of the snapshot, with no lock held to read them.
    const before = await describeTables(server, names);
    let start: Coordinates | null = null;
    if (!positions) await reader.query(START);
    else start = server.isMariadb ? await startOnMariadb(reader) : await startOnMysql(server, reader, before, log);
    const commit: Commit = { time: nowInMicroseconds(), log: start ? [start.file, String(start.offset)] : [] };
    const tables = await describeTables(server, names);
    const unchanged = (table: Table, index: number): boolean =>
      sameLayout(table, before[index]!) && sameCascades(table, before[index]!);
    if (tables.length !== before.length || !tables.every(unchanged)) {
      throw tableChanged("A table was altered just as the snapshot was taken.");
    }
    await reader.query("SAVEPOINT unlocked");

    const copier = new Copier(reader, charsets, commit);
    /** The table that is being read, perhaps in many ranges. It cannot be altered meanwhile. */
    let held: string | null = null;
    const letGo = async (): Promise<void> => {
      // MySQL then lets go of the table, so DDL on it need not wait for the other copies. MariaDB holds on.
      if (held !== null) await reader.query("ROLLBACK TO SAVEPOINT unlocked");
      held = null;
    };
    const hold = async (table: Table): Promise<void> => {
      if (held === server.keyOf(table)) return;
      await letGo();
      await reader.query(`SELECT 1 FROM ${quoteTable(table)} LIMIT 0`);
      const [present] = await describeTables(server, [table]);
      if (!present || !sameLayout(present, table)) {
        throw tableChanged(`${displayName(table)} was altered after the snapshot was taken.`);
      }
      held = server.keyOf(table);
    };

    return {
      position: start && (await positions!.at(start)),
      tables,
      async *read(table: Table, columns: readonly Column[], range?: RowRange): AsyncGenerator<Batch> {
        await hold(table);
        yield* copier.rows(table, columns, range);
        if (range?.atMost === undefined) await letGo();
      },
      async valueAt(table: Table, range: RowRange, skip: number, from: "lowest" | "highest"): Promise<string | null> {
        await hold(table);
        return copier.valueAt(table, range, skip, from);
      },
      close: async () => reader.close(),
    };
  } catch (error) {
    reader.close();
    throw error;
  }
}

async function startOnMariadb(reader: Connection): Promise<Coordinates> {
  await reader.query(START);
  const status = byVariableName(await reader.query("SHOW STATUS LIKE 'Binlog_snapshot_%'"));
  return { file: status.binlog_snapshot_file!, offset: Number(status.binlog_snapshot_position) };
}

/** MySQL does not say where in the binlog a snapshot lies, so writes are held back while it starts. */
function startOnMysql(server: Server, reader: Connection, tables: readonly Table[], log: Log): Promise<Coordinates> {
  return underReadLock(server, tables, log, async (locker) => {
    await reader.query(START);
    return endOfLog(server, locker);
  });
}

/** Also puts each wait for a lock into the job's log, once. */
function loggingLockWaits(log: Log): Log {
  let logged = "";
  return {
    info: (message) => log.info(message),
    warn: (message) => log.warn(message),
    waitsForLock(message, since) {
      if (message !== logged) log.warn(message);
      logged = message;
      log.waitsForLock?.(message, since);
    },
  };
}
