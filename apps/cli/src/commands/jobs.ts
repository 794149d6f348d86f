import { setTimeout as sleep } from "node:timers/promises";
import type { Connection, Difference, Job } from "@rowtide/control/api-types";
import { findStream, isRetryable, RowtideError, tableId } from "@rowtide/core";
import { counted, type Verification } from "@rowtide/engine";
import { Server, type ServerOptions } from "../remote/server.ts";
import { Misuse } from "../terminal/exit-codes.ts";
import type { Invocation, Outcome } from "../terminal/invoke.ts";
import { failure, outcomeOf, type Report, withWayOn } from "../terminal/reports.ts";
import { excusingUnverifiable, reportVerification } from "../terminal/verification.ts";

const LONGEST_POLL_MS = 500;
/** Long enough for the server to be restarted. */
const OUTAGE_PATIENCE_MS = 60_000;

export interface JobOptions extends ServerOptions {
  readonly names: readonly string[];
  readonly stream?: readonly string[];
  readonly wait?: boolean;
  /** In seconds. */
  readonly timeout?: number;
}

/** Asks the server for a job on each connection that is named, or on all that are active. */
export async function startJobs(
  invocation: Invocation,
  jobType: Job["jobType"],
  options: JobOptions,
): Promise<Outcome> {
  const { terminal, signal } = invocation;
  const server = new Server(options, signal);
  const found = await server.connections(options.names);
  const connections = options.names.length > 0 ? found : found.filter(({ status }) => status === "active");
  if (connections.length === 0) {
    throw new Misuse(
      "CONNECTION_NOT_FOUND",
      `${server.url} has no active connection.`,
      "Make one with `rowtide apply`.",
    );
  }
  const deadline = Date.now() + (options.timeout ?? Number.POSITIVE_INFINITY) * 1000;

  async function runJob(connection: Connection): Promise<Report> {
    const { name, connectionId, configurations } = connection;
    let job: Job | undefined;
    try {
      const streams = options.stream?.map((typed) => findStream(typed, configurations.streams));
      job = await server.call<Job>("POST", "/jobs", { connectionId, jobType, streams });
      if (!options.wait && !options.timeout) {
        terminal.say(`${name}: job ${job.jobId} is ${job.status}. Add --wait to see how it ends.`);
        return { name, ...job };
      }
      for await (job of watch(server, job, deadline, name, invocation));
      if (connections.length === 1) terminal.settle();
      if (job.status !== "succeeded") throw faultOfJob(job);
      if (!job.verification) {
        terminal.say(`${name}: job ${job.jobId} synced ${counted(job.rowsSynced, "row")}.`);
        return { name, ...job };
      }
      const verification = await verificationOf(server, job);
      const report = reportVerification(name, verification, terminal);
      return { ...job, verifiedStreams: undefined, ...report };
    } catch (error) {
      const goesOn = job && !hasEnded(job);
      if (goesOn) terminal.note(`${name}: job ${job!.jobId} goes on at the server.`);
      return {
        ...job,
        ...failure(name, signal.aborted ? signal.reason : error, terminal),
        ...(job && { status: job.status }),
      };
    }
  }
  const reports = await Promise.all(connections.map(runJob));
  return outcomeOf(options.names.length > 0 ? reports : excusingUnverifiable(reports));
}

function hasEnded({ status }: Job): boolean {
  return status === "succeeded" || status === "failed" || status === "cancelled";
}

/** Yields the job as it moves, until it has ended. */
async function* watch(
  server: Server,
  first: Job,
  deadline: number,
  name: string,
  { terminal, signal }: Invocation,
): AsyncGenerator<Job> {
  let [job, answeredAt] = [first, Date.now()];
  for (let pause = 25; !hasEnded(job); pause = Math.min(pause * 1.5, LONGEST_POLL_MS)) {
    if (Date.now() >= deadline) {
      throw new RowtideError("TIMED_OUT", `Job ${job.jobId} is still ${job.status}.`, {
        hint: "Raise --timeout to wait longer.",
      });
    }
    await sleep(pause, null, { signal });
    const before = job;
    try {
      [job, answeredAt] = [await server.call<Job>("GET", `/jobs/${job.jobId}`), Date.now()];
    } catch (error) {
      if (!isRetryable(error) || Date.now() - answeredAt > OUTAGE_PATIENCE_MS) throw error;
    }
    for (const stream of job.streams) terminal.progress(job.connectionId, stream);
    if (job.status === "incomplete" && job.error && job.error.message !== before.error?.message) {
      terminal.note(`${name}: ${job.error.code}  ${job.error.message} The server tries again.`);
    }
    yield job;
  }
}

function faultOfJob({ jobId, status, error }: Job): RowtideError {
  if (error) return withWayOn(new RowtideError(error.code, `Job ${jobId} failed. ${error.message}`, error));
  return new RowtideError("JOB_CANCELLED", `Job ${jobId} was ${status}.`, { hint: "Ask for it again." });
}

async function verificationOf(
  server: Server,
  { jobId, verification, verifiedStreams = [] }: Job,
): Promise<Verification> {
  const differences = await server.list<Difference>(`/jobs/${jobId}/differences`);
  const streams = verifiedStreams.map((stream) => ({
    ...stream,
    rows: differences
      .filter((row) => tableId(row) === tableId(stream))
      .map(({ kind, key, columns }) => ({ kind, key, columns })),
  }));
  return { ...verification!, streams };
}
