import type { Connection, ConnectionOverview, ConnectionSummary } from "../api-types.ts";
import type { LoadedConnection } from "../catalog/connections.ts";
import { parkedOf } from "../catalog/parked-streams.ts";
import { routesOf, signalTableOf } from "../catalog/routing.ts";
import { reviewOf } from "../catalog/schema-changes.ts";
import { describeStream, streamsOf } from "../catalog/streams.ts";
import { reportOf, statusOf } from "../continuous/status.ts";
import { recentRowsOf } from "../continuous/throughput.ts";
import { VERIFYING } from "../jobs/jobs.ts";
import { verdictOf } from "../jobs/verification.ts";
import { epochSecondsOf } from "../schemas/common.ts";
import type { Services } from "../services.ts";
import { heldLocks, type LiveRow, type Prisma, type Store } from "../store/store.ts";
import type { WatchRow } from "../watch/facts.ts";
import { describeIncident } from "../watch/incidents.ts";
import { monitoringOf } from "../watch/settings.ts";
import { describeSourceLog } from "../watch/source-log.ts";
import { summarizeJob } from "./job-routes.ts";

const END = { select: { name: true, type: true } } as const;

/** What a summary needs of a connection. Prisma's time goes by the number of fields. */
export const SUMMARIZED = {
  ...{ id: true, name: true, status: true, sourceId: true, source: END, destinationId: true, destination: END },
  ...{ scheduleType: true, cronExpression: true, nextRunAt: true, refreshSeconds: true, pollSeconds: true },
  ...{ review: true, parkedStreams: true, monitoring: true },
} as const;

type Summarized = Prisma.ConnectionGetPayload<{ select: typeof SUMMARIZED }>;

interface Latest extends Pick<LiveRow, "report">, Pick<WatchRow, "log" | "position" | "memory"> {
  readonly jobId: number | null;
  readonly verificationId: number | null;
  readonly syncedAsOf: Date | null;
}

/** In the order of the ids. */
function readLatest(store: Store, connectionIds: readonly string[]): Promise<Latest[]> {
  return store.$queryRaw<Latest[]>`
    SELECT l.report, w.log, w.position, w.memory,
      (SELECT id FROM public.job WHERE "connectionId" = c.id ORDER BY id DESC LIMIT 1) AS "jobId",
      (SELECT max(latest.id) FROM unnest(${VERIFYING}::text[]) AS kind, LATERAL (
        SELECT id FROM public.job WHERE "connectionId" = c.id AND type = kind AND "verifiedStreams" IS NOT NULL
        ORDER BY id DESC LIMIT 1
      ) AS latest) AS "verificationId",
      (SELECT "syncedAsOf" FROM public.sample WHERE "connectionId" = c.id
        ORDER BY "stepSeconds" DESC, time DESC LIMIT 1) AS "syncedAsOf"
    FROM unnest(${connectionIds}::uuid[]) WITH ORDINALITY AS c (id, place)
      LEFT JOIN public.live l ON l."connectionId" = c.id
      LEFT JOIN public.watch w ON w."connectionId" = c.id
    ORDER BY place`;
}

/** It takes three queries, however many connections there are. */
async function summarize(store: Store, rows: readonly Summarized[]): Promise<ConnectionSummary[]> {
  const [latest, locks] = await Promise.all([
    readLatest(
      store,
      rows.map(({ id }) => id),
    ),
    rows.some(({ scheduleType }) => scheduleType === "continuous") ? heldLocks(store) : new Set<string>(),
  ]);
  const jobIds = latest.flatMap(({ jobId, verificationId }) => [jobId, verificationId].filter((id) => id !== null));
  const found = await store.job.findMany({ where: { id: { in: jobIds } }, omit: { progress: true } });
  const jobs = new Map<number | null, (typeof found)[number]>(found.map((job) => [job.id, job]));
  return rows.map((row, index) => {
    const { jobId, verificationId, syncedAsOf, report, ...watch } = latest[index]!;
    const [lastJob, verification] = [jobs.get(jobId), jobs.get(verificationId)];
    const live = row.scheduleType === "continuous" ? statusOf(row, reportOf({ report }), locks) : null;
    const upToDateAt = live?.lag ? new Date(Date.now() - live.lag.seconds * 1000) : syncedAsOf;
    const changes = reviewOf(row)?.changes.map(({ namespace, name, kind, message }) => ({
      namespace,
      name,
      kind,
      message,
    }));
    return {
      connectionId: row.id,
      name: row.name,
      sourceId: row.sourceId,
      sourceName: row.source.name,
      sourceType: row.source.type,
      destinationId: row.destinationId,
      destinationName: row.destination.name,
      destinationType: row.destination.type,
      schedule: {
        scheduleType: row.scheduleType as Connection["schedule"]["scheduleType"],
        cronExpression: row.cronExpression ?? undefined,
        ...(live && { refreshSeconds: row.refreshSeconds, pollSeconds: row.pollSeconds }),
      },
      status: row.status as Connection["status"],
      lastJob: lastJob ? summarizeJob(lastJob) : null,
      nextRunAt: row.nextRunAt?.toISOString() ?? null,
      upToDateAt: upToDateAt?.toISOString() ?? null,
      lastVerification: verification ? verdictOf(verification) : null,
      review: changes ? { changes } : null,
      parkedStreams: parkedOf(row),
      continuous: live,
      sourceLog: describeSourceLog({ monitoring: row.monitoring, live, watch }),
    };
  });
}

export async function describeConnections(
  { store, workspaceId }: Services,
  rows: readonly LoadedConnection[],
): Promise<Connection[]> {
  const summaries = await summarize(store, rows);
  return rows.map((row, index) => ({
    ...summaries[index]!,
    workspaceId,
    configurations: { streams: streamsOf(row).map(describeStream) },
    prefix: row.prefix,
    namespaceDefinition: row.namespaceDefinition as Connection["namespaceDefinition"],
    namespaceFormat: row.namespaceFormat ?? undefined,
    routes: routesOf(row),
    signalTable: signalTableOf(row),
    nonBreakingSchemaUpdatesBehavior: row.schemaBehavior as Connection["nonBreakingSchemaUpdatesBehavior"],
    dataResidency: "auto",
    tags: row.tags as Connection["tags"],
    createdAt: epochSecondsOf(row.createdAt),
    verification: row.verificationCron
      ? { cronExpression: row.verificationCron, repair: row.verificationRepairs }
      : null,
    nextVerificationAt: row.nextVerificationAt?.toISOString() ?? null,
    monitoring: monitoringOf(row),
  }));
}

export async function overviewOf(store: Store, rows: readonly Summarized[]): Promise<ConnectionOverview[]> {
  const ids = rows.map(({ id }) => id);
  const [summaries, recentRows, incidents, counts] = await Promise.all([
    summarize(store, rows),
    recentRowsOf(store, ids),
    store.incident.findMany({ where: { connectionId: { in: ids }, resolvedAt: null }, orderBy: { id: "desc" } }),
    store.$queryRaw<{ id: string; count: number }[]>`
      SELECT id, jsonb_array_length(streams) AS count FROM public.connection WHERE id = ANY(${ids}::uuid[])`,
  ]);
  const streamCounts = new Map(counts.map(({ id, count }) => [id, count]));
  return summaries.map((summary) => ({
    ...summary,
    streamCount: streamCounts.get(summary.connectionId) ?? 0,
    recentRows: recentRows.get(summary.connectionId)!,
    incidents: incidents
      .filter(({ connectionId }) => connectionId === summary.connectionId)
      .map((incident) => describeIncident(incident, summary.name)),
  }));
}
