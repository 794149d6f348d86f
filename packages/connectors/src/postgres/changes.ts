import {
  type ChangeRequest,
  type Position,
  type SourceEvent,
  sameDefinition,
  TablesAltered,
  tableId,
  toRowtideError,
} from "@rowtide/core";
import { sqlState } from "@rowtide/postgres";
import { holdsAnyBytes, replaceInvalidText } from "./encoding.ts";
import { doubtOfLabels } from "./labels.ts";
import { readLate, type WholeRows } from "./late-read.ts";
import { lsnOf } from "./position.ts";
import type { SessionParts } from "./session.ts";
import { advanceSlot, awaitRelease, requireReach } from "./slot.ts";
import { LogReader } from "./stream.ts";
import { resolveTypes } from "./types.ts";

const LOCK_NOT_AVAILABLE = "55P03";
const LATE_READ_PATIENCE_MS = 1000;
const LINGER_MS = 5000;

/** A reader that has reached its end, and stays connected until that is acknowledged. */
interface Lingering {
  readonly reader: LogReader;
  readonly until: bigint;
  readonly timer: NodeJS.Timeout;
}

/** A session's reads of its slot, one after another, and what the slot may forget after them. */
export class SlotReads {
  private readonly parts: SessionParts;
  private acknowledged = 0n;
  /** The server's process for the latest read. */
  private readerProcess: number | null = null;
  private lingering: Lingering | null = null;
  private hungUp: Promise<void> = Promise.resolve();

  constructor(parts: SessionParts) {
    this.parts = parts;
  }

  async *changes(request: ChangeRequest): AsyncIterable<SourceEvent> {
    const { server, objects, facts, replication } = this.parts;
    const { from, until } = request;
    if (until && lsnOf(from) >= lsnOf(until)) {
      await replication.closeSpare();
      yield { kind: "boundary", position: from };
      return;
    }
    const stored = new Map(request.tables.map((table) => [tableId(table), table]));
    const present = new Map(request.present.map((table) => [tableId(table), table]));
    const whole = new Map<string, WholeRows>([
      ...(request.unsettled ?? []).map((table) => [tableId(table), "rekeyed"] as const),
      ...request.appended.map((table) => [tableId(table), "all"] as const),
    ]);
    // A late read may wait behind DDL that waits for a copy, which in turn waits for the log. The server cannot see that.
    if (!until) await server.run(`SET lock_timeout = ${LATE_READ_PATIENCE_MS}`);
    const reader = await this.connectReader(request);
    try {
      reader.start();
      // Asked while the server starts to send, so it delays nothing.
      await requireReach(server, objects.slot.name, lsnOf(from));
      for await (const event of reader.feed) {
        if (event.kind !== "batch") {
          yield event;
          continue;
        }
        const { table } = event;
        const id = tableId(table);
        const doubt = doubtOfLabels(event.batch, table, stored.get(id)!, present.get(id));
        if (doubt) yield { kind: "doubt", table, doubt };
        const layouts = { logged: table, present: present.get(id) };
        const synced = request.syncedColumns?.(table) ?? table.columns;
        for await (const batch of readLate(server, layouts, event.batch, synced, whole.get(id) ?? "none")) {
          yield { ...event, batch: holdsAnyBytes(facts) ? replaceInvalidText(batch) : batch };
        }
      }
    } catch (error) {
      throw sqlState(error) === LOCK_NOT_AVAILABLE ? new TablesAltered() : error;
    } finally {
      if (reader.hasFinished) this.linger(reader, lsnOf(until!));
      else await reader.close();
      // If this fails, so does the next statement.
      if (!until) await server.run("SET lock_timeout = 0").catch(() => {});
    }
  }

  acknowledge(position: Position): void {
    this.acknowledged = lsnOf(position);
    if (this.lingering && this.acknowledged >= this.lingering.until) void this.hangUp();
  }

  /** Moves the slot to what was acknowledged. If that fails, a later sync does it. */
  async close(): Promise<void> {
    const { server, objects, context } = this.parts;
    await this.hangUp();
    if (this.acknowledged === 0n || context.signal.aborted) return;
    await advanceSlot(server, objects.slot, this.acknowledged, this.readerProcess).catch((error: unknown) =>
      context.log.warn(`The slot keeps its WAL until the next sync: ${toRowtideError(error).message}`),
    );
  }

  private async connectReader(request: ChangeRequest): Promise<LogReader> {
    const { server, objects, facts, describe } = this.parts;
    await this.hangUp();
    // The server takes a moment to notice that the last read has ended.
    if (this.readerProcess !== null) await awaitRelease(server, objects.slot);
    const replication = await this.parts.replication.take();
    this.readerProcess = replication.processId;
    return new LogReader({
      replication,
      identity: facts,
      objects,
      request,
      lookUpTypes: (types) => resolveTypes(server, types),
      isUnaltered: async (table) => (await describe(server, [table])).some((now) => sameDefinition(now, table)),
      acknowledged: () => this.acknowledged,
    });
  }

  /** If the reader itself passes on the last acknowledgement, the server need not read the log again to move the slot. */
  private linger(reader: LogReader, until: bigint): void {
    this.lingering = { reader, until, timer: setTimeout(() => void this.hangUp(), LINGER_MS) };
  }

  private hangUp(): Promise<void> {
    if (this.lingering) {
      clearTimeout(this.lingering.timer);
      this.hungUp = this.lingering.reader.close();
      this.lingering = null;
    }
    return this.hungUp;
  }
}
