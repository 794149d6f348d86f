import { RowtideError } from "@rowtide/core";
import { Broker, type Metadata, nameOf } from "./broker.ts";
import { type Address, addressesOf, type ClusterSettings } from "./settings.ts";

/** The brokers of a cluster, each connected when it is first needed. */
export class Cluster {
  private readonly settings: ClusterSettings;
  readonly signal: AbortSignal;
  private readonly connections = new Map<string, Broker>();
  private nodes = new Map<number, Address>();

  /** It closes when the signal aborts. */
  constructor(settings: ClusterSettings, signal: AbortSignal) {
    this.settings = settings;
    this.signal = signal;
    signal.addEventListener("abort", () => {
      for (const broker of this.connections.values()) broker.close();
    });
  }

  /** Asks whichever broker answers first, unless one is connected. Null stands for all topics. */
  async describe(topics: readonly string[] | null, mayCreate = false): Promise<Metadata> {
    const open = [...this.connections.values()].find((broker) => !broker.isClosed);
    const addresses = [...(addressesOf(this.settings.bootstrap_servers) as Address[]), ...this.nodes.values()];
    const broker = await Promise.any(
      open ? [open.ready.then(() => open)] : addresses.map((address) => this.at(address)),
    ).catch(({ errors }: AggregateError) => {
      throw errors.find((error) => error instanceof RowtideError && error.retryable) ?? errors[0];
    });
    const metadata = await broker.metadata(topics, mayCreate);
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

/** The leader of each partition, in their order. */
export function leadersIn(partitions: Metadata["topics"][number]["partitions"]): number[] {
  return partitions.toSorted((a, b) => a.partitionIndex - b.partitionIndex).map(({ leaderId }) => leaderId);
}
