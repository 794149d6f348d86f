import { totalmem } from "node:os";
import type { DuckDBConnection } from "@duckdb/node-api";
import { RowtideError } from "@rowtide/core";

const MB = 2 ** 20;
/** Beyond its limit DuckDB spills to disk. What cannot spill, such as one large value, makes the limit rise. */
export const USUAL_LIMIT = 96 * MB;
/** DuckDB fills its limit with blocks that it no longer needs, and does not count what it keeps about each table. */
export const MANY_TABLES_LIMIT = 24 * MB;
export const MANY_TABLES = 200;

/** The memory that DuckDB may use for one kind of work. It starts low, and rises as far as the work proves to need. */
export class MemoryLimit {
  private proved = 0;

  bytes(least: number): number {
    return Math.max(least, this.proved);
  }

  /** Returns false if the machine has too little memory for that. */
  raiseAbove(bytes: number): boolean {
    if (bytes * 2 > (process.constrainedMemory() || Infinity) || bytes * 4 > totalmem()) return false;
    this.proved = Math.ceil((bytes * 1.5) / MB) * MB;
    return true;
  }
}

/** DuckDB has no command for this, but they are the first to go when its limit falls. */
export async function dropCachedBlocks(connection: DuckDBConnection, limitBytes: number): Promise<void> {
  const others = await connection.runAndReadAll(
    "SELECT sum(memory_usage_bytes) FROM duckdb_memory() WHERE tag <> 'BASE_TABLE'",
  );
  const lower = Math.min(Number(others.value(0, 0)) + 8 * MB, limitBytes);
  await connection.run(`SET memory_limit = '${lower}B'`).catch(() => {});
  await connection.run(`SET memory_limit = '${limitBytes}B'`);
}

export function outOfMemory(path: string, bytes: number, retryable: boolean): RowtideError {
  const hint = retryable
    ? "The next attempt allows it more."
    : "Leave out the columns with the largest values, or add memory.";
  const message = `DuckDB needs more than ${bytes / MB} MB of memory to write ${path}.`;
  return new RowtideError("DUCKDB_OUT_OF_MEMORY", message, { hint, retryable });
}
