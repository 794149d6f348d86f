import { tableId } from "@rowtide/core";
import { rowsAtFault } from "@rowtide/engine";
import type { ContinuousStatus, Fault, JobType, VerifiedStream } from "../api-types.ts";
import { reportOf, statusOf } from "../continuous/status.ts";
import { lockKey } from "../store/session.ts";
import { type ConnectionRow, heldLocks, type LiveRow, type Prisma, type Store } from "../store/store.ts";

const CHANGES_QUOTED = 10;
/** Of a run's progress. A stream counts as done while its copy is still being published, which can take as long. */
const COPIES = '$[*].state == "copying" || $[*].state == "done" && !($[*].state == "streaming")';

export type WatchRow = Prisma.WatchModel;

/** What earlier looks have made of a connection. Times here and below are in milliseconds since 1970. */
export interface Memory {
  /** The job and the schema change up to which all are taken in. */
  readonly lastJobId: number;
  readonly lastChangeId: number;
  /** Totals that outlast the jobs themselves, which are deleted in time. */
  readonly jobs: Readonly<Record<EndedJob["status"], number>>;
  readonly rows: number;
  readonly bytes: number;
  /** When a sync of all streams last succeeded. */
  readonly syncedAt?: number;
  /** The rows that differ, in each stream that its last comparison left with any. Zero for a mirror it could not compare. */
  readonly differing: Readonly<Record<string, number>>;
  readonly revision?: number;
  readonly revisedAt?: number;
  /** The last of each that was alerted. */
  readonly givenUpAt?: number;
  readonly lockWaitSince?: number;
}

const BLANK: Memory = {
  lastJobId: 0,
  lastChangeId: 0,
  jobs: { succeeded: 0, failed: 0, cancelled: 0 },
  rows: 0,
  bytes: 0,
  differing: {},
};

export interface EndedJob {
  readonly id: number;
  readonly type: JobType;
  readonly status: "succeeded" | "failed" | "cancelled";
  readonly isNarrowed: boolean;
  readonly endedAt: number;
  readonly rows: number;
  readonly bytes: number;
  readonly error: Fault | null;
  readonly verifiedStreams: readonly VerifiedStream[] | null;
}

type Settings = "name" | "status" | "scheduleType" | "cronExpression" | "revision" | "monitoring";

interface Row extends Pick<ConnectionRow, "id" | Settings | "parkedStreams" | "review">, Pick<LiveRow, "report"> {
  readonly watch: Omit<WatchRow, "logDueAt"> | null;
  readonly liveCopies: boolean | null;
  /** The view that it reads. */
  readonly viewId: string | null;
  /** Those that the memory has not taken in, oldest first. */
  readonly ended: readonly EndedJob[];
  readonly nextJob: {
    readonly type: JobType;
    readonly status: string;
    readonly rows: number;
    readonly copies: boolean;
  } | null;
  readonly changes: { readonly count: number; readonly lastId: number; readonly quoted: readonly string[] } | null;
  readonly open: readonly Pick<Prisma.IncidentModel, "id" | "kind" | "level" | "code">[];
}

/** All that the store knows of how a connection is doing. */
export interface Facts extends Row {
  /** Null unless it is continuous. */
  readonly live: ContinuousStatus | null;
  /** The job that a living worker runs. */
  readonly running: Row["nextJob"];
}

export function memoryOf(watch: Pick<WatchRow, "memory"> | null): Memory {
  return { ...BLANK, ...(watch?.memory as Partial<Memory> | null | undefined) };
}

export function isWholeSync({ type, isNarrowed }: { type: string; isNarrowed: boolean }): boolean {
  return (type === "sync" || type === "refresh") && !isNarrowed;
}

export function afterJob(memory: Memory, job: EndedJob, { live }: Facts): Memory {
  const differing = { ...memory.differing };
  for (const stream of job.verifiedStreams ?? []) {
    if (stream.status === "differs" && !stream.fullRefresh) differing[tableId(stream)] = rowsAtFault(stream);
    else if (stream.status !== "unverified") delete differing[tableId(stream)];
  }
  // A continuous connection counts the rows of its jobs with its own.
  const { rows, bytes } = live ? { rows: 0, bytes: 0 } : job;
  return {
    ...memory,
    lastJobId: job.id,
    jobs: { ...memory.jobs, [job.status]: memory.jobs[job.status] + 1 },
    rows: memory.rows + rows,
    bytes: memory.bytes + bytes,
    syncedAt: job.status === "succeeded" && isWholeSync(job) ? job.endedAt : memory.syncedAt,
    differing,
  };
}

/** Of every connection, or of one. It is one statement, so that it sees one instant and costs an idle store little. */
export async function readFacts(store: Store, connectionId: string | null = null): Promise<Facts[]> {
  const rows = await store.$queryRaw<Row[]>`
    SELECT c.id, c.name, c.status, c."scheduleType", c."cronExpression", c.revision, c.monitoring, c."parkedStreams",
      c.review, l.report, l.report ->> 'state' = 'starting' AND l.progress @@ ${COPIES}::jsonpath AS "liveCopies",
      to_jsonb(w) AS watch, to_jsonb(next) AS "nextJob",
      (SELECT id FROM public.view WHERE id = c."sourceId") AS "viewId",
      (SELECT coalesce(jsonb_agg(ended ORDER BY id), '[]') FROM (
         SELECT id, type, status, "only" IS NOT NULL AS "isNarrowed", rows, bytes, error, "verifiedStreams",
           extract(epoch FROM "endedAt") * 1000 AS "endedAt"
         FROM public.job WHERE "connectionId" = c.id AND id > coalesce((w.memory ->> 'lastJobId')::int, 0)
           AND id < coalesce(next.id, 2147483647)
       ) AS ended) AS ended,
      (SELECT jsonb_build_object('count', count(*), 'lastId', max(id),
           'quoted', (array_agg(message ORDER BY id))[:${CHANGES_QUOTED}::int])
         FROM public.schema_change
         WHERE "connectionId" = c.id AND id > coalesce((w.memory ->> 'lastChangeId')::int8, 0)
         HAVING count(*) > 0) AS changes,
      (SELECT coalesce(jsonb_agg(i), '[]') FROM public.incident i
         WHERE "connectionId" = c.id AND "resolvedAt" IS NULL) AS open
    FROM public.connection c
      LEFT JOIN public.watch w ON w."connectionId" = c.id
      LEFT JOIN public.live l ON l."connectionId" = c.id
      LEFT JOIN LATERAL (
        SELECT id, type, status, rows, progress @@ ${COPIES}::jsonpath AS copies FROM public.job
        WHERE "connectionId" = c.id AND id > coalesce((w.memory ->> 'lastJobId')::int, 0) AND "endedAt" IS NULL
        ORDER BY id LIMIT 1
      ) AS next ON true
    WHERE ${connectionId}::uuid IS NULL OR c.id = ${connectionId}::uuid`;
  const mayRun = rows.some(({ scheduleType, nextJob }) => scheduleType === "continuous" || nextJob);
  const locks = mayRun ? await heldLocks(store) : new Set<string>();
  return rows.map((row) => ({
    ...row,
    live: row.scheduleType === "continuous" ? statusOf(row, reportOf(row), locks) : null,
    running: row.nextJob?.status === "running" && locks.has(lockKey(row.id)) ? row.nextJob : null,
  }));
}

export function isCopying({ live, liveCopies, running }: Facts): boolean {
  return live?.state === "copying" || (live?.state === "starting" && liveCopies === true) || running?.copies === true;
}

/** The last time at which the destination is known to have been up to date. */
export function upToDateAt({ syncedAt }: Memory, live: ContinuousStatus | null): number | undefined {
  return live?.lag ? Date.now() - live.lag.seconds * 1000 : syncedAt;
}
