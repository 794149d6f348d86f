import type { Reader } from "@platformatic/kafka";
import type { Partition } from "./broker.ts";

/** A broker's answer for one partition. */
export interface Fetched extends Partition {
  readonly errorCode: number;
  /** Where its finished transactions end. */
  readonly end: number;
  readonly aborted: readonly { readonly producer: bigint; readonly firstOffset: number }[];
  /** Record batches, of which the last may be cut short. */
  readonly batches: Buffer;
}

/** Reads a Fetch response of version 4 to 10. The client's own parser makes objects of every record. */
export function readFetched(reader: Reader, version: number): Fetched[] {
  const list = <Item>(read: () => Item): Item[] => reader.readNullableArray(read, false, false) ?? [];
  // The throttle time, and then an error code and an id that concern only fetch sessions.
  reader.skip(version >= 7 ? 10 : 4);
  return list(() => {
    const topic = reader.readString(false);
    return list((): Fetched => {
      const [partition, errorCode] = [reader.readInt32(), reader.readInt16()];
      const [highWatermark, lastStable] = [reader.readInt64(), reader.readInt64()];
      // Where the log starts.
      if (version >= 5) reader.skip(8);
      const aborted = list(() => ({ producer: reader.readInt64(), firstOffset: Number(reader.readInt64()) }));
      const end = Number(lastStable < 0n ? highWatermark : lastStable);
      return { topic, partition, errorCode, end, aborted, batches: reader.readBytes(false) };
    });
  }).flat();
}
