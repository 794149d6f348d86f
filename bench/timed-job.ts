import { createConnection, type Row, type Rowtide, type TestDatabase } from "@rowtide/testkit";
import { costTo, type OwnCost } from "./cost.ts";
import type { Servers } from "./servers.ts";
import { median } from "./statistics.ts";
import type { Options } from "./throughput.ts";

/** Asking more often would take a good part of a core from the work. */
const JOB_PATIENCE = { timeoutMs: 1_800_000, intervalMs: 500 };

/** Timed from the request until the job is stored as succeeded. */
export async function timedJob(
  rowtide: Rowtide,
  connectionId: string,
  jobType: string,
): Promise<OwnCost & { job: Row }> {
  const worker = rowtide.processes("worker")[0]!;
  let job: Row = {};
  const cost = await costTo(worker.pid, async () => {
    const requested = Date.now();
    const { jobId } = await rowtide.api("POST", "/jobs", { connectionId, jobType });
    job = await rowtide.jobEnd(jobId, JOB_PATIENCE);
    if (job.status !== "succeeded" || job.attempts > 1) throw new Error(JSON.stringify(job));
    return (Date.parse(job.lastUpdatedAt) - requested) / 1000;
  });
  return { ...cost, job };
}

/** The first sync of a new connection for each run, as the cells of a result's row. */
export async function timedFirstSyncs(
  { rowtide, downstream }: Servers,
  options: Options,
  source: Row,
  destinationIn: (db: TestDatabase) => Row,
): Promise<Row> {
  const runs = [];
  while (runs.length < options.runs) {
    const db = await downstream.createDatabase();
    const connectionId = await createConnection(rowtide, source, destinationIn(db));
    const { job, ...cost } = await timedJob(rowtide, connectionId, "sync");
    if (job.rowsSynced !== options.rows) throw new Error(`${JSON.stringify(job)} is not ${options.rows} rows.`);
    runs.push(cost);
    await rowtide.api("DELETE", `/connections/${connectionId}`);
    await downstream.dropDatabase(db.name);
  }
  const seconds = median(runs.map((cost) => cost.seconds!));
  const peak = Math.max(...runs.map(({ peakMb }) => peakMb));
  return { seconds, "rows/s": Math.round(options.rows / seconds), "peak MB": Math.round(peak) };
}
