import { Batch, type Commit, type Op } from "./batch.ts";
import { freeDeadBatches, LARGE_BYTES } from "./memory.ts";
import type { Cascade, ChangeRequest, Doubt, Lineage, Position, SourceEvent } from "./source.ts";
import type { Table } from "./table.ts";

/** The size at which gathered rows are handed on. */
export const BATCH_BYTES = 4 * 1024 * 1024;

export interface FlowControl {
  pause(): void;
  resume(): void;
}

/**
 * Turns a log decoder's rows into source events, and sizes the batches: while the consumer waits, each transaction
 * is handed on at once; while it is busy, transactions gather, until the queue is full and the socket is paused.
 */
export class ChangeFeed implements AsyncIterable<SourceEvent> {
  private readonly flow: FlowControl;
  /** The reader also pauses when this much waits for the destination. */
  private readonly batchBytes: number;
  private readonly gathering = new Map<Table, Batch>();
  /** In a backlog, empty batches as large as the last were, which spares them growing step by step. */
  private readonly successors = new Map<Table, Batch>();
  private gatheredBytes = 0;
  private bytesAtBoundary = 0;
  private wasCut = false;
  private bytesSinceSweep = 0;
  private readonly queue: SourceEvent[] = [];
  private queuedBytes = 0;
  private paused = false;
  private ordinal = 0;
  private current: Batch | null = null;
  private currentSize = 0;
  /** The latest boundary, while no row has followed it and it is not yet queued. */
  private pendingBoundary: (() => Position) | null = null;
  private wake: (() => void) | null = null;
  private outcome: { readonly error: unknown } | "ended" | null = null;

  constructor(flow: FlowControl, { signal, smallBatches }: Pick<ChangeRequest, "signal" | "smallBatches"> = {}) {
    this.batchBytes = smallBatches ? BATCH_BYTES / 4 : BATCH_BYTES;
    this.flow = flow;
    signal?.addEventListener("abort", () => this.fail(signal.reason), { once: true });
    if (signal?.aborted) this.fail(signal.reason);
  }

  /** That of the latest change. */
  get lastOrdinal(): number {
    return this.ordinal;
  }

  /** Starts a row, to which the caller adds every cell. `table` must be the same object until its layout changes. */
  startRow(table: Table, op: Op, commit: Commit): Batch {
    let batch = this.gathering.get(table);
    if (!batch) {
      batch = this.successors.get(table) ?? new Batch(table.columns);
      this.gathering.set(table, batch);
    }
    this.account();
    this.current = batch;
    this.currentSize = batch.size;
    this.pendingBoundary = null;
    batch.startRow(op, commit, ++this.ordinal);
    return batch;
  }

  /** Call after each whole change: never between a `Before` row and its `Update`. */
  endChange(): void {
    this.account();
    // Only a transaction that fills a batch by itself is cut in its middle.
    if (this.gatheredBytes - this.bytesAtBoundary < this.batchBytes) return;
    this.seal();
    this.wasCut = true;
  }

  schema(table: Table, lineage?: Lineage): void {
    this.emit({ kind: "schema", table, lineage });
  }

  truncate(table: Table, commit: Commit): void {
    this.emit({ kind: "truncate", table, commit, ordinal: ++this.ordinal });
  }

  cascade(table: Table, cascade: Cascade, commit: Commit): void {
    this.emit({ kind: "cascade", table, cascade, commit, ordinal: ++this.ordinal });
  }

  doubt(table: Table, doubt: Doubt): void {
    this.emit({ kind: "doubt", table, doubt });
  }

  /** Marks the end of a transaction. Few boundaries are handed on, so the position is made only when needed. */
  boundary(position: () => Position): void {
    this.pendingBoundary = position;
    this.bytesAtBoundary = this.gatheredBytes;
    if (this.wake || this.wasCut || this.gatheredBytes >= this.batchBytes) this.seal();
    this.wasCut = false;
  }

  end(position: Position): void {
    if (this.outcome) return;
    this.pendingBoundary = () => position;
    this.seal();
    this.outcome = "ended";
  }

  /** The consumer throws this in place of whatever is still queued. Ignored once the feed has ended. */
  fail(error: unknown): void {
    this.outcome ??= { error };
    this.signal();
  }

  async *[Symbol.asyncIterator](): AsyncIterator<SourceEvent> {
    for (;;) {
      if (this.outcome && this.outcome !== "ended") throw this.outcome.error;
      if (this.queue.length === 0 && this.pendingBoundary && !this.outcome) this.seal();
      const event = this.queue.shift();
      if (event) {
        const size = event.kind === "batch" ? event.batch.size : 0;
        this.queuedBytes -= size;
        // Reading does not overlap the writing of a large row, or two would be in memory at once.
        if (size < LARGE_BYTES) this.regulate();
        yield event;
        if (size >= LARGE_BYTES) this.regulate();
      } else if (this.outcome) {
        return;
      } else {
        await new Promise<void>((resolve) => {
          this.wake = resolve;
        });
      }
    }
  }

  private account(): void {
    if (this.current) this.gatheredBytes += this.current.size - this.currentSize;
    this.current = null;
  }

  private emit(event: SourceEvent): void {
    this.seal();
    this.queue.push(event);
  }

  private seal(): void {
    const isFull = this.gatheredBytes >= this.batchBytes;
    this.bytesSinceSweep += this.gatheredBytes;
    if (this.bytesSinceSweep >= BATCH_BYTES) {
      this.bytesSinceSweep = 0;
      freeDeadBatches();
    }
    this.successors.clear();
    for (const [table, batch] of this.gathering) {
      if (isFull) this.successors.set(table, batch.successor());
      this.queue.push({ kind: "batch", table, batch });
      this.queuedBytes += batch.size;
    }
    if (this.pendingBoundary) this.queue.push({ kind: "boundary", position: this.pendingBoundary() });
    this.gathering.clear();
    this.gatheredBytes = 0;
    this.bytesAtBoundary = 0;
    this.current = null;
    this.pendingBoundary = null;
    this.regulate();
    this.signal();
  }

  private regulate(): void {
    const full = this.queuedBytes >= this.batchBytes;
    if (full === this.paused) return;
    this.paused = full;
    if (full) this.flow.pause();
    else this.flow.resume();
  }

  private signal(): void {
    this.wake?.();
    this.wake = null;
  }
}
