import { type Column, type SourceSession, tableId, toRowtideError, type Writer } from "@rowtide/core";
import { Checkpoint } from "./checkpoint.ts";
import type { Job } from "./job.ts";
import { entryName, nameStreams } from "./naming.ts";
import { Stream } from "./stream.ts";
import { AvoidableLogFault, Sync } from "./sync.ts";

/** Runs one attempt of a job. It throws a RowtideError, or the signal's reason. */
export async function runJob(job: Job): Promise<void> {
  try {
    await attempt(job, false).catch((error: unknown) => {
      if (!(error instanceof AvoidableLogFault) || job.signal.aborted) throw error;
      job.log.warn(
        `The log cannot be read, so the remaining changes since the last sync are skipped. ${error.message}`,
      );
      // A new attempt, since this one may have written half a transaction.
      return attempt(job, true);
    });
  } catch (error) {
    job.signal.throwIfAborted();
    throw toRowtideError(error);
  }
}

async function attempt(job: Job, skipsLog: boolean): Promise<void> {
  let writer: Writer | undefined;
  let session: SourceSession | undefined;
  try {
    // The epoch comes first: an earlier attempt is shut out before this one touches the source.
    writer = await job.destination.begin(job.reader.connectionId, job);
    const checkpoint = new Checkpoint(writer.checkpoint);
    if (job.type === "clear") {
      const streams = loadStreams(job, writer, checkpoint, []);
      for (const stream of streams) await stream.clear();
      await writer.commit(checkpoint.takeChanges());
      for (const stream of streams) stream.meter.enter("done");
    } else {
      session = await job.source.open(job.reader, job);
      const streams = loadStreams(job, writer, checkpoint, session.logColumns);
      if (skipsLog) for (const stream of streams) stream.fallBehind();
      await new Sync(job, session, writer, checkpoint, streams).run();
    }
  } finally {
    await writer?.close();
    await session?.close();
  }
}

/** The streams that the job works on, each with a name at the destination and a state that matches what is there. */
function loadStreams(job: Job, writer: Writer, checkpoint: Checkpoint, logColumns: readonly Column[]): Stream[] {
  const { connection, destination } = job;
  const entries = new Map(
    connection.streams.map((stream) => [entryName(stream, connection, destination.naming), stream]),
  );
  for (const [entry, state] of checkpoint.streams) {
    // The position moves on without a stream that was taken out.
    if (!entries.has(entry) && state.table) checkpoint.update(entry, { table: null });
  }

  const unnamed = [...entries].filter(([entry]) => !checkpoint.streams.has(entry));
  const given = [...checkpoint.streams.values()].map((state) => state.target);
  const names = nameStreams(
    unnamed.map(([, stream]) => stream),
    given,
    connection,
    destination.naming,
  );
  for (const [index, [entry]] of unnamed.entries()) {
    const target = { ...names[index]!, columns: [], kept: [], key: [] };
    checkpoint.set(entry, { target, published: false, mode: null, keepsHistory: false, table: null, copiedBy: null });
  }

  const only = job.only && new Set(job.only.map(tableId));
  const streams: Stream[] = [];
  for (const [entry, settings] of entries) {
    const chosen = only?.has(tableId(settings)) ?? true;
    if (job.type === "clear" && !chosen) continue;
    const stream = new Stream(settings, entry, chosen, { job, writer, checkpoint, logColumns });
    stream.reconcile();
    streams.push(stream);
  }
  return streams;
}
