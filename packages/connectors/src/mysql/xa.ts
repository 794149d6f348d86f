import { dumpBinlog } from "./binlog/dump.ts";
import { type BinlogEvent, EventType } from "./binlog/events.ts";
import { unpackTransaction } from "./binlog/payload.ts";
import type { Coordinates } from "./position.ts";
import type { Server } from "./server.ts";

const HELD_BYTES = 16 * 1024 * 1024;

/**
 * The binlog has an XA transaction's rows where it was prepared, and its outcome later. The rows wait here; those
 * that are too many, or were passed in an earlier read, are fetched again.
 */
export class PreparedTransactions {
  private readonly server: Server;
  private readonly starts: Map<string, Coordinates>;
  private readonly held = new Map<string, BinlogEvent[]>();
  private heldBytes = 0;
  private current: BinlogEvent[] | null = [];
  /** For a position. It is replaced, never changed, so that one made late is still right. */
  undecided: Readonly<Record<string, Coordinates>>;

  constructor(server: Server, undecided: Readonly<Record<string, Coordinates>>) {
    this.server = server;
    this.undecided = undecided;
    this.starts = new Map(Object.entries(undecided));
  }

  hold(event: BinlogEvent): void {
    if (!this.current) return;
    this.current.push(event.detach());
    this.heldBytes += event.end - event.start;
    if (this.heldBytes <= HELD_BYTES) return;
    this.release(this.current);
    this.current = null;
  }

  prepare(xid: string, start: Coordinates): void {
    if (this.current) this.held.set(xid, this.current);
    this.current = [];
    this.starts.set(xid, start);
    this.undecided = Object.fromEntries(this.starts);
  }

  /** Forgets a transaction, and returns its events. Null if it was prepared before the first position. */
  decide(xid: string): Iterable<BinlogEvent> | AsyncIterable<BinlogEvent> | null {
    const [start, held] = [this.starts.get(xid), this.held.get(xid)];
    this.starts.delete(xid);
    this.held.delete(xid);
    this.undecided = Object.fromEntries(this.starts);
    if (held) this.release(held);
    return held ?? (start ? this.fetch(start) : null);
  }

  private release(events: readonly BinlogEvent[]): void {
    for (const { start, end } of events) this.heldBytes -= end - start;
  }

  private async *fetch(start: Coordinates): AsyncGenerator<BinlogEvent> {
    for await (const events of dumpBinlog(this.server, start)) {
      for (const outer of events) {
        for (const event of outer.type === EventType.TransactionPayload ? unpackTransaction(outer) : [outer]) {
          if (event.type === EventType.XaPrepare) return;
          yield event;
        }
      }
    }
  }
}
