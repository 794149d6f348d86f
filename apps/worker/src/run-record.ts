import type { Fault, LogLine } from "@rowtide/control/api-types";
import {
  lockRow,
  RETENTION,
  type Reporter,
  reportFault,
  type Store,
  type Transaction,
  writeLog,
} from "@rowtide/control/worker-api";
import { type Log, tableId } from "@rowtide/core";
import type { StreamProgress } from "@rowtide/engine";
import { type News, tellConnection } from "./connection-news.ts";

interface Line {
  readonly time: Date;
  readonly level: LogLine["level"];
  readonly message: string;
}

type Counts = Partial<Pick<StreamProgress, "rows" | "bytes" | "changedValues" | "resumedRows">>;

export function hasEnded({ state }: StreamProgress): boolean {
  return state === "done" || state === "parked" || state === "gone";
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

/** Gathers the progress, log and news of the engine's runs, and saves them now and then. */
export abstract class RunRecord implements Log {
  protected abstract readonly saveDelayMs: number;
  protected readonly owner: Reporter;
  protected readonly streams: Map<string, StreamProgress>;
  private readonly store: Store;
  private readonly onSuperseded: () => void;
  private earlier: Map<string, Counts>;
  private readonly copiesSeen = new Set<string>();
  private lines: Line[] = [];
  private news: News[] = [];
  private timer: NodeJS.Timeout | undefined;
  private saving: Promise<void> = Promise.resolve();
  private finished = false;
  /** Whether any row was committed. */
  advanced = false;

  constructor(store: Store, owner: Reporter, storedProgress: unknown, onSuperseded: () => void) {
    this.store = store;
    this.owner = owner;
    this.onSuperseded = onSuperseded;
    this.streams = new Map((storedProgress as StreamProgress[]).map((stream) => [tableId(stream), settled(stream)]));
    this.earlier = new Map(this.streams);
  }

  /** The write that stores the present state. It gives false if a later record has taken this one's place. */
  protected abstract nextWrite(): (tx: Transaction) => Promise<boolean>;

  protected hasChanges(): boolean {
    return true;
  }

  /** Each run of the engine counts from zero, on top of what earlier ones committed. */
  beginRun(): void {
    for (const [id, stream] of this.streams) this.streams.set(id, settled(stream));
    this.earlier = new Map(this.streams);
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

  writeFault({ code, message, hint }: Fault): void {
    this.write("error", `${code}: ${message}\n${hint}`);
  }

  private write(level: Line["level"], message: string): void {
    const line = { time: new Date(), level, message: storable(message) };
    writeLog(level, line.message, { ...this.owner });
    this.lines.push(line);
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

  /** Saves for the last time, once `conclude` has said how it all ended. */
  protected async close(conclude: () => void): Promise<void> {
    this.finished = true;
    clearTimeout(this.timer);
    await this.saving;
    this.beginRun();
    conclude();
    await this.save();
  }

  /** Saves all that has come in, after any save that is under way. */
  saveNow(): Promise<void> {
    const saved = this.saving.then(() => {
      // Whatever comes in during a slow save is picked up by one more.
      clearTimeout(this.timer);
      this.timer = undefined;
      return this.save();
    });
    this.saving = saved.catch((error: unknown) => {
      reportFault(`Saving the progress of connection ${this.owner.connectionId}`, error);
      this.saveSoon();
    });
    return saved;
  }

  protected saveSoon(): void {
    if (this.timer || this.finished) return;
    this.timer = setTimeout(() => this.saveNow(), this.saveDelayMs);
  }

  private async save(): Promise<void> {
    const { owner } = this;
    const lines = this.lines.splice(0);
    const news = this.news.splice(0);
    if (lines.length + news.length === 0 && !this.hasChanges()) return;
    const write = this.nextWrite();
    try {
      await this.store.$transaction(async (tx) => {
        // Before the record's own row, as a deletion locks them.
        await lockRow(tx, "connection", owner.connectionId);
        if (!(await write(tx))) return this.onSuperseded();
        await tellConnection(tx, owner, news);
        if (lines.length > 0) await storeLines(tx, owner, lines);
      });
    } catch (error) {
      this.lines = [...lines, ...this.lines];
      this.news = [...news, ...this.news];
      throw error;
    }
  }
}

async function storeLines(tx: Transaction, { jobId, connectionId }: Reporter, lines: readonly Line[]): Promise<void> {
  const where = { connectionId, jobId };
  await tx.logLine.createMany({ data: lines.map((line) => ({ ...line, ...where })) });
  const newestToDrop = await tx.logLine.findFirst({
    where,
    orderBy: { id: "desc" },
    skip: RETENTION.linesPerJob,
    select: { id: true },
  });
  if (newestToDrop) await tx.logLine.deleteMany({ where: { ...where, id: { lte: newestToDrop.id } } });
}

/** Messages quote the user's data, which can be long and can hold what PostgreSQL's text and JSON cannot. */
export function storable(message: string): string {
  const cut =
    message.length > RETENTION.charactersPerLine ? `${message.slice(0, RETENTION.charactersPerLine - 1)}…` : message;
  return cut.replace(/[\0\p{Surrogate}]/gu, "\uFFFD");
}
