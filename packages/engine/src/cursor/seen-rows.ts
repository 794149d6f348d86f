import { hash } from "node:crypto";
import { type Batch, ByteWriter } from "@rowtide/core";

/** Rows that were delivered, as sorted 64-bit hashes in base64. */
export interface SeenRows {
  /** The columns that `contents` stands for. */
  readonly columns: readonly { readonly name: string; readonly sourceType: string }[];
  readonly contents: string;
  /** The hashes of just their key and cursor, which still serve once a column is dropped or retyped. */
  readonly versions: string | null;
  /** The hashes are keyed, since they stand for values that mappers may hide. */
  readonly keyed?: true;
}

const HASH_BYTES = 8;

/** Hashes chosen cells of rows. */
class RowHasher {
  private readonly columns: readonly number[];
  private readonly scratch = new ByteWriter();
  private readonly keyLength: number;

  constructor(columns: readonly number[], key = "") {
    this.columns = columns;
    this.scratch.text(key);
    this.keyLength = this.scratch.length;
  }

  digest(batch: Batch, row: number): Buffer {
    const { scratch } = this;
    scratch.length = this.keyLength;
    for (const column of this.columns) {
      const [start, end] = [batch.start(row, column), batch.end(row, column)];
      scratch.integer(start < 0 ? start : end - start);
      scratch.byte(0);
      if (start >= 0) scratch.range(batch.data, start, end);
    }
    return hash("sha256", scratch.view(), "buffer");
  }
}

function hashesIn(bytes: Buffer): BigUint64Array {
  return new BigUint64Array(Uint8Array.from(bytes).buffer);
}

export class RowRecorder {
  private readonly hasher: RowHasher;
  private readonly hashes = new ByteWriter();

  constructor(columns: readonly number[], key: string | undefined) {
    this.hasher = new RowHasher(columns, key);
  }

  add(batch: Batch): void {
    for (let row = 0; row < batch.rowCount; row++) this.hashes.bytes(this.hasher.digest(batch, row), 0, HASH_BYTES);
  }

  finish(): string {
    return Buffer.from(hashesIn(this.hashes.view()).sort().buffer).toString("base64");
  }
}

/** Recognises each recorded row once, so that a further equal row counts as new. */
export class RowRecogniser {
  private readonly hasher: RowHasher;
  private readonly hashes: BigUint64Array;
  /** At the first of equal hashes: how many of them have been met. */
  private readonly met: Uint32Array;

  constructor(columns: readonly number[], recorded: string, key: string | undefined) {
    this.hasher = new RowHasher(columns, key);
    this.hashes = hashesIn(Buffer.from(recorded, "base64"));
    this.met = new Uint32Array(this.hashes.length + 1);
  }

  isNew(batch: Batch, row: number): boolean {
    const { hashes, met } = this;
    const wanted = this.hasher.digest(batch, row).readBigUInt64LE();
    let low = 0;
    for (let high = hashes.length; low < high; ) {
      const middle = (low + high) >>> 1;
      if (hashes[middle]! < wanted) low = middle + 1;
      else high = middle;
    }
    if (hashes[low + met[low]!] !== wanted) return true;
    met[low]!++;
    return false;
  }
}
