import {
  BATCH_BYTES,
  blame,
  ChangeFeed,
  type ChangeRequest,
  type Commit,
  errorCode,
  Op,
  type SourceEvent,
  sameDefinition,
  type Table,
  TablesAltered,
  tableId,
} from "@rowtide/core";
import { Valve } from "../valve.ts";
import { type Agent, type Db2Position, db2Position, readAgent, watchAgent } from "./agent.ts";
import { type Change, ChangeTable } from "./change-table.ts";
import { localTime, zoneConverter } from "./clock.ts";
import { Connection, type Server } from "./connection.ts";
import type { Row } from "./driver.ts";
import { TABLE_CHANGED } from "./errors.ts";
import { findGaps, type Gap, gapError } from "./gaps.ts";
import { fingerprintOf } from "./layout.ts";
import { uncapturedFields } from "./obstacles.ts";
import { readRegister } from "./register.ts";
import { type Late, RowShape } from "./rows.ts";

/** How many changes of key in one transaction are remembered. */
const MOST_MOVED_KEYS = 500_000;

interface Followed {
  /** The layout that events carry. */
  readonly table: Table;
  readonly shape: RowShape;
  readonly exists: boolean;
  readonly isKeyed: boolean;
}

export async function* streamChanges(
  server: Server,
  jobSignal: AbortSignal,
  request: ChangeRequest,
): AsyncGenerator<SourceEvent> {
  const ending = new AbortController();
  const abort = (): void => ending.abort(jobSignal.reason);
  jobSignal.throwIfAborted();
  jobSignal.addEventListener("abort", abort);
  let connection: Connection | undefined;
  try {
    connection = await Connection.open(server, ending.signal);
    const read = new ChangeRead(connection, request);
    ending.signal.addEventListener("abort", () => read.feed.fail(ending.signal.reason));
    read.run().catch((error: unknown) => {
      read.feed.fail(!request.until && errorCode(error) === TABLE_CHANGED ? new TablesAltered() : error);
    });
    yield* read.feed;
  } finally {
    jobSignal.removeEventListener("abort", abort);
    ending.abort();
    await connection?.close();
  }
}

/** Rows that were captured before a column came to the change table have none of its values. */
function readableSince(stored: Table, present: Table): Table {
  const [earlier, fingerprint] = [fingerprintOf(stored).capture, fingerprintOf(present)];
  if (!earlier || !fingerprint.capture) return present;
  const isKnown = (name: string): boolean =>
    earlier.columns.includes(name) || present.key.length === 0 || present.key.includes(name);
  const capture = {
    ...fingerprint.capture,
    created: earlier.created,
    columns: fingerprint.capture.columns.filter(isKnown),
  };
  return { ...present, fingerprint: { ...fingerprint, capture } };
}

/** Merges the change tables into the order of the log. */
class ChangeRead {
  readonly feed: ChangeFeed;
  private readonly connection: Connection;
  private readonly request: ChangeRequest;
  /** By the layout of each one's shape. */
  private readonly followed = new Map<Table, Followed>();
  private readonly toUtc: ((local: number) => number) | undefined;
  /** The keys to which the transaction has moved rows. */
  private readonly movedKeys = new Set<string>();
  private readonly valve = new Valve();

  constructor(connection: Connection, request: ChangeRequest) {
    this.connection = connection;
    this.request = request;
    const zone = connection.settings.replication_method.server_time_zone;
    this.toUtc = zone ? zoneConverter(zone) : undefined;
    this.feed = new ChangeFeed(this.valve, request);
  }

  async run(): Promise<void> {
    const { connection, request, feed } = this;
    const present = new Map(request.present.map((table) => [tableId(table), table]));
    for (const stored of request.tables) this.follow(stored, present.get(tableId(stored)));
    let position = db2Position(request.from);
    if (request.until) {
      await this.read(position, db2Position(request.until), await readAgent(connection));
      return feed.end(request.until);
    }
    for await (const agent of watchAgent(connection)) {
      const head = agent.position;
      if (head.coldStart !== position.coldStart || head.sequence < position.sequence) throw new TablesAltered();
      if (head.sequence !== position.sequence) await this.read(position, head, agent);
      else if (head.time === position.time) continue;
      feed.boundary(() => head);
      position = head;
    }
  }

  private follow(stored: Table, present: Table | undefined): void {
    const { request } = this;
    const table = present && !sameDefinition(stored, present) ? present : stored;
    if (table !== stored) this.feed.schema(table);
    const readable = readableSince(stored, table);
    const synced = request.syncedColumns?.(table) ?? table.columns;
    const unwanted = uncapturedFields(readable).filter((field) => !synced.some(({ name }) => name === field.name));
    const wanted = table.columns.filter((column) => !unwanted.some(({ name }) => name === column.name));
    const isKeyed = request.keyed?.some((name) => tableId(name) === tableId(table)) ?? false;
    this.followed.set(readable, {
      table,
      shape: new RowShape(readable, table.columns, wanted),
      exists: present !== undefined,
      isKeyed,
    });
  }

  private async read(from: Db2Position, to: Db2Position, agent: Agent): Promise<void> {
    const { feed } = this;
    let readers = await this.open(from, to);
    let commit: Commit | undefined;
    for (;;) {
      for (const reader of readers) if (reader.isLow) await reader.fill();
      let first: ChangeTable | undefined;
      for (const reader of readers) {
        if (reader.gap || !reader.next) readers = readers.filter((other) => other !== reader);
        else if (!first || precedes(reader.next, first.next!)) first = reader;
        if (reader.gap) this.giveUp(reader.shape.table, reader.gap);
      }
      if (!first) return;
      const change = first.take();
      if (change.commit !== commit?.log[0]) {
        const ended = commit && { ...to, sequence: commit.log[0]!, time: commit.time };
        if (ended) feed.boundary(() => ended);
        commit = {
          time: this.timeOf(change, agent) ?? commit?.time ?? from.time,
          log: [change.commit],
          ordinalBefore: feed.lastOrdinal,
        };
        this.movedKeys.clear();
      }
      this.emit(first, change, commit);
      feed.endChange();
      if (this.valve.reopened) await this.valve.reopened;
    }
  }

  /** The change tables that have news, each with its first page. */
  private async open(from: Db2Position, to: Db2Position): Promise<ChangeTable[]> {
    const { connection, followed } = this;
    const register = await readRegister(connection);
    const busy = [...followed.values()].filter(({ table, shape }) => {
      const registration = register.get(tableId(table));
      const isSame = registration && registration.created === fingerprintOf(shape.table).capture?.created;
      return isSame && (registration.newest === null || registration.newest > from.sequence);
    });
    const range = { after: from.sequence, through: to.sequence, pageBytes: BATCH_BYTES / busy.length };
    const readers = busy.map(
      ({ shape, exists }) => new ChangeTable(connection, shape, { ...range, readsLate: exists ? "new" : "none" }),
    );
    for (const reader of readers) await reader.fill();
    for (const [table, gap] of await findGaps(connection, [...followed.keys()], from)) this.giveUp(table, gap);
    return readers.filter(({ shape }) => followed.has(shape.table));
  }

  private giveUp(readable: Table, gap: Gap): void {
    const { table, exists } = this.followed.get(readable)!;
    this.followed.delete(readable);
    if (!exists) return;
    if (this.connection.settings.replication_method.invalid_cdc_cursor_position_behavior === "Fail sync") {
      throw blame(gapError(table, gap), "source", [table]);
    }
    this.feed.doubt(table, { cause: "gap", reason: gap.reason });
  }

  private timeOf({ time }: Change, { offset }: Agent): number | undefined {
    if (time === null) return undefined;
    return this.toUtc?.(localTime(time)) ?? localTime(time) - offset;
  }

  private emit(reader: ChangeTable, change: Change, commit: Commit): void {
    const { table, shape, isKeyed } = this.followed.get(reader.shape.table)!;
    const add = (op: Op, row: Row, late: Late): void => shape.write(this.feed.startRow(table, op, commit), row, late);
    const { before } = change;
    const isPair =
      !change.after && table.key.length > 0 && reader.next?.commit === change.commit && !reader.next.before;
    const { after, late } = isPair ? reader.take() : change;
    if (!before) add(Op.Insert, after!, late);
    else if (!after) add(Op.Delete, before, "absent");
    else if (table.key.length === 0 || shape.identify(before) === shape.identify(after)) {
      add(Op.Before, before, "absent");
      add(Op.Update, after, late);
    } else {
      this.noteMove(table, shape.identify(before), shape.identify(after));
      add(Op.Delete, before, "absent");
      // As an update, since the new key may still be another row's.
      add(isKeyed ? Op.Update : Op.Insert, after, late);
    }
  }

  /**
   * Db2 checks keys when a statement ends, so `SET id = id + 1` can move a row onto a key before the row that has it
   * moves on. That looks just like one row moving twice.
   */
  private noteMove(table: Table, from: string, to: string): void {
    const { movedKeys } = this;
    const id = tableId(table);
    if (movedKeys.has(id)) return;
    if (movedKeys.has(id + from) || movedKeys.size >= MOST_MOVED_KEYS) {
      movedKeys.add(id);
      this.feed.doubt(table, {
        cause: "unlogged",
        reason: "one transaction may have moved rows onto each other's keys",
      });
    } else movedKeys.add(id + to);
  }
}

function precedes(a: Change, b: Change): boolean {
  return a.commit === b.commit ? a.intent < b.intent : a.commit < b.commit;
}
