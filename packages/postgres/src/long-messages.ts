import { EventEmitter } from "node:events";
import { divertLongFrames, LongMessage } from "@rowtide/core";
import type pg from "pg";

const COPY_DATA = 0x64;
const HEADER_SIZE = 5;
const LONG_BYTES = 1024 * 1024;

/** Hands the driver each long row of a COPY or of replication in one piece, which it then does not copy. */
export function gatherLongMessages(client: pg.Client): void {
  // The driver calls this with its socket, once TLS is settled.
  const wire = client.connection as pg.Connection & { attachListeners(stream: EventEmitter): void };
  const attach = wire.attachListeners.bind(wire);
  wire.attachListeners = (socket) => {
    const parser = new EventEmitter();
    attach(parser);
    const receive = divertLongFrames({
      headerSize: HEADER_SIZE,
      payloadSize: (bytes, header) => Math.max(bytes.readUInt32BE(header + 1) - 4, 0),
      divert(bytes, header, size) {
        if (size < LONG_BYTES || bytes[header] !== COPY_DATA) return null;
        const message = new LongMessage(HEADER_SIZE + size);
        message.add(bytes.subarray(header, header + HEADER_SIZE));
        return message;
      },
      diverted({ bytes }) {
        // It may have been cut.
        bytes.writeUInt32BE(bytes.length - 1, 1);
        parser.emit("data", bytes);
      },
      pass: (bytes) => parser.emit("data", bytes),
    });
    socket.on("data", receive);
  };
}
