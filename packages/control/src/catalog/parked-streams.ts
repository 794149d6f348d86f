import { type TableName, tableId } from "@rowtide/core";
import type { ParkedStream, StreamProgress } from "../api-types.ts";
import { asJson, type ConnectionRow, type Transaction } from "../store/store.ts";
import { streamsOf } from "./streams.ts";

export function parkedOf(connection: Pick<ConnectionRow, "parkedStreams">): ParkedStream[] {
  return connection.parkedStreams as ParkedStream[];
}

export function stillChosen(parked: readonly ParkedStream[], streams: readonly TableName[]): ParkedStream[] {
  const chosen = new Set(streams.map(tableId));
  return parked.filter((stream) => chosen.has(tableId(stream)));
}

/** Takes in the streams that a job has parked or finished. The caller holds the connection's lock. */
export async function updateParked(tx: Transaction, id: string, ended: readonly StreamProgress[]): Promise<void> {
  const select = { parkedStreams: true, streams: true };
  const connection = await tx.connection.findUniqueOrThrow({ where: { id }, select });
  const parked = new Map(parkedOf(connection).map((stream) => [tableId(stream), stream]));
  if (parked.size === 0 && !ended.some(({ error }) => error)) return;
  for (const { namespace, name, error } of ended) {
    const key = tableId({ namespace, name });
    const since = parked.get(key)?.since ?? new Date().toISOString();
    if (error) parked.set(key, { namespace, name, error, since });
    else parked.delete(key);
  }
  const parkedStreams = asJson(stillChosen([...parked.values()], streamsOf(connection)));
  await tx.connection.update({ where: { id }, data: { parkedStreams }, select: { id: true } });
}
