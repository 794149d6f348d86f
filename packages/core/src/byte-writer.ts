/** Below this length a loop beats the call into Buffer.copy. */
const SHORT_COPY = 32;

/** A buffer that grows. Hot loops call `reserve`, write to the buffer it returns, and then set `length`. */
export class ByteWriter {
  buffer: Buffer;
  length = 0;

  constructor(capacity = 1024) {
    this.buffer = Buffer.allocUnsafe(capacity);
  }

  reserve(extra: number): Buffer {
    const needed = this.length + extra;
    if (needed > this.buffer.length) {
      const grown = Buffer.allocUnsafe(Math.max(needed, this.buffer.length * 2));
      this.buffer.copy(grown, 0, 0, this.length);
      this.buffer = grown;
    }
    return this.buffer;
  }

  byte(value: number): void {
    this.reserve(1)[this.length++] = value;
  }

  bytes(source: Buffer, start = 0, end = source.length): void {
    const target = this.reserve(end - start);
    if (end - start > SHORT_COPY) {
      this.length += source.copy(target, this.length, start, end);
      return;
    }
    let at = this.length;
    for (let index = start; index < end; index++) target[at++] = source[index]!;
    this.length = at;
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
}
