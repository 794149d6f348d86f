import type { LogLine } from "@rowtide/control/api-types";
import {
  asJson,
  type JobRow,
  lockRow,
  type Prisma,
  RETENTION,
  reportFault,
  type Store,
} from "@rowtide/control/worker-api";
import { type Log, tableId } from "@rowtide/core";
import type { StreamProgress } from "@rowtide/engine";
import { type News, tellConnection } from "./connection-news.ts";

const SAVE_DELAY_MS = 250;

interface Line {
  readonly time: Date;
  readonly level: LogLine["level"];
  readonly message: string;
}

type Counts = Partial<Pick<StreamProgress, "rows" | "bytes" | "changedValues" | "resumedRows">>;

function hasEnded({ state }: StreamProgress): boolean {
  return state === "done" || state === "parked";
}

/** What is left of a stream's progress when its attempt is over: rows that were not committed are gone. */
function settled(stream: StreamProgress): StreamProgress {
  const state = hasEnded(stream) ? stream.state : "waiting";
  return { ...stream, state, rows: stream.committedRows, bytes: stream.committedBytes };
}

/**
 * Accounts for the rows that a copy finds staged. They are an earlier job's, unless this job has committed some:
 * then its count may have missed the last commits before a crash.
 */
function withStaged(earlier: Counts, staged: number): Counts {
  const { rows = 0, resumedRows = 0 } = earlier;
  if (rows === 0) return { ...earlier, resumedRows: staged || undefined };
  return { ...earlier, rows: Math.max(rows, staged - resumedRows) };
}

/** Writes one attempt's progress, log and outcome to its job, for as long as it is the job's latest attempt. */
export class AttemptRecord implements Log {
  private readonly store: Store;
  private readonly job: JobRow;
  private readonly onSuperseded: () => void;
  private earlier: Map<string, Counts>;
  private readonly copiesSeen = new Set<string>();
  private readonly streams: Map<string, StreamProgress>;
  private lines: Line[] = [];
  private news: News[] = [];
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
    this.streams = new Map(stored.map((stream) => [tableId(stream), settled(stream)]));
    this.earlier = new Map(this.streams);
  }

  /** Each run of the engine counts from zero, on top of what earlier ones committed. */
  beginRun(): void {
    this.earlier = new Map([...this.streams].map(([id, stream]) => [id, settled(stream)]));
  }

  /** Whether the engine has got to the end of every stream, though some may be parked. */
  get endedAll(): boolean {
    return this.streams.size > 0 && [...this.streams.values()].every(hasEnded);
  }

  tell(news: News): void {
    this.news.push(news);
    this.saveSoon();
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
    if (stream.resumedRows !== undefined && !this.copiesSeen.has(id)) {
      this.copiesSeen.add(id);
      this.earlier.set(id, withStaged(this.earlier.get(id) ?? {}, stream.resumedRows));
    }
    const { rows = 0, bytes = 0, changedValues = 0, resumedRows } = this.earlier.get(id) ?? {};
    this.advanced ||= stream.committedRows > 0;
    if (hasEnded(stream)) this.tell({ ended: stream });
    this.streams.set(id, {
      ...stream,
      rows: rows + stream.rows,
      bytes: bytes + stream.bytes,
      committedRows: rows + stream.committedRows,
      committedBytes: bytes + stream.committedBytes,
      changedValues: (rows > 0 ? changedValues : 0) + stream.changedValues,
      resumedRows,
    });
    this.saveSoon();
  }

  async finish(outcome: Prisma.JobUpdateManyMutationInput): Promise<void> {
    this.finished = true;
    clearTimeout(this.timer);
    await this.saving;
    await this.save([...this.streams.values()].map(settled), outcome);
  }

  /** Saves all that has come in, after any save that is under way. */
  saveNow(): Promise<void> {
    const saved = this.saving.then(() => {
      // Whatever comes in during a slow save is picked up by one more.
      clearTimeout(this.timer);
      this.timer = undefined;
      return this.save([...this.streams.values()], this.advanced ? { failures: 0, crashes: 0 } : {});
    });
    this.saving = saved.catch((error: unknown) => reportFault(`Saving the progress of job ${this.job.id}`, error));
    return saved;
  }

  private saveSoon(): void {
    if (this.timer || this.finished) return;
    this.timer = setTimeout(() => this.saveNow(), SAVE_DELAY_MS);
  }

  private async save(streams: StreamProgress[], changes: Prisma.JobUpdateManyMutationInput): Promise<void> {
    const { id: jobId, attempts } = this.job;
    const lines = this.lines.splice(0);
    const news = this.news.splice(0);
    const total = (count: "rows" | "bytes"): number => streams.reduce((sum, stream) => sum + stream[count], 0);
    const data = { ...changes, progress: asJson(streams), rows: total("rows"), bytes: total("bytes") };
    try {
      await this.store.$transaction(async (tx) => {
        // Before the job's row, as a deletion locks them.
        if (news.length > 0) await lockRow(tx, "connection", this.job.connectionId);
        const { count } = await tx.job.updateMany({ where: { id: jobId, attempts, status: "running" }, data });
        if (count === 0) return this.onSuperseded();
        await tellConnection(tx, this.job, news);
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
      this.news = [...news, ...this.news];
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
