import {
  ABSENT_CELL,
  type Batch,
  type ChangeFeed,
  type Commit,
  isCut,
  NULL_CELL,
  Op,
  RowtideError,
  tooLarge,
  type ValueOf,
} from "@rowtide/core";
import type { LoggedColumn } from "./logged-layout.ts";
import type { Relation, Relations } from "./relations.ts";

/** PostgreSQL's clock starts in 2000. */
export const EPOCH_MICROSECONDS = 946_684_800_000_000;

const code = (letter: string): number => letter.charCodeAt(0);
const [BEGIN, COMMIT, ORIGIN, RELATION, TYPE, INSERT, UPDATE, DELETE, TRUNCATE] = [..."BCORYIUDT"].map(code);
const [NEW_ROW, OLD_KEY, OLD_ROW] = [..."NKO"].map(code);
const [NULL_VALUE, UNCHANGED_VALUE, TEXT_VALUE] = [..."nut"].map(code);

const [BEGIN_BYTES, COMMIT_BYTES, SHORTEST_CHANGE_BYTES] = [21, 26, 8];

/** In microseconds since 1970. */
export function readTime(bytes: Buffer, at: number): number {
  return bytes.readInt32BE(at) * 2 ** 32 + bytes.readUInt32BE(at + 4) + EPOCH_MICROSECONDS;
}

export interface DecoderHost {
  /** A transaction begins, whose commit record starts at `lsn`. Returns false to read no further. */
  begins(lsn: bigint): boolean;
  /** It has ended, and the next one's commit record starts at or after `lsn`. */
  committed(lsn: bigint): void;
  /** The relation has these columns, and must be defined before decoding goes on. */
  described(oid: number, columns: readonly LoggedColumn[]): void;
}

/** Decodes version 1 of the pgoutput protocol straight into the feed's batches. */
export class PgoutputDecoder {
  /** That of the transaction that is being read, or was last. */
  latestCommitTime = Number.POSITIVE_INFINITY;
  private readonly feed: ChangeFeed;
  private readonly relations: Relations;
  private readonly host: DecoderHost;
  private commit: Commit | null = null;

  constructor(feed: ChangeFeed, relations: Relations, host: DecoderHost) {
    this.feed = feed;
    this.relations = relations;
    this.host = host;
  }

  get inTransaction(): boolean {
    return this.commit !== null;
  }

  decode(message: Buffer, start: number, end: number): void {
    const at = start + 1;
    switch (message[start]) {
      case INSERT:
      case UPDATE:
      case DELETE:
        requireLength(end - start, SHORTEST_CHANGE_BYTES);
        this.change(message, start, end);
        break;
      case BEGIN: {
        requireLength(end - start, BEGIN_BYTES);
        const lsn = message.readBigUInt64BE(at);
        const time = readTime(message, at + 8);
        this.latestCommitTime = time;
        const transactionId = String(message.readUInt32BE(at + 16));
        const ordinalBefore = this.feed.lastOrdinal;
        if (this.host.begins(lsn)) this.commit = { time, log: [lsn.toString()], transactionId, ordinalBefore };
        break;
      }
      case COMMIT:
        requireLength(end - start, COMMIT_BYTES);
        this.commit = null;
        this.host.committed(message.readBigUInt64BE(at + 9));
        break;
      case RELATION:
        this.relation(message.subarray(0, end), at);
        break;
      case TRUNCATE:
        this.truncate(message.subarray(0, end), at);
        break;
      case ORIGIN:
      case TYPE:
        break;
      default:
        throw unreadable(`a message of the unknown kind ${message[start]}`);
    }
  }

  private change(message: Buffer, start: number, end: number): void {
    const relation = this.lookUp(message.readUInt32BE(start + 1));
    if (!relation) return;
    const kind = message[start];
    let at = start + 5;
    const image = message[at];
    const hasOldRow = image === OLD_KEY || image === OLD_ROW;
    if (kind === (hasOldRow ? INSERT : DELETE)) throw unreadable("a change with the wrong rows");
    if (isCut(message, end - start)) {
      this.passOver(message, at + 1, relation);
      return;
    }
    const op = kind === INSERT ? Op.Insert : kind === DELETE ? Op.Delete : hasOldRow ? Op.Before : Op.Update;
    const batch = this.feed.startRow(relation.table, op, this.transaction);
    // The batch takes the message whole, and its cells point into it.
    const { data } = batch;
    const first = at;
    at = data.length;
    data.take(message, first, end);
    if (hasOldRow) {
      // An old key comes with nulls for all the other columns, which says nothing of their values.
      at = readTuple(at + 1, batch, relation, relation.oldRowsAreWhole ?? image === OLD_ROW);
    }
    if (kind !== DELETE) {
      if (data.buffer[at] !== NEW_ROW) throw unreadable("a change with no new row");
      if (hasOldRow) this.feed.startRow(relation.table, Op.Update, this.transaction);
      at = readTuple(at + 1, batch, relation, true);
      if (hasOldRow) batch.inherit(batch.rowCount - 1, batch.rowCount - 2);
    }
    if (at !== data.length) throw unreadable("a change of the wrong length");
    this.feed.endChange();
  }

  private passOver(head: Buffer, start: number, { table, columnOf }: Relation): void {
    const values = leadingValues(head, start);
    const textOf: ValueOf = (name) => values[columnOf.findIndex((column) => table.columns[column]!.name === name)];
    this.feed.doubt(table, { cause: "gap", reason: tooLarge(table, textOf) });
  }

  private relation(message: Buffer, start: number): void {
    const oid = message.readUInt32BE(start);
    this.relations.announce(oid);
    if (!this.relations.has(oid)) return;
    let at = start + 4;
    const text = (): string => {
      const end = message.indexOf(0, at);
      if (end < 0) throw unreadable("a name with no end");
      const value = message.toString("utf8", at, end);
      at = end + 1;
      return value;
    };
    if (!this.relations.admit(oid, { namespace: text(), name: text() })) return;
    const count = message.readUInt16BE(at + 1);
    at += 3;
    const columns = Array.from({ length: count }, (): LoggedColumn => {
      const identifying = (message.readUInt8(at++) & 1) === 1;
      const name = text();
      at += 8;
      return { name, identifying, type: [message.readUInt32BE(at - 8), message.readInt32BE(at - 4)] };
    });
    if (new Set(columns.map(({ name }) => name)).size < count) throw unreadable("a table with two columns of one name");
    this.host.described(oid, columns);
  }

  private truncate(message: Buffer, start: number): void {
    this.relations.announce(null);
    for (let index = 0; index < message.readUInt32BE(start); index++) {
      const relation = this.lookUp(message.readUInt32BE(start + 5 + index * 4));
      if (!relation) continue;
      if (relation.isPartition)
        this.feed.doubt(relation.table, { cause: "unlogged", reason: "a partition was truncated" });
      else this.feed.truncate(relation.table, this.transaction);
    }
  }

  /** Undefined for a table that is not read. */
  private lookUp(oid: number): Relation | undefined {
    const relation = this.relations.get(oid);
    if (!relation && this.relations.expects(oid)) throw unreadable("a change of a table that was not described");
    return relation;
  }

  private get transaction(): Commit {
    if (!this.commit) throw unreadable("a change outside a transaction");
    return this.commit;
  }
}

/** The values that lie wholly in a message that was cut. */
function leadingValues(head: Buffer, start: number): (string | null)[] {
  const values: (string | null)[] = [];
  for (let at = start + 2; values.length < head.readUInt16BE(start) && at + 5 <= head.length; ) {
    const end = head[at] === TEXT_VALUE ? at + 5 + head.readUInt32BE(at + 1) : at + 1;
    if (end <= head.length) values.push(head[at] === TEXT_VALUE ? head.toString("utf8", at + 5, end) : null);
    at = end;
  }
  return values;
}

function requireLength(length: number, least: number): void {
  if (length < least) throw unreadable("a message that is cut short");
}

/** Fills the batch's last row from a tuple in its own bytes, and returns where the tuple ends. */
function readTuple(start: number, batch: Batch, { columnOf }: Relation, nullsCount: boolean): number {
  const { buffer, words, length } = batch.data;
  const { cells, width } = batch;
  const row = (batch.rowCount - 1) * width * 2;
  if (start + 2 > length || words.getUint16(start) !== columnOf.length) {
    throw unreadable("a row with the wrong number of columns");
  }
  if (columnOf.length < width) cells.fill(ABSENT_CELL, row, row + width * 2);
  let at = start + 2;
  for (let field = 0; field < columnOf.length; field++) {
    const cell = row + columnOf[field]! * 2;
    const form = buffer[at++];
    if (form === TEXT_VALUE) {
      cells[cell] = at + 4;
      at += 4 + words.getUint32(at);
      cells[cell + 1] = at;
    } else if (form === NULL_VALUE || form === UNCHANGED_VALUE) {
      const mark = form === NULL_VALUE && nullsCount ? NULL_CELL : ABSENT_CELL;
      cells[cell] = mark;
      cells[cell + 1] = mark;
    } else throw unreadable(`a value of the unknown form ${form}`);
    if (at > length) throw unreadable("a value that is cut short");
  }
  return at;
}

export function unreadable(what: string, cause?: unknown): RowtideError {
  return new RowtideError("PG_UNREADABLE_LOG", `The server sent ${what}.`, {
    hint: "Nothing was skipped. Please report this with the server's version; refreshing the connection gets past it.",
    cause,
  });
}
