import type { ResponseReader } from "./connection.ts";

const MORE_RESULTS = 0x08;
/** A number's first byte is the number itself, or says how many more bytes hold it. */
const LENGTHS: Readonly<Record<number, number>> = { 252: 2, 253: 3, 254: 8 };

/** Reads the OK packet of each statement in a script. Its one piece is the number of rows that the last one found. */
export class Acknowledgements implements ResponseReader<number> {
  readonly state = "filling";
  private rows = 0;

  accept(buffer: Buffer, start: number): boolean {
    const after = (at: number): number => at + 1 + (LENGTHS[buffer[at]!] ?? 0);
    const length = LENGTHS[buffer[start + 1]!];
    this.rows = length ? buffer.readUIntLE(start + 2, Math.min(length, 6)) : buffer[start + 1]!;
    // The last inserted id lies between the rows and the status.
    return (buffer[after(after(start + 1))]! & MORE_RESULTS) === 0;
  }

  take(): number {
    return this.rows;
  }
}
