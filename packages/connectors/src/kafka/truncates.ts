/**
 * A truncate has no key, so it lands in one partition. Partitions are merged by their messages' times, which can tie
 * or arrive late. So the events' own order decides what a truncate has removed.
 */

import type { Envelope } from "./envelope.ts";
import { BadMessage } from "./errors.ts";
import type { TopicPlace, Truncate } from "./position.ts";

/** Whether the envelope's event, from another partition, came before the truncate. */
export function precedes(envelope: Envelope, truncate: Truncate): boolean {
  if (envelope.sentAt !== truncate.sentAt) return envelope.sentAt < truncate.sentAt;
  for (const [index, own] of envelope.logPlace.entries()) {
    const difference = BigInt(own) - BigInt(truncate.logPlace[index]!);
    if (difference !== 0n) return difference < 0n;
  }
  throw new BadMessage("nothing tells whether it came before or after a truncate", "KAFKA_TRUNCATE_UNORDERED");
}

/** Notes a truncate, and moves back the partitions from which later events may have been read. Returns those. */
export function noteTruncate(place: TopicPlace, truncate: Truncate, starts: readonly number[]): number[] {
  place.truncate = truncate;
  return place.partitions.flatMap((partition, index) => {
    if (index === truncate.partition || (partition.sentAt ?? 0) < truncate.sentAt) return [];
    const { truncatedUpTo = 0 } = partition;
    Object.assign(partition, {
      next: Math.max(truncatedUpTo, starts[index] ?? 0),
      sentAt: undefined,
      deleted: undefined,
    });
    return index;
  });
}
