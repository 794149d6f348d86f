import { randomBytes } from "node:crypto";
import { nowInMicroseconds, quoteText, type Snapshot, type TableName } from "@rowtide/core";
import { PostgresConnection } from "@rowtide/postgres";
import { copyTable, copyTableBinary, valueAt } from "./copy.ts";
import { holdsAnyBytes, rowSettings, withValidText } from "./encoding.ts";
import { toPosition } from "./position.ts";
import type { SessionParts } from "./session.ts";
import { createSlot, dropSlot, readSlot } from "./slot.ts";

export async function openSnapshot(
  parts: SessionParts,
  names: readonly TableName[],
  positioned: boolean,
): Promise<Snapshot> {
  const { settings, context, facts } = parts;
  const reader = await PostgresConnection.open(settings, { ...context, settings: rowSettings(facts) });
  try {
    await reader.run("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
    const lsn = positioned ? await importSnapshot(parts, reader) : null;
    const commit = { time: nowInMicroseconds(), log: [String(lsn)] };
    return {
      position: lsn === null ? null : toPosition(facts, lsn),
      tables: await parts.describe(reader, names),
      read: (table, columns, range) => {
        const batches = copyTable(reader, table, columns, commit, range);
        return holdsAnyBytes(facts) ? withValidText(batches) : batches;
      },
      readBinary: holdsAnyBytes(facts)
        ? undefined
        : (table, columns, range) => copyTableBinary(reader, table, columns, commit, range),
      valueAt: (table, range, skip, from) => valueAt(reader, table, range, skip, from),
      close: () => reader.close(),
    };
  } catch (error) {
    await reader.close();
    throw error;
  }
}

/** Gives `reader` the snapshot of a new slot, which alone has an exact place in the log. Returns that place. */
async function importSnapshot(parts: SessionParts, reader: PostgresConnection): Promise<bigint> {
  const { server } = parts;
  const { slot } = parts.objects;
  const state = await readSlot(server, slot.name);
  const usable = state !== null && !state.defect;
  if (state && !usable && slot.own) await dropSlot(server, slot.name);
  const replication = await parts.replication.take();
  try {
    const temporary = usable || !slot.own;
    const name = temporary ? `rowtide_copy_${randomBytes(8).toString("hex")}` : slot.name;
    const snapshot = await createSlot(replication, name, temporary);
    await reader.run(`SET TRANSACTION SNAPSHOT ${quoteText(snapshot.name)}`);
    return snapshot.lsn;
  } finally {
    await replication.close();
  }
}
