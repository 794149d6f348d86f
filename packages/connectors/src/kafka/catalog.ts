import type { CaptureObstacle, Table, TableName } from "@rowtide/core";
import { Cluster, Consumer, type Partition, Records, type Topic } from "@rowtide/kafka/client";
import { Envelope } from "./envelope.ts";
import { BadMessage, missingTopic } from "./errors.ts";
import { Layout } from "./layout.ts";
import { Placeholder } from "./placeholder.ts";
import { itemsOf, type KafkaSettings } from "./settings.ts";
import { TopicChoice } from "./topics.ts";

/** A topic's first layout is that of so many offsets at each end of so many partitions. */
const [SAMPLED_OFFSETS, SAMPLED_PARTITIONS] = [200, 4];
/** If those hold no change, as in a long run of tombstones, so many more are searched. */
const SEARCHED_OFFSETS = 100_000;
const SAMPLE_FETCH = { waitMs: 0, partitionBytes: 256 * 1024, totalBytes: 256 * 1024 };

interface Span extends Partition {
  readonly from: number;
  readonly to: number;
}

/** The topics that the settings choose, and the tables that their messages show. */
export class Catalog {
  readonly consumer: Consumer;
  readonly choice: TopicChoice;
  readonly placeholder: Placeholder;
  private readonly skipped: ReadonlySet<string>;

  constructor(settings: KafkaSettings, cluster: Cluster) {
    this.consumer = new Consumer(cluster);
    this.choice = new TopicChoice(settings);
    this.placeholder = new Placeholder(settings.unavailable_value_placeholder);
    this.skipped = new Set(itemsOf(settings.skip_messages));
  }

  async list(): Promise<string[]> {
    return (await this.consumer.list()).filter((topic) => this.choice.has(topic));
  }

  topics(names: readonly string[]): Promise<Topic[]> {
    return this.consumer.describe(names.filter((name) => this.choice.has(name)));
  }

  async topic(name: string): Promise<Topic> {
    const [topic] = await this.topics([name]);
    if (!topic) throw missingTopic(name);
    return topic;
  }

  /** Where each partition starts or ends. */
  async edges(name: string, edge: "start" | "end"): Promise<number[]> {
    return (await this.consumer.offsets([await this.topic(name)], edge)).get(name)!;
  }

  skips({ topic, partition }: Partition, offset: number): boolean {
    return this.skipped.size > 0 && this.skipped.has(`${topic}:${partition}:${offset}`);
  }

  /** Debezium's own topics are left out. One that cannot be read has an obstacle, and one with no change yet no columns. */
  async tables(names: readonly string[]): Promise<Table[]> {
    const topics = await this.topics(names);
    const starts = await this.consumer.offsets(topics, "start");
    const ends = await this.consumer.offsets(topics, "end");
    const tables: Table[] = [];
    for (const { name: topic } of topics) {
      const whole = starts
        .get(topic)!
        .map((from, partition) => ({ topic, partition, from, to: ends.get(topic)![partition]! }));
      const table = await this.sample(topic, whole.filter(({ from, to }) => from < to).slice(0, SAMPLED_PARTITIONS));
      if (table) tables.push(table);
    }
    return tables;
  }

  private async sample(topic: string, whole: readonly Span[]): Promise<Table | undefined> {
    const envelope = new Envelope();
    const layout = new Layout(envelope, this.placeholder, this.choice.streamOf(topic));
    const isKnown = (): boolean => layout.table.fingerprint !== null;
    let obstacle: CaptureObstacle | undefined;
    let isBookkeeping = false;
    const take = (records: Records, span: Span): void => {
      try {
        const kind = envelope.read(records);
        if (kind !== "t" && kind !== "tombstone")
          layout.fit(kind, true, kind === "d" && envelope.key.payload.size === 0);
      } catch (error) {
        if (!(error instanceof BadMessage)) throw error;
        // Among changes, it is for the sync to report when it gets there.
        const { code, message, hint } = error.at(span, records.offset);
        obstacle ??= { code, message, hint };
        isBookkeeping ||= envelope.isBookkeeping;
      }
    };
    // The ends come first, and so settle the key.
    const tails = whole.map((span) => ({ ...span, from: Math.max(span.from, span.to - SAMPLED_OFFSETS) }));
    for (const tail of tails) await this.scan(tail, take);
    for (const [index, span] of whole.entries()) {
      const reach = isKnown() || obstacle ? SAMPLED_OFFSETS : SEARCHED_OFFSETS;
      await this.scan({ ...span, to: Math.min(span.from + reach, tails[index]!.from) }, take);
    }
    if (isKnown()) return layout.table;
    if (!obstacle) return this.choice.expectsChanges(topic) ? layout.table : undefined;
    return isBookkeeping ? undefined : { ...layout.table, captureObstacle: obstacle };
  }

  private async scan(span: Span, take: (records: Records, span: Span) => void): Promise<void> {
    for (let offset = span.from; offset < span.to; ) {
      const [answer] = await this.consumer.fetch([{ ...span, offset }], SAMPLE_FETCH);
      const records = new Records(answer!, offset);
      while (records.next() && records.offset < span.to) if (!this.skips(span, records.offset)) take(records, span);
      // It has expired meanwhile.
      if (records.resumeAt === offset) return;
      offset = records.resumeAt;
    }
  }
}

async function withCatalog<Result>(
  settings: KafkaSettings,
  use: (catalog: Catalog) => Promise<Result>,
): Promise<Result> {
  const done = new AbortController();
  try {
    return await use(new Catalog(settings, new Cluster(settings, done.signal)));
  } finally {
    done.abort();
  }
}

export function discover(settings: KafkaSettings): Promise<Table[]> {
  return withCatalog(settings, async (catalog) => catalog.tables(await catalog.list()));
}

export function listTables(settings: KafkaSettings): Promise<TableName[]> {
  return withCatalog(settings, async (catalog) =>
    (await catalog.list())
      .filter((topic) => !catalog.choice.isBookkeeping(topic))
      .map((topic) => catalog.choice.streamOf(topic)),
  );
}
