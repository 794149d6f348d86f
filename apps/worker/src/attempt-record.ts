import type { LogLine } from "@rowtide/control/api-types";
import { asJson, type JobRow, type Prisma, RETENTION, reportFault, type Store } from "@rowtide/control/worker-api";
import { type Log, tableId } from "@rowtide/core";
import type { StreamProgress } from "@rowtide/engine";

const SAVE_DELAY_MS = 250;

interface Line {
  readonly time: Date;
  readonly level: LogLine["level"];
  readonly message: string;
}

/** What is left of a stream's progress when its attempt is over: rows that were not committed are gone. */
function settled(stream: StreamProgress): StreamProgress {
  const state = stream.state === "done" ? "done" : "waiting";
  return { ...stream, state, rows: stream.committedRows, bytes: stream.committedBytes };
}

/** Writes one attempt's progress, log and outcome to its job, for as long as it is the job's latest attempt. */
export class AttemptRecord implements Log {
  private readonly store: Store;
  private readonly job: JobRow;
  private readonly onSuperseded: () => void;
  private readonly earlier: ReadonlyMap<string, StreamProgress>;
  private readonly streams: Map<string, StreamProgress>;
  private lines: Line[] = [];
  private linesSaved = 0;
  private timer: NodeJS.Timeout | undefined;
  private saving: Promise<void> = Promise.resolve();
  private finished = false;
  /** Whether this attempt has committed any row. */
  advanced = false;

  constructor(store: Store, job: JobRow, onSuperseded: () => void) {
    this.store = store;
    this.job = job;
    this.onSuperseded = onSuperseded;
    const stored = job.progress as unknown as StreamProgress[];
    this.earlier = new Map(stored.map((stream) => [tableId(stream), settled(stream)]));
    this.streams = new Map(this.earlier);
  }

  info(message: string): void {
    this.write("info", message);
  }

  warn(message: string): void {
    this.write("warn", message);
  }

  write(level: Line["level"], message: string): void {
    this.lines.push({ time: new Date(), level, message: storable(message) });
    if (this.lines.length > 2 * RETENTION.linesPerJob) this.lines = this.lines.slice(-RETENTION.linesPerJob);
    this.saveSoon();
  }

  progress(stream: StreamProgress): void {
    const id = tableId(stream);
    const { rows = 0, bytes = 0, changedValues = 0 } = this.earlier.get(id) ?? {};
    this.advanced ||= stream.committedRows > 0;
    this.streams.set(id, {
      ...stream,
      rows: rows + stream.rows,
      bytes: bytes + stream.bytes,
      committedRows: rows + stream.committedRows,
      committedBytes: bytes + stream.committedBytes,
      changedValues: (rows > 0 ? changedValues : 0) + stream.changedValues,
    });
    this.saveSoon();
  }

  async finish(outcome: Prisma.JobUpdateManyMutationInput): Promise<void> {
    this.finished = true;
    clearTimeout(this.timer);
    await this.saving;
    await this.save([...this.streams.values()].map(settled), outcome);
  }

  private saveSoon(): void {
    if (this.timer || this.finished) return;
    this.timer = setTimeout(() => {
      // Whatever comes in during a slow save is picked up by one more.
      this.saving = this.saving.then(async () => {
        this.timer = undefined;
        await this.save([...this.streams.values()], this.advanced ? { failures: 0, crashes: 0 } : {}).catch(
          (error: unknown) => reportFault(`Saving the progress of job ${this.job.id}`, error),
        );
      });
    }, SAVE_DELAY_MS);
  }

  private async save(streams: StreamProgress[], changes: Prisma.JobUpdateManyMutationInput): Promise<void> {
    const { id: jobId, attempts } = this.job;
    const lines = this.lines.splice(0);
    const total = (count: "rows" | "bytes"): number => streams.reduce((sum, stream) => sum + stream[count], 0);
    const data = { ...changes, progress: asJson(streams), rows: total("rows"), bytes: total("bytes") };
    try {
      await this.store.$transaction(async (tx) => {
        const { count } = await tx.job.updateMany({ where: { id: jobId, attempts, status: "running" }, data });
        if (count === 0) return this.onSuperseded();
        if (lines.length === 0) return;
        await tx.logLine.createMany({ data: lines.map((line) => ({ ...line, jobId })) });
        this.linesSaved += lines.length;
        if (attempts === 1 && this.linesSaved <= RETENTION.linesPerJob) return;
        const newestToDrop = await tx.logLine.findFirst({
          where: { jobId },
          orderBy: { id: "desc" },
          skip: RETENTION.linesPerJob,
        });
        if (newestToDrop) await tx.logLine.deleteMany({ where: { jobId, id: { lte: newestToDrop.id } } });
      });
    } catch (error) {
      this.lines = [...lines, ...this.lines];
      throw error;
    }
  }
}

/** Messages quote the user's data, which can be long and can hold what PostgreSQL's text and JSON cannot. */
export function storable(message: string): string {
  const cut =
    message.length > RETENTION.charactersPerLine ? `${message.slice(0, RETENTION.charactersPerLine - 1)}…` : message;
  return cut.replace(/[\0\p{Surrogate}]/gu, "\uFFFD");
}
