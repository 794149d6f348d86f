import { BATCH_BYTES, type Batch, LARGE_BYTES, Op } from "@rowtide/core";
import { cursorBaseOf, type StreamEncoder } from "./encoding.ts";

/** More than a source hands on at one time, with the change columns added to the smallest rows. */
const MOST_HELD_BYTES = 10 * BATCH_BYTES;

/** A batch, and how far it has been encoded. */
export class PendingBatch {
  readonly encoder: StreamEncoder;
  readonly batch: Batch;
  /** What it counts for against the bound. One large row says nothing of how much of the log has come. */
  readonly weight: number;
  readonly lastCursor: number | null;
  private readonly cursorBase: number | null;
  row = 0;

  constructor(encoder: StreamEncoder, batch: Batch) {
    this.encoder = encoder;
    this.batch = batch;
    batch.data.retain();
    this.weight = Math.min(batch.size, LARGE_BYTES);
    this.cursorBase = cursorBaseOf(batch);
    this.lastCursor = this.cursorAt(batch.rowCount - 1);
  }

  get isDone(): boolean {
    return this.row === this.batch.rowCount;
  }

  get cursor(): number | null {
    return this.cursorAt(this.row);
  }

  private cursorAt(row: number): number | null {
    return this.cursorBase === null ? null : this.cursorBase + this.batch.ordinals[row]!;
  }

  advance(): void {
    this.row += this.batch.ops[this.row] === Op.Before ? 2 : 1;
    if (this.isDone) this.batch.data.release();
  }
}

/**
 * Puts the changes of several tables back into the order of the log. A source hands on a stretch of the log as one
 * batch for each table, so a change must wait until all batches of its stretch are known to have come.
 */
export class LogOrder {
  /** By the cursor of their next change, the lowest last. */
  private readonly waiting: PendingBatch[] = [];
  /** The same, as they came. */
  private readonly arrivals = new Set<PendingBatch>();
  private readonly latest = new Map<StreamEncoder, PendingBatch>();
  private heldBytes = 0;

  /** Returns the cursor up to which no change can be missing. */
  add(pending: PendingBatch): number {
    const lastCursor = (of?: PendingBatch): number => of?.lastCursor ?? 0;
    // A table's second batch belongs to a later stretch than its first.
    let complete = lastCursor(this.latest.get(pending.encoder));
    this.latest.set(pending.encoder, pending);
    this.arrivals.add(pending);
    this.heldBytes += pending.weight;
    this.place(pending);
    let later = this.heldBytes;
    for (const earlier of this.arrivals) {
      later -= earlier.weight;
      if (later < MOST_HELD_BYTES) break;
      complete = Math.max(complete, lastCursor(earlier));
    }
    return complete;
  }

  /** The batch that stands at the next change, if that is not past `through`. Call `advance` after taking it. */
  next(through: number): PendingBatch | undefined {
    const pending = this.waiting[this.waiting.length - 1];
    return pending && pending.cursor! <= through ? pending : undefined;
  }

  advance(): void {
    const pending = this.waiting.pop()!;
    pending.advance();
    if (!pending.isDone) {
      this.place(pending);
      return;
    }
    this.arrivals.delete(pending);
    this.heldBytes -= pending.weight;
    if (this.latest.get(pending.encoder) === pending) this.latest.delete(pending.encoder);
  }

  private place(pending: PendingBatch): void {
    const { waiting } = this;
    const cursor = pending.cursor!;
    let at = waiting.length;
    for (; at > 0 && waiting[at - 1]!.cursor! < cursor; at--) waiting[at] = waiting[at - 1]!;
    waiting[at] = pending;
  }
}
