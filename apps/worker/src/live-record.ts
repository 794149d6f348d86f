import type { Fault, ParkedStream } from "@rowtide/control/api-types";
import {
  addSample,
  asJson,
  type LiveRow,
  lagOf,
  type Report,
  reportOf,
  type Store,
  type Transaction,
} from "@rowtide/control/worker-api";
import { tableId } from "@rowtide/core";
import type { Lag, StreamProgress } from "@rowtide/engine";
import type { News } from "./connection-news.ts";
import { hasEnded, RunRecord } from "./run-record.ts";

/** A server's log is never quite still, least of all one that holds the store, where saving the lag would move it. */
const IDLE_LAG_BYTES = 1024 * 1024;
const BACKLOG_SECONDS = 10;

function isIdle(lag: Report["lag"]): boolean {
  return lag?.seconds === 0 && lag.bytes !== null && lag.bytes < IDLE_LAG_BYTES;
}

/** Writes a continuous connection's state, log and history, for as long as no other worker has taken it. */
export class LiveRecord extends RunRecord {
  protected readonly saveDelayMs = 1000;
  private readonly epoch: number;
  private revision: number;
  private report: Report;
  private isCaughtUp = false;
  private isStopped = false;
  private hasMeasuredLag = false;
  private hasOpenChanges = false;
  private parked = new Map<string, string>();
  private highestLag: Lag | null = null;
  /** What the store has. */
  private saved: { readonly text: string; readonly report: Report; readonly time: number };
  /** The workers that have taken the connection since it last got anywhere, this one included. */
  crashes: number;

  private constructor(store: Store, live: LiveRow, onSuperseded: () => void) {
    super(store, { jobId: null, connectionId: live.connectionId }, live.progress, onSuperseded);
    const { error: _error, nextAttemptAt: _next, jobId: _job, ...report } = reportOf(live);
    // A worker that died could not say up to when its figure held.
    this.report = { ...report, state: "stopped", lag: report.currentAsOf ? report.lag : null };
    this.saved = { text: "", report: this.report, time: Date.now() };
    this.epoch = live.epoch;
    this.revision = live.revision;
    this.crashes = live.crashes;
    if (report.state !== "stopped") this.warn("The connection lost its worker, and another has taken it.");
  }

  /** The caller holds the connection's lock. Gives undefined if the connection is gone. */
  static async open(store: Store, connectionId: string, onSuperseded: () => void): Promise<LiveRecord | undefined> {
    const [live] = await store.$queryRaw<LiveRow[]>`
      INSERT INTO public.live ("connectionId", revision, crashes)
      SELECT id, -1, 1 FROM public.connection WHERE id = ${connectionId}::uuid FOR KEY SHARE
      ON CONFLICT ("connectionId") DO UPDATE SET epoch = live.epoch + 1, crashes = live.crashes + 1
      RETURNING *`;
    return live && new LiveRecord(store, live, onSuperseded);
  }

  /** Whether it only passes changes on, or waits to try again. */
  get isAtRest(): boolean {
    return this.report.jobId === undefined && ["streaming", "retrying"].includes(this.state());
  }

  get isFailing(): boolean {
    return this.report.error !== undefined;
  }

  /** Says that nothing runs with earlier settings any more, which whoever edited them is waiting to hear. */
  follow(revision: number, parked: readonly ParkedStream[]): Promise<void> | undefined {
    this.parked = new Map(parked.map((stream) => [tableId(stream), stream.error.message]));
    if (revision === this.revision && this.saved.text) return undefined;
    super.beginRun();
    this.revision = revision;
    this.isCaughtUp = false;
    this.change({ error: undefined, nextAttemptAt: undefined });
    return this.saveNow();
  }

  override beginRun(): void {
    super.beginRun();
    this.advanced = false;
    this.hasMeasuredLag = false;
    this.change({ nextAttemptAt: undefined });
  }

  runsJob(jobId: number | undefined): void {
    this.change({ jobId });
  }

  override tell(news: News): void {
    this.hasOpenChanges ||= "change" in news;
    super.tell(news);
  }

  override progress(stream: StreamProgress): void {
    const id = tableId(stream);
    if (hasEnded(stream) && stream.error?.message !== this.parked.get(id)) {
      if (stream.error) this.parked.set(id, stream.error.message);
      else this.parked.delete(id);
      this.tell({ ended: stream });
    }
    const { committedRows = 0, committedBytes = 0 } = this.streams.get(id) ?? {};
    super.progress(stream);
    const after = this.streams.get(id)!;
    if (after.committedRows > committedRows) {
      this.gotSomewhere();
      this.change({
        rowsSynced: this.report.rowsSynced + after.committedRows - committedRows,
        bytesSynced: this.report.bytesSynced + after.committedBytes - committedBytes,
        lastCommitAt: new Date().toISOString(),
      });
    } else if (this.report.error && stream.copiedRows) this.change({ error: undefined });
  }

  lagged(lag: Lag): void {
    this.hasMeasuredLag = true;
    const isNoise = isIdle(lag) && isIdle(this.report.lag) && lag.bytes > 0;
    // An attempt that is failing may never get to read what is waiting.
    this.change({ ...(!isNoise && { lag }), ...(!this.report.error && { currentAsOf: undefined }) });
    if (!isNoise && lag.seconds >= (this.highestLag?.seconds ?? 0)) this.highestLag = lag;
  }

  caughtUp(): void {
    const wasCaughtUp = this.isCaughtUp;
    this.isCaughtUp = true;
    this.gotSomewhere();
    this.change({ currentAsOf: undefined, ...(!this.hasMeasuredLag && { lag: { seconds: 0, bytes: 0 } }) });
    if (wasCaughtUp) return;
    this.info("All streams have caught up. Changes are passed on as they come.");
    this.saveNow();
  }

  failed(error: Fault, nextAttemptAt: Date): Promise<void> {
    super.beginRun();
    this.isCaughtUp = false;
    this.change({
      error,
      nextAttemptAt: nextAttemptAt.toISOString(),
      ...(!(this.report.error && this.report.currentAsOf) && this.unmeasured()),
    });
    return this.saveNow();
  }

  /** Between attempts, the log that the source keeps for the connection stands for its lag. */
  retains(bytes: number | null): void {
    const { error, lag } = this.report;
    if (error && lag) this.change({ lag: { ...lag, bytes } });
  }

  handBack(revision: number | undefined): Promise<void> {
    return this.close(() => {
      this.revision = revision ?? this.revision;
      this.isStopped = true;
      this.isCaughtUp = false;
      this.crashes = 0;
      this.change({ error: undefined, nextAttemptAt: undefined, jobId: undefined, ...this.unmeasured() });
    });
  }

  protected override hasChanges(): boolean {
    return this.text() !== this.saved.text;
  }

  protected nextWrite(): (tx: Transaction) => Promise<boolean> {
    const { epoch, revision, crashes, saved } = this;
    const { connectionId } = this.owner;
    const now = new Date();
    const rows = this.report.rowsSynced - saved.report.rowsSynced;
    const bytes = this.report.bytesSynced - saved.report.bytesSynced;
    // After a quiet time, the rows came during the one delay before this save.
    const seconds = Math.min(Math.max(now.getTime() - saved.time, this.saveDelayMs), 2 * this.saveDelayMs) / 1000;
    const state = this.state();
    const since = state === this.report.state ? this.report.since : now.toISOString();
    this.report = { ...this.report, state, since, ...(rows > 0 && { rowsPerSecond: Math.round(rows / seconds) }) };
    const { report } = this;
    const text = this.text();
    const lag = (!report.currentAsOf && this.highestLag) || lagOf(report);
    this.highestLag = null;
    const caughtUp = this.isCaughtUp && isIdle(report.lag);
    const sample = { rows, bytes, lagSeconds: lag?.seconds ?? null, lagBytes: lag?.bytes ?? null, caughtUp };
    const data = { revision, crashes, report: asJson(report), progress: asJson([...this.streams.values()]) };
    return async (tx) => {
      if ((await tx.live.updateMany({ where: { connectionId, epoch }, data })).count === 0) return false;
      await addSample(tx, connectionId, sample, now);
      this.saved = { text, report, time: now.getTime() };
      return true;
    };
  }

  private text(): string {
    return JSON.stringify([this.state(), this.report, this.revision, this.crashes, [...this.streams.values()]]);
  }

  private state(): Report["state"] {
    const states = new Set([...this.streams.values()].map(({ state }) => state));
    if (this.isStopped) return "stopped";
    if (this.report.error) return "retrying";
    if (states.has("copying")) return "copying";
    if (this.isCaughtUp) return (this.report.lag?.seconds ?? 0) < BACKLOG_SECONDS ? "streaming" : "catching_up";
    return states.has("streaming") ? "catching_up" : "starting";
  }

  /** What is left of the lag once nothing measures it. */
  private unmeasured(): Partial<Report> {
    const { lag, currentAsOf } = this.report;
    if (!lag) return {};
    const measuredAsOf = new Date(Date.now() - lag.seconds * 1000).toISOString();
    return { lag: { ...lag, bytes: null }, currentAsOf: currentAsOf ?? measuredAsOf };
  }

  private gotSomewhere(): void {
    this.crashes = 0;
    if (this.report.error) this.change({ error: undefined });
    if (this.hasOpenChanges) this.tell({ changesCommitted: true });
    this.hasOpenChanges = false;
  }

  private change(change: Partial<Report>): void {
    this.report = { ...this.report, ...change };
    this.saveSoon();
  }
}
