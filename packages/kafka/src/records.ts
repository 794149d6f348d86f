import { compressionsAlgorithmsByBitmask, crc32c } from "@platformatic/kafka";
import { RowtideError } from "@rowtide/core";
import { decompress as inflateZstd } from "fzstd";
import type { Fetched } from "./fetched.ts";
import { At } from "./record-batch.ts";

const [CODEC, LOG_APPEND_TIME, TRANSACTIONAL, CONTROL] = [0x07, 0x08, 0x10, 0x20];
const ZSTD = 4;
const ABORT_MARKER = 0;

/** Steps through the committed records of one answer. Its fields describe the present record. */
export class Records {
  offset = -1;
  /** In milliseconds since 1970. */
  time = 0;
  bytes: Buffer;
  /** A start is -1 for null. */
  keyStart = -1;
  keyEnd = -1;
  valueStart = -1;
  valueEnd = -1;
  /** The offset after the batches that have been entered. */
  resumeAt: number;
  /** Where the partition's finished transactions ended. */
  readonly end: number;
  /** Whether compaction has removed any record from them. */
  hasGaps = false;
  private readonly fetched: Fetched;
  private readonly from: number;
  private readonly toAbort: Fetched["aborted"][number][];
  private readonly aborting = new Set<bigint>();
  private batchAt = 0;
  private at = 0;
  private left = 0;
  private baseOffset = 0;
  private baseTime = 0;
  private hasOwnTimes = true;

  /** A batch comes whole, so it may begin before `from`. */
  constructor(fetched: Fetched, from: number) {
    this.fetched = fetched;
    this.bytes = fetched.batches;
    this.end = fetched.end;
    this.from = from;
    this.resumeAt = from;
    this.toAbort = fetched.aborted.toSorted((a, b) => b.firstOffset - a.firstOffset);
  }

  /** Returns false when there are no more. */
  next(): boolean {
    do {
      while (this.left === 0) if (!this.enterBatch()) return false;
      this.readRecord();
    } while (this.offset < this.from);
    return true;
  }

  private readRecord(): void {
    const length = this.varint();
    const end = this.at + length;
    this.at++;
    const delay = this.varint();
    this.time = this.baseTime + (this.hasOwnTimes ? delay : 0);
    this.offset = this.baseOffset + this.varint();
    this.keyStart = this.skipBytes();
    this.keyEnd = this.at;
    this.valueStart = this.skipBytes();
    this.valueEnd = this.at;
    if (!(this.at < end && end <= this.bytes.length)) throw this.damaged("a record overruns it");
    this.at = end;
    this.left--;
  }

  private enterBatch(): boolean {
    const rest = this.fetched.batches.subarray(this.batchAt);
    const size = rest.length > At.Magic ? At.LeaderEpoch + rest.readInt32BE(At.Length) : Number.POSITIVE_INFINITY;
    if (size > rest.length) return false;
    const batch = rest.subarray(0, size);
    this.baseOffset = Number(rest.readBigInt64BE(0));
    if (rest[At.Magic] !== 2) throw this.damaged("it has the format of Kafka before 0.11");
    if (size < At.Records || crc32c(batch.subarray(At.Attributes)) !== batch.readUInt32BE(At.Crc))
      throw this.damaged("its checksum is wrong");
    const attributes = batch.readInt16BE(At.Attributes);
    const [count, span] = [batch.readInt32BE(At.Count), batch.readInt32BE(At.LastOffset) + 1];
    this.hasGaps ||= this.baseOffset > this.resumeAt || count < span;
    this.batchAt += size;
    this.resumeAt = Math.max(this.resumeAt, this.baseOffset + span);

    while (this.toAbort.length > 0 && this.toAbort.at(-1)!.firstOffset < this.baseOffset + span)
      this.aborting.add(this.toAbort.pop()!.producer);
    const producer = batch.readBigInt64BE(At.Producer);
    const isAborted = (attributes & (TRANSACTIONAL | CONTROL)) === TRANSACTIONAL && this.aborting.has(producer);
    if (isAborted || count <= 0) return true;
    this.bytes = this.inflate(batch.subarray(At.Records), attributes & CODEC);
    this.at = 0;
    this.left = count;
    this.hasOwnTimes = (attributes & LOG_APPEND_TIME) === 0;
    this.baseTime = Number(batch.readBigInt64BE(this.hasOwnTimes ? At.FirstTime : At.LastTime));
    if (attributes & CONTROL) {
      this.readRecord();
      this.left = 0;
      // Its key is a version and a type.
      if (this.bytes.readInt16BE(this.keyStart + 2) === ABORT_MARKER) this.aborting.delete(producer);
    }
    return true;
  }

  private inflate(records: Buffer, codec: number): Buffer {
    try {
      // The client has zstd only where Node does.
      const bytes =
        codec === ZSTD ? inflateZstd(records) : compressionsAlgorithmsByBitmask[codec]!.decompressSync(records);
      return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
    } catch (cause) {
      throw this.damaged("it does not decompress", cause);
    }
  }

  private skipBytes(): number {
    const length = this.varint();
    if (length < 0) return -1;
    this.at += length;
    return this.at - length;
  }

  private varint(): number {
    let zigzag = 0;
    for (let weight = 1, byte = 0x80; byte >= 0x80; weight *= 0x80) {
      byte = this.bytes[this.at++]!;
      zigzag += (byte & 0x7f) * weight;
    }
    return zigzag % 2 === 0 ? zigzag / 2 : -(zigzag + 1) / 2;
  }

  private damaged(why: string, cause?: unknown): RowtideError {
    const { topic, partition } = this.fetched;
    return new RowtideError(
      "KAFKA_BATCH_UNREADABLE",
      `The batch at offset ${this.baseOffset} in partition ${partition} of ${topic} cannot be read: ${why}.`,
      { hint: "See whether kafka-console-consumer.sh can read it, and check the broker's log.", cause },
    );
  }
}
