import { type Log, quoteText, RowtideError, type Source } from "@rowtide/core";
import { isAlwaysOn } from "../continuous/prompts.ts";
import type { Services } from "../services.ts";
import { type CleanupRow, type ConnectionRow, type EndpointRow, lockRow, type Transaction } from "../store/store.ts";
import { cleanupFor, formerSource, MAY_HAVE_SLOT, serverOf } from "./cleanups.ts";
import { readerOf } from "./connections.ts";
import { type Sealed, type Settings, settingsOf, sourceOf } from "./connectors.ts";

/** The settings that decide which slot and publication a source's connections use. */
function placeOf(services: Services, source: Sealed): string {
  const { database, replication_method } = settingsOf(services, "source", source);
  const { method, replication_slot, publication } = (replication_method ?? {}) as Settings;
  return JSON.stringify([serverOf(services, source), database, method, replication_slot, publication]);
}

/**
 * Remembers where a source's connections read before an edit. Nothing is removed yet: the new address may be
 * another name for the same server, or a slip that is put right a minute later.
 */
export async function noteSourceEdit(
  services: Services,
  tx: Transaction,
  before: EndpointRow,
  after: EndpointRow,
): Promise<void> {
  const sourceId = after.id;
  const place = placeOf(services, after);
  const connections = await tx.connection.findMany({ where: { sourceId }, select: { id: true } });
  const live = connections.map(({ id }) => id);
  const here = (await tx.cleanup.findMany({ where: { sourceId } })).filter((row) => placeOf(services, row) === place);
  // A new password may be just what a clean-up was waiting for.
  await tx.cleanup.updateMany({
    where: { id: { in: here.map(({ id }) => id) }, connectionId: { notIn: live } },
    data: { sealedSettings: after.sealedSettings, dueAt: new Date() },
  });
  if (placeOf(services, before) === place) return;

  const leaving = await tx.connection.findMany({ where: { sourceId, ...MAY_HAVE_SLOT } });
  await tx.cleanup.createMany({ data: leaving.map((connection) => cleanupFor(connection, before)) });
  await tx.cleanup.updateMany({ where: { connectionId: { in: live } }, data: { leftBehind: false, dueAt: null } });
  await tx.connection.updateMany({ where: { sourceId }, data: { reachedSource: false } });
  for (const { id, connectionId } of here.filter((row) => live.includes(row.connectionId))) {
    await tx.cleanup.deleteMany({ where: { id } });
    await tx.connection.updateMany({ where: { id: connectionId }, data: { reachedSource: true } });
  }
}

/** The connection's source, for a job. That the server was reached is stored before anything can be made on it. */
export function sourceForJob(services: Services, connection: ConnectionRow & { readonly source: EndpointRow }): Source {
  const source = sourceOf(services, connection.source);
  if (connection.reachedSource) return source;
  let isNoted = false;
  const open: Source["open"] = async (reader, context) => {
    const session = await source.open(reader, context);
    if (isNoted) return session;
    try {
      // An edit or a deletion allows for what a running job may make, but knows nothing of a continuous sync.
      const where = { id: connection.id, revision: isAlwaysOn(connection) ? connection.revision : undefined };
      const { count } = await services.store.connection.updateMany({ where, data: { reachedSource: true } });
      if (count === 0) {
        const hint = "Nothing needs doing.";
        throw new RowtideError("INTERRUPTED", "The connection was edited or deleted.", { hint, retryable: true });
      }
    } catch (error) {
      await session.close();
      throw error;
    }
    isNoted = true;
    return session;
  };
  return Object.create(source, { open: { value: open } });
}

/**
 * Before a job, finds the slots that the connection has left behind: its former settings show the slot while its
 * present ones do not. Gives whether there are any, for `retireFormerSlots` once the job has succeeded.
 */
export async function findFormerSlots(
  services: Services,
  connection: ConnectionRow & { readonly source: EndpointRow },
  log: Log,
): Promise<boolean> {
  const cleanups = await services.store.cleanup.findMany({ where: { connectionId: connection.id, dueAt: null } });
  if (cleanups.length === 0) return false;
  const reader = readerOf(connection);
  const source = sourceOf(services, connection.source);
  const present = source.readsLog ? await source.logStatus(reader) : null;
  for (const cleanup of cleanups.filter(({ leftBehind }) => !leftBehind)) {
    const server = serverOf(services, cleanup);
    const moved = server !== serverOf(services, connection.source);
    // Once the new server has a slot too, the two can no longer be told from one server with two names.
    if (moved && present && present.retainedBytes !== null) continue;
    // A former server that cannot be reached proves nothing, and keeps its record.
    const former = await formerSource(services, cleanup)
      .logStatus(reader)
      .catch(() => null);
    if (typeof former?.retainedBytes !== "number") continue;
    if (present && present.slot !== former.slot) {
      // Releasing it now could take along a publication that the new slot is read with.
      log.warn(
        `The slot ${former.slot} on ${server} is no longer read, and holds WAL. Unless something else uses it, run: ` +
          `SELECT pg_drop_replication_slot(${quoteText(former.slot ?? "")});`,
      );
    } else if (moved || !present) {
      await markLeftBehind(services, cleanup, connection.source);
      log.info(`What Rowtide made on ${server} for this connection is removed once a sync succeeds without it.`);
    }
  }
  return true;
}

function markLeftBehind({ store }: Services, cleanup: CleanupRow, { id, sealedSettings }: EndpointRow): Promise<void> {
  return store.$transaction(async (tx) => {
    await lockRow(tx, "endpoint", id);
    // What was seen says nothing about settings that have been edited since.
    if (!(await tx.endpoint.count({ where: { id, sealedSettings } }))) return;
    await tx.cleanup.updateMany({ where: { id: cleanup.id }, data: { leftBehind: true } });
  });
}

export async function retireFormerSlots({ store }: Services, connectionId: string): Promise<void> {
  await store.cleanup.updateMany({
    where: { connectionId, leftBehind: true, dueAt: null },
    data: { dueAt: new Date() },
  });
}
