import { RowtideError, toRowtideError } from "@rowtide/core";
import { Cluster, faultName } from "@rowtide/kafka/client";
import { type Messages, Part } from "../events/messages.ts";
import { Retries } from "../events/retries.ts";
import type { MessageSink, SinkContext } from "../events/sink.ts";
import { checkTopic, writeFault } from "./errors.ts";
import { Leaders } from "./leaders.ts";
import { partitionOf } from "./partition.ts";
import { recordBatch, recordBytes } from "./record-batch.ts";
import type { KafkaSettings } from "./settings.ts";

/** Within what a broker takes at its defaults. */
const BATCH_BYTES = 1_000_000;
const TOO_LARGE = ["MESSAGE_TOO_LARGE", "RECORD_LIST_TOO_LARGE"];
const OUTBOX_HINT =
  "An outbox row's value makes that name. Give the stream a row filter that leaves the row out, or the outbox a fixed topic.";

/** The messages that one partition has yet to get, in order. */
interface Queue {
  readonly topic: string;
  readonly partition: number;
  indexes: number[];
}

/** A partition has one batch under way at a time, and gets the next only when that is stored. So retries keep order. */
export class KafkaSink implements MessageSink {
  private readonly settings: KafkaSettings;
  private readonly context: SinkContext;
  private readonly cluster: Cluster;
  private readonly leaders: Leaders;
  /** For the topics that have refused a batch as too large. */
  private readonly batchBytes = new Map<string, number>();

  constructor(settings: KafkaSettings, context: SinkContext) {
    this.settings = settings;
    this.context = context;
    this.cluster = new Cluster(settings, context.signal);
    this.leaders = new Leaders(this.cluster, settings.create_topics);
  }

  checkTopic(topic: string): void {
    checkTopic(topic);
  }

  async send(messages: Messages): Promise<void> {
    const topics = new Set(messages.topics);
    for (const topic of topics) checkTopic(topic, OUTBOX_HINT);
    for (let index = 0; index < messages.count; index++) {
      if (recordBytes(messages, index) > this.settings.max_message_bytes)
        throw tooLarge(messages, index, "max_message_bytes allows");
    }
    const retries = new Retries(this.context);
    let queues: Queue[] | undefined;
    while (queues?.length !== 0) {
      try {
        const leaders = await this.leaders.of(topics);
        queues ??= partitioned(messages, leaders);
        await this.round(messages, queues, leaders);
      } catch (error) {
        this.leaders.forget();
        await retries.after(error);
      }
      queues = queues?.filter(({ indexes }) => indexes.length > 0);
    }
  }

  /** The cluster has closed with the context's signal. */
  async close(): Promise<void> {}

  /** Sends each partition its next batch, and waits for every answer before it throws. */
  private async round(
    messages: Messages,
    queues: readonly Queue[],
    leaders: ReadonlyMap<string, readonly number[]>,
  ): Promise<void> {
    const byLeader = new Map<number, Queue[]>();
    for (const queue of queues) {
      const leader = leaders.get(queue.topic)![queue.partition] ?? -1;
      if (!byLeader.get(leader)?.push(queue)) byLeader.set(leader, [queue]);
    }
    const outcomes = await Promise.all(
      [...byLeader].map(([leader, led]) =>
        this.produce(messages, leader, led).catch((error: unknown) => [toRowtideError(error)]),
      ),
    );
    const faults = outcomes.flat();
    if (faults.length > 0) throw faults.find(({ retryable }) => !retryable) ?? faults[0];
  }

  private async produce(messages: Messages, leader: number, queues: readonly Queue[]): Promise<RowtideError[]> {
    const broker = await this.cluster.node(leader);
    const batches = queues.map((queue) => this.nextBatch(messages, queue));
    const codes = await broker.produce(batches);
    for (const { data } of batches) data.release();
    return queues.flatMap((queue, index) => {
      const { count, bytes } = batches[index]!;
      const code = codes[index]!;
      if (code === 0) queue.indexes = queue.indexes.slice(count);
      else if (!TOO_LARGE.includes(faultName(code))) return writeFault(queue.topic, code);
      else if (count === 1) return tooLarge(messages, queue.indexes[0]!, `the topic ${queue.topic} takes`);
      else this.batchBytes.set(queue.topic, bytes / 2);
      return [];
    });
  }

  private nextBatch(messages: Messages, { topic, partition, indexes }: Queue) {
    const limit = this.batchBytes.get(topic) ?? BATCH_BYTES;
    let [count, bytes] = [0, 0];
    for (const index of indexes) {
      const size = recordBytes(messages, index);
      if (count > 0 && bytes + size > limit) break;
      count++;
      bytes += size;
    }
    const data = recordBatch(messages, indexes.slice(0, count), bytes, this.settings.compression_type);
    return { topic, partition, records: data.view(), data, count, bytes };
  }
}

/** Messages with no key all go to one partition of their topic, which keeps their order. */
function partitioned(messages: Messages, leaders: ReadonlyMap<string, readonly number[]>): Queue[] {
  const byTopic = new Map<string, Queue[]>();
  for (let index = 0; index < messages.count; index++) {
    const topic = messages.topics[index]!;
    let queues = byTopic.get(topic);
    if (!queues) {
      queues = leaders.get(topic)!.map((_, partition) => ({ topic, partition, indexes: [] }));
      byTopic.set(topic, queues);
    }
    const start = messages.start(index, Part.Key);
    const partition =
      start < 0 ? 0 : partitionOf(messages.data.buffer, start, messages.end(index, Part.Key), queues.length);
    queues[partition]!.indexes.push(index);
  }
  return [...byTopic.values()].flat().filter(({ indexes }) => indexes.length > 0);
}

function tooLarge(messages: Messages, index: number, than: string): RowtideError {
  return new RowtideError(
    "KAFKA_RECORD_TOO_LARGE",
    `The ${messages.describe(index)} has ${recordBytes(messages, index)} bytes, which is more than ${than}.`,
    {
      hint: "Raise the topic's max.message.bytes and the destination's max_message_bytes, or leave the large column or this row out of the stream.",
    },
  );
}
