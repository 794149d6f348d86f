import { displayName, isRetryable, readsLog, toRowtideError } from "@rowtide/core";
import { findConnection, type LoadedConnection, readerOf, WITH_ENDPOINTS } from "../catalog/connections.ts";
import { destinationOf, sourceOf } from "../catalog/connectors.ts";
import { streamsOf } from "../catalog/streams.ts";
import { isAlwaysOn } from "../continuous/prompts.ts";
import { notFound } from "../problems.ts";
import type { Services } from "../services.ts";
import { lockRow, Prisma, type Transaction } from "../store/store.ts";
import { type Facts, isCopying, readFacts } from "./facts.ts";
import { monitoringOf } from "./settings.ts";
import { positionOf, type Reading, readingOf } from "./source-log.ts";

const MEASURE_MS = 30_000;
/** After this long without a measurement, Rowtide was down or could not reach the source. */
const GAP_MS = 5 * MEASURE_MS;
/** They hold a snapshot for as long as they take, as a copy does. */
const READING_TABLES = ["refresh", "backfill", "verify", "repair"];

/** What a new copy would not make up for. Completes "…, since". */
function whyKept(services: Services, connection: LoadedConnection): string | undefined {
  if (!connection.reachedSource) return "this connection did not create it";
  const logged = streamsOf(connection).filter(readsLog);
  const { deletion, takesEvents } = destinationOf(services, connection.destination);
  for (const stream of logged) {
    const name = displayName(stream);
    if (takesEvents) return `events of ${name} would be lost`;
    if (stream.syncMode === "incremental_history") return `history of ${name} would be lost`;
    if (stream.syncMode !== "incremental_deduped_history") return `appended changes of ${name} would be lost`;
    if (deletion !== "hard") return `soft deletes of ${name} would be lost`;
    if (stream.initialCopy === false) return `${name} takes no copy, and would lose changes`;
  }
  return undefined;
}

function activityOf(facts: Facts): Reading["activity"] {
  if (isCopying(facts) || READING_TABLES.includes(facts.running?.type ?? "")) return "copying";
  return isAlwaysOn(facts) || facts.nextJob ? "trying" : undefined;
}

/** Gives the reading, or null for a connection that has nothing to do with the log. */
async function takeReading(services: Services, connection: LoadedConnection, facts: Facts): Promise<Reading | null> {
  const last = readingOf(facts.watch);
  const source = sourceOf(services, connection.source);
  // A slot outlasts the last stream that read it until the next sync.
  const mayHold = streamsOf(connection).some(readsLog) || typeof last?.retainedBytes === "number";
  if (!source.readsLog || !mayHold) return null;
  const now = Date.now();
  const status = await source.logStatus(readerOf(connection), positionOf(facts.watch)?.position);
  const activity = activityOf(facts);
  const earlier = now - (last?.measuredAt ?? 0) < GAP_MS ? last?.activity : undefined;
  // A slot cannot move during a copy, nor the moment that work begins. But brief, failing tries must not put off the end.
  const isExcused = facts.open.some(({ kind }) => kind === "failure")
    ? activity === "copying" && earlier === "copying"
    : activity === "copying" || (activity === "trying" && !earlier);
  return {
    ...status,
    keptBecause: status.keptBecause ?? (status.slot && whyKept(services, connection)),
    measuredAt: now,
    movedAt: isExcused || status.place !== last?.place ? now : (last?.movedAt ?? now),
    activity,
  };
}

/** The API measures too, so a reading replaces only an earlier one, and never the news of a slot that was given up. */
async function storeReading(store: Transaction, connectionId: string, reading: Reading): Promise<void> {
  await store.$executeRaw`
    UPDATE public.watch
    SET log = jsonb_strip_nulls(jsonb_build_object('givenUpAt', log -> 'givenUpAt')) || ${JSON.stringify(reading)}::jsonb
    WHERE "connectionId" = ${connectionId}::uuid
      AND coalesce((log ->> 'measuredAt')::float8, 0) <= ${reading.measuredAt ?? 0}::float8`;
}

/** The last figures stay beside it. */
async function storeFault({ store }: Services, connectionId: string, fault: unknown): Promise<void> {
  const { code, message, hint } = toRowtideError(fault);
  await store.$executeRaw`
    UPDATE public.watch SET log = coalesce(log, '{}') || ${JSON.stringify({ error: { code, message, hint } })}::jsonb
    WHERE "connectionId" = ${connectionId}::uuid`;
}

async function factsOf({ store }: Services, id: string): Promise<Facts> {
  const [facts] = await readFacts(store, id);
  if (!facts) throw notFound("connection", id);
  return facts;
}

/** Asks the source now, and stores the answer. */
export async function measureLog(services: Services, connection: LoadedConnection): Promise<Facts> {
  const { store } = services;
  const where = { connectionId: connection.id };
  const facts = await factsOf(services, connection.id);
  if (!facts.watch) await store.watch.createMany({ data: where, skipDuplicates: true });
  const reading = await takeReading(services, connection, facts);
  if (reading) await storeReading(store, connection.id, reading);
  else if (readingOf(facts.watch)) await store.watch.updateMany({ where, data: { log: Prisma.DbNull } });
  return factsOf(services, connection.id);
}

function isToBeGivenUp(facts: Facts): boolean {
  const { retainedBytes, keptBecause, movedAt = 0, measuredAt = 0 } = readingOf(facts.watch) ?? {};
  const { walBudgetBytes, walIdleSeconds } = monitoringOf(facts);
  const standsStill = measuredAt - movedAt >= walIdleSeconds * 1000;
  return (retainedBytes ?? 0) > walBudgetBytes && standsStill && activityOf(facts) !== "copying" && !keptBecause;
}

/** It does not wait for the connection's turn: a sync that hangs on its destination is just what fills a disk. */
async function giveUpSlot(services: Services, judged: LoadedConnection, facts: Facts): Promise<void> {
  const { id } = judged;
  await services.store.$transaction(async (tx) => {
    // No edit, of the connection or of either end, gets past this before the slot is gone.
    await lockRow(tx, "connection", id);
    const connection = await findConnection(tx, id);
    if (connection.revision !== judged.revision || !isToBeGivenUp({ ...facts, ...connection })) return;
    await sourceOf(services, connection.source).giveUpLog!(readerOf(connection));
    const { slot, publication } = readingOf(facts.watch)!;
    const now = Date.now();
    await storeReading(tx, id, { slot, publication, retainedBytes: null, measuredAt: now, givenUpAt: now });
  });
}

/** One session at a time on each source. */
async function guardSource(services: Services, connections: LoadedConnection[], signal: AbortSignal): Promise<void> {
  let outage: unknown;
  for (const connection of connections) {
    if (signal.aborted) return;
    try {
      if (outage) throw outage;
      const facts = await measureLog(services, connection);
      if (isToBeGivenUp(facts)) await giveUpSlot(services, connection, facts);
    } catch (error) {
      // Each of the others would wait for the same silent server.
      if (isRetryable(error)) outage = error;
      await storeFault(services, connection.id, error);
    }
  }
}

/** Measures the logs that are due, whether or not their connections run, and gives up the slots that must go. */
export async function guardSources(services: Services, signal: AbortSignal): Promise<void> {
  const { store } = services;
  const now = Date.now();
  // Of several workers, the one that moves the time on has the turn.
  const due = await store.watch.updateManyAndReturn({
    where: { logDueAt: { lte: new Date(now) } },
    data: { logDueAt: new Date(now + MEASURE_MS) },
    select: { connectionId: true },
  });
  if (due.length === 0) return;
  const where = { id: { in: due.map(({ connectionId }) => connectionId) } };
  const connections = await store.connection.findMany({ where, include: WITH_ENDPOINTS });
  const ofSource = (id: string): LoadedConnection[] => connections.filter(({ sourceId }) => sourceId === id);
  const sourceIds = new Set(connections.map(({ sourceId }) => sourceId));
  await Promise.all([...sourceIds].map((id) => guardSource(services, ofSource(id), signal)));
}
