import {
  addJobSample,
  asJson,
  CLEARING,
  isWholeSync,
  type JobRow,
  type Prisma,
  type Store,
  storeVerification,
  type Transaction,
} from "@rowtide/control/worker-api";
import type { StreamProgress, Verification } from "@rowtide/engine";
import { hasEnded, RunRecord } from "./run-record.ts";

const [LEAST_SAVE_DELAY_MS, SAVE_DELAY_PER_STREAM_MS] = [250, 2];

type Moved = Pick<StreamProgress, "rows" | "bytes">;

/** Writes one attempt's progress, log and outcome to its job, for as long as it is the job's latest attempt. */
export class AttemptRecord extends RunRecord {
  private readonly job: JobRow;
  /** What the connection's history has of this job. Undefined where a continuous sync keeps that history. */
  private sampled: Moved | undefined;
  private outcome: Prisma.JobUpdateManyMutationInput | undefined;
  /** It is stored with the outcome, so that a job has succeeded and has its result at the same moment. */
  verification: Verification | undefined;

  constructor(store: Store, job: JobRow, isContinuous: boolean, onSuperseded: () => void) {
    super(store, { jobId: job.id, connectionId: job.connectionId }, job.progress, onSuperseded);
    this.job = job;
    this.sampled = isContinuous ? undefined : this.committed();
  }

  /** Each save writes every stream's progress. */
  protected get saveDelayMs(): number {
    return Math.max(LEAST_SAVE_DELAY_MS, this.streams.size * SAVE_DELAY_PER_STREAM_MS);
  }

  /** Whether the engine has got to the end of every stream, though some may be parked. */
  get endedAll(): boolean {
    return this.streams.size > 0 && [...this.streams.values()].every(hasEnded);
  }

  override progress(stream: StreamProgress): void {
    if (hasEnded(stream)) this.tell({ ended: stream });
    super.progress(stream);
  }

  finish(outcome: Prisma.JobUpdateManyMutationInput): Promise<void> {
    return this.close(() => {
      this.outcome = outcome;
    });
  }

  protected nextWrite(): (tx: Transaction) => Promise<boolean> {
    const { id, attempts } = this.job;
    const streams = [...this.streams.values()];
    const changes = this.outcome ?? (this.advanced ? { failures: 0, crashes: 0 } : {});
    const data = { ...changes, progress: asJson(streams), rows: this.total("rows"), bytes: this.total("bytes") };
    const committed = this.committed();
    const verification = this.outcome?.status === "succeeded" && this.verification;
    return async (tx) => {
      if ((await tx.job.updateMany({ where: { id, attempts, status: "running" }, data })).count === 0) return false;
      if (verification) await storeVerification(tx, id, verification);
      await this.sample(tx, committed);
      return true;
    };
  }

  private total(count: "rows" | "bytes" | "committedRows" | "committedBytes"): number {
    return [...this.streams.values()].reduce((sum, stream) => sum + stream[count], 0);
  }

  private committed(): Moved {
    return { rows: this.total("committedRows"), bytes: this.total("committedBytes") };
  }

  private async sample(tx: Transaction, committed: Moved): Promise<void> {
    const { sampled } = this;
    const syncedAsOf = this.outcome?.status === "succeeded" ? syncedAsOfAfter(this.job) : undefined;
    if (!sampled || (committed.rows <= sampled.rows && syncedAsOf === undefined)) return;
    const moved = { rows: committed.rows - sampled.rows, bytes: committed.bytes - sampled.bytes };
    await addJobSample(tx, this.job.connectionId, { ...moved, syncedAsOf }, new Date());
    this.sampled = committed;
  }
}

/** How fresh the destination is once the job has succeeded. Undefined if that stays as it was. */
function syncedAsOfAfter({ type, only, startedAt }: JobRow): Date | null | undefined {
  if (CLEARING.includes(type)) return null;
  return isWholeSync({ type, isNarrowed: only !== null }) ? startedAt : undefined;
}
