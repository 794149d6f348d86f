import { compressionsAlgorithms, crc32c } from "@platformatic/kafka";
import type { ByteWriter } from "@rowtide/core";

/** Where the fields lie in the header of a record batch, version 2. */
export const At = {
  Length: 8,
  LeaderEpoch: 12,
  Magic: 16,
  Crc: 17,
  Attributes: 21,
  LastOffset: 23,
  FirstTime: 27,
  LastTime: 35,
  Producer: 43,
  Count: 57,
  Records: 61,
} as const;

/** A length or an offset, as a zigzag varint. It is at least -1. */
export function writeVarint(out: ByteWriter, value: number): void {
  let rest = value < 0 ? 1 : value * 2;
  for (; rest > 0x7f; rest >>>= 7) out.byte((rest & 0x7f) | 0x80);
  out.byte(rest);
}

/** Compresses the records that were written from `At.Records` on, and fills in the header before them. */
export function sealBatch(
  out: ByteWriter,
  count: number,
  time: number,
  compression: "none" | "lz4" | "snappy" | "gzip",
): void {
  const { bitmask, compressSync } = compressionsAlgorithms[compression];
  if (bitmask !== 0) {
    const compressed = compressSync(out.view().subarray(At.Records));
    out.length = At.Records;
    out.bytes(compressed);
  }

  const batch = out.view();
  batch.fill(0, 0, At.Length);
  batch.writeInt32BE(batch.length - At.LeaderEpoch, At.Length);
  batch.writeInt32BE(-1, At.LeaderEpoch);
  batch[At.Magic] = 2;
  batch.writeInt16BE(bitmask, At.Attributes);
  batch.writeInt32BE(count - 1, At.LastOffset);
  for (const at of [At.FirstTime, At.LastTime]) batch.writeBigInt64BE(BigInt(time), at);
  // No producer id, epoch or sequence: each is -1.
  batch.fill(0xff, At.Producer, At.Count);
  batch.writeInt32BE(count, At.Count);
  batch.writeUInt32BE(crc32c(batch.subarray(At.Attributes)), At.Crc);
}
