import { rowsAtFault, totalsOf } from "@rowtide/engine";
import type { Fault, Job, JobSummary, StreamProgress } from "../api-types.ts";
import { describeLine } from "../history/log.ts";
import { CLEARING, cancelJob, findJob, requestJob } from "../jobs/jobs.ts";
import { describeDifference, requireDifferences, verifiedStreamsOf } from "../jobs/verification.ts";
import { notFound } from "../problems.ts";
import { pageOf } from "../schemas/common.ts";
import * as schemas from "../schemas/jobs.ts";
import type { JobRow, Prisma } from "../store/store.ts";
import { type Call, paged, type Route, route } from "./route.ts";

function jobId({ http }: Call): number {
  const given = http.req.param("jobId") ?? "";
  if (!/^\d+$/.test(given) || Number(given) > schemas.LARGEST_JOB_ID) throw notFound("job", given);
  return Number(given);
}

function isoDuration(milliseconds: number): string {
  const hours = Math.floor(milliseconds / 3_600_000);
  const minutes = Math.floor(milliseconds / 60_000) % 60;
  return `PT${hours ? `${hours}H` : ""}${minutes ? `${minutes}M` : ""}${(milliseconds % 60_000) / 1000}S`;
}

export function summarizeJob(job: Omit<JobRow, "progress">): JobSummary {
  const elapsed = job.startedAt ? (job.endedAt ?? new Date()).getTime() - job.startedAt.getTime() : 0;
  const explained = job.status === "failed" || job.status === "incomplete";
  const verified = verifiedStreamsOf(job);
  return {
    jobId: job.id,
    connectionId: job.connectionId,
    jobType: job.type as Job["jobType"],
    status: job.status as Job["status"],
    trigger: job.trigger as Job["trigger"],
    requestedStreams: (job.only as Job["requestedStreams"] | null) ?? undefined,
    attempts: job.attempts,
    createdAt: job.createdAt.toISOString(),
    startTime: (job.startedAt ?? job.createdAt).toISOString(),
    lastUpdatedAt: job.updatedAt.toISOString(),
    nextAttemptAt: job.retryAt?.toISOString(),
    duration: isoDuration(Math.max(0, elapsed)),
    rowsSynced: Number(job.rows),
    bytesSynced: Number(job.bytes),
    error: explained && job.error ? (job.error as Fault) : undefined,
    verification: verified && totalsOf(verified),
  };
}

function describe(job: JobRow): Job {
  return { ...summarizeJob(job), streams: job.progress as StreamProgress[], verifiedStreams: verifiedStreamsOf(job) };
}

export const jobRoutes: readonly Route[] = [
  route({
    method: "GET",
    path: "/jobs",
    summary: "List jobs",
    query: schemas.jobsQuery,
    response: pageOf(schemas.job),
    handle(call) {
      const { query, services } = call;
      const where: Prisma.JobWhereInput = {
        connectionId: query.connectionId,
        connection: query.connectionId ? undefined : { isFeed: false },
        status: query.status,
        type: CLEARING.includes(query.jobType ?? "") ? { in: CLEARING } : query.jobType,
        createdAt: { gte: query.createdAtStart, lte: query.createdAtEnd },
        updatedAt: { gte: query.updatedAtStart, lte: query.updatedAtEnd },
      };
      const direction = query.orderBy.endsWith("DESC") ? "desc" : "asc";
      const orderBy: Prisma.JobOrderByWithRelationInput[] = [{ id: direction }];
      if (query.orderBy.startsWith("updatedAt")) orderBy.unshift({ updatedAt: direction });
      return paged(call, (range) => services.store.job.findMany({ where, orderBy, ...range }), describe);
    },
  }),
  route({
    method: "POST",
    path: "/jobs",
    summary: "Start a sync, refresh, backfill, clear, verify or repair",
    body: schemas.jobCreate,
    response: schemas.job,
    handle: async ({ services, body }) => describe(await requestJob(services, body)),
  }),
  route({
    method: "GET",
    path: "/jobs/:jobId",
    summary: "Get a job",
    response: schemas.job,
    handle: async (call) => describe(await findJob(call.services.store, jobId(call))),
  }),
  route({
    method: "DELETE",
    path: "/jobs/:jobId",
    summary: "Cancel a job",
    response: schemas.job,
    handle: async (call) => describe(await cancelJob(call.services, jobId(call))),
  }),
  route({
    method: "GET",
    path: "/jobs/:jobId/differences",
    summary: "List the rows that a verify or repair found missing, extra or different",
    query: schemas.differencesQuery,
    response: schemas.differences,
    async handle(call) {
      const { store } = call.services;
      const { namespace, name, kind } = call.query;
      const where = { jobId: jobId(call), namespace, name, kind };
      const streams = (await requireDifferences(store, where.jobId)).filter(
        (stream) => (namespace ?? stream.namespace) === stream.namespace && (name ?? stream.name) === stream.name,
      );
      const totals = totalsOf(streams);
      const truncated = (kind ? totals[kind] : rowsAtFault(totals)) > (await store.difference.count({ where }));
      const page = await paged(
        call,
        (range) => store.difference.findMany({ where, orderBy: { place: "asc" }, ...range }),
        describeDifference,
      );
      return { ...page, truncated };
    },
  }),
  route({
    method: "GET",
    path: "/jobs/:jobId/logs",
    summary: "Read a job's log",
    query: schemas.logsQuery,
    response: schemas.logs,
    async handle(call) {
      const id = jobId(call);
      const logs = { where: { id: { gt: call.query.after } }, orderBy: { id: "asc" } } as const;
      const job = await call.services.store.job.findUnique({ where: { id }, select: { logs } });
      if (!job) throw notFound("job", id);
      return { data: job.logs.map(describeLine) };
    },
  }),
];
