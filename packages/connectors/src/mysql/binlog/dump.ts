import { randomInt } from "node:crypto";
import { crc32 } from "node:zlib";
import { isCut, LARGE_BYTES, RowtideError } from "@rowtide/core";
import { connectionLost, type ResponseReader } from "@rowtide/mysql";
import { damagedBinlog } from "../errors.ts";
import type { Coordinates } from "../position.ts";
import type { Server } from "../server.ts";
import { BinlogEvent, Cursor, cutShort, EventType, HEADER_SIZE } from "./events.ts";

const COM_BINLOG_DUMP = 0x12;
const END_PACKET = 0xfe;
const FIRST_OFFSET = 4;
const LARGEST_START = 2 ** 32 - 1;
const CHECKSUM_SIZE = 4;
const GATHER_BYTES = 1024 * 1024;
/** Only a failed write tells the server that a reader has left, so this is also how long its thread lingers. */
const HEARTBEAT_SECONDS = 1;
const SILENCE_SECONDS = 30;

/** Cuts a dump's packets into checked events, and keeps count of where in the log they lie. */
export class EventReader implements ResponseReader<BinlogEvent[]> {
  state: "filling" | "ready" | "full" = "filling";
  private readonly from: Coordinates;
  private readonly waitsForMore: boolean;
  private file = "";
  private offset = 0;
  /** Null until the first file has described itself. */
  private checksummed: boolean | null = null;
  private events: BinlogEvent[] = [];
  private bytes = 0;
  private heartbeats = 0;

  constructor(from: Coordinates, waitsForMore: boolean = false) {
    this.from = from;
    this.waitsForMore = waitsForMore;
  }

  accept(buffer: Buffer, packetStart: number, packetEnd: number): boolean {
    if (buffer[packetStart] === END_PACKET) throw connectionLost("MySQL stopped sending its binlog.");
    const start = packetStart + 1;
    const size = packetEnd - start;
    if (size < HEADER_SIZE) throw cutShort();
    const type = buffer[start + 4];
    if (type === EventType.Heartbeat || type === EventType.HeartbeatV2) {
      // In a stretch that was already written, the server has no reason to idle.
      if (!this.waitsForMore && ++this.heartbeats * HEARTBEAT_SECONDS > SILENCE_SECONDS) throw binlogReplaced();
      return false;
    }
    this.heartbeats = 0;
    const end = this.verify(buffer, start, packetEnd);
    const stated = buffer.readUInt32LE(start + 13);
    if (type === EventType.Rotate) {
      const cursor = new Cursor(buffer, start + HEADER_SIZE, end);
      this.offset = cursor.integer(8);
      this.file = cursor.text(end - cursor.at);
      return false;
    }
    // These two are repeated from a file's start when a dump begins in its middle.
    const isPreamble = type === EventType.FormatDescription || type === EventType.StartEncryption;
    if (isPreamble) this.offset = Math.max(this.offset, stated);
    // The header has 32 bits, so it gives only the distance moved. Inside a transaction MariaDB 11.4 leaves it zero.
    else
      this.offset +=
        stated === 0 ? (isCut(buffer) ? buffer.readUInt32LE(start + 9) : size) : (stated - this.offset) | 0;

    if (!isPreamble && this.offset <= this.from.offset && this.file === this.from.file) return false;
    this.events.push(new BinlogEvent(buffer, start, end, this.file, this.offset));
    this.bytes += size;
    this.state = this.bytes >= GATHER_BYTES ? "full" : "ready";
    return false;
  }

  get holdsLargeRow(): boolean {
    return this.bytes >= LARGE_BYTES;
  }

  take(): BinlogEvent[] {
    const { events } = this;
    this.events = [];
    this.bytes = 0;
    this.state = "filling";
    return events;
  }

  /** Returns where the event ends without its checksum. */
  private verify(buffer: Buffer, start: number, end: number): number {
    const type = buffer[start + 4];
    const checksumAt = end - CHECKSUM_SIZE;
    if (type === EventType.FormatDescription) {
      this.checksummed = buffer[checksumAt - 1] === 1;
      return checksumAt;
    }
    if (isCut(buffer)) return end;
    // The server makes up some rotations, with a checksum or without, whatever the file has.
    if (!this.checksummed && type !== EventType.Rotate) return end;
    if (crc32(buffer.subarray(start, checksumAt)) === buffer.readUInt32LE(checksumAt)) return checksumAt;
    if (type === EventType.Rotate && buffer.readUInt32LE(start) === 0) return end;
    if (type === EventType.Rotate && !this.checksummed) return end;
    // Its flags are changed on the way out.
    if (type === EventType.StartEncryption) return checksumAt;
    throw damagedBinlog(`the event after ${this.file}:${this.offset} fails its checksum`);
  }
}

export function binlogReplaced(): RowtideError {
  return new RowtideError("MYSQL_BINLOG_UNREADABLE", "The binlog is not the one that this sync began to read.", {
    hint: "Sync again: that finds out whether it was reset. The host must always lead to the same server.",
    retryable: true,
  });
}

/** The events after `from`, a few at a time, on a connection of their own. Each file starts with its description. */
export async function* dumpBinlog(
  server: Server,
  from: Coordinates,
  waitsForMore: boolean = false,
): AsyncGenerator<BinlogEvent[]> {
  const connection = await server.connect();
  try {
    const heartbeat = HEARTBEAT_SECONDS * 1e9;
    await connection.query(
      `SET @master_binlog_checksum = 'CRC32', @source_binlog_checksum = 'CRC32', @mariadb_slave_capability = 4,
         @master_heartbeat_period = ${heartbeat}, @source_heartbeat_period = ${heartbeat}`,
    );
    const header = Buffer.alloc(11);
    header[0] = COM_BINLOG_DUMP;
    header.writeUInt32LE(from.offset > LARGEST_START ? FIRST_OFFSET : from.offset, 1);
    // The server drops a reader when another comes with its id, so each dump draws its own.
    header.writeUInt32LE(randomInt(2 ** 31, 2 ** 32 - 1), 7);
    const command = Buffer.concat([header, Buffer.from(from.file)]);
    yield* connection.exchange(command, new EventReader(from, waitsForMore), SILENCE_SECONDS * 1000);
  } finally {
    connection.close();
  }
}

/** When a binlog file was begun, in seconds since 1970. The empty name stands for the oldest file. */
export async function readFileStamp(server: Server, file: string): Promise<number> {
  for await (const [description] of dumpBinlog(server, { file, offset: FIRST_OFFSET })) return description!.seconds;
  throw binlogReplaced();
}
