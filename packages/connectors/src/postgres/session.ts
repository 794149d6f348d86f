import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import {
  blame,
  type ChangeRequest,
  type Column,
  type Json,
  type LogContinuity,
  nowInMicroseconds,
  type Position,
  quoteText,
  type RunContext,
  type Snapshot,
  type SourceEvent,
  type SourceSession,
  sameDefinition,
  type Table,
  type TableName,
  TablesAltered,
  tableId,
  toRowtideError,
} from "@rowtide/core";
import { PostgresConnection, sqlState } from "@rowtide/postgres";
import type { TableFinder } from "./catalog.ts";
import { copyTable, copyTableBinary, valueAt } from "./copy.ts";
import { replaceInvalidText, UNCHECKED, withValidText } from "./encoding.ts";
import { doubtBetween, lineageBetween } from "./fingerprint.ts";
import { doubtOfLabels } from "./labels.ts";
import { readLate, type WholeRows } from "./late-read.ts";
import { haveEnded, openTransactions } from "./open-transactions.ts";
import { formatLsn, lsnOf, parseLsn, toPosition } from "./position.ts";
import { dropPublication, publishExactly } from "./publication.ts";
import {
  publicationRequirements,
  readAccess,
  readFacts,
  readRequirements,
  requireMet,
  type ServerFacts,
  serverRequirements,
} from "./requirements.ts";
import type { LogObjects, Settings } from "./settings.ts";
import { advanceSlot, awaitRelease, createSlot, dropSlot, readSlot, requireReach, type SlotState } from "./slot.ts";
import { LogReader, SENDER_TIMEOUT_MS } from "./stream.ts";
import { hasForkedBefore } from "./timeline.ts";
import { resolveTypes } from "./types.ts";

const LOCK_NOT_AVAILABLE = "55P03";
const LATE_READ_PATIENCE_MS = 1000;
const LINGER_MS = 5000;

export class PostgresSession implements SourceSession {
  readonly logColumns: readonly Column[] = [
    { name: "_ab_cdc_lsn", type: { kind: "integer", bits: 64 }, sourceType: "pg_lsn" },
  ];
  readonly copiesAgainOnLostLog: boolean;
  readonly doubtBetween = doubtBetween;
  readonly lineageBetween = lineageBetween;
  private readonly server: PostgresConnection;
  private readonly settings: Settings;
  private readonly objects: LogObjects;
  private readonly finder: TableFinder;
  private readonly facts: ServerFacts;
  private readonly context: RunContext;
  private acknowledged = 0n;
  private readerProcess: number | null = null;
  private lingering: { readonly reader: LogReader; readonly until: bigint; readonly timer: NodeJS.Timeout } | null =
    null;
  private hungUp: Promise<void> = Promise.resolve();
  /** A replication connection that is opened during the checks, since signing in takes five round trips. */
  private spare: Promise<PostgresConnection> | null = null;

  private constructor(
    server: PostgresConnection,
    settings: Settings,
    objects: LogObjects,
    finder: TableFinder,
    facts: ServerFacts,
    context: RunContext,
  ) {
    this.server = server;
    this.settings = settings;
    this.objects = objects;
    this.finder = finder;
    this.facts = facts;
    this.context = context;
    this.copiesAgainOnLostLog = settings.replication_method.invalid_cdc_cursor_position_behavior !== "Fail sync";
  }

  static async open(
    settings: Settings,
    objects: LogObjects,
    finder: TableFinder,
    { signal, log }: RunContext,
  ): Promise<PostgresSession> {
    const server = await PostgresConnection.open(settings, { signal, log, settings: { synchronous_commit: "local" } });
    try {
      return new PostgresSession(server, settings, objects, finder, await readFacts(server), { signal, log });
    } catch (error) {
      await server.close();
      throw error;
    }
  }

  describe(names: readonly TableName[]): Promise<Table[]> {
    return this.finder.describe(this.server, names, this.objects.publication.name);
  }

  findRenamed(stored: Table): Promise<Table | null> {
    return this.finder.findRenamed(this.server, stored);
  }

  openTransactions(): Promise<Json> {
    return openTransactions(this.server);
  }

  haveEnded(transactions: Json): Promise<boolean> {
    return haveEnded(this.server, transactions);
  }

  async follow(tables: readonly Table[], from: Position | null): Promise<LogContinuity> {
    const { server, facts, objects } = this;
    this.spare ??= this.takeReplication();
    this.spare.catch(() => {});
    const slot = await awaitRelease(server, objects.slot);
    // Publishing a table with no replica identity would make the application's own updates fail.
    const capturable = tables.filter((table) => !table.captureObstacle);
    const accessOf = await readAccess(server, capturable);
    requireMet(serverRequirements(facts, objects, slot));
    const closed = capturable.filter((table) => !accessOf(table).usable || !accessOf(table).readable);
    try {
      requireMet(readRequirements(facts, capturable, accessOf));
    } catch (error) {
      throw blame(error, "source", closed);
    }
    requireMet(await publicationRequirements(server, facts, objects, capturable, accessOf));

    // What Rowtide made before the user's own was named would otherwise stay for ever.
    if (!objects.slot.own) await dropSlot(server, objects.ownName);
    if (objects.publication.own) await publishExactly(server, objects.ownName, capturable, facts.version);
    else await dropPublication(server, objects.ownName);
    return from ? this.continuity(from, slot) : { state: "intact" };
  }

  async currentPosition(): Promise<Position> {
    const { server, facts } = this;
    if (facts.standby) {
      const { lsn } = await server.one<{ lsn: string }>("SELECT pg_last_wal_replay_lsn() AS lsn");
      return toPosition(facts, parseLsn(lsn));
    }
    // Not the flushed position: an asynchronous commit is visible before it is flushed.
    const { lsn, flushed } = await server.one<{ lsn: string; flushed: boolean }>(
      "SELECT lsn, pg_current_wal_flush_lsn() >= lsn AS flushed FROM pg_current_wal_insert_lsn() AS lsn",
    );
    // Only flushed WAL is sent. An empty commit after it makes the server flush soon, and writes to no table.
    if (!flushed) await server.run("SELECT txid_current()");
    while (!flushed && !(await this.hasFlushed(lsn))) await sleep(10);
    return toPosition(facts, parseLsn(lsn));
  }

  async bytesAfter(position: Position): Promise<number> {
    const end = this.facts.standby ? "pg_last_wal_replay_lsn" : "pg_current_wal_flush_lsn";
    const { lsn } = await this.server.one<{ lsn: string }>(`SELECT ${end}() AS lsn`);
    return Math.max(Number(parseLsn(lsn) - lsnOf(position)), 0);
  }

  async snapshot(names: readonly TableName[], { positioned }: { readonly positioned: boolean }): Promise<Snapshot> {
    const reader = await PostgresConnection.open(this.settings, { ...this.context, settings: this.rowSettings });
    try {
      await reader.run("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
      const lsn = positioned ? await this.importSnapshot(reader) : null;
      const commit = { time: nowInMicroseconds(), log: [String(lsn)] };
      return {
        position: lsn === null ? null : toPosition(this.facts, lsn),
        tables: await this.finder.describe(reader, names, this.objects.publication.name),
        read: (table, columns, range) => {
          const batches = copyTable(reader, table, columns, commit, range);
          return this.checksText ? withValidText(batches) : batches;
        },
        readBinary: this.checksText
          ? undefined
          : (table, columns, range) => copyTableBinary(reader, table, columns, commit, range),
        valueAt: (table, range, skip, from) => valueAt(reader, table, range, skip, from),
        close: () => reader.close(),
      };
    } catch (error) {
      await reader.close();
      throw error;
    }
  }

  async *changes(request: ChangeRequest): AsyncIterable<SourceEvent> {
    if (request.until && lsnOf(request.from) >= lsnOf(request.until)) {
      await this.closeSpare();
      yield { kind: "boundary", position: request.from };
      return;
    }
    const stored = new Map(request.tables.map((table) => [tableId(table), table]));
    const present = new Map(request.present.map((table) => [tableId(table), table]));
    const whole = new Map<string, WholeRows>([
      ...(request.unsettled ?? []).map((table) => [tableId(table), "rekeyed"] as const),
      ...request.appended.map((table) => [tableId(table), "all"] as const),
    ]);
    // A late read may wait behind DDL that waits for a copy, which in turn waits for the log. The server cannot see that.
    if (!request.until) await this.server.run(`SET lock_timeout = ${LATE_READ_PATIENCE_MS}`);
    await this.hangUp();
    // The server takes a moment to notice that the last read has ended.
    if (this.readerProcess !== null) await awaitRelease(this.server, this.objects.slot);
    const replication = await this.takeReplication();
    this.readerProcess = replication.processId;
    const reader = new LogReader({
      replication,
      identity: this.facts,
      objects: this.objects,
      request,
      lookUpTypes: (types) => resolveTypes(this.server, types),
      isUnaltered: async (table) => (await this.describe([table])).some((now) => sameDefinition(now, table)),
      acknowledged: () => this.acknowledged,
    });
    try {
      reader.start();
      await requireReach(this.server, this.objects.slot.name, lsnOf(request.from));
      for await (const event of reader.feed) {
        if (event.kind !== "batch") {
          yield event;
          continue;
        }
        const { table } = event;
        const doubt = doubtOfLabels(event.batch, table, stored.get(tableId(table))!, present.get(tableId(table)));
        if (doubt) yield { kind: "doubt", table, doubt };
        const synced = request.syncedColumns?.(table) ?? table.columns;
        const parts = readLate(
          this.server,
          { logged: table, present: present.get(tableId(table)) },
          event.batch,
          synced,
          whole.get(tableId(table)) ?? "none",
        );
        for await (const batch of parts) yield { ...event, batch: this.checksText ? replaceInvalidText(batch) : batch };
      }
    } catch (error) {
      throw sqlState(error) === LOCK_NOT_AVAILABLE ? new TablesAltered() : error;
    } finally {
      if (reader.hasFinished) this.linger(reader, lsnOf(request.until!));
      else await reader.close();
      // If this fails, so does the next statement.
      if (!request.until) await this.server.run("SET lock_timeout = 0").catch(() => {});
    }
  }

  async acknowledge(position: Position): Promise<void> {
    this.acknowledged = lsnOf(position);
    if (this.lingering && this.acknowledged >= this.lingering.until) void this.hangUp();
  }

  async close(): Promise<void> {
    const { signal, log } = this.context;
    await Promise.all([this.hangUp(), this.closeSpare()]);
    try {
      if (this.acknowledged > 0n && !signal.aborted)
        await advanceSlot(this.server, this.objects.slot, this.acknowledged, this.readerProcess);
    } catch (error) {
      log.warn(`The slot keeps its WAL until the next sync: ${toRowtideError(error).message}`);
    }
    await this.server.close();
  }

  private takeReplication(): Promise<PostgresConnection> {
    const { spare } = this;
    this.spare = null;
    const settings = { ...this.rowSettings, wal_sender_timeout: String(SENDER_TIMEOUT_MS) };
    return spare ?? PostgresConnection.open(this.settings, { ...this.context, replication: true, settings });
  }

  private async closeSpare(): Promise<void> {
    if (this.spare) await (await this.takeReplication().catch(() => null))?.close();
  }

  /** A reader that is still there for the last acknowledgement spares the server reading the log again to move the slot. */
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

  private get checksText(): boolean {
    return this.facts.encoding === UNCHECKED;
  }

  /** For the connections that read rows. */
  private get rowSettings(): Record<string, string> {
    return this.checksText ? { client_encoding: UNCHECKED } : {};
  }

  private async hasFlushed(lsn: string): Promise<boolean> {
    return (await this.server.query("SELECT WHERE pg_current_wal_flush_lsn() >= $1", [lsn])).length > 0;
  }

  private async continuity(from: Position, slot: SlotState | null): Promise<LogContinuity> {
    const { facts } = this;
    const lsn = lsnOf(from);
    const foreign = (reason: string): LogContinuity => ({ state: "foreign", reason });
    const lost = (reason: string, resumesAt?: Position): LogContinuity => ({
      state: "lost",
      reason: `the slot ${this.objects.slot.name} ${reason}`,
      resumesAt,
    });
    if (from.system !== facts.system) return foreign(`its system identifier is ${facts.system}, not ${from.system}`);
    if (from.database !== facts.database) return foreign(`the database is ${facts.database}, not ${from.database}`);
    if (!facts.standby && !(await this.hasFlushed(formatLsn(lsn)))) {
      return foreign("its log ends before the last sync, as after a restore from a backup");
    }
    if (await hasForkedBefore(from, facts, this.settings, this.context)) {
      return foreign("its log branched off before the last sync, as when a standby that was behind is promoted");
    }
    if (!slot || slot.confirmed === null) return lost("is gone");
    if (slot.defect) return lost(slot.defect);
    if (slot.confirmed <= lsn) return { state: "intact" };
    const reason = "was created anew or read by someone else, or the checkpoint was restored from a back-up";
    return lost(reason, toPosition(facts, slot.confirmed));
  }

  /** Gives `reader` the snapshot of a new slot, which alone has an exact place in the log. Returns that place. */
  private async importSnapshot(reader: PostgresConnection): Promise<bigint> {
    const { slot } = this.objects;
    const state = await readSlot(this.server, slot.name);
    const usable = state !== null && !state.defect;
    if (state && !usable && slot.own) await dropSlot(this.server, slot.name);
    const replication = await this.takeReplication();
    try {
      const temporary = usable || !slot.own;
      const name = temporary ? `rowtide_copy_${randomBytes(8).toString("hex")}` : slot.name;
      const snapshot = await createSlot(replication, name, temporary);
      await reader.run(`SET TRANSACTION SNAPSHOT ${quoteText(snapshot.name)}`);
      return snapshot.lsn;
    } finally {
      await replication.close();
    }
  }
}
