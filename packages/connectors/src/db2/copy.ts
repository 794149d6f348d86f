import {
  BATCH_BYTES,
  displayName,
  type Log,
  openUnnamed,
  quoteTable,
  RowtideError,
  sameDefinition,
  shortHash,
} from "@rowtide/core";
import { awaitAgent, type Db2Position, readAgent } from "./agent.ts";
import { describeTables } from "./catalog.ts";
import { ChangeTable } from "./change-table.ts";
import { Connection, type Server } from "./connection.ts";
import type { Row } from "./driver.ts";
import { tableChanged } from "./errors.ts";
import { findGaps, gapError } from "./gaps.ts";
import { fingerprintOf } from "./layout.ts";
import type { Late, RowShape } from "./rows.ts";
import { Spool } from "./spool.ts";

/** With more changes than this, the rows are taken in several passes, each with its share of the keys. */
const CHANGES_PER_PASS = 500_000;
/** How long a keyless table's lock is waited for, and how long its writers can be kept waiting. */
const [LOCK_WAIT_SECONDS, LOCKED_SECONDS] = [2, 10];

/** Rows of the table itself, or with `late` of its change table. */
export interface Page {
  readonly rows: readonly Row[];
  readonly late?: Late;
}

interface Image {
  readonly row: Row;
  readonly isOld: boolean;
  readonly late: Late;
}

/**
 * Gives a table's rows as they were at a position, though Db2 can only show them as they are. The table is scanned
 * into a file, and the agent is given time to capture all that the scan may have seen. A row that has not changed since
 * the position is as the scan found it. Any other is as the old image of its first change has it, if there is one.
 */
export class Rewinder {
  private readonly server: Server;
  private readonly connection: Connection;
  private readonly log: Log;
  private readonly shape: RowShape;
  private readonly position: Db2Position;

  constructor(server: Server, connection: Connection, log: Log, shape: RowShape, position: Db2Position) {
    this.server = server;
    this.connection = connection;
    this.log = log;
    this.shape = shape;
    this.position = position;
  }

  /** With `isPartial` the select has a condition, and rows that have changed are left to the changes. */
  async *pages(select: string, isPartial: boolean): AsyncGenerator<Page> {
    const { connection, position } = this;
    const { table } = this.shape;
    const isKeyless = table.key.length === 0;
    const file = await openUnnamed();
    try {
      const spool = new Spool(file);
      const end = isKeyless ? await this.scanAtRest(spool, select) : await this.scan(connection, spool, select);
      const [present] = await describeTables(connection, [table]);
      if (!present || !sameDefinition(present, table))
        throw tableChanged(`${displayName(table)} was altered during its copy.`);
      const passes = Math.ceil((await this.countChanges(position, end)) / CHANGES_PER_PASS) || 1;
      for (let pass = 0; pass < passes; pass++) {
        const isDue = (id: string): boolean => passes === 1 || Number.parseInt(shortHash(id, 6), 16) % passes === pass;
        yield* isKeyless ? this.undoByCount(spool, end, isDue) : this.undoByKey(spool, end, isDue, isPartial);
      }
      const gap = (await findGaps(connection, [table], position)).get(table);
      if (gap) throw gapError(table, gap, true);
    } finally {
      await file.close();
    }
  }

  private async scan(connection: Connection, spool: Spool, select: string): Promise<Db2Position> {
    await spool.fill(connection.scan(select));
    return awaitAgent(connection, this.log);
  }

  /** Equal rows cannot be told apart, so there is no telling which changes a scan saw unless it met none. */
  private async scanAtRest(spool: Spool, select: string): Promise<Db2Position> {
    const { connection } = this;
    const { table } = this.shape;
    const start = (await readAgent(connection)).position;
    const end = await this.scan(connection, spool, select);
    if ((await this.countChanges(start, end)) === 0) return end;

    this.log.warn(
      `${displayName(table)} has no key and changed during its copy, so it is read again under a short lock.`,
    );
    const tooLong = new AbortController();
    const locker = await Connection.open(
      this.server,
      AbortSignal.any([connection.signal, tooLong.signal]),
      LOCK_WAIT_SECONDS,
    );
    const busy = new RowtideError(
      "DB2_KEYLESS_TABLE_BUSY",
      `${displayName(table)} has no key, keeps changing, and cannot be copied under a lock of ${LOCKED_SECONDS} seconds.`,
      {
        hint: "Give it a primary key, copy it while it is at rest, or sync it with full refresh.",
        retryable: true,
      },
    );
    const timer = setTimeout(() => tooLong.abort(busy), LOCKED_SECONDS * 1000);
    try {
      await locker.lock(quoteTable(table));
      return await this.scan(locker, spool, select);
    } finally {
      clearTimeout(timer);
      await locker.close();
    }
  }

  private async *undoByKey(
    spool: Spool,
    end: Db2Position,
    isDue: (id: string) => boolean,
    isPartial: boolean,
  ): AsyncGenerator<Page> {
    const { shape } = this;
    const changed = new Set<string>();
    for await (const { row, isOld, late } of this.images(end)) {
      const id = shape.identify(row);
      if (changed.has(id) || !isDue(id)) continue;
      changed.add(id);
      if (isOld && !isPartial) yield { rows: [row], late };
    }
    const isUnchanged = (id: string): boolean => !changed.has(id) && isDue(id);
    for await (const rows of spool.pages()) yield { rows: rows.filter((row) => isUnchanged(shape.identify(row))) };
  }

  private async *undoByCount(spool: Spool, end: Db2Position, isDue: (id: string) => boolean): AsyncGenerator<Page> {
    const idOf = (row: Row): string => shortHash(this.shape.identify(row), 32);
    /** How many more of each row there are than there were. */
    const gained = new Map<string, number>();
    const count = (id: string, more: number): void => void gained.set(id, (gained.get(id) ?? 0) + more);
    for await (const { row, isOld } of this.images(end)) {
      const id = idOf(row);
      if (isDue(id)) count(id, isOld ? -1 : 1);
    }
    const wasThere = (id: string): boolean => {
      if ((gained.get(id) ?? 0) <= 0) return isDue(id);
      count(id, -1);
      return false;
    };
    for await (const rows of spool.pages()) yield { rows: rows.filter((row) => wasThere(idOf(row))) };
    for await (const { row } of this.images(end)) {
      const id = idOf(row);
      if ((gained.get(id) ?? 0) >= 0) continue;
      count(id, 1);
      yield { rows: [row] };
    }
  }

  private async *images(end: Db2Position): AsyncGenerator<Image> {
    const range = { after: this.position.sequence, through: end.sequence, pageBytes: BATCH_BYTES };
    const reader = new ChangeTable(this.connection, this.shape, { ...range, readsLate: "all" });
    for (;;) {
      if (reader.isLow) await reader.fill();
      if (reader.gap) throw gapError(this.shape.table, reader.gap, true);
      if (!reader.next) return;
      const { before, after, late } = reader.take();
      if (before) yield { row: before, isOld: true, late };
      if (after) yield { row: after, isOld: false, late };
    }
  }

  private async countChanges(after: Db2Position, through: Db2Position): Promise<number> {
    const { changeTable } = fingerprintOf(this.shape.table).capture!;
    const [row] = await this.connection.texts(`SELECT VARCHAR(COUNT(*)) FROM ${quoteTable(changeTable)}
      WHERE IBMSNAP_COMMITSEQ > X'${after.sequence}' AND IBMSNAP_COMMITSEQ <= X'${through.sequence}'`);
    return Number(row![0]);
  }
}
