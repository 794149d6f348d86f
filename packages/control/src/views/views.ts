import { isDeepStrictEqual } from "node:util";
import { inDependencyOrder, resultTable } from "@rowtide/views";
import type { ViewCreateRequest, ViewPatchRequest } from "../api-types.ts";
import { cleanUpAfter } from "../catalog/cleanups.ts";
import { removeConnections } from "../catalog/connection-removal.ts";
import { findEndpoint } from "../catalog/endpoints.ts";
import { streamsOf } from "../catalog/streams.ts";
import { promptWorkers, revise, waitWhile } from "../continuous/prompts.ts";
import { atField, Refusal } from "../problems.ts";
import type { Services } from "../services.ts";
import { lockKey, WORKER_LOCK } from "../store/session.ts";
import { asJson, heldLocks, lockRow, Prisma, type Transaction } from "../store/store.ts";
import { shapeOf, viewEndpoint } from "./connectors.ts";
import { type Draft, draftView } from "./drafts.ts";
import { leaveBehind, matchFeeds } from "./feeds.ts";
import { findViews, lockViews, reading, requireUnread, type StoredView, VIEW_KEEPER, viewAmong } from "./stored.ts";

const EDITED = { revision: { increment: 1 }, asked: { increment: 1 }, state: "waiting", fault: Prisma.DbNull };

/** Waits for a worker's doing, if there is a worker. */
export function whileWorkerHas({ store }: Services, isPending: () => Promise<boolean>): Promise<void> {
  return waitWhile(async () => (await isPending()) && (await heldLocks(store)).has(lockKey(WORKER_LOCK)));
}

/**
 * Makes a change of the views and has the feeds follow it. `change` gives the ids of the views and connections that
 * it deleted, whose slots and tables are then freed. Workers take up what cannot be freed now.
 */
async function changeViews(services: Services, change: (tx: Transaction) => Promise<string[]>): Promise<void> {
  const { store } = services;
  const deleted = await store.$transaction(async (tx) => {
    await lockViews(tx);
    const ids = [...(await change(tx)), ...(await matchFeeds(services, tx))];
    await promptWorkers(tx, [VIEW_KEEPER]);
    return ids;
  });
  if (deleted.length === 0) return;
  await cleanUpAfter(services, deleted);
  await whileWorkerHas(
    services,
    async () => (await store.viewLeftover.count({ where: { ownerId: { in: deleted } } })) > 0,
  );
}

/** Refuses a view that does not go with the others. */
export async function requireFit(store: Transaction, view: Draft["view"]): Promise<void> {
  const others = await findViews(store, { id: { not: view.id } });
  for (const { sourceId, isView } of view.inputs) if (isView) await findEndpoint(store, "source", sourceId);
  try {
    inDependencyOrder([view, ...others], [view]);
  } catch (error) {
    throw atField("inputs", error);
  }
}

async function requireFreeName(tx: Transaction, { id, name }: Draft["view"]): Promise<void> {
  if (!(await tx.view.count({ where: { name, id: { not: id } } }))) return;
  const message = `There is a view named ${name} already.`;
  throw new Refusal(409, "NAME_TAKEN", message, "Choose another name.", [{ path: ["name"], message }]);
}

function fieldsOf({ name, sql, primaryKey = [], inputs }: Draft["view"]): Omit<Prisma.ViewCreateManyInput, "id"> {
  return { name, sql, primaryKey: asJson(primaryKey), inputs: asJson(inputs) };
}

export async function createView(services: Services, request: ViewCreateRequest): Promise<string> {
  const { view, shape } = await draftView(services, request);
  await changeViews(services, async (tx) => {
    await requireFreeName(tx, view);
    await requireFit(tx, view);
    await tx.endpoint.create({ data: { ...viewEndpoint(services, view, shape), role: "source" } });
    await tx.view.create({ data: { id: view.id, ...fieldsOf(view) } });
    return [];
  });
  return view.id;
}

/** The views that read it keep their SQL. A connection that has read it follows it by itself, as it would a table. */
async function followRename(tx: Transaction, id: string, name: string): Promise<void> {
  for (const reader of await findViews(tx, reading(id))) {
    const inputs = reader.inputs.map((input) =>
      input.sourceId === id ? { ...input, name, as: input.as ?? input.name } : input,
    );
    await tx.view.update({ where: { id: reader.id }, data: { ...EDITED, inputs: asJson(inputs) } });
  }
  for (const connection of await tx.connection.findMany({ where: { sourceId: id, reachedSource: false } })) {
    const streams = asJson(streamsOf(connection).map((stream) => ({ ...stream, ...resultTable(name) })));
    await tx.connection.update({ where: { id: connection.id }, data: { streams } });
    await revise(tx, { id: connection.id });
  }
}

async function patched(services: Services, view: StoredView, request: ViewPatchRequest): Promise<ViewCreateRequest> {
  const { key } = shapeOf(services, await findEndpoint(services.store, "source", view.id));
  // An inferred key that was read and sent back is no choice.
  const isEchoed = request.keyIsInferred === true && isDeepStrictEqual(request.primaryKey, key);
  const { name = view.name, sql = view.sql, inputs = [...view.inputs], primaryKey = [...view.primaryKey] } = request;
  return { name, sql, inputs, primaryKey: isEchoed ? [] : primaryKey };
}

export async function editView(services: Services, id: string, request: ViewPatchRequest): Promise<void> {
  const before = viewAmong(await findViews(services.store, { id }), id);
  const { view, shape } = await draftView(services, await patched(services, before, request), { id });
  if (isDeepStrictEqual(fieldsOf(view), fieldsOf(before))) return;
  await changeViews(services, async (tx) => {
    await requireFreeName(tx, view);
    await requireFit(tx, view);
    await tx.view.update({ where: { id, revision: before.revision }, data: { ...fieldsOf(view), ...EDITED } });
    await tx.endpoint.update({ where: { id }, data: viewEndpoint(services, view, shape) });
    if (view.name !== before.name) await followRename(tx, id, view.name);
    return [];
  });
}

/** Its connections go with it. */
export function deleteView(services: Services, id: string): Promise<void> {
  return changeViews(services, async (tx) => {
    await requireUnread(tx, viewAmong(await findViews(tx, { id }), id));
    await tx.view.delete({ where: { id } });
    await lockRow(tx, "endpoint", id);
    const connectionIds = await removeConnections(tx, { sourceId: id });
    await tx.endpoint.delete({ where: { id } });
    await leaveBehind(tx, "view", id);
    return [id, ...connectionIds];
  });
}
