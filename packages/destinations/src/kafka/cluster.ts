import { RowtideError } from "@rowtide/core";
import { Broker, type Metadata, nameOf } from "./broker.ts";
import { faultName, missingTopic, topicFault } from "./errors.ts";
import { type Address, addressesOf, type KafkaSettings } from "./settings.ts";

/** As in Java's producer, so that added partitions come into use. */
const METADATA_MAX_AGE_MS = 5 * 60_000;
/** A broker that has just started may not know of a topic yet. */
const LOOKS_AT_MISSING_TOPIC = 4;

/** The brokers of a cluster, and which of them leads each partition. */
export class Cluster {
  private readonly settings: KafkaSettings;
  private readonly signal: AbortSignal;
  private readonly connections = new Map<string, Broker>();
  private nodes = new Map<number, Address>();
  /** By topic, the leader of each partition. */
  private readonly leaders = new Map<string, readonly number[]>();
  private readonly looks = new Map<string, number>();
  private forgottenAt = Date.now();

  /** It closes when the signal aborts. */
  constructor(settings: KafkaSettings, signal: AbortSignal) {
    this.settings = settings;
    this.signal = signal;
    signal.addEventListener("abort", () => {
      for (const broker of this.connections.values()) broker.close();
    });
  }

  /** Asks whichever broker answers first, unless one is connected. */
  async describe(topics: readonly string[]): Promise<Metadata> {
    const open = [...this.connections.values()].find((broker) => !broker.isClosed);
    const addresses = [...(addressesOf(this.settings.bootstrap_servers) as Address[]), ...this.nodes.values()];
    const broker = await Promise.any(
      open ? [open.ready.then(() => open)] : addresses.map((address) => this.at(address)),
    ).catch(({ errors }: AggregateError) => {
      throw errors.find((error) => error instanceof RowtideError && error.retryable) ?? errors[0];
    });
    const metadata = await broker.metadata(topics, this.settings.create_topics);
    this.nodes = new Map(metadata.brokers.map(({ nodeId, host, port }) => [nodeId, { host, port }]));
    return metadata;
  }

  async node(id: number): Promise<Broker> {
    const address = this.nodes.get(id);
    if (address) return this.at(address);
    throw new RowtideError("KAFKA_UNAVAILABLE", "A partition has no leader among the brokers that are up.", {
      hint: "Check that the cluster's brokers are running.",
      retryable: true,
    });
  }

  /** For each topic, the leader of each of its partitions. Missing topics are created if the settings say so. */
  async leadersOf(topics: ReadonlySet<string>): Promise<ReadonlyMap<string, readonly number[]>> {
    if (Date.now() - this.forgottenAt > METADATA_MAX_AGE_MS) this.forgetLeaders();
    const unknown = [...topics].filter((topic) => !this.leaders.has(topic));
    if (unknown.length === 0) return this.leaders;
    const metadata = await this.describe(unknown);
    const faults: RowtideError[] = [];
    for (const { name, errorCode, partitions } of metadata.topics) {
      if (errorCode === 0) {
        const inOrder = partitions.toSorted((a, b) => a.partitionIndex - b.partitionIndex);
        this.leaders.set(
          name!,
          inOrder.map(({ leaderId }) => leaderId),
        );
        this.looks.delete(name!);
        continue;
      }
      if (faultName(errorCode) === "UNKNOWN_TOPIC_OR_PARTITION") await this.create(name!, metadata);
      faults.push(topicFault(name!, errorCode));
    }
    if (faults.length > 0) throw faults.find(({ retryable }) => !retryable) ?? faults[0];
    return this.leaders;
  }

  forgetLeaders(): void {
    this.leaders.clear();
    this.forgottenAt = Date.now();
  }

  private async create(topic: string, { controllerId, brokers }: Metadata): Promise<void> {
    const looks = (this.looks.get(topic) ?? 0) + 1;
    this.looks.set(topic, looks);
    let why = "the destination is set not to create topics";
    if (this.settings.create_topics) {
      const controller = await this.node(
        this.nodes.has(controllerId) ? controllerId : (brokers[0]?.nodeId ?? controllerId),
      );
      const code = await controller.createTopic(topic);
      if (code === 0 || (code !== null && faultName(code) === "TOPIC_ALREADY_EXISTS")) return;
      const fault = code === null ? null : topicFault(topic, code);
      if (fault?.retryable || fault?.code === "KAFKA_TOPIC_INVALID") throw fault;
      why = `Kafka would not create it${code === null ? "" : ` (${faultName(code)})`}`;
    }
    if (looks >= LOOKS_AT_MISSING_TOPIC) throw missingTopic(topic, why);
  }

  private async at(address: Address): Promise<Broker> {
    this.signal.throwIfAborted();
    let broker = this.connections.get(nameOf(address));
    if (!broker || broker.isClosed) {
      broker = new Broker(address, this.settings);
      this.connections.set(nameOf(address), broker);
    }
    await broker.ready;
    return broker;
  }
}
