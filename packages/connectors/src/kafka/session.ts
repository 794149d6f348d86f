import {
  awaitsChanges,
  blame,
  type ChangeRequest,
  type Column,
  type LogContinuity,
  type Position,
  type RunContext,
  type Snapshot,
  type SourceEvent,
  type SourceSession,
  type Table,
  type TableName,
} from "@rowtide/core";
import { Cluster } from "@rowtide/kafka/client";
import { Catalog } from "./catalog.ts";
import { incompleteTopic } from "./errors.ts";
import { placeAt, placesOf, positionOf, requireSameTopic } from "./position.ts";
import type { KafkaSettings } from "./settings.ts";
import { TopicsRead } from "./stream.ts";

/** Kafka tells how many messages are left, and not how large they are. */
const USUAL_MESSAGE_BYTES = 1000;

export class KafkaSession implements SourceSession {
  readonly logColumns: readonly Column[] = [
    { name: "_ab_cdc_partition", type: { kind: "integer", bits: 32 }, sourceType: "int32" },
    { name: "_ab_cdc_offset", type: { kind: "integer", bits: 64 }, sourceType: "int64" },
  ];
  readonly copiesAgainOnLostLog = false;
  private readonly closing = new AbortController();
  private readonly signal: AbortSignal;
  private readonly catalog: Catalog;
  private readonly followed = new Set<string>();

  constructor(settings: KafkaSettings, { signal }: RunContext) {
    this.signal = AbortSignal.any([signal, this.closing.signal]);
    this.catalog = new Catalog(settings, new Cluster(settings, this.signal));
  }

  async describe(names: readonly TableName[]): Promise<Table[]> {
    const tables = await this.catalog.tables(names.map((name) => this.catalog.choice.topicOf(name)));
    return tables.filter((table) => !awaitsChanges(table));
  }

  /** Each topic has offsets of its own, so one that has lost some is reported when it is read. */
  async follow(tables: readonly Table[]): Promise<LogContinuity> {
    for (const table of tables) this.followed.add(this.catalog.choice.topicOf(table));
    return { state: "intact" };
  }

  doubtBetween(): null {
    return null;
  }

  async currentPosition(): Promise<Position> {
    const topics = await this.catalog.topics([...this.followed]);
    const ends = await this.catalog.consumer.offsets(topics, "end");
    return positionOf(new Map(topics.map((topic) => [topic.name, placeAt(topic, ends.get(topic.name)!)])));
  }

  async bytesAfter(position: Position): Promise<number> {
    const places = placesOf(position);
    const left = [...placesOf(await this.currentPosition())].flatMap(([topic, { partitions }]) =>
      partitions.map(({ next }, index) => Math.max(next - (places.get(topic)?.partitions[index]?.next ?? 0), 0)),
    );
    return left.reduce((sum, count) => sum + count, 0) * USUAL_MESSAGE_BYTES;
  }

  async rewind(position: Position | null, table: Table, to: "earliest" | "whole" | "present"): Promise<Position> {
    const { catalog } = this;
    const topic = await catalog.topic(catalog.choice.topicOf(table));
    const { name } = topic;
    const offsets = (await catalog.consumer.offsets([topic], to === "present" ? "end" : "start")).get(name)!;
    const places = placesOf(position);
    if (to === "whole" && places.has(name)) requireSameTopic(places.get(name)!, topic);
    if (to === "whole" && offsets.some((offset) => offset > 0)) throw blame(incompleteTopic(name), "source", [table]);
    this.followed.add(name);
    return positionOf(places.set(name, placeAt(topic, offsets)));
  }

  snapshot(): Promise<Snapshot> {
    throw new TypeError("A source that replays its log is never asked for a snapshot.");
  }

  async *changes(request: ChangeRequest): AsyncIterable<SourceEvent> {
    const signal = AbortSignal.any([this.signal, ...(request.signal ? [request.signal] : [])]);
    const read = new TopicsRead(this.catalog, { ...request, signal });
    read.run().catch((error: unknown) => read.feed.fail(error));
    try {
      yield* read.feed;
    } finally {
      read.stop();
    }
  }

  /** The checkpoint is the only record of the offsets. */
  async acknowledge(): Promise<void> {}

  async close(): Promise<void> {
    this.closing.abort();
  }
}
