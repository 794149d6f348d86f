import { takeRoomAround } from "./long-message.ts";
import { allocate, LARGE_BYTES } from "./memory.ts";

/** Below this length a loop beats the call into Buffer.copy. */
const SHORT_COPY = 32;
const LONG_COPY = 256;
/** Room after the last byte, so that loops can move four bytes at a time and overshoot. */
const SLACK = 4;
const EVERY_BYTE = 0x01010101;

/** Tells, four bytes at a time, whether there is a control character or one of two given bytes. */
export class ByteFinder {
  private readonly first: number;
  private readonly second: number;

  constructor(first: string, second = first) {
    this.first = Math.imul(first.charCodeAt(0), EVERY_BYTE);
    this.second = Math.imul(second.charCodeAt(0), EVERY_BYTE);
  }

  /** For a little-endian word: how many bytes come before the first such byte. Four if there is none. */
  plainBytes(word: number): number {
    const a = word ^ this.first;
    const b = word ^ this.second;
    // Subtracting borrows from the top bit of exactly those bytes that are too small, and of none before them.
    const found = (((word - 0x20202020) & ~word) | ((a - EVERY_BYTE) & ~a) | ((b - EVERY_BYTE) & ~b)) & 0x80808080;
    return found === 0 ? 4 : (31 - Math.clz32(found & -found)) >> 3;
  }
}

/** What a text format writes in place of some bytes: control characters, and at most two others. */
export class Escapes extends ByteFinder {
  readonly replacements: (Buffer | undefined)[] = Array.from({ length: 128 });

  constructor(replacements: Readonly<Record<string, string>>) {
    const [first = "\0", second] = Object.keys(replacements).filter((character) => character >= " ");
    super(first, second);
    for (const [raw, text] of Object.entries(replacements)) this.replacements[raw.charCodeAt(0)] = Buffer.from(text);
  }
}

/** A buffer that grows. Hot loops call `reserve`, write to the buffer it returns, and then set `length`. */
export class ByteWriter {
  buffer: Buffer;
  /** The same memory as `buffer`. */
  words: DataView;
  length = 0;
  /** Other writers' bytes, each with the place among this one's where it belongs. */
  private lent: { readonly at: number; readonly bytes: Buffer }[] | null = null;

  constructor(capacity = 1024) {
    this.buffer = allocate(capacity + SLACK);
    this.words = wordsOf(this.buffer);
  }

  static of(text: string): ByteWriter {
    const writer = new ByteWriter(Buffer.byteLength(text));
    writer.text(text);
    return writer;
  }

  reserve(extra: number): Buffer {
    const needed = this.length + extra + SLACK;
    if (needed > this.buffer.length) this.moveTo(allocate(Math.max(needed, this.buffer.length * 2)));
    return this.buffer;
  }

  byte(value: number): void {
    this.reserve(1)[this.length++] = value;
  }

  bytes(source: Buffer, start = 0, end = source.length): void {
    const target = this.reserve(end - start);
    if (end - start <= SHORT_COPY) {
      for (let index = start, at = this.length; index < end; index++) target[at++] = source[index]!;
    } else if (end - start === source.length) target.set(source, this.length);
    // Buffer.copy does the same after checks that cost as much again.
    else target.set(new Uint8Array(source.buffer, source.byteOffset + start, end - start), this.length);
    this.length += end - start;
  }

  /** Appends a message that nothing else will read. A large one is not copied: this writer moves in around it. */
  take(message: Buffer): void {
    const around = message.length >= LARGE_BYTES ? takeRoomAround(message, this.length) : null;
    if (!around) {
      this.bytes(message);
      return;
    }
    this.moveTo(around);
    this.length += message.length;
  }

  /** Appends bytes without copying them. They count for `pieces`, not for `length` and `view`. */
  borrow(bytes: Buffer): void {
    this.lent ??= [];
    this.lent.push({ at: this.length, bytes });
  }

  /** Appends a range of another writer. */
  range(source: ByteWriter, start = 0, end = source.length): void {
    if (end - start > LONG_COPY) {
      this.bytes(source.buffer, start, end);
      return;
    }
    this.reserve(end - start);
    const from = source.words;
    const to = this.words;
    for (let index = start, at = this.length; index < end; index += 4, at += 4) {
      to.setInt32(at, from.getInt32(index, true), true);
    }
    this.length += end - start;
  }

  /** Appends a range of another writer, with some bytes replaced. */
  escaped(source: ByteWriter, start: number, end: number, escapes: Escapes): void {
    const from = source.words;
    for (let index = start; index < end; index++) {
      this.reserve(end - index);
      const to = this.words;
      const shift = this.length - index;
      let plain = 4;
      for (; plain === 4 && index < end; index += plain) {
        const word = from.getInt32(index, true);
        to.setInt32(index + shift, word, true);
        plain = escapes.plainBytes(word);
      }
      this.length = Math.min(index, end) + shift;
      if (index >= end) return;
      const replacement = escapes.replacements[source.buffer[index]!];
      if (replacement) this.bytes(replacement);
      else this.length++;
    }
  }

  text(value: string): void {
    this.length += this.reserve(Buffer.byteLength(value)).write(value, this.length);
  }

  /** The decimal digits of a safe integer. */
  integer(value: number): void {
    if (value < 0) this.byte(0x2d);
    let rest = Math.abs(value);
    let digits = 1;
    for (let limit = 10; rest >= limit; limit *= 10) digits++;
    const target = this.reserve(digits);
    for (let at = this.length + digits - 1; at >= this.length; at--) {
      const tens = Math.floor(rest / 10);
      target[at] = 0x30 + (rest - tens * 10);
      rest = tens;
    }
    this.length += digits;
  }

  /** What was written so far, without copying it. */
  view(): Buffer {
    return this.buffer.subarray(0, this.length);
  }

  /** The same with what was borrowed, in order. */
  pieces(): Buffer[] {
    const lent = this.lent ?? [];
    const own = (index: number): Buffer => this.buffer.subarray(lent[index - 1]?.at, lent[index]?.at ?? this.length);
    return [own(0), ...lent.flatMap(({ bytes }, index) => [bytes, own(index + 1)])];
  }

  /** Lets go of large contents after their last use, since the loops that they passed through may still refer to them. */
  release(): void {
    if (this.length < LARGE_BYTES) return;
    this.length = 0;
    this.moveTo(allocate(SLACK));
  }

  private moveTo(buffer: Buffer): void {
    this.buffer.copy(buffer, 0, 0, this.length);
    this.buffer = buffer;
    this.words = wordsOf(buffer);
  }
}

export function totalLength(pieces: readonly Buffer[]): number {
  return pieces.reduce((sum, piece) => sum + piece.length, 0);
}

function wordsOf(buffer: Buffer): DataView {
  return new DataView(buffer.buffer, buffer.byteOffset, buffer.length);
}
