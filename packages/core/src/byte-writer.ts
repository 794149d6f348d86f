import { takeRoomAround } from "./long-message.ts";
import { allocate, LARGE_BYTES } from "./memory.ts";
import { giveBack, LEAST_POOLED_BYTES, lend } from "./pool.ts";

/** Below this length a loop over words beats the call into native code. */
const LONG_COPY = 256;
/** Room after the last byte, so that loops can move eight bytes at a time and overshoot. */
const SLACK = 8;
/** The sizes of a socket's chunks. Smaller buffers come and go too fast to be worth a view, and larger must not be kept. */
const [SHORTEST_CHUNK, LONGEST_CHUNK] = [1024, 1024 * 1024];
const SHORT_TEXT = 24;
const EVERY_BYTE = 0x01010101;

const NO_BYTES = Buffer.alloc(0);
const NO_WORDS = wordsOf(NO_BYTES);

let chunk: Buffer | undefined;
let chunkWords: DataView;

/** A view that reads four bytes at a time and up to SLACK past `end`, which is four times as fast. Null if there is none. */
export function wordsThrough(source: Buffer, end: number): DataView | null {
  if (source !== chunk) {
    if (source.length < SHORTEST_CHUNK || source.buffer.byteLength > LONGEST_CHUNK) return null;
    chunk = source;
    chunkWords = wordsOf(source);
  }
  return end + SLACK <= source.length ? chunkWords : null;
}

/** Both views must have SLACK bytes to spare. */
export function copyWords(from: DataView, start: number, end: number, to: DataView, at: number): void {
  for (let index = start, place = at; index < end; index += 8, place += 8) {
    to.setInt32(place, from.getInt32(index, true), true);
    to.setInt32(place + 4, from.getInt32(index + 4, true), true);
  }
}

/** Tells, four bytes at a time, whether there is a control character or one of two given ASCII characters. */
export class ByteFinder {
  private readonly first: number;
  private readonly second: number;

  constructor(first: string, second = first) {
    this.first = Math.imul(first.charCodeAt(0), EVERY_BYTE);
    this.second = Math.imul(second.charCodeAt(0), EVERY_BYTE);
  }

  /** Where the next such byte is. There must be one. */
  find(words: DataView, start: number): number {
    const { first, second } = this;
    for (let at = start; ; at += 4) {
      const found = marksIn(words.getInt32(at, true), first, second);
      if (found !== 0) return at + bytesBefore(found);
    }
  }

  /** Copies up to the first such byte and returns where that is, or at least `end`. Both views need SLACK. */
  copyPlain(from: DataView, start: number, end: number, to: DataView, place: number): number {
    const { first, second } = this;
    const shift = place - start;
    for (let at = start; at < end; at += 4) {
      const word = from.getInt32(at, true);
      to.setInt32(at + shift, word, true);
      const found = marksIn(word, first, second);
      if (found !== 0) return at + bytesBefore(found);
    }
    return end;
  }
}

/**
 * Subtracting borrows from the top bit of exactly those bytes that are too small, and of none before them. The numbers
 * are spelled out because a bundle turns constants into variables, which are read anew each time.
 */
function marksIn(word: number, first: number, second: number): number {
  return ((word - 0x20202020) | ((word ^ first) - 0x01010101) | ((word ^ second) - 0x01010101)) & ~word & 0x80808080;
}

/** How many bytes of a little-endian word come before its first mark. */
function bytesBefore(marks: number): number {
  return (31 - Math.clz32(marks & -marks)) >> 3;
}

/** What a text format writes in place of some bytes: control characters, and at most two others. */
export class Escapes extends ByteFinder {
  /** For each ASCII character, what stands for it: at most eight bytes, as two words, and their number. */
  readonly words = new Int32Array(2 * 128);
  readonly lengths = new Uint8Array(128);

  constructor(replacements: Readonly<Record<string, string>>) {
    const [first = "\0", second] = Object.keys(replacements).filter((character) => character >= " ");
    super(first, second);
    for (let code = 0; code < this.lengths.length; code++) {
      const raw = String.fromCharCode(code);
      const text = Buffer.alloc(SLACK);
      this.lengths[code] = text.write(replacements[raw] ?? raw);
      this.words.set([text.readInt32LE(0), text.readInt32LE(4)], 2 * code);
    }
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
  /** Memory that goes back to the pool together with the buffer. */
  private leases: ArrayBufferLike[] | null = null;
  private holders = 1;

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
    const words = end - start <= LONG_COPY ? wordsThrough(source, end) : null;
    if (words) copyWords(words, start, end, this.words, this.length);
    else if (end - start <= SHORT_TEXT) {
      for (let index = start, at = this.length; index < end; index++) target[at++] = source[index]!;
    } else if (end - start === source.length) target.set(source, this.length);
    // Buffer.copy does the same after checks that cost as much again.
    else target.set(new Uint8Array(source.buffer, source.byteOffset + start, end - start), this.length);
    this.length += end - start;
  }

  /** Appends a message that nothing else will read. A large one is not copied: this writer moves in around it. */
  take(source: Buffer, start: number, end: number): void {
    const around = end - start >= LARGE_BYTES ? takeRoomAround(source.subarray(start, end), this.length) : null;
    if (!around) {
      this.bytes(source, start, end);
      return;
    }
    this.moveTo(around);
    this.length += end - start;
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
    copyWords(source.words, start, end, this.words, this.length);
    this.length += end - start;
  }

  /** Appends a range of another writer, with some bytes replaced. */
  escaped(source: ByteWriter, start: number, end: number, escapes: Escapes): void {
    const { buffer, words: from } = source;
    const { words, lengths } = escapes;
    for (let index = start; index < end; index++) {
      this.reserve(end - index + SLACK);
      const to = this.words;
      const shift = this.length - index;
      index = escapes.copyPlain(from, index, end, to, this.length);
      if (index >= end) {
        this.length = end + shift;
        return;
      }
      const code = buffer[index]!;
      to.setInt32(index + shift, words[2 * code]!, true);
      to.setInt32(index + shift + 4, words[2 * code + 1]!, true);
      this.length = index + shift + lengths[code]!;
    }
  }

  text(value: string): void {
    // The two native calls cost as much as a loop over a short text.
    if (value.length <= SHORT_TEXT) {
      const target = this.reserve(value.length);
      let bits = 0;
      for (let index = 0, at = this.length; index < value.length; index++) {
        const code = value.charCodeAt(index);
        bits |= code;
        target[at++] = code;
      }
      if (bits < 0x80) {
        this.length += value.length;
        return;
      }
    }
    this.length += this.reserve(Buffer.byteLength(value)).write(value, this.length);
  }

  /** The decimal digits of a safe integer. */
  integer(value: number): void {
    if (value < 0) this.byte(0x2d);
    const size = Math.abs(value);
    if (size >= 1e9) {
      const billions = Math.floor(size / 1e9);
      this.integer(billions);
      this.digits(size - billions * 1e9, 9);
      return;
    }
    let width = 1;
    for (let limit = 10; size >= limit; limit *= 10) width++;
    this.digits(size, width);
  }

  /** A whole number from 0 to 2^31, with leading zeros. */
  digits(value: number, width: number): void {
    const target = this.reserve(width);
    const first = this.length;
    for (let at = first + width - 1, rest = value | 0; at >= first; at--) {
      const tens = (rest / 10) | 0;
      target[at] = 0x30 + rest - tens * 10;
      rest = tens;
    }
    this.length = first + width;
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

  /** Zeroed memory for offsets into this writer's bytes, which lasts as long as they do. */
  lease(bytes: number): ArrayBuffer {
    if (bytes < LEAST_POOLED_BYTES || bytes >= LARGE_BYTES) return new ArrayBuffer(bytes);
    const memory = lend(bytes);
    new Uint8Array(memory, 0, bytes).fill(0);
    this.keep(memory);
    return memory;
  }

  /** Keeps the bytes until one more `release`. */
  retain(): void {
    this.holders++;
  }

  /** Call after the last use of the bytes, of every view of them, and of every batch that has them. */
  release(): void {
    if (--this.holders !== 0) return;
    for (const memory of [this.buffer.buffer, ...(this.leases ?? [])]) giveBack(memory);
    this.leases = null;
    this.lent = null;
    // A later read fails, rather than seeing other rows.
    this.buffer = NO_BYTES;
    this.words = NO_WORDS;
    this.length = 0;
  }

  private keep(memory: ArrayBufferLike): void {
    this.leases ??= [];
    this.leases.push(memory);
  }

  private moveTo(buffer: Buffer): void {
    this.buffer.copy(buffer, 0, 0, this.length);
    // Not at once, since a loop may still be reading it.
    if (this.buffer.length >= LEAST_POOLED_BYTES && this.buffer.length < LARGE_BYTES) this.keep(this.buffer.buffer);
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

/** Lets go of each batch's bytes once the loop that takes them asks for the next. */
export async function* releasing<Rows extends { readonly data: ByteWriter }>(
  batches: AsyncIterable<Rows>,
): AsyncGenerator<Rows> {
  for await (const rows of batches) {
    yield rows;
    rows.data.release();
  }
}
