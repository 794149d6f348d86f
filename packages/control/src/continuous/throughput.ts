import type { Throughput, ThroughputRange } from "../api-types.ts";
import type { ConnectionRow, SampleRow, Store, Transaction } from "../store/store.ts";

type Step = Throughput["data"][number];

const [MINUTE, HOUR, DAY] = [60, 3600, 86_400];

/** The lengths of the steps that are stored, and for how many seconds each is kept. */
const KEPT = new Map([
  [5, 2 * HOUR],
  [MINUTE, 2 * DAY],
  [HOUR, 31 * DAY],
]);

const RANGES: Readonly<Record<ThroughputRange, { seconds: number; stepSeconds: number }>> = {
  "10m": { seconds: 10 * MINUTE, stepSeconds: 5 },
  "1h": { seconds: HOUR, stepSeconds: 30 },
  "6h": { seconds: 6 * HOUR, stepSeconds: 3 * MINUTE },
  "24h": { seconds: DAY, stepSeconds: 10 * MINUTE },
  "7d": { seconds: 7 * DAY, stepSeconds: HOUR },
  "30d": { seconds: 30 * DAY, stepSeconds: 6 * HOUR },
};

/** What a connection has moved since its last sample, and how far behind it has been. */
export interface Sample {
  readonly rows: number;
  readonly bytes: number;
  readonly lagSeconds: number | null;
  readonly lagBytes: number | null;
  readonly caughtUp: boolean;
  readonly syncedAsOf?: Date | null;
}

export async function addSample(tx: Transaction, connectionId: string, sample: Sample, time: Date): Promise<void> {
  const { rows, bytes, lagSeconds, lagBytes, caughtUp, syncedAsOf } = sample;
  await tx.$executeRaw`
    INSERT INTO public.sample
      ("connectionId", "stepSeconds", time, rows, bytes, "lagSeconds", "lagBytes", "caughtUp", "syncedAsOf")
    SELECT ${connectionId}::uuid, step, date_bin(step * interval '1 s', ${time.toISOString()}::timestamp, 'epoch'),
      ${rows}::float8, ${bytes}::float8, ${lagSeconds}::float8, ${lagBytes}::float8, ${caughtUp}::boolean,
      ${syncedAsOf?.toISOString() ?? null}::timestamp
    FROM unnest(${[...KEPT.keys()]}::int[]) AS step
    ON CONFLICT ("connectionId", "stepSeconds", time) DO UPDATE SET
      rows = sample.rows + excluded.rows, bytes = sample.bytes + excluded.bytes, "caughtUp" = excluded."caughtUp",
      "lagSeconds" = greatest(sample."lagSeconds", excluded."lagSeconds"),
      "lagBytes" = greatest(sample."lagBytes", excluded."lagBytes"), "syncedAsOf" = excluded."syncedAsOf"`;
}

/**
 * For a connection that is not continuous, whose lag is the age of its last whole sync. `syncedAsOf` is given when one
 * ends, and is null after a clear.
 */
export async function addJobSample(
  tx: Transaction,
  connectionId: string,
  { rows, bytes, syncedAsOf }: Pick<Sample, "rows" | "bytes" | "syncedAsOf">,
  time: Date,
): Promise<void> {
  const last = await tx.sample.findFirst({ where: { connectionId, stepSeconds: HOUR }, orderBy: { time: "desc" } });
  const before = last?.syncedAsOf ?? syncedAsOf;
  const lagSeconds = before ? secondsBetween(before, time.getTime()) : null;
  const sample = {
    rows,
    bytes,
    lagSeconds,
    lagBytes: null,
    caughtUp: false,
    syncedAsOf: syncedAsOf === undefined ? before : syncedAsOf,
  };
  await addSample(tx, connectionId, sample, time);
}

function secondsBetween(earlier: Date, later: number): number {
  return Math.max(0, Math.min(later, Date.now()) - earlier.getTime()) / 1000;
}

/** A connection that is idle or stopped stores no samples. `isAttended` is false when its worker may have died since the last. */
export async function throughputOf(
  store: Store,
  connection: ConnectionRow,
  range: ThroughputRange,
  isAttended: boolean,
): Promise<Throughput> {
  const { seconds, stepSeconds } = RANGES[range];
  const stepMs = stepSeconds * 1000;
  const start = (Math.floor(Date.now() / stepMs) + 1) * stepMs - seconds * 1000;
  const stored = {
    connectionId: connection.id,
    stepSeconds: Math.max(...[...KEPT.keys()].filter((step) => step <= stepSeconds)),
  };
  const [before, samples] = await Promise.all([
    store.sample.findFirst({ where: { ...stored, time: { lt: new Date(start) } }, orderBy: { time: "desc" } }),
    store.sample.findMany({ where: { ...stored, time: { gte: new Date(start) } }, orderBy: { time: "asc" } }),
  ]);
  let last = before;
  const data = Array.from({ length: seconds / stepSeconds }, (_, index) => {
    const time = start + index * stepMs;
    const step: Step = { time: new Date(time).toISOString(), rows: 0, bytes: 0, lagSeconds: null, lagBytes: null };
    const lastBefore = last;
    while (samples[0] && samples[0].time.getTime() < time + stepMs) {
      last = samples.shift()!;
      step.rows += last.rows;
      step.bytes += last.bytes;
      step.lagSeconds = higher(step.lagSeconds, last.lagSeconds);
      step.lagBytes = higher(step.lagBytes, last.lagBytes);
    }
    if (last?.syncedAsOf) {
      return { ...step, lagSeconds: higher(step.lagSeconds, secondsBetween(last.syncedAsOf, time + stepMs)) };
    }
    const goesOn = samples.length > 0 || (last?.caughtUp ? isAttended : connection.scheduleType === "continuous");
    return last && last === lastBefore && goesOn ? { ...step, ...lagSince(last, time + stepMs) } : step;
  });
  return { stepSeconds, data };
}

/** The lag at a later time, when nothing has happened since a sample. */
function lagSince(last: SampleRow, time: number): Pick<Step, "lagSeconds" | "lagBytes"> {
  if (last.caughtUp) return { lagSeconds: 0, lagBytes: 0 };
  const elapsed = secondsBetween(last.time, time) - last.stepSeconds;
  return { lagSeconds: last.lagSeconds === null ? null : last.lagSeconds + Math.max(elapsed, 0), lagBytes: null };
}

function higher(a: number | null, b: number | null): number | null {
  return a === null || b === null ? (a ?? b) : Math.max(a, b);
}

/** The rows that each of these connections moved in each of the last 60 minutes, oldest first. */
export async function recentRowsOf(store: Store, connectionIds: readonly string[]): Promise<Map<string, number[]>> {
  const start = new Date((Math.floor(Date.now() / 60_000) - 59) * 60_000).toISOString();
  const found = await store.$queryRaw<{ id: string; minutes: Record<number, number> | null }[]>`
    SELECT id, (
      SELECT json_object_agg((date_part('epoch', time - ${start}::timestamp) / 60)::int, rows) FROM public.sample
      WHERE "connectionId" = id AND "stepSeconds" = ${MINUTE} AND time >= ${start}::timestamp
    ) AS minutes FROM unnest(${connectionIds}::uuid[]) AS id`;
  return new Map(found.map(({ id, minutes }) => [id, Array.from({ length: 60 }, (_, index) => minutes?.[index] ?? 0)]));
}

/** Of those that are too old the latest stays, since it tells what the steps after it were like. */
export async function deleteOldSamples(store: Store): Promise<void> {
  for (const [step, keptSeconds] of KEPT) {
    const oldest = new Date(Date.now() - keptSeconds * 1000).toISOString();
    await store.$executeRaw`
      DELETE FROM public.sample USING (
        SELECT "connectionId", max(time) AS time FROM public.sample
        WHERE "stepSeconds" = ${step} AND time < ${oldest}::timestamp GROUP BY 1
      ) AS latest
      WHERE sample."connectionId" = latest."connectionId" AND "stepSeconds" = ${step} AND sample.time < latest.time`;
  }
}
