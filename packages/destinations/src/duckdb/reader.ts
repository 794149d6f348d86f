import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { type DestinationReader, quoteText, RowtideError } from "@rowtide/core";
import { type FileLock, LONGEST_POLL_MS, lockFile } from "../files/lock.ts";
import type { Query } from "../sql/bookkeeping.ts";
import { READ_CHARACTERS, type ReadingDialect, sqlReader } from "../sql/reader.ts";
import { startEngine } from "./engine.ts";
import { ALIAS, lockPathOf, reportOf } from "./file.ts";

/** A sync cannot commit for as long as the file is open. */
const LONGEST_OPEN_MS = 2000;
/** Between two reads of a file, in which a waiting sync finds its lock free. */
const PAUSE_MS = 2 * LONGEST_POLL_MS;
const INTERRUPT_MS = 20;
const MEMORY_LIMIT = "256MB";
const NO_SPILLING = "";
const UNHEARD = { info() {}, warn() {} };
const NOTHING: DestinationReader = { checkpoint: async () => new Map(), preview: async () => null };

const reading: ReadingDialect = {
  // Its tables have no indexes, so there is no key to read them by.
  columns: ({ namespace, name }) => `SELECT column_name AS name, data_type AS type, NULL AS key_place
    FROM duckdb_columns() WHERE database_name = current_database()
      AND lower(schema_name) = lower(${quoteText(namespace)}) AND lower(table_name) = lower(${quoteText(name)})
    ORDER BY column_index`,
  print: (value) => `left(CAST(${value} AS VARCHAR), ${READ_CHARACTERS})`,
  isTimeout: (error) => reportOf((error as Error).cause).exception_type === "INTERRUPT",
};

/** By file, the end of the pause after the last read that was asked for. */
const freeAfter = new Map<string, Promise<void>>();

/** The lock goes to whoever asks at the right moment, so reads that did not take turns could keep a sync out. */
export function readDuckdb<Result>(
  path: string,
  schema: string,
  connectionId: string,
  signal: AbortSignal,
  use: (reader: DestinationReader) => Promise<Result>,
): Promise<Result> {
  const read = Promise.resolve(freeAfter.get(path)).then(() => readNow(path, schema, connectionId, signal, use));
  const pause = (): Promise<void> => sleep(PAUSE_MS);
  freeAfter.set(path, read.then(pause, pause));
  return read;
}

/** Opens the file for reading between two commits, under the lock that keeps a second instance off it. */
async function readNow<Result>(
  path: string,
  schema: string,
  connectionId: string,
  signal: AbortSignal,
  use: (reader: DestinationReader) => Promise<Result>,
): Promise<Result> {
  signal.throwIfAborted();
  // No sync has written a file that has no lock beside it.
  if (!existsSync(path) || !existsSync(lockPathOf(path))) return use(NOTHING);
  // Before the lock is taken, since the library takes a while to load.
  const { instance, connection } = await startEngine(NO_SPILLING);
  let lock: FileLock | undefined;
  let limit: NodeJS.Timeout | undefined;
  try {
    lock = await lockFile(lockPathOf(path), "a commit", { signal, log: UNHEARD });
    // Again and again, since an interruption between two statements is forgotten.
    limit = setTimeout(() => {
      connection.interrupt();
      limit = setInterval(() => connection.interrupt(), INTERRUPT_MS);
    }, LONGEST_OPEN_MS);
    const query: Query = async <Row extends object>(sql: string) => {
      const result = await connection.runAndReadAll(sql).catch((error: unknown) => {
        throw unreadable(path, error);
      });
      return result.getRowObjectsJS() as Row[];
    };
    await query(`SET memory_limit = '${MEMORY_LIMIT}';
      ATTACH ${quoteText(path)} AS ${ALIAS} (TYPE duckdb, READ_ONLY); USE ${ALIAS}`);
    return await use(sqlReader(query, reading, schema, connectionId));
  } finally {
    clearTimeout(limit);
    connection.closeSync();
    instance.closeSync();
    await lock?.release();
  }
}

function unreadable(path: string, cause: unknown): RowtideError {
  const [reason] = reportOf(cause).exception_message.split("\n");
  return new RowtideError("DUCKDB_CANNOT_READ", `${path} cannot be read now: ${reason}`, {
    hint: "Close any program that has the file open for writing, and try again. For very large values, use DuckDB itself.",
    cause,
  });
}
