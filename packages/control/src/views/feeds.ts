import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { displayName, type TableName, tableId } from "@rowtide/core";
import { feedStreams, type ViewDefinition } from "@rowtide/views";
import type { Fault, StreamProgress } from "../api-types.ts";
import { freeOrdinal } from "../catalog/connection-edits.ts";
import { removeConnections } from "../catalog/connection-removal.ts";
import { findEndpoint } from "../catalog/endpoints.ts";
import { parkedOf, stillChosen } from "../catalog/parked-streams.ts";
import { type StoredStream, streamsOf } from "../catalog/streams.ts";
import { ALWAYS_ON, promptWorkers, revise } from "../continuous/prompts.ts";
import type { Services } from "../services.ts";
import { asJson, type ConnectionRow, lockRow, type Transaction } from "../store/store.ts";
import { FEED_TYPE } from "./connectors.ts";
import { findViews } from "./stored.ts";

/** The tables that these views read at each source, by its id. */
export function tablesBySource(views: readonly Pick<ViewDefinition, "inputs">[]): Map<string, TableName[]> {
  const tables = new Map<string, TableName[]>();
  for (const { sourceId, isView, namespace, name } of views.flatMap(({ inputs }) => inputs)) {
    if (!isView) tables.set(sourceId, [...(tables.get(sourceId) ?? []), { namespace, name }]);
  }
  return tables;
}

/** Why one of a feed's tables is no longer followed. */
export function stoppedBy(table: TableName, progress: readonly StreamProgress[]): Fault | undefined {
  const { state, error } = progress.find((stream) => tableId(stream) === tableId(table)) ?? {};
  const subject = `The input ${displayName(table)}`;
  if (state === "gone") {
    const hint = "Edit the view, or create the table again. The view then goes on by itself.";
    return { code: "VIEW_INPUT_GONE", message: `${subject} is gone from its source.`, hint };
  }
  if (!error) return undefined;
  return {
    code: error.code,
    message: `${subject} is stopped. ${error.message}`,
    hint: `${error.hint} Then retry the view.`,
  };
}

/** Notes that something of a view or a feed is to go from the views database, which the keeper sees to. */
export async function leaveBehind(tx: Transaction, kind: "view" | "feed", id: string): Promise<void> {
  await tx.viewLeftover.create({ data: { kind, ownerId: id } });
}

async function createFeed({ vault }: Services, tx: Transaction, sourceId: string, streams: object): Promise<void> {
  // Until the commit, a source that is being deleted does not see the view that reads it.
  await lockRow(tx, "endpoint", sourceId);
  const source = await findEndpoint(tx, "source", sourceId);
  const id = randomUUID();
  const sealedSettings = vault.seal({ feedId: id });
  await tx.endpoint.create({ data: { id, role: FEED_TYPE, type: FEED_TYPE, name: "Views", sealedSettings } });
  const ends = { sourceId, destinationId: id, ordinal: await freeOrdinal(tx, sourceId) };
  const name = `${source.name} → views`;
  await tx.connection.create({ data: { ...ALWAYS_ON, ...ends, id, name, isFeed: true, streams: asJson(streams) } });
  await promptWorkers(tx, [id]);
}

async function editFeed(tx: Transaction, { id }: ConnectionRow, streams: readonly StoredStream[]): Promise<void> {
  await lockRow(tx, "connection", id);
  const feed = await tx.connection.findUniqueOrThrow({ where: { id } });
  const parkedStreams = asJson(stillChosen(parkedOf(feed), streams));
  await tx.connection.update({ where: { id }, data: { streams: asJson(streams), parkedStreams } });
  await revise(tx, { id });
  const kept = new Set(streams.map(tableId));
  if (streamsOf(feed).some((stream) => !kept.has(tableId(stream)))) await leaveBehind(tx, "feed", id);
}

/**
 * Gives each source that views read one feed of just those tables, and the others none. The caller holds the views'
 * lock. Gives the ids of the feeds that it deleted.
 */
export async function matchFeeds(services: Services, tx: Transaction): Promise<string[]> {
  const wanted = tablesBySource(await findViews(tx));
  const feeds = await tx.connection.findMany({ where: { isFeed: true } });
  for (const [sourceId, tables] of wanted) {
    const streams = feedStreams(tables).map((stream) => ({ ...stream, key: [] }));
    const feed = feeds.find((each) => each.sourceId === sourceId);
    if (!feed) await createFeed(services, tx, sourceId, streams);
    else if (!isDeepStrictEqual(streamsOf(feed), streams)) await editFeed(tx, feed, streams);
  }
  const unused = feeds.filter(({ sourceId }) => !wanted.has(sourceId)).map(({ id }) => id);
  await removeConnections(tx, { id: { in: unused } });
  await tx.endpoint.deleteMany({ where: { id: { in: unused } } });
  for (const id of unused) await leaveBehind(tx, "feed", id);
  return unused;
}
