import { setTimeout as sleep } from "node:timers/promises";
import { lockKey } from "../store/session.ts";
import { type ConnectionRow, heldLocks, type Prisma, type Store, type Transaction } from "../store/store.ts";

/** The channel on which workers hear the ids of connections that were edited or deleted, or whose jobs have changed. */
export const PROMPT_CHANNEL = "rowtide_connection";

/** The connections that a worker holds all the time, and whose jobs that worker runs. */
export const ALWAYS_ON = { scheduleType: "continuous", status: "active" } as const;

const WAIT_MS = 10_000;
const POLL_MS = 20;

export function isAlwaysOn({ scheduleType, status }: Pick<ConnectionRow, "scheduleType" | "status">): boolean {
  return scheduleType === ALWAYS_ON.scheduleType && status === ALWAYS_ON.status;
}

/** Has workers read these connections again. In a transaction, they hear it at the commit. */
export async function promptWorkers(store: Transaction, connectionIds: readonly string[]): Promise<void> {
  await store.$executeRaw`SELECT pg_notify(${PROMPT_CHANNEL}, id) FROM unnest(${connectionIds}::text[]) AS id`;
}

export type Revision = Pick<ConnectionRow, "id" | "revision" | "scheduleType" | "status">;

/** Notes that the settings of these connections have changed, or those of their source or destination. */
export async function revise(tx: Transaction, where: Prisma.ConnectionWhereInput): Promise<Revision[]> {
  const select = { id: true, revision: true, scheduleType: true, status: true };
  const revised = await tx.connection.updateManyAndReturn({ where, data: { revision: { increment: 1 } }, select });
  const ids = revised.map(({ id }) => id);
  await promptWorkers(tx, ids);
  return revised;
}

/**
 * Waits until nothing syncs with earlier settings, so that a row that is written after an edit is answered cannot
 * slip past a pause or a new mask.
 */
export async function untilFollowed(store: Store, revisions: readonly Revision[]): Promise<void> {
  if (revisions.length === 0) return;
  const OR = revisions.map(({ id, revision }) => ({ connectionId: id, revision: { lt: revision } }));
  await waitWhile(async () => {
    const behind = await store.live.findMany({ where: { OR }, select: { connectionId: true } });
    const locks = behind.length > 0 ? await heldLocks(store) : undefined;
    return behind.some(({ connectionId }) => locks?.has(lockKey(connectionId)));
  });
}

/** Waits for a worker, but not for one that does not answer. */
export async function waitWhile(isPending: () => Promise<boolean>): Promise<void> {
  const deadline = Date.now() + WAIT_MS;
  while (Date.now() < deadline && (await isPending())) await sleep(POLL_MS);
}
