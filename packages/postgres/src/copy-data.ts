import { EventEmitter } from "node:events";
import { divertLongFrames, LongMessage } from "@rowtide/core";
import type pg from "pg";

export const COPY_DATA = 0x64;
const HEADER_SIZE = 5;
const SMALL_CHUNK_BYTES = 16 * 1024;

export interface CopyListener {
  /** Takes one row of a COPY, or one message of replication. The bytes around it are other messages'. */
  message(bytes: Buffer, start: number, end: number): void;
  /** Told when a read of the socket has brought little. */
  trickle?(): void;
}

/** Holds the listener of the COPY that is under way. */
export interface CopyTap {
  listener: CopyListener | null;
}

/** Takes the data of a COPY past the driver, which would make objects for each message and copy a long one twice. */
export function tapCopyData(client: pg.Client): CopyTap {
  const tap: CopyTap = { listener: null };
  // The driver calls this with its socket, once TLS is settled.
  const wire = client.connection as pg.Connection & { attachListeners(stream: EventEmitter): void };
  const attach = wire.attachListeners.bind(wire);
  wire.attachListeners = (socket) => {
    const parser = new EventEmitter();
    attach(parser);
    const receive = divertLongFrames({
      headerSize: HEADER_SIZE,
      payloadSize: (bytes, header) => Math.max(bytes.readUInt32BE(header + 1) - 4, 0),
      takes: (bytes, header) => bytes[header] === COPY_DATA,
      take: (bytes, start, end) => tap.listener?.message(bytes, start, end),
      divert: (bytes, header, size) => (bytes[header] === COPY_DATA ? new LongMessage(size) : null),
      diverted: ({ bytes }) => tap.listener?.message(bytes, 0, bytes.length),
      pass: (bytes) => parser.emit("data", bytes),
    });
    socket.on("data", (chunk: Buffer) => {
      receive(chunk);
      if (chunk.length < SMALL_CHUNK_BYTES) tap.listener?.trickle?.();
    });
  };
  return tap;
}
