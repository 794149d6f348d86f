import {
  formatInstant,
  isRetryable,
  type Position,
  RowtideError,
  type Snapshot,
  type SourceEvent,
  type SourceSession,
  tableId,
  toRowtideError,
  type Writer,
} from "@rowtide/core";
import { Cascades } from "./cascades.ts";
import type { Checkpoint } from "./checkpoint.ts";
import type { Commits } from "./commits.ts";
import { catchUp, type Floor, remember } from "./cursor.ts";
import { nextFloors } from "./cursor-floors.ts";
import type { Job } from "./job.ts";
import { blamingStream, culpritsOf } from "./parking.ts";
import { counted } from "./progress.ts";
import { SourceTables } from "./source-tables.ts";
import type { Stream } from "./stream.ts";
import { needsCursor } from "./streams.ts";
import { TableCopy } from "./table-copy.ts";

/** The log's changes cannot be read or written for some streams, which the job copies anyway and so can do without. */
export class AvoidableLogFault extends Error {
  readonly streams: readonly Stream[];

  constructor(cause: unknown, streams: readonly Stream[]) {
    super(toRowtideError(cause).message, { cause });
    this.streams = streams;
  }
}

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
  private readonly tables: SourceTables;
  /** The streams with a cursor that this job has yet to read. */
  private readonly unread: Set<Stream>;

  constructor(
    job: Job,
    source: SourceSession,
    writer: Writer,
    checkpoint: Checkpoint,
    commits: Commits,
    streams: readonly Stream[],
  ) {
    this.job = job;
    this.source = source;
    this.writer = writer;
    this.checkpoint = checkpoint;
    this.commits = commits;
    this.streams = streams;
    this.logged = streams.filter((stream) => stream.logged);
    this.tables = new SourceTables(job, source, streams);
    this.unread = new Set(streams.filter(({ chosen, settings }) => chosen && settings.cursorField));
  }

  async run(): Promise<void> {
    await this.tables.locate(this.checkpoint.position);
    await this.followLog();
    // The log can cast doubt on a table, which then needs a snapshot. A round that has one leaves nothing over.
    do await this.round();
    while (this.toRead().length > 0);

    for (const stream of this.streams) {
      const { changedValues } = stream.meter;
      if (!this.tables.present.has(stream)) {
        this.job.log.warn(`${stream.label} no longer exists at the source. What was synced stays at the destination.`);
      }
      if (changedValues > 0) {
        this.job.log.warn(
          `${stream.label}: _airbyte_meta notes ${counted(changedValues, "value")} as replaced or read late.`,
        );
      }
    }
  }

  private async round(): Promise<void> {
    const { source, tables } = this;
    // The position comes before the layouts, so that they show all DDL up to it.
    const now = this.logged.length > 0 ? await source.currentPosition() : null;
    await tables.review(await source.describe(tables.names));
    const cursorStreams = this.toRead().filter(({ settings }) => settings.cursorField);
    const withCursor = new Map(cursorStreams.map((stream) => [stream, tables.present.get(stream)!]));
    for (const stream of withCursor.keys()) tables.adopt(stream);
    const floors = await nextFloors(source, withCursor);
    const positioned = this.toRead().some((stream) => stream.logged);
    const snapshot = this.toRead().length > 0 ? await source.snapshot(tables.names, { positioned }) : null;
    try {
      if (snapshot) await tables.review(snapshot.tables, positioned);
      const until = snapshot?.position ?? now;
      if (until) await this.readLog(until, positioned).catch((error: unknown) => this.judge(error));
      tables.retireDropped();
      if (snapshot) await this.readTables(snapshot, floors);
      await this.commits.commit();
    } finally {
      await this.commits.settle();
      await snapshot?.close();
    }
  }

  /** With `layoutsAreExact`, the present layouts are those at `until`. */
  private async readLog(until: Position, layoutsAreExact: boolean): Promise<void> {
    const { checkpoint, writer, tables } = this;
    const following = this.logged.filter((stream) => stream.current);
    if (!checkpoint.position || following.length === 0) {
      checkpoint.position = until;
      return;
    }
    for (const stream of following) if (stream.state.live) stream.meter.enter("streaming");
    const rowsBefore = following.map((stream) => stream.meter.rows);
    const cursorBase = checkpoint.cursor;
    const byTable = new Map(following.map((stream) => [tableId(stream.state.table!), stream]));
    const cascades = new Cascades((table) => byTable.get(tableId(table)));
    const events = this.source.changes({
      tables: following.map((stream) => stream.state.table!),
      present: following.flatMap((stream) => tables.destinyOf(stream) ?? []),
      appended: following.filter((stream) => !stream.mirror).map((stream) => stream.state.table!),
      syncedColumns: (table) => byTable.get(tableId(table))!.syncedColumns(table),
      from: checkpoint.position,
      until,
    });

    for await (const event of events) {
      this.job.signal.throwIfAborted();
      if (event.kind === "boundary") {
        checkpoint.position = event.position;
        if (writer.isDue()) await this.commits.start();
      } else {
        const stream = byTable.get(tableId(event.table))!;
        this.commits.include(stream.meter);
        await blamingStream(stream, () => this.take(stream, event, cursorBase, cascades));
      }
    }
    for (const [index, stream] of following.entries()) {
      // DDL that no row has followed is not in every source's log.
      const isKnown = tables.present.has(stream) && (layoutsAreExact || tables.isSteady(stream));
      if (this.source.lineageBetween && isKnown && !stream.state.replaced) tables.adopt(stream);
      await blamingStream(stream, () => stream.fit());
      const changes = stream.meter.rows - rowsBefore[index]!;
      if (changes > 0) this.job.log.info(`${stream.label}: read ${counted(changes, "change")} from the log.`);
    }
    // What was read from the log should not wait for a long copy.
    await (this.commits.hasUncommitted ? this.commits.commit() : this.commits.finish());
    for (const stream of following) stream.meter.enter(stream.needsCopy ? "waiting" : "done");
  }

  private async take(
    stream: Stream,
    event: Exclude<SourceEvent, { kind: "boundary" }>,
    cursorBase: number,
    cascades: Cascades,
  ): Promise<void> {
    const { checkpoint } = this;
    if (event.kind === "batch") {
      const { batch } = event;
      checkpoint.cursor = Math.max(checkpoint.cursor, cursorBase + batch.ordinals[batch.rowCount - 1]!);
      await stream.apply(batch, cursorBase);
      batch.data.release();
    } else if (event.kind === "truncate") {
      checkpoint.cursor = cursorBase + event.ordinal;
      await stream.truncate({ time: formatInstant(event.commit.time), cursor: String(checkpoint.cursor) });
    } else if (event.kind === "cascade") {
      checkpoint.cursor = cursorBase + event.ordinal;
      await cascades.apply(stream, event.cascade, event.commit, checkpoint.cursor);
    } else if (event.kind === "schema") {
      stream.takeLayout(event.table, event.lineage);
      // At once, while it is known which of a mirror's columns are empty because they are new.
      if (stream.mirror) await stream.fit();
    } else stream.doubt(event.doubt);
  }

  private judge(error: unknown): never {
    const following = this.logged.filter((stream) => stream.current);
    const streams = culpritsOf(error, following) ?? following;
    const copiesThem = this.job.type === "refresh" && streams.length > 0 && streams.every((stream) => stream.needsCopy);
    throw copiesThem && !isRetryable(error) ? new AvoidableLogFault(error, streams) : error;
  }

  private async readTables(snapshot: Snapshot, floors: ReadonlyMap<Stream, Floor>): Promise<void> {
    for (const stream of this.toRead()) {
      const floor = floors.get(stream);
      if (stream.logged ? !snapshot.position : stream.settings.cursorField && !floor) continue;
      await blamingStream(stream, () => this.readTable(stream, snapshot, floor));
      this.commits.include(stream.meter);
      if (this.writer.isDue()) await this.commits.commit();
    }
  }

  private async readTable(stream: Stream, snapshot: Snapshot, floor: Floor | undefined): Promise<void> {
    const table = this.tables.present.get(stream)!;
    this.tables.adopt(stream);
    if (floor) {
      if (stream.state.staged || !stream.needsCopy) await catchUp(stream, snapshot, table);
      await remember(stream, snapshot, table, floor);
      this.unread.delete(stream);
    }
    if (stream.needsCopy) await new TableCopy(stream, snapshot, table, this.commits).run();
  }

  /** The streams that need a snapshot. */
  private toRead(): Stream[] {
    return [...this.tables.present.keys()].filter((stream) => stream.needsCopy || this.unread.has(stream));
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
    const tables = this.logged.flatMap((stream) => this.tables.atStart.get(stream) ?? []);
    if (!job.source.readsLog && tables[0]) throw needsCursor(tables[0]);
    const continuity = await source.follow(tables, checkpoint.position);
    if (continuity.state === "intact") return;

    const { state, reason } = continuity;
    const refreshesAll = job.type === "refresh" && this.streams.every((stream) => stream.chosen);
    const stranded = this.logged.filter((stream) => stream.state.live && !stream.needsCopy);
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
