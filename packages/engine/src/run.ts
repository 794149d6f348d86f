import { setTimeout as sleep } from "node:timers/promises";
import {
  isRetryable,
  RowtideError,
  type RunContext,
  type SourceSession,
  type StreamSettings,
  TablesAltered,
  tableId,
  toRowtideError,
  type Writer,
} from "@rowtide/core";
import { Checkpoint } from "./checkpoint.ts";
import { Commits } from "./commits.ts";
import { Setbacks } from "./copy/copies.ts";
import { dropOtherJobsFills } from "./copy/fills.ts";
import { isDue, nextDueAt } from "./intervals.ts";
import type { ContinuousJob, Job, JobOutcome } from "./job.ts";
import { withoutRowKey } from "./mappers/disguise.ts";
import { counted, ProgressMeter } from "./progress.ts";
import { Pull } from "./pull/pull.ts";
import { SourceTables } from "./schema/source-tables.ts";
import { entriesOf } from "./stream/entries.ts";
import { handOver } from "./stream/handover.ts";
import { blamingStream, Parking, parkedError } from "./stream/parking.ts";
import { reconcile } from "./stream/reconcile.ts";
import { Stream, type StreamContext } from "./stream/stream.ts";
import { AvoidableLogFault, Sync } from "./sync.ts";
import type { SyncParts } from "./sync-parts.ts";
import { Tail } from "./tail/tail.ts";
import { StreamGivenUp, Verifier } from "./verify/verifier.ts";

const FRESH_START_MS = 50;
/** More changes than one read of the log can have sent without a commit. */
const CURSOR_LEAP = 1e9;

/** Runs one attempt of a job. It throws a RowtideError, or the signal's reason. */
export function runJob(job: Job): Promise<JobOutcome> {
  return explainingFaults(job, () => new Run(job).toTheEnd());
}

export async function explainingFaults<Result>({ signal }: RunContext, work: () => Promise<Result>): Promise<Result> {
  try {
    return await work();
  } catch (error) {
    signal.throwIfAborted();
    throw toRowtideError(error);
  }
}

/** Tries a job until it is done or nothing helps. Each try starts afresh: the last may have written half a transaction. */
export class Run {
  /** For a continuous sync: when it next has something to read, in milliseconds since 1970. */
  nextDueAt = 0;
  private readonly job: Job;
  private readonly continuous: ContinuousJob | undefined;
  private readonly meters: Map<string, ProgressMeter>;
  private readonly parking = new Parking();
  private readonly setbacks = new Setbacks();
  private readonly verifier: Verifier | undefined;
  private streams: Stream[] = [];
  private hasCaughtUp = false;
  private lastFault: string | undefined;
  private readonly skippingLog = new Set<StreamSettings>();

  constructor(job: Job, continuous?: ContinuousJob, meters = new Map<string, ProgressMeter>()) {
    this.job = job;
    this.continuous = continuous;
    this.meters = meters;
    this.verifier = job.type === "verify" || job.type === "repair" ? new Verifier(job) : undefined;
  }

  async toTheEnd(): Promise<JobOutcome> {
    for (;;) {
      try {
        await this.tryOnce();
        break;
      } catch (error) {
        await this.prepareNextTry(error);
      }
    }
    if (this.verifier) return { verification: this.verifier.outcome() };
    const parked = this.streams.filter(({ state, chosen }) => state.parked && chosen);
    if (parked.length > 0 && !this.continuous) throw parkedError(parked);
    return {};
  }

  /** Throws the fault unless another try can get around it. */
  private async prepareNextTry(error: unknown): Promise<void> {
    const { job } = this;
    job.signal.throwIfAborted();
    const hidesValues = job.connection.streams.some(({ mappers }) => mappers);
    if (hidesValues && error instanceof RowtideError) error.message = withoutRowKey(error.message);
    const startsAfresh = error instanceof TablesAltered || error instanceof StreamGivenUp || this.mayBeOutdated(error);
    this.hasCaughtUp = false;
    if (error instanceof AvoidableLogFault) {
      const labels = error.streams.length === 1 ? error.streams[0]!.label : counted(error.streams.length, "stream");
      job.log.warn(`The remaining changes of ${labels} since the last sync are skipped. ${error.message}`);
      for (const { settings } of error.streams) this.skippingLog.add(settings);
    } else if (startsAfresh) {
      // Unending DDL must not make it spin.
      await sleep(FRESH_START_MS);
    } else if (job.type !== "clear" && this.parking.absorbs(error, this.streams)) {
      job.log.warn(`A stream is parked, and the others go on. ${toRowtideError(error).message}`);
    } else throw error;
    for (const meter of this.meters.values()) meter.rollBack();
  }

  /** What a continuous sync knows of both ends can be days old. A new try may see what to do, as about a dropped table. */
  private mayBeOutdated(error: unknown): boolean {
    const { message } = toRowtideError(error);
    const isNew = this.hasCaughtUp && !isRetryable(error) && message !== this.lastFault;
    this.lastFault = message;
    return isNew;
  }

  private async tryOnce(): Promise<void> {
    const { job } = this;
    let writer: Writer | undefined;
    let session: SourceSession | undefined;
    // It also ends what a failed try leaves waiting at the source, such as a snapshot.
    const ending = new AbortController();
    const end = (): void => ending.abort(job.signal.reason);
    job.signal.addEventListener("abort", end);
    try {
      job.signal.throwIfAborted();
      // The epoch comes first: an earlier attempt is shut out before this one touches the source.
      writer = await job.destination.begin(job.reader.connectionId, job);
      const checkpoint = new Checkpoint(writer.checkpoint);
      session =
        job.type === "clear" ? undefined : await job.source.open(job.reader, { signal: ending.signal, log: job.log });
      const stored = new Map(checkpoint.streams);
      const tail = new Tail(job.watchers);
      const streams = await this.loadStreams({ job, writer, checkpoint, logColumns: session?.logColumns ?? [], tail });
      this.verifier?.begin(this.streams);
      if (this.verifier?.isDone) return;
      const commits = new Commits(session, writer, checkpoint, tail);
      if (session) {
        if (await handOver(streams, stored)) await commits.commit();
        const tables = new SourceTables(job, session, streams);
        await this.sync({
          job,
          source: session,
          writer,
          checkpoint,
          commits,
          streams,
          tables,
          verifier: this.verifier,
        });
      } else {
        for (const stream of streams) await stream.clear();
        await tidyUp(writer, checkpoint, commits);
        for (const stream of streams) stream.meter.enter("done");
      }
    } finally {
      await writer?.close();
      await session?.close();
      job.signal.removeEventListener("abort", end);
      end();
    }
  }

  private async sync(parts: SyncParts): Promise<void> {
    const { continuous } = this;
    const { job, source, writer, checkpoint, commits, streams, tables } = parts;
    for (const stream of streams) {
      if (this.skippingLog.has(stream.settings) && stream.state.copiedBy !== job.id) stream.fallBehind();
      if (!continuous) dropOtherJobsFills(stream);
    }
    const ended = new AbortController();
    if (job.onLag && !source.pull) commits.lag.report(source, job.onLag, ended.signal).catch(() => {});
    try {
      const sync = source.pull ? new Pull(parts) : new Sync(parts, this.setbacks);
      await sync.run();
      await tidyUp(writer, checkpoint, commits);
      for (const stream of streams)
        stream.meter.enter(tables.present.has(stream) || isAwaited(stream) ? "done" : "gone");
      if (!continuous) return warnOfLeftovers(parts);
      this.hasCaughtUp = true;
      this.nextDueAt = nextDueAt(streams, job.connection);
      await sync.streamUntil(this.nextDueAt, () => continuous.onCaughtUp?.());
      this.nextDueAt = Math.min(this.nextDueAt, nextDueAt(streams, job.connection));
    } finally {
      ended.abort();
    }
  }

  /** The streams that the job works on, each with a state that matches what is at the destination. */
  private async loadStreams(context: StreamContext): Promise<Stream[]> {
    const { checkpoint } = context;
    const { job, meters } = this;
    const only = job.only && new Set(job.only.map(tableId));
    const wereLive = [...checkpoint.streams].filter(([, { live }]) => live);
    this.streams = [];
    for (const [entry, settings] of entriesOf(job, checkpoint)) {
      const chosen = this.continuous
        ? isDue(settings, checkpoint.streams.get(entry)!, job.connection)
        : (only?.has(tableId(settings)) ?? true);
      if (job.type === "clear" && !chosen) continue;
      if (!meters.has(entry)) meters.set(entry, new ProgressMeter(settings, (progress) => job.onProgress(progress)));
      this.streams.push(new Stream(settings, entry, chosen, meters.get(entry)!, context));
    }
    for (const stream of this.streams) {
      this.parking.place(stream);
      if (stream.state.parked) stream.meter.park(stream.state.parked);
    }
    const running = this.streams.filter(({ state }) => !state.parked);
    for (const stream of running) await blamingStream(stream, () => reconcile(stream));
    // Cursors count the changes of all streams. With fewer streams, a change that is sent again would get a lower one.
    const hasShrunk = wereLive.some(([entry]) => !checkpoint.streams.get(entry)!.live);
    if (hasShrunk && job.destination.takesEvents) checkpoint.cursor += CURSOR_LEAP;
    return running;
  }
}

/** Whether its source, which has only a log, has shown no change of it yet. */
function isAwaited({ state, context }: Stream): boolean {
  return context.job.source.replaysLog === true && !state.table;
}

function warnOfLeftovers({ job, streams, tables }: SyncParts): void {
  for (const stream of streams) {
    const { changedValues } = stream.meter;
    if (isAwaited(stream)) job.log.warn(`${stream.label} has no change at the source yet. It starts with its first.`);
    else if (!tables.present.has(stream)) {
      job.log.warn(`${stream.label} no longer exists at the source. What was synced stays at the destination.`);
    }
    if (changedValues > 0) {
      job.log.warn(`${stream.label}: _airbyte_meta notes ${counted(changedValues, "value")} as replaced or read late.`);
    }
  }
}

/** Discards the copies that were given up, and commits what is left. */
async function tidyUp(writer: Writer, checkpoint: Checkpoint, commits: Commits): Promise<void> {
  for (const [entry, { target, staged }] of checkpoint.streams) {
    if (staged || !writer.hasStaged(target)) continue;
    await writer.discardStaged(target);
    // Nothing is committed unless the checkpoint has changed.
    checkpoint.update(entry, {});
  }
  if (checkpoint.hasChanges) await commits.commit();
}
