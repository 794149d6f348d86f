import {
  BATCH_BYTES,
  type Batch,
  blame,
  isRetryable,
  type RowRange,
  type Snapshot,
  type Table,
  toRowtideError,
} from "@rowtide/core";
import type { Commits } from "../commits.ts";
import type { Flow } from "../log/read.ts";
import { withoutRowKey } from "../mappers/disguise.ts";
import { counted } from "../progress.ts";
import { blamingStream } from "../stream/parking.ts";
import type { Stream } from "../stream/stream.ts";
import type { ChangedKeys } from "./changed-keys.ts";
import { changeFills, type Fill, nextFill } from "./fills.ts";
import { rangeSize } from "./ranges.ts";
import { sealKey, unsealKey } from "./sealed-key.ts";

/** Changes wait while a range is written. */
const ROWS_BETWEEN_CHANGES = 5000;

/** A fault in reading the snapshot, which is of no more use after it. */
class Unreadable extends Error {}

/**
 * Does a stream's next fill from one snapshot, a range at a time. Each range is stored with the fill's progress, so
 * a later snapshot can go on from there. The rows that have changed since the snapshot are left out: the log has
 * brought, or will bring, something newer for each.
 */
export class Filler {
  readonly stream: Stream;
  isDone = false;
  private readonly snapshot: Snapshot;
  private readonly commits: Commits;
  private readonly changed: ChangedKeys;
  private readonly table: Table;
  private readonly cursor: number;
  private fill: Fill;
  private rowsBetweenChanges = ROWS_BETWEEN_CHANGES;

  /** The checkpoint must stand at the snapshot. */
  constructor(stream: Stream, snapshot: Snapshot, commits: Commits, changed: ChangedKeys) {
    this.stream = stream;
    this.snapshot = snapshot;
    this.commits = commits;
    this.changed = changed;
    this.table = stream.state.table!;
    this.fill = nextFill(stream)!;
    this.cursor = ++stream.context.checkpoint.cursor;
  }

  /** Without a key there is no telling which rows have changed, nor any range: all rows are one step. */
  get canGoAlongside(): boolean {
    return this.table.key.length > 0 && this.snapshot.valueAt !== undefined;
  }

  /** Writes one range, between the changes of `flow` if there is one. Returns false if the snapshot is used up. */
  async step(flow?: Flow): Promise<boolean> {
    try {
      return await this.writeRange(flow);
    } catch (error) {
      if (!(error instanceof Unreadable)) throw error;
      const { stream, fill } = this;
      // A stop breaks off the read too, and is no reason to give anything up.
      stream.context.job.signal.throwIfAborted();
      if (fill.isCopy) throw blame(error.cause, "source", [stream.settings]);
      if (fill.job || isRetryable(error.cause) || flow?.disturbed.aborted) throw error.cause;
      // Nobody could take the signal back, and it would stop the connection for good.
      stream.context.job.log.warn(
        `${stream.label}: a backfill is given up. ${withoutRowKey(toRowtideError(error.cause).message)}`,
      );
      await (flow ? flow.between(() => this.replaceFill(null)) : this.replaceFill(null));
      return false;
    }
  }

  private async writeRange(flow?: Flow): Promise<boolean> {
    const { stream, table, commits } = this;
    const { writer } = stream.context;
    const column = table.columns.find(({ name }) => name === table.key[0]) ?? table.columns[0]!;
    const by = `${column.name} ${column.sourceType}`;
    const above = this.fill.done?.by === by ? unsealKey(stream, column.name, this.fill.done.through) : undefined;
    const done = above === undefined ? undefined : this.fill.done;
    const start = { column: column.name, above, where: this.fill.where };
    if (!stream.meter.isCopying) stream.meter.beginCopy(start.where ? undefined : table.estimatedRows, done?.rows ?? 0);
    const through = await this.findEnd(start, flow ? this.rowsBetweenChanges : rangeSize(done?.rows ?? 0));
    const batches = this.read({ ...start, atMost: through ?? undefined });
    const ready: Batch[] = [];
    for (let bytes = 0; bytes < BATCH_BYTES; bytes += ready.at(-1)!.size) {
      const next = await batches.next();
      if (next.done) break;
      ready.push(next.value);
    }
    const [first] = ready;
    if (first)
      this.rowsBetweenChanges = Math.min(
        Math.ceil((first.rowCount * BATCH_BYTES) / first.size / 2),
        ROWS_BETWEEN_CHANGES,
      );

    const write = async (): Promise<boolean> => {
      if (!this.changed.isComplete || !stream.current) return false;
      const rowsBefore = stream.meter.rows;
      for (let rows = ready.shift(); rows; rows = ready.shift()) await this.write(rows);
      for await (const rows of batches) await this.write(rows);
      const rows = (done?.rows ?? 0) + stream.meter.rows - rowsBefore;
      if (through === null) this.finish(rows);
      else this.replaceFill({ ...this.fill, done: { through: sealKey(stream, column.name, through), by, rows } });
      commits.include(stream.meter);
      if (writer.isDue()) await commits.start();
      return true;
    };
    return flow ? flow.between(write) : write();
  }

  private finish(rows: number): void {
    const { stream } = this;
    const { staged } = stream.state;
    this.isDone = true;
    // A copy's fill stays until the copy is published, so that a crash before then comes back to it.
    if (staged) stream.update({ staged: { ...staged, rows } });
    else {
      if (!this.fill.where) stream.update({ partial: undefined });
      this.replaceFill(null);
      stream.context.job.log.info(
        `${stream.label}: ${this.fill.isCopy ? "copied" : "backfilled"} ${counted(rows, "row")}.`,
      );
      stream.meter.enter("streaming");
    }
  }

  private async findEnd(start: RowRange, rows: number): Promise<string | null> {
    if (!this.canGoAlongside) return null;
    return this.snapshot.valueAt!(this.table, start, rows - 1, "lowest").catch((cause: unknown) => {
      throw new Unreadable("", { cause });
    });
  }

  private async *read(range: RowRange): AsyncGenerator<Batch> {
    try {
      yield* this.snapshot.read(this.table, this.stream.syncedColumns(this.table), range);
    } catch (cause) {
      throw new Unreadable("", { cause });
    }
  }

  private async write(rows: Batch): Promise<void> {
    const { stream } = this;
    stream.context.job.signal.throwIfAborted();
    const unchanged = this.changed.unchanged(stream, rows);
    if (unchanged.rowCount > 0) await blamingStream(stream, () => stream.apply(unchanged, this.cursor));
    rows.data.release();
  }

  private replaceFill(next: Fill | null): void {
    const { fill } = this;
    changeFills(this.stream, (pending) => pending.flatMap((other) => (other === fill ? (next ?? []) : other)));
    if (next) this.fill = next;
  }
}
