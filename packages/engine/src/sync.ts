import {
  formatInstant,
  isRetryable,
  type Position,
  RowtideError,
  type Snapshot,
  type SourceEvent,
  type SourceSession,
  type Table,
  tableId,
  toRowtideError,
  type Writer,
} from "@rowtide/core";
import type { Checkpoint } from "./checkpoint.ts";
import { Commits } from "./commits.ts";
import type { Job } from "./job.ts";
import { counted } from "./progress.ts";
import type { Stream } from "./stream.ts";
import { whyNot } from "./streams.ts";

/** The log cannot be read, in a job that copies every stream anyway and so can do without it. */
export class AvoidableLogFault extends Error {}

/**
 * Brings every stream up to one position that lies after the job's start. Live streams read the log exactly up to
 * it; the others are copied from a snapshot that stands exactly at it. So copy and log meet with no gap or overlap.
 */
export class Sync {
  private readonly job: Job;
  private readonly source: SourceSession;
  private readonly writer: Writer;
  private readonly checkpoint: Checkpoint;
  private readonly commits: Commits;
  private readonly streams: readonly Stream[];
  private readonly logged: readonly Stream[];
  private readonly byTable: ReadonlyMap<string, Stream>;
  /** The streams whose tables exist, with their present layouts. */
  private present = new Map<Stream, Table>();

  constructor(job: Job, source: SourceSession, writer: Writer, checkpoint: Checkpoint, streams: readonly Stream[]) {
    this.job = job;
    this.source = source;
    this.writer = writer;
    this.checkpoint = checkpoint;
    this.commits = new Commits(source, writer, checkpoint);
    this.streams = streams;
    this.logged = streams.filter((stream) => stream.logged);
    this.byTable = new Map(streams.map((stream) => [tableId(stream.settings), stream]));
  }

  async run(): Promise<void> {
    await this.followLog();
    // The log can cast doubt on a table, which then needs a snapshot. A round that has one leaves nothing over.
    do await this.round();
    while (this.toCopy().length > 0);

    for (const stream of this.streams) {
      const { changedValues } = stream.meter;
      if (!this.present.has(stream)) {
        this.job.log.warn(`${stream.label} no longer exists at the source. What was synced stays at the destination.`);
      }
      if (changedValues > 0) {
        this.job.log.warn(
          `${stream.label}: _airbyte_meta notes ${counted(changedValues, "value")} as replaced or read late.`,
        );
      }
      stream.meter.enter("done");
    }
  }

  private async round(): Promise<void> {
    const names = this.streams.map((stream) => stream.settings);
    // The position comes before the layouts, so that they show all DDL up to it.
    const now = this.logged.length > 0 ? await this.source.currentPosition() : null;
    this.review(await this.source.describe(names));
    const positioned = this.toCopy().some((stream) => stream.logged);
    const snapshot = this.toCopy().length > 0 ? await this.source.snapshot(names, { positioned }) : null;
    try {
      if (snapshot) this.review(snapshot.tables, positioned);
      const until = snapshot?.position ?? now;
      if (until) await this.readLog(until);
      if (snapshot) await this.copy(snapshot);
      await this.commits.commit();
    } finally {
      await this.commits.settle();
      await snapshot?.close();
    }
  }

  private async readLog(until: Position): Promise<void> {
    const { checkpoint, writer } = this;
    const live = this.logged.filter((stream) => stream.live);
    if (!checkpoint.position || live.length === 0) {
      checkpoint.position = until;
      return;
    }
    for (const stream of live) stream.meter.enter("streaming");
    const rowsBefore = live.map((stream) => stream.meter.rows);
    const cursorBase = checkpoint.cursor;
    const events = this.source.changes({
      tables: live.map((stream) => stream.state.table!),
      present: live.flatMap((stream) => this.present.get(stream) ?? []),
      appended: live.filter((stream) => !stream.mirror).map((stream) => stream.settings),
      syncedColumns: (table) => this.byTable.get(tableId(table))!.syncedColumns(table),
      from: checkpoint.position,
      until,
    });

    for await (const event of this.withFaultsJudged(events)) {
      this.job.signal.throwIfAborted();
      if (event.kind === "boundary") {
        checkpoint.position = event.position;
        if (writer.isDue()) await this.commits.start();
        continue;
      }
      const stream = this.byTable.get(tableId(event.table))!;
      this.commits.include(stream.meter);
      if (event.kind === "batch") {
        const { batch } = event;
        checkpoint.cursor = Math.max(checkpoint.cursor, cursorBase + batch.ordinals[batch.rowCount - 1]!);
        await stream.apply(event.table, batch, cursorBase);
      } else if (event.kind === "truncate") {
        checkpoint.cursor = cursorBase + event.ordinal;
        await stream.truncate({ time: formatInstant(event.commit.time), cursor: String(checkpoint.cursor) });
      } else if (event.kind === "schema") stream.takeLayout(event.table);
      else stream.doubt(event.doubt);
    }
    await this.commits.finish();
    for (const [index, stream] of live.entries()) {
      const changes = stream.meter.rows - rowsBefore[index]!;
      if (changes > 0) this.job.log.info(`${stream.label}: read ${counted(changes, "change")} from the log.`);
      stream.meter.enter(stream.needsCopy ? "waiting" : "done");
    }
  }

  private async *withFaultsJudged(events: AsyncIterable<SourceEvent>): AsyncIterable<SourceEvent> {
    try {
      yield* events;
    } catch (cause) {
      const copiesAll = this.job.type === "refresh" && this.logged.every((stream) => stream.needsCopy);
      if (isRetryable(cause) || !copiesAll) throw cause;
      throw new AvoidableLogFault(toRowtideError(cause).message, { cause });
    }
  }

  private async copy(snapshot: Snapshot): Promise<void> {
    // What was read from the log should not wait for a long copy.
    if (this.commits.hasUncommitted) await this.commits.commit();
    for (const stream of this.toCopy()) {
      if (stream.logged && !snapshot.position) continue;
      await stream.copy(snapshot, this.present.get(stream)!);
      this.commits.include(stream.meter);
      if (this.writer.isDue()) await this.commits.commit();
    }
  }

  private toCopy(): Stream[] {
    return [...this.present.keys()].filter((stream) => stream.needsCopy);
  }

  /** Takes in the present layouts. Those of streams that are read from the log count only `withLogged`. */
  private review(tables: readonly Table[], withLogged = true): void {
    const byId = new Map(tables.map((table) => [tableId(table), table]));
    const present = new Map<Stream, Table>();
    for (const [id, stream] of this.byTable) {
      const skipped = stream.logged && !withLogged;
      const table = skipped ? this.present.get(stream) : byId.get(id);
      if (!table) continue;
      present.set(stream, table);
      if (skipped) continue;
      const obstacle = whyNot(stream.settings.syncMode, table, this.job.source, this.job.destination);
      if (obstacle) throw obstacle;
      const stored = stream.state.table;
      if (stored) stream.review(table, this.source.doubtBetween(stored, table));
    }
    this.present = present;
  }

  /** Has the source log the streams' changes, and makes sure that its log still reaches the checkpoint. */
  private async followLog(): Promise<void> {
    const { job, source, checkpoint } = this;
    if (this.logged.length === 0) {
      // With no reader left, a slot would hold the server's log for ever.
      if (checkpoint.position) await job.source.release(job.reader);
      checkpoint.position = null;
      return;
    }
    const tables = await source.describe(this.logged.map((stream) => stream.settings));
    if (!job.source.readsLog && tables[0]) throw whyNot("incremental_append", tables[0], job.source);
    const continuity = await source.follow(tables, checkpoint.position);
    if (continuity.state === "intact") return;

    const { state, reason } = continuity;
    const refreshesAll = job.type === "refresh" && this.streams.every((stream) => stream.chosen);
    const stranded = this.logged.filter((stream) => stream.live && !stream.needsCopy);
    if (state === "foreign" && !refreshesAll && this.streams.some((stream) => stream.state.mode !== null)) {
      throw new RowtideError(
        "SOURCE_CHANGED",
        `This is not the server that the connection has read so far: ${reason}.`,
        {
          hint: "If the source's settings are wrong, mend them. If it is the right server, refresh the connection.",
        },
      );
    }
    const appended = stranded.filter((stream) => stream.appendsChanges);
    if (appended.length > 0 || (stranded.length > 0 && !source.copiesAgainOnLostLog)) {
      throw new RowtideError("LOG_LOST", `The source's log no longer reaches back to the last sync: ${reason}.`, {
        hint:
          "Refresh the connection to copy its tables again. Append streams keep their rows and get a new copy; " +
          "the changes in between cannot be recovered.",
      });
    }
    job.log.warn(`The log does not continue from the last sync (${reason}), so the tables are copied again.`);
    for (const stream of this.logged) stream.fallBehind();
    checkpoint.position = null;
    // Stored before the source starts a new log, which a later attempt could otherwise take for the old one.
    await this.commits.commit();
  }
}
