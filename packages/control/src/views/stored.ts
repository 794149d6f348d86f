import type { ViewDefinition, ViewInput } from "@rowtide/views";
import type { Fault, View } from "../api-types.ts";
import { promptWorkers } from "../continuous/prompts.ts";
import { notFound, Refusal } from "../problems.ts";
import { lockKey } from "../store/session.ts";
import type { Prisma, Transaction } from "../store/store.ts";

/** The lock of the one worker that builds and drops views, and the id by which it is prompted. */
export const VIEW_KEEPER = "view keeper";

/** A view as the store keeps it. Its inputs name their sources. */
export interface StoredView extends Omit<Prisma.ViewModel, "inputs" | "primaryKey" | "state" | "fault"> {
  readonly inputs: readonly ViewInput[];
  /** Empty when it is inferred. */
  readonly primaryKey: readonly string[];
  readonly state: View["state"];
  readonly fault: Fault | null;
}

export async function findViews(store: Transaction, where: Prisma.ViewWhereInput = {}): Promise<StoredView[]> {
  return (await store.view.findMany({ where, orderBy: { name: "asc" } })) as unknown as StoredView[];
}

export function viewAmong(views: readonly StoredView[], id: string): StoredView {
  const view = views.find((each) => each.id === id);
  if (!view) throw notFound("view", id);
  return view;
}

export function reading(sourceId: string): Prisma.ViewWhereInput {
  return { inputs: { array_contains: [{ sourceId }] } };
}

/** The caller has locked the source, which may be a view. `need` is what its readers need of it. */
export async function requireUnread(
  tx: Transaction,
  source: { id: string; name: string },
  need?: string,
): Promise<void> {
  const names = (await findViews(tx, reading(source.id))).map(({ name }) => name);
  if (names.length === 0) return;
  const message = `${source.name} is read by the ${names.length === 1 ? "view" : "views"} ${names.join(", ")}${need ? `, so it must ${need}` : ""}.`;
  throw new Refusal(409, "IN_USE", message, "Delete those first, or take it out of their inputs.");
}

/** Changes of views take turns, since each rests on all the others: for names, circles and the feeds' streams. */
export async function lockViews(tx: Transaction): Promise<void> {
  await tx.$executeRaw`SELECT FROM pg_advisory_xact_lock(${lockKey("views")}::int8)`;
}

/** Has the keeper look at these views now. Gives the turns that it must answer, by their ids. */
export async function askKeeper(store: Transaction, ids: readonly string[]): Promise<Map<string, number>> {
  const where = { id: { in: [...ids] } };
  const asked = await store.view.updateManyAndReturn({ where, data: { asked: { increment: 1 } } });
  await promptWorkers(store, [VIEW_KEEPER]);
  return new Map(asked.map(({ id, asked }) => [id, asked]));
}

/** The feeds' ids, by those of their sources. */
export async function findFeedIds(store: Transaction): Promise<Map<string, string>> {
  const feeds = await store.connection.findMany({ where: { isFeed: true }, select: { id: true, sourceId: true } });
  return new Map(feeds.map(({ id, sourceId }) => [sourceId, id]));
}

/**
 * The views database knows a source by its feed's id. So a source's next feed starts afresh, and no view is built from
 * mirrors that an earlier one left behind.
 */
export function definitionOf(view: ViewDefinition, feedIds: ReadonlyMap<string, string>): ViewDefinition {
  const { id, name, sql, primaryKey } = view;
  const inputs = view.inputs.map((input) => ({ ...input, sourceId: feedIds.get(input.sourceId) ?? input.sourceId }));
  return { id, name, sql, inputs, primaryKey: primaryKey?.length ? primaryKey : undefined };
}
