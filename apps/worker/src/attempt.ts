import type { Fault } from "@rowtide/control/api-types";
import {
  connectorOf,
  destinationOf,
  engineSettingsOf,
  findConnection,
  findFormerSlots,
  type JobRow,
  type LoadedConnection,
  MASK,
  type Prisma,
  readerOf,
  retireFormerSlots,
  type Services,
  secretsOf,
  settingsOf,
  sourceForJob,
} from "@rowtide/control/worker-api";
import { isRetryable, RowtideError, type TableName, toRowtideError } from "@rowtide/core";
import { type Job, ReviewNeeded, runJob } from "@rowtide/engine";
import { AttemptRecord, storable } from "./attempt-record.ts";
import { syncWithNewTables } from "./new-tables.ts";

/** A job that takes its worker down each time, as by running out of memory, must end at some point. */
const MAX_CRASHES = 20;

type Outcome = Prisma.JobUpdateManyMutationInput;

/** One try at a job, by a worker that holds the job's connection. */
export class Attempt {
  private readonly services: Services;
  private readonly retryDelaysMs: readonly number[];
  private readonly stopping = new AbortController();
  private readonly began = new Date();
  private cancelled = false;
  private secrets: string[] = [];

  constructor(services: Services, retryDelaysMs: readonly number[]) {
    this.services = services;
    this.retryDelaysMs = retryDelaysMs;
  }

  cancel(): void {
    this.cancelled = true;
    this.interrupt();
  }

  /** Stops the attempt and leaves the job to be taken up again. */
  interrupt(): void {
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
    const record = new AttemptRecord(this.services.store, job, () => this.interrupt());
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
    const connection = await findConnection(services.store, job.connectionId);
    this.secrets = allSecrets(services, connection);
    const type = job.type === "reset" ? "clear" : (job.type as Job["type"]);
    const hasFormerSlots = type !== "clear" && (await findFormerSlots(services, connection, record));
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
    const { services } = this;
    const settings = engineSettingsOf(services, connection);
    record.beginRun();
    await runJob({
      id: job.key,
      type,
      only: (job.only as unknown as TableName[] | null) ?? undefined,
      resumesParked: job.trigger !== "schedule",
      reader: readerOf(connection),
      source: sourceForJob(services, connection),
      destination: destinationOf(services, connection.destination),
      connection: settings,
      signal: this.stopping.signal,
      log: record,
      onProgress: (stream) =>
        record.progress(stream.error ? { ...stream, error: this.forUsers(stream.error) } : stream),
      onSchemaChange: (change) => record.tell({ change }),
    });
    const { approvedLayouts = [] } = settings;
    const readAll = type !== "clear" && job.only === null;
    if (readAll && approvedLayouts.length > 0) record.tell({ appliedLayouts: approvedLayouts });
  }

  private async judge(job: JobRow, record: AttemptRecord, error: unknown): Promise<Outcome> {
    if (this.cancelled) {
      record.warn("The job was cancelled. What it had committed stays.");
      return { status: "cancelled", endedAt: new Date() };
    }
    if (this.stopping.signal.aborted) {
      const fault = {
        code: "INTERRUPTED",
        message: "The worker stopped.",
        hint: "The job goes on when a worker is up.",
      };
      record.warn(`${fault.message} ${fault.hint}`);
      return { status: "incomplete", error: fault };
    }
    if (error instanceof ReviewNeeded) record.tell({ review: error });
    const fault = this.forUsers(toRowtideError(error));
    record.write("error", `${fault.code}: ${fault.message}\n${fault.hint}`);
    const earlierFailures = record.advanced ? 0 : job.failures;
    const backOff = isRetryable(error) ? this.retryDelaysMs[earlierFailures] : undefined;
    if (backOff === undefined) return { status: "failed", error: fault, endedAt: new Date() };
    // A request that came during this attempt could not cut its back-off short.
    const where = { connectionId: job.connectionId, status: "pending", createdAt: { gte: this.began } };
    const delay = (await this.services.store.job.count({ where })) > 0 ? 0 : backOff;
    record.info(`Trying again in ${delay / 1000} s.`);
    return { status: "incomplete", error: fault, failures: earlierFailures + 1, retryAt: new Date(Date.now() + delay) };
  }

  private forUsers({ code, message, hint }: Fault): Fault {
    // Rowtide's own messages hold no credentials, but one that it did not expect could quote anything.
    const secrets = code === "INTERNAL" ? this.secrets : [];
    const safe = secrets.reduce((text, secret) => text.replaceAll(secret, MASK), message);
    return { code, message: storable(safe), hint: storable(hint) };
  }
}

function allSecrets(services: Services, connection: LoadedConnection): string[] {
  return (["source", "destination"] as const).flatMap((role) =>
    secretsOf(connectorOf(role, connection[role].type), settingsOf(services, role, connection[role])),
  );
}
