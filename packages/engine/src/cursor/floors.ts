import { setTimeout as sleep } from "node:timers/promises";
import { type Json, type SourceSession, type Table, tableId } from "@rowtide/core";
import { counted } from "../progress.ts";
import { blamingStream } from "../stream/parking.ts";
import type { Stream } from "../stream/stream.ts";
import { cursorColumn, type Floor } from "./read.ts";

/** For cursors that an application sets before its transaction begins, or by a clock that is behind. */
const LOOK_BACK_ROWS = 10_000;
/** A first sync has no earlier floor to hold on to while a transaction stays open. */
const FIRST_LOOK_BACK_ROWS = 1_000_000;
const SETTLING_PAUSES_MS = [10, 40, 150, 300, 500];

/**
 * Decides, before the snapshot is taken, from where the sync after this one has to read. A transaction that begins
 * later gets cursors above all that exist now. So once those that are open have ended, nothing can appear far below.
 */
export async function nextFloors(
  source: SourceSession,
  tables: ReadonlyMap<Stream, Table>,
): Promise<Map<Stream, Floor>> {
  const floors = new Map<Stream, Floor>();
  if (tables.size === 0) return floors;
  const marks = new Map<Stream, { near: string | null; far: string | null }>();
  const probe = await source.snapshot([...tables.values()], { positioned: false });
  try {
    const probed = new Map(probe.tables.map((table) => [tableId(table), table]));
    for (const [stream, present] of tables) {
      const table = probed.get(tableId(present));
      await blamingStream(stream, async () => {
        const range = { column: cursorColumn(stream, present) };
        const below = async (rows: number): Promise<string | null> =>
          (table && (await probe.valueAt?.(table, range, rows, "highest"))) ?? null;
        const near = await below(LOOK_BACK_ROWS);
        marks.set(stream, {
          near,
          far: near === null || cursorOf(stream) ? null : await below(FIRST_LOOK_BACK_ROWS),
        });
      });
    }
  } finally {
    await probe.close();
  }

  const transactions = (await source.openTransactions?.()) ?? null;
  const settled = [...marks.values()].every(({ near }) => near === null) || (await settle(source, transactions));
  for (const [stream, { near, far }] of marks) {
    const cursor = cursorOf(stream);
    const pending = { floor: near, transactions };
    if (settled || near === null) floors.set(stream, { floor: near, pending: null });
    else if (!cursor) floors.set(stream, { floor: far, pending });
    else if (!cursor.pending) floors.set(stream, { floor: cursor.floor, pending });
    else if (await source.haveEnded?.(cursor.pending.transactions))
      floors.set(stream, { floor: cursor.pending.floor, pending });
    else floors.set(stream, { floor: cursor.floor, pending: cursor.pending });
    if (settled || far === null) continue;
    const reach = `among the newest ${counted(FIRST_LOOK_BACK_ROWS, "row")}`;
    stream.context.job.log.warn(`${stream.label}: rows of a transaction that is open now are found only ${reach}.`);
  }
  return floors;
}

/** A new copy may be of another table, or follow a reset of the sequence, and then the earlier floors are too high. */
function cursorOf({ needsCopy, state }: Stream): Floor | undefined {
  return needsCopy && !state.staged ? undefined : state.cursor;
}

async function settle(source: SourceSession, transactions: Json): Promise<boolean> {
  for (const pause of SETTLING_PAUSES_MS) {
    if (await source.haveEnded?.(transactions)) return true;
    await sleep(pause);
  }
  return false;
}
