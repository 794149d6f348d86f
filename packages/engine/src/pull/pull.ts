import { type PullEvent, type PulledStream, RowtideError } from "@rowtide/core";
import { obstacleToMode } from "../choice/modes.ts";
import { settlesWithin } from "../settling.ts";
import { blamingStream } from "../stream/parking.ts";
import type { SyncParts } from "../sync-parts.ts";
import { PulledRows } from "./pulled-rows.ts";

/** A source may give a place after every row. They are committed this often, and as soon as it falls silent. */
const [COMMIT_MS, SILENCE_MS] = [1000, 100];
/** Of rows that wait for their stream's next place. */
const MOST_HELD_BYTES = 32 * 1024 * 1024;

/**
 * The sync for a source that `pulls`: one read of all streams, in which the source says when a stream has reached a
 * place. A place is committed with exactly the rows before it.
 */
export class Pull {
  private readonly parts: SyncParts;
  private readonly streams = new Map<PulledStream, PulledRows>();
  private hasNewPlace = false;
  private heldBytes = 0;

  constructor(parts: SyncParts) {
    this.parts = parts;
  }

  async run(): Promise<void> {
    const { job, source, checkpoint, commits } = this.parts;
    await this.prepare();
    if (this.streams.size === 0) return;
    const ending = new AbortController();
    const request = { streams: [...this.streams.keys()], position: checkpoint.position, signal: ending.signal };
    const events = source.pull!(request)[Symbol.asyncIterator]();
    const cursorBase = checkpoint.cursor;
    try {
      for (let event = await this.next(events); event; event = await this.next(events)) {
        job.signal.throwIfAborted();
        await this.take(event, cursorBase);
        if (Date.now() - commits.lastAt >= COMMIT_MS) await this.commitIfDue();
      }
    } finally {
      ending.abort();
      await events.return?.();
    }
    for (const rows of this.streams.values()) await rows.finish();
    await commits.commit();
  }

  /** Nothing comes between two pulls. */
  async streamUntil(_time: number, onCaughtUp: () => void): Promise<void> {
    onCaughtUp();
  }

  private async prepare(): Promise<void> {
    const { job, tables, checkpoint, verifier } = this.parts;
    if (verifier || job.type === "backfill") {
      const code = verifier ? "VERIFY_NOT_POSSIBLE" : "BACKFILL_NOT_POSSIBLE";
      throw new RowtideError(code, `This source cannot be asked for chosen rows, as a ${job.type} job needs.`, {
        hint: "Refresh the streams, which reads them again.",
      });
    }
    await tables.locate(null);
    await tables.review(await tables.describe());
    tables.retireDropped();
    for (const [stream, table] of tables.present) {
      const movesWithOthers = checkpoint.position !== null && stream.current && stream.isIncremental;
      if (!stream.chosen && !movesWithOthers) continue;
      await blamingStream(stream, async () => {
        const obstacle = obstacleToMode(stream.settings.syncMode, table, job.source, job.destination);
        if (obstacle) throw obstacle;
        if (stream.isIncremental && !stream.logged && table.pulled!.hasChanges) throw nowHasChanges(stream.label);
        tables.applyPresentLayout(stream);
        // An earlier attempt of this job has finished it.
        if (!stream.isIncremental && !stream.needsCopy) return;
        const rows = new PulledRows(stream, this.parts.commits);
        this.streams.set(await rows.begin(table), rows);
      });
    }
  }

  /** If the source fails, what it has vouched for is kept. */
  private async next(events: AsyncIterator<PullEvent>): Promise<PullEvent | undefined> {
    const coming = events.next();
    const settled = Promise.allSettled([coming]);
    while (this.hasNewPlace && !(await settlesWithin(settled, SILENCE_MS))) await this.commitIfDue();
    const [result] = await settled;
    if (result.status === "fulfilled") return result.value.value;
    if (!this.parts.job.signal.aborted && this.canCommit) {
      const complete = [...this.streams.values()].filter((rows) => rows.canFinishAlone);
      for (const rows of complete) await rows.finish();
      if (this.hasNewPlace || complete.length > 0) await this.parts.commits.commit();
    }
    throw result.reason;
  }

  private async take(event: PullEvent, cursorBase: number): Promise<void> {
    const { checkpoint } = this.parts;
    if (event.kind === "complete") {
      this.streams.get(event.stream)!.isComplete = true;
    } else if (event.kind === "places") {
      for (const [stream, place] of event.places) this.heldBytes -= await this.streams.get(stream)!.reach(place);
      checkpoint.position = event.position ?? checkpoint.position;
      this.hasNewPlace = true;
    } else {
      const { stream, batch } = event;
      checkpoint.cursor = Math.max(checkpoint.cursor, cursorBase + batch.ordinals[batch.rowCount - 1]!);
      this.heldBytes += await this.streams.get(stream)!.add(batch, cursorBase);
      if (this.heldBytes <= MOST_HELD_BYTES) return;
      // What is certain need not wait for the place of a stream that is about to run ahead.
      await this.commitIfDue();
      const fullest = [...this.streams.values()].reduce((a, b) => (b.heldBytes > a.heldBytes ? b : a));
      this.heldBytes -= await fullest.runAhead();
    }
  }

  /** Not while rows are written that a pull from the stored places would append again. */
  private get canCommit(): boolean {
    return ![...this.streams.values()].some((rows) => rows.wouldRepeat);
  }

  private async commitIfDue(): Promise<void> {
    if (!this.hasNewPlace || !this.canCommit || !this.parts.writer.isDue()) return;
    this.hasNewPlace = false;
    await this.parts.commits.commit();
  }
}

/** Without the change columns, a delete would look like any other row. */
function nowHasChanges(label: string): RowtideError {
  return new RowtideError(
    "CURSOR_NOT_USED",
    `The source now gives changes of ${label}, in place of rows by a cursor.`,
    {
      hint: "Save the connection's streams again, which takes that up.",
    },
  );
}
