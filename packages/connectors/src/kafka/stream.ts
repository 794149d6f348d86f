import { blame, ChangeFeed, type ChangeRequest, RowtideError, type Table, tableId } from "@rowtide/core";
import { type Consumer, type Fetched, type Partition, Records, type Topic } from "@rowtide/kafka/client";
import { Valve } from "../valve.ts";
import type { Catalog } from "./catalog.ts";
import { TopicChanges } from "./changes.ts";
import { BadMessage, missingTopic, offsetsExpired, recreatedTopic } from "./errors.ts";
import { type PartitionPlace, placesOf, positionOf, requireSameTopic, type TopicPlace } from "./position.ts";
import { noteTruncate } from "./truncates.ts";

/** Shared among all partitions, each of which holds one answer at a time. */
const BUFFERED_BYTES = 16 * 1024 * 1024;
const [LEAST_FETCH_BYTES, MOST_FETCH_BYTES] = [32 * 1024, 1024 * 1024];
/** Each holds a whole batch, decompressed. So a backlog is read a few topics at a time. */
const PARTITIONS_AT_ONCE = 8;
/** How much is decoded between two boundaries. */
const RUN_BYTES = 1024 * 1024;
/** A broker holds a fetch for longer while nothing comes. With several, a message may wait that long for the others. */
const [FIRST_WAIT_MS, LONGEST_WAIT_MS] = [5, 200];
/** How often it looks for added partitions. */
const DESCRIBE_MS = 5000;
const STALLED_MS = 60_000;

interface PartitionRead extends Partition {
  readonly place: PartitionPlace;
  readonly until: number;
  /** At the next record, or null if more must be fetched. */
  records: Records | null;
  /** Whether the broker had no more when it was last asked. */
  isCaughtUp: boolean;
}

interface TopicRead {
  readonly name: string;
  readonly table: Table;
  readonly place: TopicPlace;
  readonly changes: TopicChanges;
  readonly partitions: PartitionRead[];
}

/**
 * One read of the streams' topics. A topic's partitions are merged by their messages' times, since a key moves to
 * another when partitions are added, and its older changes must still come first.
 */
export class TopicsRead {
  readonly feed: ChangeFeed;
  private readonly catalog: Catalog;
  private readonly consumer: Consumer;
  private readonly places: Map<string, TopicPlace>;
  private readonly until: Map<string, TopicPlace> | null;
  private readonly topics: Map<string, TopicRead>;
  private describedAt = 0;
  private isStopped = false;
  private readonly valve = new Valve();

  constructor(catalog: Catalog, request: ChangeRequest) {
    this.catalog = catalog;
    this.consumer = catalog.consumer;
    this.feed = new ChangeFeed(this.valve, request);
    this.places = placesOf(request.from);
    this.until = request.until && placesOf(request.until);
    const [keyed, appended] = [request.keyed ?? [], request.appended].map((names) => new Set(names.map(tableId)));
    this.topics = new Map(
      request.tables.map((table) => {
        const name = catalog.choice.topicOf(table);
        const place = this.places.get(name);
        if (!place) throw blame(recreatedTopic(name, "the stream has had another topic"), "source", [table]);
        const needs = { keyed: keyed!.has(tableId(table)), needsWholeRows: appended!.has(tableId(table)) };
        const changes = new TopicChanges(table, place, needs, this.feed, catalog.placeholder);
        return [name, { name, table, place, changes, partitions: [] }];
      }),
    );
  }

  async run(): Promise<void> {
    let movedAt = Date.now();
    for (let waitMs = 0; !this.isStopped; ) {
      if (Date.now() - this.describedAt >= DESCRIBE_MS) await this.describe();
      const open = this.nextPartitions();
      if (this.until && open.length === 0) return this.feed.end(positionOf(this.places));
      let hasMoved = await this.fetch(open, waitMs);
      for (const topic of this.topics.values()) {
        while (!this.isStopped && (await this.blaming(topic, () => this.decodeRun(topic)))) {
          hasMoved = true;
          this.markBoundary();
          await this.valve.reopened;
        }
      }
      if (hasMoved) movedAt = Date.now();
      else if (this.until && Date.now() - movedAt > STALLED_MS) throw stalled(open[0]!);
      waitMs = hasMoved ? 0 : Math.min(Math.max(waitMs * 2, FIRST_WAIT_MS), LONGEST_WAIT_MS);
    }
  }

  stop(): void {
    this.isStopped = true;
    this.valve.resume();
  }

  private nextPartitions(): PartitionRead[] {
    const open: PartitionRead[] = [];
    for (const { partitions } of this.topics.values()) {
      if (this.until && open.length >= PARTITIONS_AT_ONCE) break;
      open.push(...partitions.filter(isOpen));
    }
    return open;
  }

  private async describe(): Promise<void> {
    const found = new Map((await this.catalog.topics([...this.topics.keys()])).map((topic) => [topic.name, topic]));
    this.describedAt = Date.now();
    for (const topic of this.topics.values())
      await this.blaming(topic, async () => this.follow(topic, found.get(topic.name)));
  }

  private follow({ name, place, partitions }: TopicRead, topic: Topic | undefined): void {
    if (!topic) throw missingTopic(name);
    requireSameTopic(place, topic);
    place.id ??= topic.id;
    for (let partition = partitions.length; partition < topic.leaders.length; partition++) {
      place.partitions[partition] ??= { next: 0 };
      const own = place.partitions[partition]!;
      const end = this.until?.get(name)?.partitions[partition]?.next;
      const until = this.until ? (end ?? 0) : Number.POSITIVE_INFINITY;
      const read = { topic: name, partition, place: own, until, records: null, isCaughtUp: false };
      if (end !== undefined && end < own.next) throw endsEarlier(read);
      partitions.push(read);
    }
  }

  /** Fills the partitions that have no record ready. Returns whether any has come further. */
  private async fetch(open: readonly PartitionRead[], waitMs: number): Promise<boolean> {
    // Only the first in a request is sure to get a large batch, so those that are waited for go first.
    const hungry = open.filter(({ records }) => !records).sort((a, b) => Number(a.isCaughtUp) - Number(b.isCaughtUp));
    const share = Math.floor(BUFFERED_BYTES / open.length);
    const partitionBytes = Math.min(Math.max(share, LEAST_FETCH_BYTES), MOST_FETCH_BYTES);
    const answers = await this.consumer.fetch(
      hungry.map(({ topic, partition, place }) => ({ topic, partition, offset: place.next })),
      { waitMs, partitionBytes, totalBytes: BUFFERED_BYTES },
    );
    let hasMoved = false;
    for (const answer of answers) {
      const topic = this.topics.get(answer.topic)!;
      hasMoved = (await this.blaming(topic, () => this.load(topic, answer))) || hasMoved;
    }
    if (hasMoved) this.markBoundary();
    return hasMoved;
  }

  private async load(topic: TopicRead, answer: Fetched): Promise<boolean> {
    const read = topic.partitions[answer.partition]!;
    const { next } = read.place;
    // The consumer looks again when a leader changes, as it does for a topic that is created again.
    this.follow(topic, this.consumer.topic(topic.name));
    if (answer.errorCode !== 0) throw await this.outOfRange(read);
    read.records = new Records(answer, next);
    advance(read);
    return read.place.next > next;
  }

  private async outOfRange(read: PartitionRead): Promise<RowtideError> {
    const start = (await this.catalog.edges(read.topic, "start"))[read.partition]!;
    return read.place.next < start ? offsetsExpired(read, read.place.next, start) : endsEarlier(read);
  }

  /** Decodes records in the order of their times, while it is known which is next. Returns whether there were any. */
  private async decodeRun(topic: TopicRead): Promise<boolean> {
    let bytes = 0;
    for (let read = earliest(topic); read && bytes < RUN_BYTES; read = earliest(topic)) {
      const records = read.records!;
      bytes += 1 + records.valueEnd - records.keyEnd;
      try {
        const truncate = this.catalog.skips(read, records.offset)
          ? undefined
          : topic.changes.take(records, read.partition);
        if (truncate) {
          const starts = await this.catalog.edges(topic.name, "start");
          topic.changes.truncate(records, read.partition);
          for (const index of noteTruncate(topic.place, truncate, starts))
            Object.assign(topic.partitions[index]!, { records: null, isCaughtUp: false });
        }
      } catch (error) {
        throw error instanceof BadMessage ? error.at(read, records.offset) : error;
      }
      advance(read);
    }
    return bytes > 0;
  }

  private markBoundary(): void {
    this.feed.boundary(() => positionOf(this.places));
  }

  private blaming<Result>({ table }: TopicRead, work: () => Promise<Result>): Promise<Result> {
    return work().catch((error: unknown) => {
      throw blame(error, "source", [table]);
    });
  }
}

function isOpen({ place, until }: PartitionRead): boolean {
  return place.next < until;
}

/** Moves a partition on to its next record. */
function advance(read: PartitionRead): void {
  const records = read.records!;
  const hasNext = records.next();
  if (records.hasGaps) read.place.gapsBefore = records.end;
  read.place.next = Math.min(hasNext ? records.offset : records.resumeAt, read.until);
  read.isCaughtUp = !hasNext && read.place.next >= records.end;
  if (!hasNext || !isOpen(read)) read.records = null;
}

/** The partition whose record is next. Null if there is none, or one that may have an earlier must be fetched first. */
function earliest({ partitions }: TopicRead): PartitionRead | null {
  let first: PartitionRead | null = null;
  for (const read of partitions) {
    if (read.records) first = first && first.records!.time <= read.records.time ? first : read;
    else if (!read.isCaughtUp && isOpen(read)) return null;
  }
  return first;
}

function endsEarlier({ topic, partition, place }: PartitionRead): RowtideError {
  return recreatedTopic(topic, `its partition ${partition} ends before the offset ${place.next}`);
}

function stalled({ topic, partition, place }: PartitionRead): RowtideError {
  const message = `Kafka does not give the offset ${place.next} in partition ${partition} of the topic ${topic}.`;
  return new RowtideError("KAFKA_UNAVAILABLE", message, { hint: "See the broker's log.", retryable: true });
}
