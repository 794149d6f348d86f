import { setTimeout as sleep } from "node:timers/promises";
import {
  type Batch,
  type Column,
  type Commit,
  displayName,
  type Log,
  nowInMicroseconds,
  type RowRange,
  RowtideError,
  type Snapshot,
  type Table,
  type TableName,
} from "@rowtide/core";
import { type Connection, Errno, errnoOf, isDenial, quoteTable } from "@rowtide/mysql";
import { describeTables } from "./catalog.ts";
import type { Charsets } from "./charsets.ts";
import { Copier } from "./copy.ts";
import { tableChanged } from "./errors.ts";
import { sameCascades, sameLayout } from "./layout.ts";
import { type Coordinates, endOfLog, type Positions } from "./position.ts";
import { byVariableName, type Server } from "./server.ts";

const START = "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY";
const LOCK_WAIT_SECONDS = 2;
/** Longer than any pause between tries. */
const LOCKER_IDLE_SECONDS = 15;
/** The application's writes wait while Rowtide does, so they get time to run between two tries. */
const LOCK_PAUSES_MS = [1000, 2000, 4000, 8000];

export async function openSnapshot(
  server: Server,
  charsets: Charsets,
  positions: Positions | null,
  names: readonly TableName[],
  log: Log,
): Promise<Snapshot> {
  const reader = await server.connect();
  try {
    await reader.query("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ");
    // Layouts that are the same before and after it are those of the snapshot, with no lock held to read them.
    const before = await describeTables(server, names);
    let start: Coordinates | null = null;
    if (!positions) await reader.query(START);
    else start = server.isMariadb ? await startOnMariadb(reader) : await startUnderLock(server, reader, before, log);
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
async function startUnderLock(
  server: Server,
  reader: Connection,
  tables: readonly Table[],
  log: Log,
): Promise<Coordinates> {
  const locker = await server.connect();
  try {
    // The server then ends the lock of a worker that freezes while it holds it.
    await locker.query(`SET lock_wait_timeout = ${LOCK_WAIT_SECONDS}, wait_timeout = ${LOCKER_IDLE_SECONDS}`);
    for (let tries = 0; !(await tryToLock(locker, tables)); tries++) {
      const pause = LOCK_PAUSES_MS[tries];
      if (pause === undefined) {
        throw new RowtideError("MYSQL_LOCKED", "A long statement keeps the snapshot from getting its read lock.", {
          hint: "SHOW PROCESSLIST names it. Let it finish, or end it, and sync again.",
          retryable: true,
        });
      }
      log.info(`A running statement keeps the snapshot from its read lock. Trying again in ${pause / 1000} s.`);
      await sleep(pause, null, { signal: server.signal }).catch(() => server.signal.throwIfAborted());
    }
    await reader.query(START);
    const start = await endOfLog(server, locker);
    await locker.query("UNLOCK TABLES");
    return start;
  } finally {
    locker.close();
  }
}

async function tryToLock(locker: Connection, tables: readonly Table[]): Promise<boolean> {
  try {
    await locker.query("FLUSH TABLES WITH READ LOCK").catch(async (error: unknown) => {
      // Hosted servers refuse the global lock to everyone.
      if (!isDenial(error)) throw error;
      const locks = tables.filter((table) => !table.captureObstacle).map((table) => `${quoteTable(table)} READ`);
      if (locks.length > 0) await locker.query(`LOCK TABLES ${locks.join(", ")}`);
    });
    return true;
  } catch (error) {
    if (errnoOf(error) === Errno.LockWaitTimeout || errnoOf(error) === Errno.Deadlock) return false;
    if (!isDenial(error)) throw error;
    throw new RowtideError("MYSQL_PERMISSION_DENIED", "The user may not take the read lock that a snapshot needs.", {
      hint: "Grant it RELOAD ON *.*, or on a hosted server LOCK TABLES on the database.",
      cause: error,
    });
  }
}
