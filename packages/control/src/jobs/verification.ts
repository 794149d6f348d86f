import { rowsAtFault, totalsOf, type Verification } from "@rowtide/engine";
import type { ConnectionSummary, Difference, Job, VerifiedStream } from "../api-types.ts";
import { Refusal } from "../problems.ts";
import { asJson, type JobRow, type Prisma, type Transaction } from "../store/store.ts";
import { findJob, VERIFYING } from "./jobs.ts";
import { RETENTION } from "./retention.ts";

const UNDECIDED = { status: "unverified", skipped: true, missing: 0, extra: 0, different: 0 } as const;

export function verifiedStreamsOf(job: Pick<JobRow, "verifiedStreams">): VerifiedStream[] | undefined {
  return (job.verifiedStreams as VerifiedStream[] | null) ?? undefined;
}

export async function storeVerification(tx: Transaction, jobId: number, { streams }: Verification): Promise<void> {
  const rowsPerStream = Math.ceil(RETENTION.differencesPerJob / streams.filter(({ rows }) => rows.length > 0).length);
  const verifiedStreams = asJson(
    streams.map(({ rows, ...stream }) => ({ ...stream, truncated: stream.truncated || rows.length > rowsPerStream })),
  );
  await tx.job.update({ where: { id: jobId }, data: { verifiedStreams }, select: { id: true } });
  const differences = streams.flatMap(({ namespace, name, rows }) =>
    rows
      .slice(0, rowsPerStream)
      .map(({ kind, key, columns }) => ({ namespace, name, kind, detail: JSON.stringify({ key, columns }) })),
  );
  await tx.difference.createMany({ data: differences.map((row, place) => ({ ...row, jobId, place })) });
}

/** An empty list of differences must not stand for one that was never made, or is no longer kept. */
export async function requireDifferences(store: Transaction, jobId: number): Promise<VerifiedStream[]> {
  const job = await findJob(store, jobId);
  const streams = verifiedStreamsOf(job);
  if (!streams) {
    const state = VERIFYING.includes(job.type) ? `Its status is ${job.status}` : `It is a ${job.type}`;
    const hint = "Only a verify or repair that has succeeded lists differences.";
    throw new Refusal(409, "NO_VERIFICATION", `Job ${jobId} has no comparison to show. ${state}.`, hint);
  }
  if (rowsAtFault(totalsOf(streams)) === 0 || (await store.difference.findFirst({ where: { jobId } }))) return streams;
  // A repair that has copied its tables whole counts their rows, but lists none.
  const later = { connectionId: job.connectionId, id: { gt: jobId }, differences: { some: {} } };
  if ((await store.job.count({ where: later })) < RETENTION.differenceListsPerConnection) return streams;
  const hint = `A connection keeps its last ${RETENTION.differenceListsPerConnection} lists. Look at a later job, or verify again.`;
  throw new Refusal(410, "DIFFERENCES_EXPIRED", `The rows that job ${jobId} found are no longer kept.`, hint);
}

/** The verdict of a verify or repair that has succeeded. */
export function verdictOf(job: Omit<JobRow, "progress">): ConnectionSummary["lastVerification"] {
  // What a full refresh differs in is no verdict on the connection: the source may just have moved on.
  const streams = verifiedStreamsOf(job)!.map((stream) =>
    stream.fullRefresh && stream.status === "differs" ? UNDECIDED : stream,
  );
  return {
    jobId: job.id,
    jobType: job.type as "verify" | "repair",
    endedAt: job.endedAt!.toISOString(),
    requestedStreams: (job.only as Job["requestedStreams"] | null) ?? undefined,
    ...totalsOf(streams),
    comparedStreams: streams.filter(({ status }) => status !== "unverified").length,
    unverifiedStreams: streams.filter(({ status }) => status === "unverified").length,
  };
}

export function describeDifference({ namespace, name, kind, detail }: Prisma.DifferenceModel): Difference {
  return { namespace, name, kind, ...JSON.parse(detail) };
}
