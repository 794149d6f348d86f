import { setTimeout as sleep } from "node:timers/promises";
import {
  type ChangeRequest,
  formatInstant,
  type Position,
  type SourceEvent,
  type Table,
  TablesAltered,
  Turns,
  tableId,
} from "@rowtide/core";
import type { ChangedKeys } from "../copy/changed-keys.ts";
import { blamingStream } from "../stream/parking.ts";
import type { Stream } from "../stream/stream.ts";
import type { SyncParts } from "../sync-parts.ts";
import { Cascades } from "./cascades.ts";
import { obeySignals } from "./signals.ts";

/** Below this, a commit is awaited before more is read, so that the next one takes all that has come meanwhile. */
const BACKLOG_BYTES = 256 * 1024;
const UPKEEP_MS = 500;
/** How often a position is stored that no change has come with, so that the source can free its log. */
const IDLE_COMMIT_MS = 10_000;
/** Where commits are slow, as into DuckDB, idle ones take at most this share of the time, but come once a minute. */
const [IDLE_SHARE, LONGEST_IDLE_MS] = [1 / 500, 60_000];
const FINISHED = Symbol("finished");

type Change = Exclude<SourceEvent, { kind: "boundary" }>;

function lastOrdinalOf(event: Change): number {
  if (event.kind === "batch") return event.batch.ordinals[event.batch.rowCount - 1]!;
  return "ordinal" in event ? event.ordinal : 0;
}

/** What work alongside a read with no end may use of it. */
export interface Flow {
  /** Runs a step between two of the source's transactions. */
  between<Result>(step: () => Result | Promise<Result>): Promise<Result>;
  /** Aborts when the log has brought something that needs a new snapshot, and when the read fails. */
  readonly disturbed: AbortSignal;
}

/** One read of the log into the streams that are up to date with the checkpoint. */
export class LogRead {
  readonly streams: readonly Stream[];
  private readonly parts: SyncParts;
  private readonly changed: ChangedKeys | undefined;
  private readonly byTable: ReadonlyMap<string, Stream>;
  private readonly cascades: Cascades;
  private readonly cursorBase: number;
  /** The log and a copy share one writer, and each has it for a whole step. */
  private readonly turns = new Turns();
  private readonly disturbance = new AbortController();
  private bytesSinceCommit = 0;

  constructor(parts: SyncParts, changed?: ChangedKeys) {
    this.parts = parts;
    this.changed = changed;
    this.streams = parts.streams.filter((stream) => stream.logged && stream.current);
    this.byTable = new Map(this.streams.map((stream) => [tableId(stream.state.table!), stream]));
    this.cascades = new Cascades((table) => this.byTable.get(tableId(table)));
    this.cursorBase = parts.checkpoint.cursor;
  }

  /** Reads exactly up to a position. What it has written last may be uncommitted. */
  to(until: Position): Promise<void> {
    return this.read(until);
  }

  /** Passes changes on as they come, until `work` is done. The streams must have their tables' present layouts. */
  async alongside(work: (flow: Flow) => Promise<unknown>): Promise<void> {
    const { turns, disturbance } = this;
    const ending = new AbortController();
    const end = async (reason: unknown): Promise<void> => ending.abort(await turns.close(reason));
    work({ between: (step) => turns.take(step), disturbed: disturbance.signal }).then(() => end(FINISHED), end);
    this.keepUp(ending.signal).catch(end);
    await this.read(null, ending.signal).catch(end);
    disturbance.abort();
    if (ending.signal.reason !== FINISHED) throw ending.signal.reason;
    await this.parts.commits.commit();
  }

  /** Writes each change, and commits only at a boundary, together with its position. */
  private async read(until: Position | null, signal?: AbortSignal): Promise<void> {
    const isEndless = until === null;
    for (const { state, meter } of this.streams) if (state.live) meter.enter("streaming");
    const events = this.parts.source.changes(this.request(until, signal))[Symbol.asyncIterator]();
    try {
      for (let next = await events.next(); !next.done; next = await events.next()) {
        // A turn lasts to the next boundary, so that nothing else is written or committed amid a transaction.
        await this.turns.take(async () => {
          for (; next.value.kind !== "boundary"; next = await events.next()) await this.take(next.value, isEndless);
          await this.reach(next.value.position, isEndless);
        });
      }
    } finally {
      await events.return?.();
    }
  }

  private request(until: Position | null, signal?: AbortSignal): ChangeRequest {
    const { writer, checkpoint, tables } = this.parts;
    const layouts = this.streams.map((stream) => stream.state.table!);
    const signals = tables.signals && !this.byTable.has(tableId(tables.signals)) ? [tables.signals] : [];
    const present = until ? this.streams.flatMap((stream) => tables.layoutAheadOf(stream) ?? []) : layouts;
    const layoutsOf = (test: (stream: Stream) => unknown): Table[] =>
      this.streams.filter(test).map(({ state }) => state.table!);
    return {
      tables: [...layouts, ...signals],
      present: [...present, ...signals],
      replaced: layoutsOf(({ state }) => state.replaced),
      appended: layoutsOf((stream) => stream.needsWholeRows),
      unsettled: layoutsOf(({ state }) => state.fills?.isUnsettled),
      keyed: layoutsOf((stream) => stream.keyed),
      syncedColumns: (table) => this.byTable.get(tableId(table))?.syncedColumns(table) ?? [],
      wantsOldRows: () => (this.parts.job.watchers?.().length ?? 0) > 0,
      smallBatches: writer.takesSmallBatches && !this.streams.some((stream) => stream.versioned || stream.softDelete),
      from: checkpoint.position!,
      until,
      signal,
    };
  }

  private async reach(position: Position, isEndless: boolean): Promise<void> {
    const { checkpoint, writer, commits } = this.parts;
    checkpoint.position = position;
    // A commit may itself move the source's log, which would call for the next.
    if ((isEndless && !commits.hasUncommitted) || !writer.isDue()) return;
    await (isEndless && this.bytesSinceCommit < BACKLOG_BYTES ? commits.commit() : commits.start());
    this.bytesSinceCommit = 0;
  }

  /** Does what no event prompts: the commits of a destination that was not due, and the watch for unlogged DDL. */
  private async keepUp(signal: AbortSignal): Promise<never> {
    const { checkpoint, writer, commits, tables } = this.parts;
    let idleCommitMs = 0;
    for (;;) {
      await sleep(UPKEEP_MS, null, { signal });
      await this.turns.take(async () => {
        await commits.finish();
        const pause = Math.min(Math.max(IDLE_COMMIT_MS, idleCommitMs / IDLE_SHARE), LONGEST_IDLE_MS);
        const isStale = Date.now() - commits.lastAt >= pause && checkpoint.hasChanges;
        const isIdle = !commits.hasUncommitted;
        if ((isIdle && !isStale) || !writer.isDue()) return;
        await commits.commit();
        if (isIdle) idleCommitMs = Date.now() - commits.lastAt;
      });
      await tables.watch(checkpoint.position!);
    }
  }

  private async take(event: Change, isEndless: boolean): Promise<void> {
    const { job, commits, checkpoint, tables } = this.parts;
    job.signal.throwIfAborted();
    if (isEndless && event.kind === "schema") throw new TablesAltered();
    // Also for a signal, so that a read from any boundary gives each change the same cursor.
    checkpoint.cursor = Math.max(checkpoint.cursor, this.cursorBase + lastOrdinalOf(event));
    const id = tableId(event.table);
    if (tables.signals && id === tableId(tables.signals) && obeySignals(event, this.parts)) this.disturb();
    const stream = this.byTable.get(id);
    if (!stream) return;
    if (this.changed?.note(stream, event) === false) this.disturb();
    commits.include(stream.meter);
    await blamingStream(stream, () => this.apply(stream, event));
    if (!stream.current || stream.state.replaced || stream.state.stale) this.disturb();
  }

  private disturb(): void {
    this.disturbance.abort();
  }

  private async apply(stream: Stream, event: Change): Promise<void> {
    const { checkpoint, commits } = this.parts;
    if (event.kind === "batch") {
      const { batch } = event;
      commits.lag.read(batch.commits[0]!);
      this.bytesSinceCommit += batch.size;
      await stream.apply(batch, this.cursorBase);
      batch.data.release();
    } else if (event.kind === "truncate") {
      await stream.truncate(
        { time: formatInstant(event.commit.time), cursor: String(checkpoint.cursor) },
        event.commit,
      );
    } else if (event.kind === "cascade") {
      await this.cascades.apply(stream, event.cascade, event.commit, checkpoint.cursor);
    } else if (event.kind === "schema") {
      this.parts.tables.requireApprovalInLog(stream, event.table);
      stream.takeLayout(event.table, event.lineage);
      // At once, while it is known which of a mirror's columns are empty because they are new.
      if (stream.keyed) await stream.fit();
    } else stream.doubt(event.doubt);
  }
}
