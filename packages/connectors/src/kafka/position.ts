import { formatTooNew, type Position } from "@rowtide/core";
import type { Topic } from "@rowtide/kafka/client";
import { recreatedTopic } from "./errors.ts";

const VERSION = 1;

export type PartitionPlace = {
  /** The offset to read next. */
  next: number;
  /** A hash of the key of the delete that was read last, whose tombstone may follow. */
  deleted?: number;
  /** When Debezium made the last event that was read. */
  sentAt?: number;
  /** No message before this offset is later than the topic's last truncate. */
  truncatedUpTo?: number;
  /** Compaction has removed messages unread, and a message before this offset may follow one of them. */
  gapsBefore?: number;
};

export type Truncate = { readonly partition: number; readonly sentAt: number; readonly logPlace: readonly string[] };

export type TopicPlace = {
  readonly cluster: string | null;
  id: string | null;
  readonly partitions: PartitionPlace[];
  /** The last truncate of a topic with several partitions. */
  truncate?: Truncate;
};

export type Places = ReadonlyMap<string, TopicPlace>;

export function placeAt({ cluster, id }: Topic, offsets: readonly number[]): TopicPlace {
  return { cluster, id, partitions: offsets.map((next) => ({ next })) };
}

/** The position is a copy, so that the places can move on. */
export function positionOf(places: Places): Position {
  return { version: VERSION, topics: JSON.parse(JSON.stringify([...places])) };
}

export function placesOf(position: Position | null): Map<string, TopicPlace> {
  if (position && position.version !== VERSION) throw formatTooNew("this connection's offsets");
  return new Map(structuredClone(position?.topics ?? []) as [string, TopicPlace][]);
}

export function requireSameTopic(place: TopicPlace, { name, cluster, id, leaders }: Topic): void {
  if (place.cluster && cluster && place.cluster !== cluster) throw recreatedTopic(name, "it is in another cluster");
  if (place.id && id && place.id !== id) throw recreatedTopic(name, "it was deleted and created again");
  if (leaders.length < place.partitions.length) throw recreatedTopic(name, "it has fewer partitions");
}
