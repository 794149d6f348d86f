import { freeYoungBuffers, LARGE_BYTES, makeRoom } from "./memory.ts";

/** The most that a server may send for one row or change. */
export const MAX_ROW_BYTES = 256 * 1024 * 1024;
/** What is kept of a message that is known to be longer, to tell whose it is. */
const HEAD_BYTES = 1024 * 1024;
/** Spares ordinary messages the look-up. */
const SHORTEST_CUT = 8 * 1024;
/** On each side of a large message, for the other rows of its batch. */
const ROOM_BYTES = 16 * 1024 * 1024;
const SWEEP_BYTES = 2 * 1024 * 1024;

const cutMessages = new WeakSet<ArrayBufferLike>();

/** Whether these bytes belong to the start of a message whose rest was dropped. */
export function isCut(bytes: Buffer, length = bytes.length): boolean {
  return length >= SHORTEST_CUT && cutMessages.has(bytes.buffer);
}

/** The bytes must have their memory to themselves. */
export function markCut(bytes: Buffer): Buffer {
  cutMessages.add(bytes.buffer);
  return bytes;
}

/** The memory of messages that have room around them, and that no writer has taken over yet. */
const roomy = new WeakSet<ArrayBufferLike>();

/** The message with `before` bytes of the room ahead of it and all behind it. Null if it has no such room. */
export function takeRoomAround(message: Buffer, before: number): Buffer | null {
  if (before > ROOM_BYTES || !roomy.delete(message.buffer)) return null;
  return Buffer.from(message.buffer, message.byteOffset - before);
}

/** Gathers a message with one copy of its bytes. Both drivers would hold two or three, whatever its length. */
export class LongMessage {
  private readonly buffer: Buffer;
  private length = 0;

  /** With no `size`, the message may be as long as the limit. Memory that is never written to costs nothing. */
  constructor(size: number = MAX_ROW_BYTES) {
    const capacity = size > MAX_ROW_BYTES ? HEAD_BYTES : size;
    const room = capacity >= LARGE_BYTES ? ROOM_BYTES : 0;
    if (room > 0) makeRoom(capacity);
    this.buffer = Buffer.allocUnsafeSlow(capacity + 2 * room).subarray(room, room + capacity);
    if (room > 0) roomy.add(this.buffer.buffer);
  }

  add(piece: Uint8Array): void {
    const room = this.buffer.length - this.length;
    if (piece.length > room) markCut(this.buffer);
    this.buffer.set(piece.subarray(0, room), this.length);
    // The pieces would pile up to the size of the message itself.
    if ((this.length % SWEEP_BYTES) + Math.min(piece.length, room) >= SWEEP_BYTES) freeYoungBuffers();
    this.length += Math.min(piece.length, room);
  }

  get bytes(): Buffer {
    return this.buffer.subarray(0, this.length);
  }
}

/** A protocol of frames, each a header of fixed size and a payload. */
export interface Framing {
  readonly headerSize: number;
  payloadSize(bytes: Buffer, header: number): number;
  /** Whether a frame that lies wholly in one chunk is for `take`, and so spares the driver's parser its objects. */
  takes?(bytes: Buffer, header: number): boolean;
  take?(bytes: Buffer, start: number, end: number): void;
  /** The message that this frame's payload is to join, or null to leave the frame to the driver. */
  divert(bytes: Buffer, header: number, size: number): LongMessage | null;
  /** The frame that was last diverted is complete. */
  diverted(message: LongMessage, size: number): void;
  /** Takes all other bytes, in order. */
  pass(bytes: Buffer): void;
}

/** Stands between a socket and a driver's parser. Returns the function that takes the socket's chunks. */
export function divertLongFrames(framing: Framing): (chunk: Buffer) => void {
  const { headerSize } = framing;
  /** The start of a header, held back until it is whole. */
  let held: Buffer | null = null;
  let message: LongMessage | null = null;
  let size = 0;
  let missing = 0;
  return (received) => {
    const chunk = held ? Buffer.concat([held, received]) : received;
    let at = 0;
    let passFrom = 0;
    for (;;) {
      const payloadEnd = Math.min(at + missing, chunk.length);
      missing -= payloadEnd - at;
      if (message) {
        message.add(chunk.subarray(at, payloadEnd));
        passFrom = payloadEnd;
        if (missing === 0) framing.diverted(message, size);
      }
      at = payloadEnd;
      if (missing === 0) message = null;
      if (at + headerSize > chunk.length) break;
      missing = size = framing.payloadSize(chunk, at);
      const isTaken = at + headerSize + size <= chunk.length && framing.takes?.(chunk, at);
      message = isTaken ? null : framing.divert(chunk, at, size);
      if ((message || isTaken) && at > passFrom) framing.pass(chunk.subarray(passFrom, at));
      at += headerSize;
      if (isTaken) {
        passFrom = at + size;
        framing.take!(chunk, at, passFrom);
      }
    }
    held = at < chunk.length ? chunk.subarray(at) : null;
    if (at > passFrom) framing.pass(at - passFrom === chunk.length ? chunk : chunk.subarray(passFrom, at));
  };
}
