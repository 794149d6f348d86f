import { promptWorkers } from "../continuous/prompts.ts";
import { signalStop } from "../jobs/jobs.ts";
import { keptForViews, notFound } from "../problems.ts";
import type { Services } from "../services.ts";
import { lockRow, type Prisma, type Transaction } from "../store/store.ts";
import { cleanUpAfter, cleanupFor, MAY_HAVE_SLOT } from "./cleanups.ts";

export async function deleteConnection(services: Services, id: string): Promise<void> {
  const feed = await services.store.connection.findFirst({ where: { id, isFeed: true } });
  if (feed) throw keptForViews(feed);
  const removed = await services.store.$transaction((tx) => removeConnections(tx, { id }));
  if (removed.length === 0) throw notFound("connection", id);
  await cleanUpAfter(services, removed);
}

/** Deletes connections and stops their jobs. The same commit records what is left to remove from their sources. */
export async function removeConnections(tx: Transaction, where: Prisma.ConnectionWhereInput): Promise<string[]> {
  const connections = await tx.connection.findMany({ where, include: { source: true }, orderBy: { id: "asc" } });
  for (const connection of connections) {
    const connectionId = connection.id;
    await lockRow(tx, "connection", connectionId);
    await signalStop(tx, { connectionId });
    await promptWorkers(tx, [connectionId]);
    const former = await tx.cleanup.updateMany({ where: { connectionId }, data: { dueAt: new Date() } });
    // The present address may be the only one by which a former server can still be reached.
    if (former.count > 0 || (await tx.connection.count({ where: { id: connectionId, ...MAY_HAVE_SLOT } })) > 0) {
      await tx.cleanup.create({ data: { ...cleanupFor(connection, connection.source), dueAt: new Date() } });
    }
    await tx.connection.deleteMany({ where: { id: connectionId } });
  }
  return connections.map(({ id }) => id);
}
