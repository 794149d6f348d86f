import { setTimeout as sleep } from "node:timers/promises";
import type { Fault } from "@rowtide/control/api-types";
import {
  catchUpView,
  findConnection,
  findFormerSlots,
  type JobRow,
  type LoadedConnection,
  type Prisma,
  type RequestedStream,
  retireFormerSlots,
  type Services,
  VIEW_TYPE,
} from "@rowtide/control/worker-api";
import { isRetryable, RowtideError, toRowtideError } from "@rowtide/core";
import { type Job, ReviewNeeded, runJob } from "@rowtide/engine";
import { AttemptRecord } from "./attempt-record.ts";
import { beginEngineRun, forUsers, unlessStopped } from "./engine-job.ts";
import type { LiveRecord } from "./live-record.ts";
import { syncWithNewTables } from "./new-tables.ts";

const WORKER_STOPPED = {
  code: "INTERRUPTED",
  message: "The worker stopped.",
  hint: "The job goes on when a worker is up.",
};

/** A job that takes its worker down each time, as by running out of memory, must end at some point. */
const MAX_CRASHES = 20;
/** A store that is cut off fails the query in hand, often with no code, a moment before the worker learns of it. */
const NEWS_OF_STORE_MS = 2000;

type Outcome = Prisma.JobUpdateManyMutationInput;

/** One try at a job, by a worker that holds the job's connection. */
export class Attempt {
  private readonly services: Services;
  private readonly retryDelaysMs: readonly number[];
  private readonly live: LiveRecord | undefined;
  private readonly stopping = new AbortController();
  private readonly began = new Date();
  private cancelled = false;
  private interruption: Fault | undefined;
  private connection: LoadedConnection | undefined;

  constructor(services: Services, retryDelaysMs: readonly number[], live?: LiveRecord) {
    this.live = live;
    this.services = services;
    this.retryDelaysMs = retryDelaysMs;
  }

  cancel(): void {
    this.cancelled = true;
    this.interrupt();
  }

  /** Stops the attempt and leaves the job to be taken up again. */
  interrupt(reason: Fault = WORKER_STOPPED): void {
    this.interruption ??= reason;
    this.stopping.abort(new RowtideError("INTERRUPTED", "The job was stopped.", { hint: "Start it again." }));
  }

  async run(waiting: JobRow): Promise<void> {
    // With the connection's lock in hand, a job that still says "running" has lost its worker.
    const orphaned = waiting.status === "running";
    const [job] = await this.services.store.job.updateManyAndReturn({
      where: { id: waiting.id, status: waiting.status, attempts: waiting.attempts },
      data: {
        status: "running",
        attempts: { increment: 1 },
        crashes: { increment: orphaned ? 1 : 0 },
        startedAt: waiting.startedAt ?? new Date(),
        retryAt: null,
      },
    });
    if (!job) return;
    const record = new AttemptRecord(this.services.store, job, this.live !== undefined, () => this.interrupt());
    if (job.cancelRequested) this.cancel();
    if (orphaned) record.warn(`Attempt ${waiting.attempts} lost its worker.`);
    record.info(job.attempts === 1 ? `Starting the ${job.type}.` : `Starting attempt ${job.attempts}.`);
    const outcome = await this.perform(job, record).then(
      (): Outcome => {
        record.info(`The ${job.type} succeeded.`);
        return { status: "succeeded", endedAt: new Date() };
      },
      (error: unknown) => this.judge(job, record, error),
    );
    await record.finish(outcome);
  }

  private async perform(job: JobRow, record: AttemptRecord): Promise<void> {
    const { services } = this;
    const { signal } = this.stopping;
    signal.throwIfAborted();
    if (job.crashes >= MAX_CRASHES) {
      throw new RowtideError("WORKER_LOST", `The job lost its worker ${job.crashes} times without making progress.`, {
        hint: "Look in the worker's output and the system's log for the cause, such as a lack of memory.",
      });
    }
    const type = job.type === "reset" ? "clear" : (job.type as Job["type"]);
    let connection = await findConnection(services.store, job.connectionId);
    if (connection.source.type === VIEW_TYPE && type !== "clear") {
      await catchUpView(services, connection.sourceId, job, { signal, log: record });
      // The view may have been renamed during that wait.
      connection = await findConnection(services.store, job.connectionId);
    }
    this.connection = connection;
    const hasFormerSlots =
      type !== "clear" && (await unlessStopped(signal, findFormerSlots(services, connection, record)));
    const run = (settings: LoadedConnection): Promise<void> => this.runEngine(job, type, settings, record);
    if (type === "sync") await syncWithNewTables({ services, job, record, signal, sync: run }, connection);
    else await run(connection);
    if (hasFormerSlots) await retireFormerSlots(services, connection.id);
  }

  private async runEngine(
    job: JobRow,
    type: Job["type"],
    connection: LoadedConnection,
    record: AttemptRecord,
  ): Promise<void> {
    const { services, live } = this;
    const run = beginEngineRun({ services, signal: this.stopping.signal, record, live }, connection);
    const only = (job.only as unknown as RequestedStream[] | null) ?? undefined;
    const filters = only?.flatMap(({ filter, ...stream }) => (filter ? { ...stream, filter } : []));
    // Where the log is lost, a clear is the way to start at the present again.
    const keepsPlace = live !== undefined && !live.isFailing;
    const resumesParked = job.trigger !== "schedule" && type !== "verify";
    const outcome = await runJob({ ...run, id: job.key, type, only, filters, keepsPlace, resumesParked });
    record.verification = outcome.verification;
    const { approvedLayouts = [] } = run.connection;
    const readAll = type !== "clear" && !outcome.verification && job.only === null;
    if (readAll && approvedLayouts.length > 0) record.tell({ appliedLayouts: approvedLayouts });
  }

  private async judge(job: JobRow, record: AttemptRecord, error: unknown): Promise<Outcome> {
    if (toRowtideError(error).code === "INTERNAL") {
      await sleep(NEWS_OF_STORE_MS, null, { signal: this.stopping.signal }).catch(() => {});
    }
    if (this.cancelled) {
      record.warn("The job was cancelled. What it had committed stays.");
      return { status: "cancelled", endedAt: new Date() };
    }
    if (this.interruption) {
      record.warn(`${this.interruption.message} ${this.interruption.hint}`);
      return { status: "incomplete", error: this.interruption };
    }
    if (error instanceof ReviewNeeded) record.tell({ review: error });
    const fault = forUsers(this.services, this.connection, toRowtideError(error));
    record.writeFault(fault);
    const earlierFailures = record.advanced ? 0 : job.failures;
    const backOff = isRetryable(error) ? this.retryDelaysMs[earlierFailures] : undefined;
    if (backOff === undefined) return { status: "failed", error: fault, endedAt: new Date() };
    // A request that came during this attempt could not cut its back-off short.
    const where = { connectionId: job.connectionId, status: "pending", createdAt: { gte: this.began } };
    const delay = (await this.services.store.job.count({ where })) > 0 ? 0 : backOff;
    record.info(`Trying again in ${delay / 1000} s.`);
    return { status: "incomplete", error: fault, failures: earlierFailures + 1, retryAt: new Date(Date.now() + delay) };
  }
}
