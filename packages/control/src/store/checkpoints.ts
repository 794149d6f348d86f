import { type CheckpointEntries, type CheckpointStore, type Json, RowtideError, takenOver } from "@rowtide/core";
import { storeUnavailable } from "./session.ts";
import type { Store } from "./store.ts";

/** Keeps the checkpoints of Kafka and webhook connections. Each goes when its connection is deleted. */
export function checkpointsIn(store: Store): CheckpointStore {
  return {
    async open(connectionId) {
      const { epoch, entries } = await takeEpoch(store, connectionId).catch(unavailable);
      return {
        entries,
        async save(changed) {
          if (!(await save(store, connectionId, epoch, changed).catch(unavailable))) throw takenOver();
        },
        close: async () => {},
      };
    },
  };
}

/** The store's faults pass, and Prisma's errors do not say so. */
function unavailable(cause: unknown): never {
  const { code, message, hint } = storeUnavailable("Keeping the checkpoint in Rowtide's own database", cause);
  throw new RowtideError(code, message, { hint, retryable: true, cause });
}

async function takeEpoch(store: Store, connectionId: string): Promise<{ epoch: number; entries: CheckpointEntries }> {
  const where = { connectionId };
  // It waits for a save that is under way, so the entries are read after the earlier holder's last.
  const { epoch } = await store.checkpoint.upsert({ where, create: where, update: { epoch: { increment: 1 } } });
  const rows = await store.checkpointEntry.findMany({ where });
  return { epoch, entries: new Map(rows.map(({ name, value }) => [name, JSON.parse(value) as Json])) };
}

/** One statement, since it comes with every commit. Gives whether the epoch is still the latest. */
async function save(store: Store, connectionId: string, epoch: number, entries: CheckpointEntries): Promise<boolean> {
  if (entries.size === 0) return (await store.checkpoint.count({ where: { connectionId, epoch } })) > 0;
  const values = [...entries.values()].map((value) => JSON.stringify(value));
  const saved = await store.$executeRaw`
    WITH holder AS (
      SELECT "connectionId" FROM public.checkpoint
      WHERE "connectionId" = ${connectionId}::uuid AND epoch = ${epoch} FOR SHARE
    )
    INSERT INTO public.checkpoint_entry ("connectionId", name, value)
    SELECT * FROM holder, unnest(${[...entries.keys()]}::text[], ${values}::text[])
    ON CONFLICT ("connectionId", name) DO UPDATE SET value = excluded.value`;
  return saved > 0;
}
