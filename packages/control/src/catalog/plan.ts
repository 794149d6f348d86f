import { isDeepStrictEqual } from "node:util";
import {
  displayName,
  placeAmongStreams,
  RowtideError,
  type StreamRequest,
  tableId,
  toStreamRequest,
} from "@rowtide/core";
import type { ConnectionPatchRequest } from "../api-types.ts";
import { invalidField, Refusal } from "../problems.ts";
import type { Plan, PlanRequest } from "../schemas/plan.ts";
import type { Services } from "../services.ts";
import { type Planned, planView } from "../views/plan.ts";
import { select } from "./connection-edits.ts";
import { applyOptions, DEFAULTS } from "./connection-options.ts";
import { type Ends, findConnection } from "./connections.ts";
import { type Role, settingsOf } from "./connectors.ts";
import { draftEndpoint, findEndpoint, withHostKey } from "./endpoints.ts";
import { openKeys, unmaskKeys } from "./hash-keys.ts";
import { isObject } from "./settings.ts";
import { streamsOf } from "./streams.ts";

type Draft = Ends["source"];

/** Works through one of the request's lists, and has a refusal say which item it is about. */
async function planEach<Item, Result>(
  list: keyof PlanRequest,
  items: readonly Item[],
  work: (item: Item) => Promise<Result>,
): Promise<Result[]> {
  const results: Result[] = [];
  try {
    for (const item of items) results.push(await work(item));
    return results;
  } catch (error) {
    if (!(error instanceof RowtideError) || error.code === "INTERNAL") throw error;
    const { code, message, hint } = error;
    const errors = (error instanceof Refusal && error.errors) || [{ path: [], message }];
    const placed = errors.map((one) => ({ ...one, path: [list, String(results.length), ...one.path] }));
    throw Object.assign(new Refusal(400, code, message, hint, placed), { place: (error as Refusal).place });
  }
}

function changedFields(before: unknown, after: unknown, path: readonly string[] = []): string[] {
  if (!isObject(before) || !isObject(after)) return isDeepStrictEqual(before, after) ? [] : [path.join(".")];
  return Object.keys({ ...before, ...after }).flatMap((key) => changedFields(before[key], after[key], [...path, key]));
}

async function planEndpoint(
  services: Services,
  role: Role,
  { id, configuration }: PlanRequest["sources"][number],
): Promise<{ draft: Draft; fields: string[] }> {
  const present = id ? await findEndpoint(services.store, role, id) : undefined;
  const request = await withHostKey(services, role, { configuration }, present);
  const draft = draftEndpoint(services, role, request, present) as Draft;
  const fields = present ? changedFields(settingsOf(services, role, present), settingsOf(services, role, draft)) : [];
  return { draft, fields };
}

/** Whether two streams are set alike. A default that only the source can tell counts as a difference. */
function areAlike(...streams: [StreamRequest, StreamRequest]): boolean {
  const [one, other] = streams.map((stream) => {
    const defaults = { initialCopy: stream.initialCopy ?? !stream.outbox, adopt: stream.adopt ?? false };
    return JSON.parse(JSON.stringify({ ...stream, ...defaults, key: undefined }));
  });
  return isDeepStrictEqual(one, other);
}

async function planConnection(
  services: Services,
  ends: Ends,
  id: string | undefined,
  request: ConnectionPatchRequest,
): Promise<Plan["connections"][number]> {
  const { store, vault } = services;
  const existing = id ? await findConnection(store, id) : undefined;
  applyOptions(existing ?? DEFAULTS, request);
  const before = (existing ? streamsOf(existing) : []).map((stream) => openKeys(vault, stream));
  const requested = request.configurations?.streams ?? [];
  // Streams that are plainly as they were need no look at a source, which may be down.
  const isAsBefore =
    requested.length === before.length &&
    requested.map(toStreamRequest).every((stream, index) => {
      if (stream.name !== before[index]!.name) return false;
      return areAlike(unmaskKeys(stream, before[index], `configurations.streams.${index}`), before[index]!);
    });
  const asked = { ...request, signalTable: request.signalTable ?? null, ...(isAsBefore && { configurations: {} }) };
  const { choice, signalTable } = await select(services, ends, asked, existing).catch((error: unknown) => {
    const place = error instanceof RowtideError && placeAmongStreams(error, requested);
    if (!place) throw error;
    const { code, message, hint } = error;
    throw new Refusal(400, code, message, hint, [{ path: ["configurations", "streams", ...place], message }]);
  });

  const after = choice?.streams.map((stream) => openKeys(vault, stream)) ?? before;
  const [earlier, later] = [before, after].map((streams) => new Map(streams.map((one) => [tableId(one), one])));
  const streams = {
    added: after.filter((one) => !earlier!.has(tableId(one))).map(displayName),
    changed: after.filter((one) => !areAlike(one, earlier!.get(tableId(one)) ?? one)).map(displayName),
    removed: before.filter((one) => !later!.has(tableId(one))).map(displayName),
  };
  return { streams, signalTable };
}

/** Tells what saving all of these would change, and saves nothing. */
export async function planChanges(services: Services, request: PlanRequest): Promise<Plan> {
  const sources = await planEach("sources", request.sources, (one) => planEndpoint(services, "source", one));
  const destinations = await planEach("destinations", request.destinations, (one) =>
    planEndpoint(services, "destination", one),
  );
  const readable: Planned[] = [...sources];
  await planEach("views", request.views, async (one) => readable.push(await planView(services, one, readable)));
  const connections = await planEach("connections", request.connections, (one) => {
    const [source, destination] = [
      readable[one.source]?.draft as Draft | undefined,
      destinations[one.destination]?.draft,
    ];
    if (!source || !destination) throw invalidField(source ? "destination" : "source", "The list is not that long");
    return planConnection(services, { source, destination }, one.id, one.request);
  });
  const shown = ({ fields }: { fields: string[] }): { fields: string[] } => ({ fields });
  const views = readable.slice(sources.length).map(shown);
  return { sources: sources.map(shown), destinations: destinations.map(shown), views, connections };
}
