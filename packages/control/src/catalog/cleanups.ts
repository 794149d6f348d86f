import { type Source, toRowtideError } from "@rowtide/core";
import { writeLog } from "../report.ts";
import type { Services } from "../services.ts";
import { withLock } from "../store/session.ts";
import type { CleanupRow, ConnectionRow, EndpointRow, Prisma } from "../store/store.ts";
import { VIEW_TYPE } from "../views/connectors.ts";
import { readerOf } from "./connections.ts";
import { type Sealed, type Settings, settingsOf, sourceOf } from "./connectors.ts";

const JOB_STOP_MS = 20_000;
const LONGEST_RETRY_MS = 15 * 60_000;

/** A running job may reach the source at any moment. */
export const MAY_HAVE_SLOT = { OR: [{ reachedSource: true }, { jobs: { some: { status: "running" } } }] };

export function cleanupFor(connection: ConnectionRow, source: EndpointRow): Prisma.CleanupCreateManyInput {
  return { ...readerOf(connection), sourceId: source.id, type: source.type, sealedSettings: source.sealedSettings };
}

export function serverOf(services: Services, source: Sealed): string {
  if (source.type === VIEW_TYPE) return "the views database";
  const { host, port, tunnel_method } = settingsOf(services, "source", source);
  // Behind two tunnels, one address names two servers.
  const { tunnel_host, tunnel_port } = (tunnel_method ?? {}) as Settings;
  return `${host}:${port}${tunnel_host ? ` through ${tunnel_host}:${tunnel_port}` : ""}`;
}

export function formerSource(services: Services, cleanup: CleanupRow): Source {
  return sourceOf(services, { ...cleanup, id: cleanup.sourceId });
}

/** Waits for the jobs of deleted connections to stop, and removes their slots. Workers take up what fails. */
export async function cleanUpAfter(services: Services, connectionIds: string[]): Promise<void> {
  const where = { connectionId: { in: connectionIds } };
  const unreachable = new Set<string>();
  for (const cleanup of await services.store.cleanup.findMany({ where, orderBy: { createdAt: "desc" } })) {
    const server = serverOf(services, cleanup);
    if (!unreachable.has(server) && !(await runCleanup(services, cleanup, JOB_STOP_MS))) unreachable.add(server);
  }
}

/** Has a continuous connection's lock for as long as that runs, and so does what needs the lock for others. */
export interface LockHolder {
  alongside<Result>(work: () => Promise<Result>): Promise<Result>;
}

export async function runDueCleanups(
  services: Services,
  signal: AbortSignal,
  holderOf: (connectionId: string) => LockHolder | undefined,
): Promise<void> {
  for (const cleanup of await services.store.cleanup.findMany({ where: { dueAt: { lte: new Date() } } })) {
    if (signal.aborted) return;
    const holder = cleanup.leftBehind ? holderOf(cleanup.connectionId) : undefined;
    await (holder ? holder.alongside(() => release(services, cleanup)) : runCleanup(services, cleanup, 0));
  }
}

/** The connection's lock keeps this apart from a job, which could make the slot again. */
async function runCleanup(services: Services, cleanup: CleanupRow, waitMs: number): Promise<boolean> {
  const { databaseUrl } = services.config;
  return (await withLock(databaseUrl, cleanup.connectionId, waitMs, () => release(services, cleanup))) ?? false;
}

async function release(services: Services, { id, connectionId }: CleanupRow): Promise<boolean> {
  const { store } = services;
  const cleanup = await store.cleanup.findUnique({ where: { id } });
  if (!cleanup?.dueAt) return true;
  try {
    await formerSource(services, cleanup).release({ connectionId, ordinal: cleanup.ordinal });
  } catch (error) {
    const { message, hint } = toRowtideError(error);
    const dueAt = new Date(Date.now() + Math.min(1000 * 2 ** cleanup.attempts, LONGEST_RETRY_MS));
    await store.cleanup.updateMany({ where: { id }, data: { dueAt, lastError: message, attempts: { increment: 1 } } });
    writeLog(
      "warn",
      `Connection ${connectionId} may still have a slot on ${serverOf(services, cleanup)}, which holds WAL: ` +
        `${message}\n${hint} Rowtide tries to remove it again at ${dueAt.toISOString()}.`,
      { connectionId },
    );
    return false;
  }
  await store.cleanup.deleteMany({ where: { id } });
  return true;
}
