import { setTimeout as sleep } from "node:timers/promises";
import { quoteName, quoteText, RowtideError } from "@rowtide/core";
import { type PostgresConnection, sqlState } from "@rowtide/postgres";
import { formatLsn, parseLsn } from "./position.ts";
import type { LogObject } from "./settings.ts";

const OBJECT_IN_USE = "55006";
const UNDEFINED_OBJECT = "42704";
const RELEASE_WAIT_MS = 5000;

export interface SlotState {
  /** Why it cannot serve this database's changes, if it cannot. */
  readonly defect: string | null;
  /** Null while it is being created. */
  readonly confirmed: bigint | null;
  readonly activeProcess: number | null;
  readonly retainedBytes: number | null;
  /** How much more WAL it can hold before the server gives it up. Null with no limit. */
  readonly safeBytes: number | null;
}

export async function readSlot(server: PostgresConnection, name: string): Promise<SlotState | null> {
  const [row] = await server.query<Omit<SlotState, "confirmed"> & { confirmed: string | null }>(
    `SELECT confirmed_flush_lsn AS confirmed, active_pid AS "activeProcess", safe_wal_size::float8 AS "safeBytes",
       (CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_lsn() END - restart_lsn)::float8
         AS "retainedBytes",
       CASE WHEN plugin IS DISTINCT FROM 'pgoutput' THEN 'does not use pgoutput'
            WHEN database <> current_database() THEN 'belongs to another database'
            WHEN wal_status = 'lost' OR to_jsonb(s) ->> 'invalidation_reason' IS NOT NULL
              THEN 'was given up by the server, as happens when it holds more WAL than max_slot_wal_keep_size'
       END AS defect
     FROM pg_replication_slots s WHERE slot_name = $1`,
    [name],
  );
  return row ? { ...row, confirmed: row.confirmed === null ? null : parseLsn(row.confirmed) } : null;
}

/** The statements that give a user's slot a new start. */
export function createSlotSql(name: string, exists: boolean): string {
  const drop = exists ? `SELECT pg_drop_replication_slot(${quoteText(name)});\n` : "";
  return `${drop}SELECT pg_create_logical_replication_slot(${quoteText(name)}, 'pgoutput');`;
}

export interface ExportedSnapshot {
  readonly name: string;
  readonly lsn: bigint;
}

/** The snapshot is exactly the transactions before `lsn`. It can be imported until `replication` is used again. */
export async function createSlot(
  replication: PostgresConnection,
  name: string,
  temporary: boolean,
): Promise<ExportedSnapshot> {
  const row = await replication.one<{ consistent_point: string; snapshot_name: string }>(
    `CREATE_REPLICATION_SLOT ${quoteName(name)} ${temporary ? "TEMPORARY" : ""} LOGICAL pgoutput EXPORT_SNAPSHOT`,
  );
  return { name: row.snapshot_name, lsn: parseLsn(row.consistent_point) };
}

/** Waits until no one reads the slot. A reader of Rowtide's own slot can only be a stale attempt, and is ended. */
export async function awaitRelease(server: PostgresConnection, slot: LogObject): Promise<SlotState | null> {
  const deadline = Date.now() + RELEASE_WAIT_MS;
  for (let pause = 5; ; pause = Math.min(pause * 2, 200)) {
    const state = await readSlot(server, slot.name);
    if (!state?.activeProcess) return state;
    if (Date.now() > deadline) {
      throw new RowtideError("PG_SLOT_IN_USE", `Process ${state.activeProcess} is reading the slot ${slot.name}.`, {
        hint: `A slot serves one reader. Stop the other, or run: SELECT pg_terminate_backend(${state.activeProcess});`,
        retryable: true,
      });
    }
    // A reader that was just closed needs a moment to leave by itself.
    if (slot.own && pause > 20) await server.query("SELECT pg_terminate_backend($1)", [state.activeProcess]);
    await sleep(pause);
  }
}

/** Lets the server free the WAL before `lsn`. `reader` is the process through which the caller has read, if any. */
export async function advanceSlot(
  server: PostgresConnection,
  slot: LogObject,
  lsn: bigint,
  reader: number | null,
): Promise<void> {
  let state = await readSlot(server, slot.name);
  if (state?.activeProcess) {
    // Any other is a later attempt's, which moves the slot itself.
    if (state.activeProcess !== reader) return;
    state = await awaitRelease(server, slot);
  }
  if (!state || state.defect || state.confirmed === null || state.confirmed > lsn) return;
  await server.query("SELECT pg_replication_slot_advance($1, $2)", [slot.name, formatLsn(lsn)]);
}

/** A slot that was made anew since the caller looked would silently start a read at its own, later place. */
export async function requireReach(server: PostgresConnection, name: string, from: bigint): Promise<void> {
  const state = await readSlot(server, name);
  if (state && !state.defect && state.confirmed !== null && state.confirmed <= from) return;
  throw new RowtideError("PG_SLOT_LOST", `The slot ${name} was dropped or given up during the sync.`, {
    hint: "The next attempt copies mirrors again.",
    retryable: true,
  });
}

export async function dropSlot(server: PostgresConnection, name: string): Promise<void> {
  while (await awaitRelease(server, { name, own: true })) {
    await server.query("SELECT pg_drop_replication_slot($1)", [name]).catch((error: unknown) => {
      if (sqlState(error) !== OBJECT_IN_USE && sqlState(error) !== UNDEFINED_OBJECT) throw error;
    });
  }
}
