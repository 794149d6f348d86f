import { constants, inflateSync } from "node:zlib";
import { isCut, LARGE_BYTES, MAX_ROW_BYTES, makeRoom, markCut } from "@rowtide/core";
import type { Dialect } from "../ddl/sql-tokens.ts";
import { damagedBinlog } from "../errors.ts";

export const HEADER_SIZE = 19;

export const EventType = {
  Query: 2,
  Rotate: 4,
  FormatDescription: 15,
  Xid: 16,
  ExecuteLoadQuery: 18,
  TableMap: 19,
  Incident: 26,
  Heartbeat: 27,
  Gtid: 33,
  AnonymousGtid: 34,
  XaPrepare: 38,
  TransactionPayload: 40,
  HeartbeatV2: 41,
  TaggedGtid: 42,
  MariadbGtid: 162,
  StartEncryption: 164,
  CompressedQuery: 165,
} as const;

/**
 * Events that change no row themselves: stop, the variables and file blocks of a statement that follows, a row
 * event's statement text, GTID lists, checkpoints and group replication's notes.
 */
const INERT_TYPES = new Set([3, 5, 9, 11, 13, 14, 17, 28, 29, 35, 36, 37, 160, 161, 163, 164]);
const USES_TEMPORARY_TABLE = 0x04;
const IGNORABLE = 0x80;
/** No deflated data inflates by more than this. */
const BEST_RATIO = 1032;
/** Enough of a deflated row to find its key in. */
const START_BYTES = 16 * 1024;

/** A view of one event, without its checksum. */
export class BinlogEvent {
  buffer: Buffer;
  readonly start: number;
  readonly end: number;
  /** Where in the log it ends. */
  readonly file: string;
  readonly offset: number;

  constructor(buffer: Buffer, start: number, end: number, file: string, offset: number) {
    this.buffer = buffer;
    this.start = start;
    this.end = end;
    this.file = file;
    this.offset = offset;
  }

  get seconds(): number {
    return this.buffer.readUInt32LE(this.start);
  }

  get type(): number {
    return this.buffer[this.start + 4]!;
  }

  get flags(): number {
    return this.buffer.readUInt16LE(this.start + 17);
  }

  get body(): number {
    return this.start + HEADER_SIZE;
  }

  get isInert(): boolean {
    return INERT_TYPES.has(this.type) || (this.flags & IGNORABLE) !== 0;
  }

  /** Reads its body, from this many bytes in. */
  cursor(skipped: number = 0): Cursor {
    const cursor = new Cursor(this.buffer, this.body, this.end);
    cursor.skip(skipped);
    return cursor;
  }

  /** Lets go of a large event's bytes once they are read, since waiting loops would hold on to them. */
  release(): void {
    if (this.end - this.start >= LARGE_BYTES) this.buffer = Buffer.alloc(0);
  }

  /** With bytes of its own, so that keeping it does not keep all that the socket read with it. */
  detach(): BinlogEvent {
    const bytes = Buffer.copyBytesFrom(this.buffer, this.start, this.end - this.start);
    return new BinlogEvent(bytes, 0, bytes.length, this.file, this.offset);
  }
}

/** A place in a buffer that moves as it is read, and never past `end`. */
export class Cursor {
  readonly buffer: Buffer;
  readonly end: number;
  at: number;

  constructor(buffer: Buffer, at: number, end: number = buffer.length) {
    this.buffer = buffer;
    this.end = end;
    this.at = at;
  }

  /** Steps over some bytes, and returns where they start. */
  skip(size: number): number {
    this.at += size;
    if (this.at > this.end) throw cutShort();
    return this.at - size;
  }

  integer(size: number): number {
    return this.buffer.readUIntLE(this.skip(size), Math.min(size, 6));
  }

  packedInteger(): number {
    const first = this.integer(1);
    return first < 0xfb ? first : this.integer(first === 0xfc ? 2 : first === 0xfd ? 3 : 8);
  }

  text(size: number): string {
    return this.buffer.toString("utf8", this.skip(size), this.at);
  }

  bytes(size: number): Buffer {
    return this.buffer.subarray(this.skip(size), this.at);
  }
}

export function cutShort(): Error {
  return damagedBinlog("an event is shorter than what it holds");
}

/** MariaDB's compressed part of an event: one byte that gives the size of a length, that length, then zlib. */
export function inflate(cursor: Cursor): Buffer {
  const lengthBytes = cursor.integer(1) & 0x07;
  try {
    const length = cursor.buffer.readUIntBE(cursor.skip(lengthBytes), lengthBytes);
    const deflated = cursor.bytes(cursor.end - cursor.at);
    if (length > deflated.length * BEST_RATIO) throw new RangeError(`It cannot hold ${length} bytes`);
    if (length > MAX_ROW_BYTES || isCut(deflated)) return inflateStart(deflated);
    if (length >= LARGE_BYTES) makeRoom(length);
    // With room for all at once, nothing is joined afterwards.
    return inflateSync(deflated, { maxOutputLength: Math.max(length, 1), chunkSize: length + constants.Z_MIN_CHUNK });
  } catch (error) {
    throw damagedBinlog("a compressed event does not inflate", error);
  }
}

function inflateStart(deflated: Buffer): Buffer {
  const start = inflateSync(deflated.subarray(0, START_BYTES), { finishFlush: constants.Z_SYNC_FLUSH });
  return markCut(start);
}

export interface GroupStart {
  /** Microseconds since 1970. */
  readonly time: number;
  /** `unstated`: a BEGIN or XA START follows unless it is a lone statement. */
  readonly opens: "transaction" | "xa" | "unstated";
  /** The start or rollback of an ALTER that MariaDB logs in two phases, neither of which alters anything. */
  readonly isVoid: boolean;
  readonly serverId: number;
  /** Undefined where GTIDs are off, and for a tagged one. */
  readonly gtid: string | undefined;
}

const Mariadb = { Standalone: 1, HasCommitId: 2, PreparedXa: 64, CompletedXa: 128, AlterNotCommitted: 2 | 8 };
const COMMIT_TIME_AT = 42;

export function parseGtid(event: BinlogEvent): GroupStart {
  const { buffer, body, end, type } = event;
  const serverId = buffer.readUInt32LE(event.start + 5);
  if (type !== EventType.MariadbGtid) {
    const at = body + COMMIT_TIME_AT;
    const exact = type !== EventType.TaggedGtid && at + 7 <= end;
    const time = exact ? buffer.readUIntLE(at, 6) + (buffer[at + 6]! & 0x7f) * 2 ** 48 : 0;
    const gtid = type === EventType.Gtid ? mysqlGtid(event.cursor(1)) : undefined;
    return { time: time || event.seconds * 1e6, opens: "unstated", isVoid: false, serverId, gtid };
  }
  const flags = event.cursor(12).integer(1);
  const extraAt = body + 13 + (flags & Mariadb.HasCommitId ? 8 : 0);
  const extra = extraAt < end && !(flags & (Mariadb.PreparedXa | Mariadb.CompletedXa)) ? buffer[extraAt]! : 0;
  return {
    time: event.seconds * 1e6,
    opens: flags & Mariadb.PreparedXa ? "xa" : flags & Mariadb.Standalone ? "unstated" : "transaction",
    isVoid: (extra & Mariadb.AlterNotCommitted) !== 0,
    serverId,
    gtid: `${buffer.readUInt32LE(body + 8)}-${serverId}-${event.cursor().integer(8)}`,
  };
}

function mysqlGtid(cursor: Cursor): string {
  const uuid = [4, 2, 2, 2, 6].map((size) => cursor.buffer.toString("hex", cursor.skip(size), cursor.at));
  return `${uuid.join("-")}:${cursor.integer(8)}`;
}

export interface QueryEvent {
  readonly database: string;
  /** In the character set of `collation`. */
  readonly text: Buffer;
  readonly collation: number | null;
  readonly dialect: Dialect;
  readonly usesTemporaryTable: boolean;
}

const Status = { Flags: 0, SqlMode: 1, AutoIncrement: 3, Charset: 4, Catalog: 6 };
const SqlMode = { AnsiQuotes: 1 << 2, NoBackslashEscapes: 1 << 20 };

export function parseQuery(event: BinlogEvent): QueryEvent {
  const { buffer, end } = event;
  const cursor = event.cursor(8);
  const databaseLength = cursor.integer(1);
  cursor.skip(2);
  const statusLength = cursor.integer(2);
  if (event.type === EventType.ExecuteLoadQuery) cursor.skip(13);
  const statusEnd = cursor.at + statusLength;
  let sqlMode = 0;
  let collation: number | null = null;
  // Both servers write these five before any other.
  while (cursor.at < statusEnd && collation === null) {
    const code = cursor.integer(1);
    if (code === Status.Flags || code === Status.AutoIncrement) cursor.skip(4);
    else if (code === Status.SqlMode) sqlMode = buffer.readUInt32LE(cursor.skip(8));
    else if (code === Status.Catalog) cursor.skip(cursor.integer(1));
    else if (code === Status.Charset) collation = cursor.integer(2);
    else break;
  }
  cursor.at = statusEnd;
  const database = cursor.text(databaseLength);
  cursor.skip(1);
  return {
    database,
    text: event.type === EventType.CompressedQuery ? inflate(cursor) : buffer.subarray(cursor.at, end),
    collation,
    dialect: {
      ansiQuotes: (sqlMode & SqlMode.AnsiQuotes) !== 0,
      noBackslashEscapes: (sqlMode & SqlMode.NoBackslashEscapes) !== 0,
    },
    usesTemporaryTable: (event.flags & USES_TEMPORARY_TABLE) !== 0,
  };
}
