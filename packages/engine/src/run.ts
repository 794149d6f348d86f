import {
  type Column,
  type SourceSession,
  type StreamSettings,
  tableId,
  toRowtideError,
  type Writer,
} from "@rowtide/core";
import { Checkpoint } from "./checkpoint.ts";
import { Commits } from "./commits.ts";
import { entriesOf } from "./entries.ts";
import type { Job } from "./job.ts";
import { blamingStream, Parking, parkedError } from "./parking.ts";
import { counted, ProgressMeter } from "./progress.ts";
import { Stream } from "./stream.ts";
import { AvoidableLogFault, Sync } from "./sync.ts";

/** Runs one attempt of a job. It throws a RowtideError, or the signal's reason. */
export async function runJob(job: Job): Promise<void> {
  try {
    await new Run(job).toTheEnd();
  } catch (error) {
    job.signal.throwIfAborted();
    throw toRowtideError(error);
  }
}

/** Tries a job until it is done or nothing helps. Each try starts afresh: the last may have written half a transaction. */
class Run {
  private readonly job: Job;
  private readonly parking = new Parking();
  private readonly meters = new Map<string, ProgressMeter>();
  private streams: Stream[] = [];
  private readonly skippingLog = new Set<StreamSettings>();

  constructor(job: Job) {
    this.job = job;
  }

  async toTheEnd(): Promise<void> {
    while (
      !(await this.tryOnce().then(
        () => true,
        (error: unknown) => this.getAround(error),
      ))
    );
    const parked = this.streams.filter(({ state }) => state.parked);
    for (const { meter, state } of parked) meter.park(state.parked!);
    if (parked.some(({ chosen }) => chosen)) throw parkedError(parked.filter(({ chosen }) => chosen));
  }

  private getAround(error: unknown): false {
    const { job } = this;
    job.signal.throwIfAborted();
    if (error instanceof AvoidableLogFault) {
      const labels = error.streams.length === 1 ? error.streams[0]!.label : counted(error.streams.length, "stream");
      job.log.warn(`The remaining changes of ${labels} since the last sync are skipped. ${error.message}`);
      for (const { settings } of error.streams) this.skippingLog.add(settings);
    } else if (job.type !== "clear" && this.parking.absorbs(error, this.streams)) {
      job.log.warn(`A stream is parked, and the others go on. ${toRowtideError(error).message}`);
    } else throw error;
    for (const meter of this.meters.values()) meter.rollBack();
    return false;
  }

  private async tryOnce(): Promise<void> {
    const { job } = this;
    let writer: Writer | undefined;
    let session: SourceSession | undefined;
    try {
      // The epoch comes first: an earlier attempt is shut out before this one touches the source.
      writer = await job.destination.begin(job.reader.connectionId, job);
      const checkpoint = new Checkpoint(writer.checkpoint);
      session = job.type === "clear" ? undefined : await job.source.open(job.reader, job);
      const streams = await this.loadStreams(writer, checkpoint, session?.logColumns ?? []);
      const commits = new Commits(session, writer, checkpoint);
      for (const stream of streams) if (this.skippingLog.has(stream.settings)) stream.fallBehind();
      if (session) await new Sync(job, session, writer, checkpoint, commits, streams).run();
      else for (const stream of streams) await stream.clear();
      await discardAbandonedCopies(writer, checkpoint);
      if (checkpoint.hasChanges) await commits.commit();
      for (const stream of streams) stream.meter.enter("done");
    } finally {
      await writer?.close();
      await session?.close();
    }
  }

  /** The streams that the job works on, each with a state that matches what is at the destination. */
  private async loadStreams(writer: Writer, checkpoint: Checkpoint, logColumns: readonly Column[]): Promise<Stream[]> {
    const { job, meters } = this;
    const only = job.only && new Set(job.only.map(tableId));
    this.streams = [];
    for (const [entry, settings] of entriesOf(job, checkpoint)) {
      const chosen = only?.has(tableId(settings)) ?? true;
      if (job.type === "clear" && !chosen) continue;
      if (!meters.has(entry)) meters.set(entry, new ProgressMeter(settings, (progress) => job.onProgress(progress)));
      this.streams.push(
        new Stream(settings, entry, chosen, meters.get(entry)!, { job, writer, checkpoint, logColumns }),
      );
    }
    for (const stream of this.streams) {
      const { parked } = stream.state;
      this.parking.place(stream);
      if (parked && stream.state.parked) stream.meter.park(parked);
    }
    const running = this.streams.filter(({ state }) => !state.parked);
    for (const stream of running) await blamingStream(stream, () => stream.reconcile());
    return running;
  }
}

async function discardAbandonedCopies(writer: Writer, checkpoint: Checkpoint): Promise<void> {
  for (const [entry, { target, staged }] of checkpoint.streams) {
    if (staged || !writer.hasStaged(target)) continue;
    await writer.discardStaged(target);
    // Nothing is committed unless the checkpoint has changed.
    checkpoint.update(entry, {});
  }
}
