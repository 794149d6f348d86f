import { tableId } from "@rowtide/core";
import { inDependencyOrder, resultTable, type ViewInput as StoredInput, type ViewShape } from "@rowtide/views";
import type { Fault, ViewShape as ShownShape, StreamProgress, View, ViewFeed, ViewInput } from "../api-types.ts";
import { parkedOf } from "../catalog/parked-streams.ts";
import { reportOf, statusOf } from "../continuous/status.ts";
import { notFound } from "../problems.ts";
import { epochSecondsOf } from "../schemas/common.ts";
import type { Services } from "../services.ts";
import { heldLocks, OLDEST_FIRST } from "../store/store.ts";
import { describeIncident } from "../watch/incidents.ts";
import { describeSourceLog } from "../watch/source-log.ts";
import { shapeOf, VIEW_TYPE } from "./connectors.ts";
import { stoppedBy, tablesBySource } from "./feeds.ts";
import { findViews, type StoredView, viewAmong } from "./stored.ts";

interface Feed {
  readonly shown: ViewFeed;
  readonly sourceType: string;
  /** The parked streams come first: a worker that has just taken the feed has yet to meet them. */
  readonly progress: readonly StreamProgress[];
}

const INPUT_STATES: Readonly<Record<StreamProgress["state"] | View["state"], ViewInput["state"]>> = {
  ...{ waiting: "waiting", copying: "copying", streaming: "ready", done: "ready", live: "ready" },
  ...{ gone: "stopped", parked: "stopped", paused: "stopped" },
};

export function describeShape({ columns, key }: ViewShape, chosenKey: readonly string[] = []): ShownShape {
  return { columns: [...columns], primaryKey: [...key], keyIsInferred: chosenKey.length === 0 };
}

/** By their sources' ids. */
async function readFeeds({ store }: Services): Promise<Map<string, Feed>> {
  const include = { source: true, live: true, watch: true, incidents: { where: { resolvedAt: null } } };
  const [rows, locks] = await Promise.all([
    store.connection.findMany({ where: { isFeed: true }, include }),
    heldLocks(store),
  ]);
  return new Map(
    rows.map((row) => {
      const status = statusOf(row, reportOf(row.live), locks);
      const shown = {
        ...status,
        ...{ sourceId: row.sourceId, sourceName: row.source.name, connectionId: row.id },
        sourceLog: describeSourceLog({ ...row, live: status }),
        incidents: row.incidents.map((incident) => describeIncident(incident, row.name)),
      };
      const parked = parkedOf(row).map((stream) => ({ ...stream, state: "parked" }));
      const progress = [...parked, ...((row.live?.progress ?? []) as object[])] as StreamProgress[];
      return [row.sourceId, { shown, sourceType: row.source.type, progress }];
    }),
  );
}

function describeTable(input: StoredInput, feed: Feed | undefined): ViewInput {
  const { isView: _isView, ...named } = input;
  const progress = feed?.progress ?? [];
  const {
    state = "waiting",
    copiedRows,
    estimatedRows,
  } = progress.find((one) => tableId(one) === tableId(input)) ?? {};
  return {
    ...named,
    ...{ sourceName: feed?.shown.sourceName ?? "", sourceType: feed?.sourceType ?? "" },
    ...{ state: INPUT_STATES[state], copiedRows, estimatedRows, error: stoppedBy(input, progress) },
  };
}

/** Oldest first. They are described together, since each rests on others and on their feeds. */
export async function describeViews(services: Services): Promise<View[]> {
  const { store, workspaceId } = services;
  const include = { readers: { include: { destination: true }, orderBy: { createdAt: "asc" } } } as const;
  const [views, feeds, endpoints] = await Promise.all([
    findViews(store),
    readFeeds(services),
    store.endpoint.findMany({ where: { type: VIEW_TYPE }, include, orderBy: OLDEST_FIRST }),
  ]);

  const feedsOf = (upstream: readonly StoredView[]): ViewFeed[] =>
    [...tablesBySource(upstream).keys()].flatMap((sourceId) => feeds.get(sourceId)?.shown ?? []);

  /** The cause that lies furthest upstream. */
  const standingOf = (upstream: readonly StoredView[]): { state: View["state"]; error: Fault | null } => {
    const inputs = upstream.flatMap((view) => view.inputs);
    const faults = [
      ...feedsOf(upstream).map(({ error }) => error),
      ...inputs.map((input) => stoppedBy(input, feeds.get(input.sourceId)?.progress ?? [])),
      upstream.at(-1)!.fault,
    ];
    const error = faults.find(Boolean) ?? null;
    return { state: error ? "paused" : upstream.every(({ state }) => state === "live") ? "live" : "waiting", error };
  };

  const upstreamOf = (id: string): StoredView[] => inDependencyOrder(views, [viewAmong(views, id)]);

  const describeInput = (input: StoredInput): ViewInput => {
    const shown = describeTable(input, feeds.get(input.sourceId));
    if (!input.isView) return shown;
    const { state, error } = standingOf(upstreamOf(input.sourceId));
    const source = { sourceName: input.name, sourceType: VIEW_TYPE };
    return { ...shown, ...source, state: INPUT_STATES[state], error: error ?? undefined };
  };

  return endpoints.flatMap((endpoint) => {
    const { id } = endpoint;
    // It was created or deleted between the two reads.
    if (!views.some((view) => view.id === id)) return [];
    const upstream = upstreamOf(id);
    const { name, sql, inputs, primaryKey } = upstream.at(-1)!;
    const standing = standingOf(upstream);
    const lags = feedsOf(upstream).map(({ lag }) => lag?.seconds ?? Number.NaN);
    const seconds = standing.state === "live" ? Math.max(...lags) : Number.NaN;
    const readers = views.filter((view) => view.inputs.some(({ sourceId }) => sourceId === id));
    return {
      ...{ viewId: id, sourceId: id, workspaceId, ...resultTable(name), sql },
      ...describeShape(shapeOf(services, endpoint), primaryKey),
      inputs: inputs.map(describeInput),
      createdAt: epochSecondsOf(endpoint.createdAt),
      ...standing,
      lag: Number.isFinite(seconds) ? { seconds } : null,
      feeds: feedsOf(upstream),
      readers: {
        connections: endpoint.readers.map(({ id: connectionId, name, destination }) => ({
          ...{ connectionId, name, destinationId: destination.id },
          ...{ destinationName: destination.name, destinationType: destination.type },
        })),
        views: readers.map(({ id: viewId, name }) => ({ viewId, name })),
      },
    };
  });
}

export async function describeView(services: Services, id: string): Promise<View> {
  const view = (await describeViews(services)).find(({ viewId }) => viewId === id);
  if (!view) throw notFound("view", id);
  return view;
}
