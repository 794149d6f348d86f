import { setTimeout as sleep } from "node:timers/promises";
import { RowtideError, type RunContext, type TableName, toRowtideError } from "@rowtide/core";
import { inDependencyOrder } from "@rowtide/views";
import type { Fault, StreamProgress } from "../api-types.ts";
import { promptWorkers } from "../continuous/prompts.ts";
import { requestJob } from "../jobs/jobs.ts";
import type { Services } from "../services.ts";
import { asJson, type JobRow, lockRow, type Store } from "../store/store.ts";
import { describeView } from "./describe.ts";
import { stoppedBy, tablesBySource } from "./feeds.ts";
import { askKeeper, findFeedIds, findViews, type StoredView, viewAmong } from "./stored.ts";
import { whileWorkerHas } from "./views.ts";

const [FIRST_PAUSE_MS, LONGEST_PAUSE_MS] = [10, 500];
/** A feed gets past these only by a refresh, which users ask of the connection that showed them the fault. */
const NEEDS_REFRESH = ["SOURCE_CHANGED", "LOG_LOST"];

/** The job that waits for a view. */
type Asker = Pick<JobRow, "type" | "trigger">;

/** The view and those that it reads, inputs first. */
async function upstreamOf(store: Store, id: string): Promise<StoredView[]> {
  const all = await findViews(store);
  return inDependencyOrder(all, [viewAmong(all, id)]);
}

/** Gives each feed of these views a sync of their tables. A manual one also copies those that are parked again. */
async function syncFeeds(store: Store, views: readonly StoredView[], trigger: string): Promise<JobRow[]> {
  const feedIds = await findFeedIds(store);
  const request = (connectionId: string, tables: readonly TableName[]): Promise<JobRow> =>
    store.$transaction(async (tx) => {
      await lockRow(tx, "connection", connectionId);
      await tx.job.updateMany({ where: { connectionId, status: "incomplete" }, data: { retryAt: null } });
      await promptWorkers(tx, [connectionId]);
      const [sync, only] = [{ connectionId, type: "sync", trigger }, asJson(tables)];
      // One that has begun may have fixed its end already.
      const waiting = await tx.job.findFirst({ where: { ...sync, only: { equals: only }, status: "pending" } });
      return waiting ?? tx.job.create({ data: { ...sync, only } });
    });
  const sources = [...tablesBySource(views)].filter(([sourceId]) => feedIds.has(sourceId));
  return Promise.all(sources.map(([sourceId, tables]) => request(feedIds.get(sourceId)!, tables)));
}

async function until(signal: AbortSignal, isDone: () => Promise<boolean>): Promise<void> {
  for (let pause = FIRST_PAUSE_MS; !(await isDone()); pause = Math.min(pause * 1.2, LONGEST_PAUSE_MS)) {
    await sleep(pause, null, { signal });
  }
}

function behind(view: StoredView, { code, message, hint }: Fault, retryable: boolean): RowtideError {
  return new RowtideError(code, `The view ${view.name} is paused. ${message}`, { hint, retryable });
}

/** Whether a feed's sync is over. Throws if it, or one ahead of it in line, could not bring the view's tables up. */
async function hasSynced(store: Store, view: StoredView, { id, connectionId }: JobRow): Promise<boolean> {
  const failing = { id: { lte: id }, status: "incomplete", retryAt: { not: null } };
  const job = await store.job.findFirst({ where: { connectionId, OR: [{ id }, failing] }, orderBy: { id: "asc" } });
  // Its feed is deleted, after an edit of the view.
  if (!job) return true;
  if (job.status === "incomplete" && job.retryAt) throw behind(view, job.error as Fault, true);
  if (!job.endedAt) return false;
  const tables = (job.only ?? []) as unknown as TableName[];
  const stop = tables.map((table) => stoppedBy(table, job.progress as StreamProgress[])).find(Boolean);
  if (stop) throw behind(view, stop, false);
  if (job.status === "succeeded") return true;
  const cancelled = { code: "INTERRUPTED", message: "Its feed's sync was cancelled.", hint: "Nothing needs doing." };
  throw job.status === "failed" ? behind(view, job.error as Fault, false) : behind(view, cancelled, true);
}

function revisionsOf(views: readonly StoredView[]): string {
  return views.map(({ id, revision }) => `${id} ${revision}`).join();
}

/** Gives false if one of the views was edited meanwhile, and so may have other inputs. */
async function catchUpOnce(
  services: Services,
  id: string,
  { type, trigger }: Asker,
  { signal, log }: RunContext,
): Promise<boolean> {
  const { store } = services;
  const views = await upstreamOf(store, id);
  const view = views.at(-1)!;
  log.info(`Waiting for the view ${view.name} to catch up with its sources.`);
  const outcomeOf = (job: JobRow): Promise<void> => until(signal, () => hasSynced(store, view, job));
  for (const job of await syncFeeds(store, views, trigger)) {
    await outcomeOf(job).catch(async (error: unknown) => {
      if (type !== "refresh" || !NEEDS_REFRESH.includes(toRowtideError(error).code)) throw error;
      log.info("Copying its inputs again.");
      await outcomeOf(await requestJob(services, { connectionId: job.connectionId, jobType: "refresh" }));
    });
  }
  // Only now: what the keeper said before the feeds' last commits may no longer hold.
  const turns = await askKeeper(
    store,
    views.map(({ id }) => id),
  );
  let isEdited = false;
  await until(signal, async () => {
    const present = await upstreamOf(store, id);
    isEdited = revisionsOf(present) !== revisionsOf(views);
    if (isEdited) return true;
    const isAnswered = ({ id, answered }: StoredView): boolean => answered >= turns.get(id)!;
    const first = present.find((each) => !isAnswered(each) || each.state !== "live");
    if (!first || !isAnswered(first)) return !first;
    if (first.fault) throw behind(first, first.fault, false);
    // It would wait for ever for an input that has stopped since. The next attempt's sync of the feed tells for sure.
    const { error } = await describeView(services, first.id);
    if (error) throw behind(first, error, true);
    return false;
  });
  return !isEdited;
}

/** Returns once the view's result holds all that its sources had committed at the call. Throws if it is paused. */
export async function catchUpView(services: Services, id: string, asker: Asker, context: RunContext): Promise<void> {
  while (!(await catchUpOnce(services, id, asker, context)));
}

/** Tries all that the view rests on again now, and waits a little for the outcome. */
export async function retryView(services: Services, id: string): Promise<void> {
  const { store } = services;
  const views = await upstreamOf(store, id);
  const jobs = await syncFeeds(store, views, "manual");
  const inHand = { id: { in: jobs.map(({ id }) => id) }, endedAt: null, retryAt: null };
  await whileWorkerHas(services, async () => (await store.job.count({ where: inHand })) > 0);
  const turns = await askKeeper(
    store,
    views.map(({ id }) => id),
  );
  await whileWorkerHas(
    services,
    async () => (await store.view.count({ where: { id, answered: { lt: turns.get(id) } } })) > 0,
  );
}
