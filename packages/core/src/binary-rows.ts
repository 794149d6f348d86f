import type { Commit } from "./batch.ts";
import type { ByteWriter } from "./byte-writer.ts";

const COUNT_BYTES = 2;
const LENGTH_BYTES = 4;

/** Whole tuples of PostgreSQL's binary COPY format, which one server can hand to another untouched. */
export class BinaryRows {
  readonly commit: Commit;
  readonly data: ByteWriter;
  /** Where each tuple starts, and then where the last one ends. */
  readonly bounds: readonly number[];

  constructor(data: ByteWriter, bounds: readonly number[], commit: Commit) {
    this.data = data;
    this.bounds = bounds;
    this.commit = commit;
  }

  get rowCount(): number {
    return this.bounds.length - 1;
  }

  get bytes(): Buffer {
    return this.data.buffer.subarray(this.bounds[0], this.bounds.at(-1));
  }

  slice(first: number, end: number): BinaryRows {
    return new BinaryRows(this.data, this.bounds.slice(first, end + 1), this.commit);
  }

  /** The canonical text of a cell that holds a signed integer. */
  text(row: number, column: number): string | null {
    const { buffer } = this.data;
    let at = this.bounds[row]! + COUNT_BYTES;
    for (let passed = 0; passed < column; passed++) at += LENGTH_BYTES + Math.max(buffer.readInt32BE(at), 0);
    const size = buffer.readInt32BE(at);
    if (size < 0) return null;
    return String(size === 8 ? buffer.readBigInt64BE(at + LENGTH_BYTES) : buffer.readIntBE(at + LENGTH_BYTES, size));
  }
}
