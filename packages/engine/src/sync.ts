import { setTimeout as sleep } from "node:timers/promises";
import { isRetryable, type Position, RowtideError, type Snapshot, TablesAltered, toRowtideError } from "@rowtide/core";
import { Copies, type Setbacks } from "./copy/copies.ts";
import { askForJobsBackfill, nextFill, startsEmpty } from "./copy/fills.ts";
import { Publication } from "./copy/publication.ts";
import { nextFloors } from "./cursor/floors.ts";
import type { Floor } from "./cursor/read.ts";
import { followLog } from "./log/follow.ts";
import { LogRead } from "./log/read.ts";
import { beginReplay } from "./log/replay.ts";
import { counted } from "./progress.ts";
import { settlesWithin } from "./settling.ts";
import { blamingStream, culpritsOf } from "./stream/parking.ts";
import type { Stream } from "./stream/stream.ts";
import type { SyncParts } from "./sync-parts.ts";

const FIRST_PATIENCE_MS = 1000;
const LONGEST_SLEEP_MS = 3_600_000;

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
  private readonly parts: SyncParts;
  private readonly setbacks: Setbacks;
  private readonly logged: readonly Stream[];
  /** The streams with a cursor that this job has yet to read. */
  private readonly unread: Set<Stream>;
  /** How long the changes of a continuous connection wait for a snapshot. */
  private patienceMs = FIRST_PATIENCE_MS;

  constructor(parts: SyncParts, setbacks: Setbacks) {
    this.parts = parts;
    this.setbacks = setbacks;
    this.logged = parts.streams.filter((stream) => stream.logged);
    this.unread = new Set(parts.streams.filter(({ chosen, settings }) => chosen && settings.cursorField));
  }

  async run(): Promise<void> {
    const { job, tables, checkpoint } = this.parts;
    await tables.locate(checkpoint.position);
    await followLog(this.parts);
    // Having a table logged may count as altering it.
    if (job.connection.continuous && this.logged.length > 0) await tables.requireUnaltered();
    await this.catchUp();
  }

  /** After `run`, passes changes on as they come, up to a time in milliseconds since 1970. */
  async streamUntil(time: number, onCaughtUp: () => void): Promise<void> {
    while (this.logged.some((stream) => stream.current)) {
      if (!this.parts.tables.areSteady) throw new TablesAltered();
      await new LogRead(this.parts).alongside(async ({ disturbed }) => {
        onCaughtUp();
        while (!disturbed.aborted && Date.now() < time) {
          await sleep(Math.min(time - Date.now(), LONGEST_SLEEP_MS), null, { signal: disturbed }).catch(() => {});
        }
      });
      if (Date.now() >= time) return;
      await this.catchUp();
    }
    onCaughtUp();
  }

  private async catchUp(): Promise<void> {
    // The log can cast doubt on a table or ask for a backfill, which then needs a snapshot.
    do await (this.parts.job.source.replaysLog ? this.replayRound() : this.round());
    while (this.toRead().length > 0 || this.parts.verifier?.isDone === false);
  }

  /** Reads the log up to one position, and then whatever needs rows from the snapshot that stands there. */
  private async round(): Promise<void> {
    const { source, checkpoint, tables, commits, streams, verifier } = this.parts;
    // The position comes before the layouts, so that they show all DDL up to it.
    const now = this.logged.length > 0 ? await source.currentPosition() : null;
    await tables.review(await source.describe(tables.names));
    const floors = await this.cursorFloors();

    const served = [...this.toRead(), ...streams.filter(({ settings }) => verifier?.awaits(settings))];
    const positioned = served.some((stream) => stream.logged);
    const taking = served.length > 0 ? source.snapshot(tables.names, { positioned }) : null;
    if (taking && this.keepsFlowing && !(await settlesWithin(taking, this.patienceMs)))
      return this.streamWhile(taking, now!);
    const snapshot = await taking;
    const settledCursor = checkpoint.cursor;
    try {
      if (snapshot) await tables.review(snapshot.tables, positioned);
      const until = snapshot?.position ?? now;
      if (until) await this.readLog(until, positioned);
      tables.retireDropped();
      if (snapshot) {
        this.patienceMs = FIRST_PATIENCE_MS;
        await this.copyFrom(snapshot, positioned, floors);
        await verifier?.compareAll(this.parts, snapshot, settledCursor);
      }
      for (const stream of streams) askForJobsBackfill(stream);
      await commits.commit();
    } finally {
      await commits.settle();
      await snapshot?.close();
    }
  }

  private cursorFloors(): Promise<Map<Stream, Floor>> {
    const { source, tables } = this.parts;
    const withCursor = this.toRead().filter(({ settings }) => settings.cursorField);
    for (const stream of withCursor) tables.applyPresentLayout(stream);
    return nextFloors(source, new Map(withCursor.map((stream) => [stream, tables.present.get(stream)!])));
  }

  private async copyFrom(snapshot: Snapshot, positioned: boolean, floors: ReadonlyMap<Stream, Floor>): Promise<void> {
    // A comparison needs the mirrors to stay at the snapshot.
    const copies = new Copies(this.parts, snapshot, this.setbacks, this.keepsFlowing && !this.parts.verifier);
    // Until it is committed, the present at which a stream starts would move with each new attempt.
    const inOrder = this.toRead().sort((a, b) => Number(startsEmpty(b)) - Number(startsEmpty(a)));
    for (const stream of inOrder) {
      // One whose need arose after the snapshot was asked for waits for the next round.
      if (stream.logged ? !positioned : stream.settings.cursorField && !floors.has(stream)) continue;
      await copies.take(stream, floors.get(stream));
      this.unread.delete(stream);
    }
    await copies.finish();
  }

  /** For a source with no snapshots. */
  private async replayRound(): Promise<void> {
    const { source, tables, commits, verifier } = this.parts;
    if (verifier) {
      throw new RowtideError("VERIFY_NOT_POSSIBLE", "This source has only changes, and no rows to compare with.", {
        hint: "Compare the destination with the database that the changes come from.",
      });
    }
    try {
      await tables.review(await tables.describe());
      // Staging keeps only each row's last version.
      const keepsMore = ({ state, keyed }: Stream): boolean => state.live && keyed;
      if (this.toRead().some(keepsMore)) await this.readLog(await source.currentPosition(), false);
      for (const stream of this.toRead().filter(({ state }) => !state.staged)) {
        await beginReplay(stream, this.parts);
        commits.include(stream.meter);
      }
      await commits.commit();
      await this.readLog(await source.currentPosition(), false);
      for (const stream of this.logged.filter(({ state }) => state.staged)) {
        await new Publication(stream).publishStaged();
        commits.include(stream.meter);
      }
      for (const stream of this.logged) askForJobsBackfill(stream);
      await commits.commit();
    } finally {
      await commits.settle();
    }
  }

  /** Whether there are changes that should not wait for a copy, and need not. */
  private get keepsFlowing(): boolean {
    const { job, tables } = this.parts;
    const isFlowing = (stream: Stream): boolean => stream.state.live && !stream.needsCopy;
    return job.connection.continuous !== undefined && tables.areSteady && this.logged.some(isFlowing);
  }

  /** A snapshot waits for the source's open transactions. The changes pass it meanwhile, so it is of no use after. */
  private async streamWhile(taking: Promise<Snapshot>, now: Position): Promise<void> {
    const discarded = taking.then((snapshot) => snapshot.close());
    discarded.catch(() => {});
    this.patienceMs *= 2;
    await this.readLog(now, false);
    await new LogRead(this.parts).alongside(() => discarded);
  }

  /** With `layoutsAreExact`, the present layouts are those at `until`. */
  private async readLog(until: Position, layoutsAreExact: boolean): Promise<void> {
    const { job, source, checkpoint, tables, commits } = this.parts;
    const log = new LogRead(this.parts);
    const awaitsSignals = tables.signals !== undefined && this.logged.some(startsEmpty);
    if (!checkpoint.position || (log.streams.length === 0 && !awaitsSignals)) {
      checkpoint.position = until;
      return;
    }
    const before = log.streams.map(({ meter: { rows, changedValues } }) => ({ rows, changedValues }));
    try {
      await log.to(until);
      for (const [index, stream] of log.streams.entries()) {
        // DDL that no row has followed is not in every source's log.
        const isKnown = tables.present.has(stream) && (layoutsAreExact || tables.isSteady(stream));
        if (source.lineageBetween && isKnown && !stream.state.replaced) tables.applyPresentLayout(stream);
        await blamingStream(stream, () => stream.fit());
        const changes = stream.meter.rows - before[index]!.rows;
        if (changes > 0) job.log.info(`${stream.label}: read ${counted(changes, "change")} from the log.`);
      }
      // What was read from the log should not wait for a long copy.
      await (commits.hasUncommitted ? commits.commit() : commits.finish());
    } catch (error) {
      throw this.markAvoidable(error);
    }
    for (const [index, stream] of log.streams.entries()) {
      const { fills } = stream.state;
      const readsNothingLate = stream.meter.changedValues === before[index]!.changedValues;
      if (fills?.isUnsettled && readsNothingLate) stream.update({ fills: { ...fills, isUnsettled: undefined } });
      stream.meter.enter(stream.needsCopy ? "waiting" : "done");
    }
  }

  private markAvoidable(error: unknown): unknown {
    const following = this.logged.filter((stream) => stream.current);
    const streams = culpritsOf(error, following) ?? following;
    const { type, source } = this.parts.job;
    const isAvoidable = ({ needsCopy, state }: Stream): boolean => needsCopy && !(source.replaysLog && state.staged);
    const copiesThem = type === "refresh" && streams.length > 0 && streams.every(isAvoidable);
    return copiesThem && !isRetryable(error) ? new AvoidableLogFault(error, streams) : error;
  }

  /** The streams that need a snapshot. */
  private toRead(): Stream[] {
    const { tables, verifier } = this.parts;
    return [...tables.present.keys()]
      .filter((stream) => stream.needsCopy || this.unread.has(stream) || nextFill(stream))
      .filter((stream) => verifier?.letsSync(stream) ?? true);
  }
}
