import { setTimeout as sleep } from "node:timers/promises";
import { tableId } from "@rowtide/core";
import type { JobCreateRequest } from "../api-types.ts";
import { findConnection, type LoadedConnection } from "../catalog/connections.ts";
import { destinationOf } from "../catalog/connectors.ts";
import { requireVerifiable, streamsOf } from "../catalog/streams.ts";
import { isAlwaysOn, promptWorkers } from "../continuous/prompts.ts";
import { keptForViews, notFound, Refusal } from "../problems.ts";
import type { Services } from "../services.ts";
import { lockKey } from "../store/session.ts";
import { asJson, heldLocks, type JobRow, lockRow, type Prisma, type Transaction } from "../store/store.ts";
import { requestedStreams } from "./requested-streams.ts";

export const UNFINISHED = { status: { in: ["pending", "running", "incomplete"] } };
export const CLEARING = ["clear", "reset"];
export const VERIFYING = ["verify", "repair"];

/** The jobs that wait for nothing but their turn. Pausing a continuous connection holds back those that would sync. */
export const IN_LINE = {
  ...UNFINISHED,
  OR: [{ type: { in: CLEARING } }, { connection: { NOT: { scheduleType: "continuous", status: "inactive" } } }],
};

/** The channel on which workers hear the ids of jobs that must stop. */
export const STOP_CHANNEL = "rowtide_stop_job";

const CANCEL_WAIT_MS = 15_000;
const CANCEL_POLL_MS = 25;

export async function findJob(store: Transaction, id: number): Promise<JobRow> {
  const job = await store.job.findUnique({ where: { id } });
  if (!job) throw notFound("job", id);
  return job;
}

/** Adds a job to the end of the connection's line. */
export async function requestJob(services: Services, request: JobCreateRequest): Promise<JobRow> {
  const { store, queue } = services;
  const { connectionId, jobType: type } = request;
  const findRunnable = async (reader: Transaction): Promise<LoadedConnection> => {
    const connection = await findConnection(reader, connectionId);
    if (connection.status === "active" || CLEARING.includes(type)) return connection;
    throw new Refusal(409, "CONNECTION_PAUSED", `${connection.name} is paused.`, "Set its status to active first.");
  };
  const runnable = await findRunnable(store);
  if (runnable.isFeed && CLEARING.includes(type)) throw keptForViews(runnable);
  const streams = await requestedStreams(services, runnable, request);
  if (VERIFYING.includes(type)) {
    const chosen = streams && new Set(streams.map(tableId));
    const compared = streamsOf(runnable).filter((stream) => chosen?.has(tableId(stream)) ?? true);
    requireVerifiable(compared, destinationOf(services, runnable.destination), chosen ? "streams" : "jobType");
  }
  const only = streams && asJson(streams);
  const { job, toOffer } = await store.$transaction(async (tx) => {
    await lockRow(tx, "connection", connectionId);
    const connection = await findRunnable(tx);
    const line = await tx.job.findMany({ where: { connectionId, ...IN_LINE }, orderBy: { id: "asc" } });
    const [head, last] = [line[0], line.at(-1)];
    // Whoever asks has likely mended the fault, and should not wait out the back-off.
    if (head?.status === "incomplete") await tx.job.update({ where: { id: head.id }, data: { retryAt: null } });
    // A sync that has begun may have fixed its end already, so only one that has not can stand for this request.
    const isWaiting = last?.type === "sync" && last.status === "pending" && last.only === null;
    // A scheduled sync leaves parked streams as they are.
    const shares = type === "sync" && isWaiting && last.trigger === "manual";
    const job = shares ? last : await tx.job.create({ data: { connectionId, type, only, trigger: "manual" } });
    if (isAlwaysOn(connection)) await promptWorkers(tx, [connectionId]);
    return { job, toOffer: isAlwaysOn(connection) || head?.status === "running" ? undefined : (head ?? job) };
  });
  if (toOffer) queue.offer(toOffer);
  return job;
}

/** Tells the workers that run these jobs to stop. In a transaction, they hear it at the commit. */
export async function signalStop(store: Transaction, where: Prisma.JobWhereInput): Promise<void> {
  const jobs = await store.job.findMany({ where: { ...where, ...UNFINISHED }, select: { id: true } });
  const ids = jobs.map(({ id }) => String(id));
  await store.$executeRaw`SELECT pg_notify(${STOP_CHANNEL}, id) FROM unnest(${ids}::text[]) AS id`;
}

/** A running job counts as cancelled only once it has stopped, which this waits for. */
export async function cancelJob({ store }: Services, id: number): Promise<JobRow> {
  const { status, connectionId } = await findJob(store, id);
  if (status === "succeeded" || status === "failed") {
    throw new Refusal(409, "JOB_FINISHED", `Job ${id} has ${status} already.`, "There is nothing left to cancel.");
  }
  await store.job.updateMany({ where: { id, ...UNFINISHED }, data: { cancelRequested: true } });
  await signalStop(store, { id });
  for (const deadline = Date.now() + CANCEL_WAIT_MS; ; await sleep(CANCEL_POLL_MS)) {
    const attended = (await heldLocks(store)).has(lockKey(connectionId));
    await store.job.updateMany({
      where: { id, ...UNFINISHED, NOT: attended ? { status: "running" } : undefined },
      data: { status: "cancelled", endedAt: new Date(), retryAt: null },
    });
    const job = await findJob(store, id);
    if (!job.endedAt && Date.now() <= deadline) continue;
    // The next job in line may have been waiting for this one's back-off.
    await promptWorkers(store, [connectionId]);
    return job;
  }
}
