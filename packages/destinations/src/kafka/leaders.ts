import type { RowtideError } from "@rowtide/core";
import { type Cluster, faultName, leadersIn, type Metadata } from "@rowtide/kafka/client";
import { missingTopic, writeFault } from "./errors.ts";

/** As in Java's producer, so that added partitions come into use. */
const METADATA_MAX_AGE_MS = 5 * 60_000;
/** A broker that has just started may not know of a topic yet. */
const LOOKS_AT_MISSING_TOPIC = 4;

/** Which broker leads each partition that is written to. */
export class Leaders {
  private readonly cluster: Cluster;
  private readonly createsTopics: boolean;
  /** By topic, the leader of each partition. */
  private readonly leaders = new Map<string, readonly number[]>();
  private readonly looks = new Map<string, number>();
  private forgottenAt = Date.now();

  constructor(cluster: Cluster, createsTopics: boolean) {
    this.cluster = cluster;
    this.createsTopics = createsTopics;
  }

  /** For each topic, the leader of each of its partitions. Missing topics are created if the settings say so. */
  async of(topics: ReadonlySet<string>): Promise<ReadonlyMap<string, readonly number[]>> {
    if (Date.now() - this.forgottenAt > METADATA_MAX_AGE_MS) this.forget();
    const unknown = [...topics].filter((topic) => !this.leaders.has(topic));
    if (unknown.length === 0) return this.leaders;
    const metadata = await this.cluster.describe(unknown, this.createsTopics);
    const faults: RowtideError[] = [];
    for (const { name, errorCode, partitions } of metadata.topics) {
      if (errorCode === 0) {
        this.leaders.set(name!, leadersIn(partitions));
        this.looks.delete(name!);
        continue;
      }
      if (faultName(errorCode) === "UNKNOWN_TOPIC_OR_PARTITION") await this.create(name!, metadata);
      faults.push(writeFault(name!, errorCode));
    }
    if (faults.length > 0) throw faults.find(({ retryable }) => !retryable) ?? faults[0];
    return this.leaders;
  }

  forget(): void {
    this.leaders.clear();
    this.forgottenAt = Date.now();
  }

  private async create(topic: string, { controllerId, brokers }: Metadata): Promise<void> {
    const looks = (this.looks.get(topic) ?? 0) + 1;
    this.looks.set(topic, looks);
    let why = "the destination is set not to create topics";
    if (this.createsTopics) {
      const controller = await this.cluster.node(
        brokers.some(({ nodeId }) => nodeId === controllerId) ? controllerId : (brokers[0]?.nodeId ?? controllerId),
      );
      const code = await controller.createTopic(topic);
      if (code === 0 || (code !== null && faultName(code) === "TOPIC_ALREADY_EXISTS")) return;
      const fault = code === null ? null : writeFault(topic, code);
      if (fault?.retryable || fault?.code === "KAFKA_TOPIC_INVALID") throw fault;
      why = `Kafka would not create it${code === null ? "" : ` (${faultName(code)})`}`;
    }
    if (looks >= LOOKS_AT_MISSING_TOPIC) throw missingTopic(topic, why);
  }
}
