import { ChangeFeed, type ChangeRequest, type Commit, type SourceEvent, TablesAltered } from "@rowtide/core";
import { Valve } from "../valve.ts";
import { binlogReplaced, dumpBinlog } from "./binlog/dump.ts";
import { type BinlogEvent, EventType, type GroupStart, parseGtid } from "./binlog/events.ts";
import { unpackTransaction } from "./binlog/payload.ts";
import { isBegin, isQuery, readStatement } from "./binlog/query.ts";
import { ROWS_FORMATS } from "./binlog/rows.ts";
import type { Charsets } from "./charsets.ts";
import type { Statement } from "./ddl/statements.ts";
import { damagedBinlog, isUnreadableBinlog } from "./errors.ts";
import { type FollowedTable, FollowedTables } from "./followed.ts";
import {
  type BinlogPosition,
  binlogPosition,
  type Coordinates,
  compareCoordinates,
  type Positions,
} from "./position.ts";
import { RowChanges } from "./row-changes.ts";
import { RowMetadata } from "./row-metadata.ts";
import type { Server } from "./server.ts";
import { PreparedTransactions } from "./xa.ts";

/** The events from one GTID to the end of its transaction or lone statement. */
interface Group {
  readonly commit: Commit;
  /** Where its events start, after the GTID. */
  readonly start: Coordinates;
  readonly isVoid: boolean;
  opens: GroupStart["opens"];
  xid: string;
}

/** A server whose binlog is reset may leave its reader waiting at the end of the old one. */
const RESET_CHECK_MS = 60_000;

export async function* streamChanges(
  server: Server,
  charsets: Charsets,
  positions: Positions,
  request: ChangeRequest,
): AsyncGenerator<SourceEvent> {
  const from = binlogPosition(request.from);
  const { until } = request;
  if (until && compareCoordinates(from, binlogPosition(until)) > 0) throw binlogReplaced();
  const stream = new BinlogStream(server.branch(), charsets, request);
  const resetCheck = until ? undefined : setInterval(() => stream.requireContinuity(positions), RESET_CHECK_MS);
  try {
    yield* stream.start();
  } catch (error) {
    // Unless a purge or reset explains it, every later read would fail at the same place, even that of a refresh.
    if (!until || !isUnreadableBinlog(error) || (await positions.continuity(from)).state !== "intact") throw error;
    const reason = `part of the binlog is unreadable (${error.message})`;
    for (const table of request.tables) yield { kind: "doubt", table, doubt: { cause: "gap", reason } };
    yield { kind: "boundary", position: until };
  } finally {
    clearInterval(resetCheck);
    stream.stop();
  }
}

/** One read of the binlog, from one position exactly to another, or with no end. */
class BinlogStream {
  private readonly server: Server;
  private readonly charsets: Charsets;
  private readonly from: BinlogPosition;
  private readonly until: BinlogPosition | null;
  /** The latest boundary. */
  private reached: () => BinlogPosition;
  private readonly feed: ChangeFeed;
  private readonly tables: FollowedTables;
  private readonly rows: RowChanges;
  private readonly metadata: RowMetadata;
  private readonly xa: PreparedTransactions;
  private stamp: number;
  private group: Group | null = null;
  /** To tell what a rollback undoes: row events are counted, and savepoints and tables note the count. */
  private rowEvents = 0;
  private groupBegan = 0;
  private readonly savepoints = new Map<string, number>();
  private readonly lastChanged = new Map<FollowedTable, number>();
  private readonly valve = new Valve();

  constructor(server: Server, charsets: Charsets, request: ChangeRequest) {
    this.server = server;
    this.charsets = charsets;
    this.from = binlogPosition(request.from);
    this.until = request.until && binlogPosition(request.until);
    this.reached = () => this.from;
    this.stamp = this.from.stamp;
    this.feed = new ChangeFeed(this.valve, request);
    this.tables = new FollowedTables(server, charsets, this.feed, request);
    this.rows = new RowChanges(this.tables, this.feed, !server.isMariadb);
    this.metadata = new RowMetadata(this.tables, charsets, server.isMariadb);
    this.xa = new PreparedTransactions(server, this.from.prepared ?? {});
  }

  start(): AsyncIterable<SourceEvent> {
    this.read().then(
      () => this.feed.end(withPrepared(this.until!, this.xa.undecided)),
      (error: unknown) => this.feed.fail(error),
    );
    return this.feed;
  }

  stop(): void {
    this.server.close();
    this.valve.resume();
  }

  requireContinuity(positions: Positions): void {
    positions
      .continuity(this.reached())
      .then(({ state }) => state === "intact" || Promise.reject(binlogReplaced()))
      .catch((error: unknown) => this.feed.fail(error));
  }

  private async read(): Promise<void> {
    const { from, until } = this;
    await this.tables.start(from, until ?? from);
    if (!until || compareCoordinates(from, until) < 0) await this.readEvents();
    await this.tables.finish(until!);
  }

  private async readEvents(): Promise<void> {
    const { from, until } = this;
    for await (const events of dumpBinlog(this.server, from, !until)) {
      for (const event of events) {
        const pending = this.handle(event);
        if (pending) await pending;
        if (this.valve.reopened) await this.untilRoom();
        const distance = until ? compareCoordinates(event, until) : -1;
        if (distance < 0) continue;
        if (distance > 0 || this.group) throw binlogReplaced();
        return;
      }
      // With no transaction since, the position would stay in a file that is going to be purged.
      const last = events.at(-1);
      if (!until && !this.group && last && compareCoordinates(last, this.reached()) > 0) this.end(last);
    }
  }

  private async untilRoom(): Promise<void> {
    await this.valve.reopened;
    this.server.signal.throwIfAborted();
  }

  /** Returns a promise only for the rare events that need one. */
  private handle(event: BinlogEvent): Promise<void> | null {
    const { type } = event;
    if (type === EventType.TableMap || ROWS_FORMATS.has(type)) {
      const pending = type === EventType.TableMap ? this.metadata.consult(event) : null;
      if (pending) return pending.then(() => this.handleRows(event));
      this.handleRows(event);
      return null;
    }
    switch (type) {
      case EventType.Gtid:
      case EventType.AnonymousGtid:
      case EventType.TaggedGtid:
      case EventType.MariadbGtid:
        this.begin(event);
        return null;
      case EventType.Xid:
        this.end(event);
        return null;
      case EventType.FormatDescription:
        this.enterFile(event);
        return null;
      case EventType.TransactionPayload:
        return this.handleAll(unpackTransaction(event));
      case EventType.XaPrepare:
        return this.prepare(event);
      case EventType.Incident:
        this.tables.gapInAll("the server noted in its binlog that changes are missing from it");
        if (this.group?.opens === "unstated") this.end(event);
        return null;
      default:
        if (isQuery(event)) return this.handleQuery(event);
        if (!event.isInert) this.tables.gapInAll(`the binlog has an event of the unknown type ${type}`);
        return null;
    }
  }

  private async handleAll(events: Iterable<BinlogEvent>): Promise<void> {
    for (const event of events) {
      await this.handle(event);
      if (this.valve.reopened) await this.untilRoom();
    }
  }

  private enterFile(description: BinlogEvent): void {
    this.stamp = description.seconds;
    this.metadata.forget();
    for (const { file, stamp } of [this.from, this.until ?? this.from]) {
      if (file === description.file && stamp !== this.stamp) throw binlogReplaced();
    }
    this.abandonGroup();
  }

  private begin(gtid: BinlogEvent): void {
    this.abandonGroup();
    const { time, opens, isVoid, serverId, gtid: transactionId } = parseGtid(gtid);
    const { file, offset } = gtid;
    const commit = { time, log: [file, String(offset)], transactionId, serverId, ordinalBefore: this.feed.lastOrdinal };
    this.group = { commit, start: { file, offset }, opens, isVoid, xid: "" };
    this.groupBegan = this.rowEvents;
  }

  /** A crash can leave a transaction without its end. */
  private abandonGroup(): void {
    if (this.group) this.rollBack(this.groupBegan);
    this.group = null;
  }

  private end({ file, offset }: BinlogEvent): void {
    this.group = null;
    if (this.savepoints.size > 0) this.savepoints.clear();
    this.rows.endTransaction();
    const { until, from, stamp } = this;
    const { undecided } = this.xa;
    this.reached = () => withPrepared({ ...(until ?? from), file, offset, stamp }, undecided);
    this.feed.boundary(this.reached);
  }

  private groupOf(event: BinlogEvent): Group {
    if (this.group) return this.group;
    throw damagedBinlog(`the event before ${event.file}:${event.offset} is outside any transaction`);
  }

  private handleRows(event: BinlogEvent): void {
    const group = this.groupOf(event);
    const format = ROWS_FORMATS.get(event.type);
    if (!format) this.rows.map(event);
    if (group.opens === "xa") {
      if (this.rows.matters(event)) this.xa.hold(event);
    } else if (format) {
      const changed = this.rows.apply(event, format, group.commit);
      if (changed) this.lastChanged.set(changed, ++this.rowEvents);
    }
  }

  private handleQuery(event: BinlogEvent): Promise<void> | null {
    const group = this.groupOf(event);
    if (isBegin(event)) {
      group.opens = "transaction";
      return null;
    }
    return readStatement(event, this.charsets).then(async (statement) => {
      if (!group.isVoid) await this.follow(statement, event, group);
      if (group.opens === "unstated" || statement.kind === "commit" || statement.kind === "rollback") this.end(event);
    });
  }

  private async follow(statement: Statement, event: BinlogEvent, group: Group): Promise<void> {
    if (statement.kind === "xa") {
      if (statement.step === "START") group.opens = "xa";
      else if (statement.step === "END") group.xid = statement.xid;
      else await this.decide(statement.xid, statement.step === "COMMIT", group);
    } else if (group.opens === "xa" && (statement.kind === "savepoint" || statement.kind === "rollback-to")) {
      this.xa.hold(event);
    } else if (statement.kind === "savepoint") this.savepoints.set(statement.name, this.rowEvents);
    else if (statement.kind === "rollback-to") this.rollBack(this.savepoints.get(statement.name) ?? this.groupBegan);
    else if (statement.kind === "rollback") this.rollBack(this.groupBegan);
    else if (statement.kind === "truncate") this.tables.truncate(statement.table, group.commit);
    else if (statement.kind === "other") this.tables.followStatement(statement.names);
    else if (statement.kind === "ddl") {
      if (this.until) await this.tables.followDdl(statement, event);
      else if (this.tables.isAlteredBy(statement)) throw new TablesAltered();
      this.rows.forgetMappings();
      this.metadata.forget();
    }
  }

  /** Undone rows are logged only when the transaction also did something that cannot be undone. */
  private rollBack(toRowEvent: number): void {
    this.rows.actions.rollBack();
    for (const [followed, rowEvent] of this.lastChanged) {
      if (rowEvent > toRowEvent) this.tables.gap(followed, "the binlog has changes of it that were then rolled back");
    }
  }

  private async prepare(event: BinlogEvent): Promise<void> {
    const group = this.groupOf(event);
    this.xa.prepare(group.xid, group.start);
    const commitsInOnePhase = event.buffer[event.body] !== 0;
    if (commitsInOnePhase) await this.decide(group.xid, true, group);
    this.end(event);
  }

  private async decide(xid: string, commits: boolean, group: Group): Promise<void> {
    const events = this.xa.decide(xid);
    group.opens = "unstated";
    if (!commits) return;
    if (!events) this.tables.gapInAll("an XA transaction that was prepared before the first copy has committed");
    for await (const event of events ?? []) {
      if (event.type === EventType.TableMap || ROWS_FORMATS.has(event.type)) this.handleRows(event);
      const statement = isQuery(event) ? await readStatement(event, this.charsets) : null;
      if (statement && statement.kind !== "xa") await this.follow(statement, event, group);
      if (this.valve.reopened) await this.untilRoom();
    }
  }
}

function withPrepared(
  { prepared: _, ...position }: BinlogPosition,
  prepared: Readonly<Record<string, Coordinates>>,
): BinlogPosition {
  return Object.keys(prepared).length > 0 ? { ...position, prepared } : position;
}
