import type { RoutineSyncs, TimelineEntry, TimelineFilter } from "../schemas/history.ts";
import { Prisma, type Store } from "../store/store.ts";

/** Where an entry stands in the timeline. Its `id` is that of its row in the table of its kind. */
export interface Place {
  readonly kind: TimelineEntry["kind"];
  readonly id: number;
  readonly routineSyncs: RoutineSyncs | undefined;
}

interface PlaceRow extends Pick<Place, "kind" | "id"> {
  readonly count: number;
  readonly rows: number;
  readonly lastAt: Date | null;
}

/** A scheduled sync that is younger is not listed yet: most are over by then, and would only make the list jump. */
const BRIEF_SYNC_MS = 5000;

/** The rows of one kind that a filter shows, as `kind, id, time`. */
function selections(connectionId: string, routine: Prisma.Sql): Record<TimelineFilter, Prisma.Sql[]> {
  const own = Prisma.sql`"connectionId" = ${connectionId}::uuid`;
  const jobs = Prisma.sql`SELECT 'job' AS kind, id, "createdAt" AS time FROM public.job WHERE ${own}`;
  const changes = Prisma.sql`
    SELECT 'schema_change' AS kind, id, "createdAt" AS time FROM public.schema_change WHERE ${own}`;
  const alerts = Prisma.sql`SELECT 'alert' AS kind, id, "openedAt" AS time FROM public.incident WHERE ${own}`;
  const briefSince = new Date(Date.now() - BRIEF_SYNC_MS).toISOString();
  const isQuiet = Prisma.sql`
    status = 'succeeded' OR status IN ('pending', 'running') AND "createdAt" > ${briefSince}::timestamp`;
  return {
    all: [
      Prisma.sql`${jobs} AND NOT (${routine} AND (${isQuiet}))`,
      changes,
      // Such an alert only repeats the changes.
      Prisma.sql`${alerts} AND incident.kind <> 'schema_change'`,
      Prisma.sql`SELECT 'created' AS kind, 0 AS id, '-infinity'::timestamp AS time`,
    ],
    jobs: [jobs],
    failures: [Prisma.sql`${jobs} AND status IN ('failed', 'incomplete')`],
    schema_changes: [changes],
    alerts: [alerts],
  };
}

/** One page of a connection's jobs, schema changes and alerts, newest first. */
export async function placesInTimeline(
  store: Store,
  connectionId: string,
  show: TimelineFilter,
  { skip, take }: { readonly skip: number; readonly take: number },
): Promise<Place[]> {
  const first = await store.job.findFirst({ where: { connectionId }, orderBy: { id: "asc" }, select: { id: true } });
  // The first job makes the first copy, which is no routine.
  const routine = Prisma.sql`trigger = 'schedule' AND type = 'sync' AND attempts <= 1 AND id <> ${first?.id ?? 0}::int`;
  const newest = selections(connectionId, routine)[show].map(
    (selection) => Prisma.sql`(${selection} ORDER BY time DESC, id DESC LIMIT ${skip + take})`,
  );
  const rows = await store.$queryRaw<PlaceRow[]>`
    SELECT kind, id::float8, folded.* FROM (
      SELECT *, lag(time, 1, 'infinity') OVER (ORDER BY time DESC, kind, id DESC) AS until
      FROM (${Prisma.join(newest, " UNION ALL ")}) AS entries
      ORDER BY time DESC, kind, id DESC OFFSET ${skip} LIMIT ${take}
    ) AS page, LATERAL (
      SELECT count(*)::int, sum(rows)::float8 AS rows, max("createdAt") AS "lastAt" FROM public.job
      WHERE ${show === "all"}::boolean AND "connectionId" = ${connectionId}::uuid
        AND "createdAt" >= page.time AND "createdAt" < page.until AND status = 'succeeded' AND ${routine}
    ) AS folded
    ORDER BY time DESC, kind, page.id DESC`;
  return rows.map(({ kind, id, count, rows, lastAt }) => ({
    kind,
    id,
    routineSyncs: lastAt ? { count, rows, lastAt: lastAt.toISOString() } : undefined,
  }));
}
