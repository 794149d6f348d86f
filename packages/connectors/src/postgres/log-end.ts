import { setTimeout as sleep } from "node:timers/promises";
import type { Position } from "@rowtide/core";
import type { PostgresConnection } from "@rowtide/postgres";
import type { ServerFacts } from "./facts.ts";
import { lsnOf, parseLsn, toPosition } from "./position.ts";

const FLUSH_POLL_MS = 10;

/** An SQL expression for how far the log can be read: only WAL that is flushed, or on a standby replayed, is sent. */
const READABLE_END = "CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_flush_lsn() END";

export async function readableEnd(server: PostgresConnection): Promise<bigint> {
  return parseLsn((await server.one<{ lsn: string }>(`SELECT ${READABLE_END} AS lsn`)).lsn);
}

/** A position after every transaction that is visible by now, up to which the log can be read. */
export async function currentPosition(server: PostgresConnection, facts: ServerFacts): Promise<Position> {
  if (facts.standby) return toPosition(facts, await readableEnd(server));
  // Not the flushed position: an asynchronous commit is visible before it is flushed.
  const { inserted, flushed } = await server.one<{ inserted: string; flushed: boolean }>(
    "SELECT inserted, pg_current_wal_flush_lsn() >= inserted AS flushed FROM pg_current_wal_insert_lsn() AS inserted",
  );
  const lsn = parseLsn(inserted);
  if (!flushed) {
    // An empty commit makes the server flush soon, and writes to no table.
    await server.run("SELECT txid_current()");
    while ((await readableEnd(server)) < lsn) await sleep(FLUSH_POLL_MS);
  }
  return toPosition(facts, lsn);
}

export async function bytesAfter(server: PostgresConnection, position: Position): Promise<number> {
  return Math.max(Number((await readableEnd(server)) - lsnOf(position)), 0);
}
