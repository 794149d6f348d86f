import { isDeepStrictEqual } from "node:util";
import type { ViewStatus } from "@rowtide/views";
import { streamsOf } from "../catalog/streams.ts";
import { reportOf } from "../continuous/status.ts";
import { writeLog } from "../report.ts";
import type { Services } from "../services.ts";
import { withLock } from "../store/session.ts";
import { asJson, Prisma } from "../store/store.ts";
import { shapeOf, viewEndpoint, viewsDatabaseOf } from "./connectors.ts";
import { lockViews, type StoredView } from "./stored.ts";

const FEED_STOP_MS = 5000;

export type Leftover = Prisma.ViewLeftoverModel;

/** Stores how the view stands, unless it was edited since it was read. That answers the turn that it was asked for. */
export async function recordStanding(
  services: Services,
  view: StoredView,
  { state, fault, shape }: Omit<ViewStatus, "id">,
): Promise<void> {
  const { id, revision, asked } = view;
  const isSame = state === view.state && isDeepStrictEqual(fault, view.fault);
  if (isSame && asked === view.answered && state !== "live") return;
  await services.store.$transaction(async (tx) => {
    const data = { state, fault: fault ? asJson(fault) : Prisma.DbNull, answered: asked };
    const { count } = await tx.view.updateMany({ where: { id, revision }, data });
    if (count === 0 || state !== "live" || !shape) return;
    // A change of an input's columns changes those of `SELECT *`, and the types of others.
    const endpoint = await tx.endpoint.findUniqueOrThrow({ where: { id } });
    if (isDeepStrictEqual(shapeOf(services, endpoint), shape)) return;
    await tx.endpoint.update({ where: { id }, data: viewEndpoint(services, view, shape) });
  });
  if (isSame) return;
  writeLog(fault ? "warn" : "info", `The view ${view.name} is ${state}. ${fault?.message ?? ""}`.trim(), {
    viewId: id,
  });
}

/** Gives false while the feed may still write to the mirrors that are to go. */
async function dropMirrors(services: Services, id: string): Promise<boolean> {
  const { store, config } = services;
  const views = viewsDatabaseOf(services);
  if (!(await store.connection.count({ where: { id } }))) {
    return (
      (await withLock(config.databaseUrl, id, FEED_STOP_MS, () => views.dropInputs(id, []).then(() => true))) ?? false
    );
  }
  return store.$transaction(async (tx) => {
    // No view can ask for one of these tables again meanwhile.
    await lockViews(tx);
    const feed = await tx.connection.findUnique({ where: { id }, include: { live: true } });
    if (!feed?.live || feed.live.revision < feed.revision || reportOf(feed.live).state !== "streaming") return false;
    await views.dropInputs(id, streamsOf(feed));
    return true;
  });
}

/** Removes what a deleted view, or a feed, no longer needs in the views database. Safe to repeat. */
export async function removeLeftover(services: Services, { id, kind, ownerId }: Leftover): Promise<void> {
  if (kind === "view") await viewsDatabaseOf(services).drop(ownerId);
  else if (!(await dropMirrors(services, ownerId))) return;
  await services.store.viewLeftover.deleteMany({ where: { id } });
}
