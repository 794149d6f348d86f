import * as kafka from "@platformatic/kafka";
import { pemsOf, RowtideError } from "@rowtide/core";
import { connectionFault } from "./errors.ts";
import { type Fetched, readFetched } from "./fetched.ts";
import type { Address, ClusterSettings } from "./settings.ts";

const ALL_REPLICAS = -1;
const CLUSTER_DEFAULT = -1;
/** How long a broker may wait for its replicas. The client waits a little longer for the broker. */
const REPLICATION_MS = 25_000;
const REQUEST_MS = 30_000;
const CONNECT_MS = 8000;
const [CONSUMER, READ_COMMITTED, NO_SESSION, NO_EPOCH] = [-1, 1, 0, -1];
const EDGES = { start: -2n, end: -1n };

/** The versions of each request that are used, the preferred first. Kafka has had some of each since 1.0. */
const METADATA = [
  kafka.metadataV12.api,
  kafka.metadataV10.api,
  kafka.metadataV7.api,
  kafka.metadataV4.api,
  kafka.metadataV2.api,
];
const PRODUCE = [kafka.produceV7, kafka.produceV5, kafka.produceV3];
const FETCH = [kafka.fetchV10, kafka.fetchV4];
const LIST_OFFSETS = [kafka.listOffsetsV2.api];

export type Metadata = kafka.metadataV7.MetadataResponse;

export interface Partition {
  readonly topic: string;
  readonly partition: number;
}

export interface FetchLimits {
  readonly waitMs: number;
  readonly partitionBytes: number;
  readonly totalBytes: number;
}

export interface PartitionBatch extends Partition {
  readonly records: Buffer;
}

export function nameOf({ host, port }: Address): string {
  return `${host.includes(":") ? `[${host}]` : host}:${port}`;
}

function groupByTopic<Item extends Partition>(items: readonly Item[]): Map<string, Item[]> {
  const groups = new Map<string, Item[]>();
  for (const item of items) if (!groups.get(item.topic)?.push(item)) groups.set(item.topic, [item]);
  return groups;
}

/** One connection to a broker, signed in. The client is given callbacks only, since its promises need Node 22. */
export class Broker {
  private readonly address: Address;
  private readonly settings: ClusterSettings;
  private readonly connection: kafka.Connection;
  private versions: readonly { apiKey: number; minVersion: number; maxVersion: number }[] = [];
  /** Why the connection closed, which the client does not tell the requests that fail of it. */
  private socketFault: Error | undefined;
  readonly ready: Promise<void>;

  constructor(address: Address, settings: ClusterSettings) {
    const { security_protocol: protocol, sasl_mechanism: mechanism, username, password } = settings.protocol;
    this.address = address;
    this.settings = settings;
    this.connection = new kafka.Connection("rowtide", {
      connectTimeout: CONNECT_MS,
      requestTimeout: REQUEST_MS,
      keepAlive: { initialDelay: 60_000 },
      tls: protocol.endsWith("SSL") ? pemsOf(settings.protocol) : undefined,
      sasl: protocol.startsWith("SASL") ? { mechanism, username, password } : undefined,
    });
    this.connection.on("error", (error) => {
      this.socketFault ??= error;
    });
    this.ready = this.connect();
  }

  /** Brokers hang up on idle clients. */
  get isClosed(): boolean {
    return ["closed", "closing", "error"].includes(this.connection.status);
  }

  metadata(topics: readonly string[] | null, mayCreate: boolean): Promise<Metadata> {
    const api = this.choose(METADATA, (api) => api);
    return this.ask((done) =>
      api(this.connection, topics && [...topics], mayCreate, false, done as kafka.Callback<unknown>),
    );
  }

  /** Gives Kafka's error code. Null if the broker is too old to choose the partitions and replicas by itself. */
  async createTopic(name: string): Promise<number | null> {
    const { api } = kafka.createTopicsV4;
    if (!this.supports(api)) return null;
    const topic = {
      name,
      numPartitions: CLUSTER_DEFAULT,
      replicationFactor: CLUSTER_DEFAULT,
      assignments: [],
      configs: [],
    };
    const { topics } = await this.ask<kafka.createTopicsV4.CreateTopicsResponse>((done) =>
      api(this.connection, [topic], REPLICATION_MS, false, done),
    );
    return topics[0]!.errorCode;
  }

  /** Gives Kafka's error code for each batch, once all replicas in sync have it. */
  async produce(batches: readonly PartitionBatch[]): Promise<number[]> {
    const { api, parseResponse } = this.choose(PRODUCE, ({ api }) => api);
    const byTopic = groupByTopic(batches);
    const request = kafka.Writer.create()
      .appendString(null, false)
      .appendInt16(ALL_REPLICAS)
      .appendInt32(REPLICATION_MS);
    request.appendInt32(byTopic.size);
    for (const [topic, ofTopic] of byTopic) {
      request.appendString(topic, false).appendInt32(ofTopic.length);
      for (const { partition, records } of ofTopic) request.appendInt32(partition).appendBytes(records, false);
    }
    const { responses } = await this.ask<kafka.produceV7.ProduceResponse>((done) =>
      this.connection.send(api.key, api.version, () => request, parseResponse, false, false, done),
    );
    const codes = new Map(
      responses.flatMap(({ name, partitionResponses }) =>
        partitionResponses.map(({ index, errorCode }) => [`${name} ${index}`, errorCode]),
      ),
    );
    const unanswered = kafka.protocolErrors.NETWORK_EXCEPTION!.code;
    return batches.map(({ topic, partition }) => codes.get(`${topic} ${partition}`) ?? unanswered);
  }

  /** Where each partition starts, or where its finished transactions end. */
  async offsets(
    partitions: readonly Partition[],
    edge: keyof typeof EDGES,
  ): Promise<(Partition & { readonly errorCode: number; readonly offset: number })[]> {
    const api = this.choose(LIST_OFFSETS, (api) => api);
    const asked = [...groupByTopic(partitions)].map(([name, ofTopic]) => ({
      name,
      partitions: ofTopic.map(({ partition }) => ({
        partitionIndex: partition,
        currentLeaderEpoch: NO_EPOCH,
        timestamp: EDGES[edge],
      })),
    }));
    const { topics } = await this.ask<kafka.listOffsetsV2.ListOffsetsResponse>((done) =>
      api(this.connection, CONSUMER, READ_COMMITTED, asked, done),
    );
    return topics.flatMap(({ name: topic, partitions }) =>
      partitions.map(({ partitionIndex: partition, errorCode, offset }) => ({
        topic,
        partition,
        errorCode,
        offset: Number(offset),
      })),
    );
  }

  /** Only the first partition that has anything is sure to get a whole batch, however large. */
  fetch(partitions: readonly (Partition & { readonly offset: number })[], limits: FetchLimits): Promise<Fetched[]> {
    const { api, createRequest } = this.choose(FETCH, ({ api }) => api);
    const topics = [...groupByTopic(partitions)].map(([topicId, ofTopic]) => ({
      topicId,
      partitions: ofTopic.map(({ partition, offset }) => ({
        partition,
        currentLeaderEpoch: NO_EPOCH,
        fetchOffset: BigInt(offset),
        lastFetchedEpoch: NO_EPOCH,
        partitionMaxBytes: limits.partitionBytes,
      })),
    }));
    const request = createRequest(
      limits.waitMs,
      1,
      limits.totalBytes,
      READ_COMMITTED,
      NO_SESSION,
      NO_EPOCH,
      topics,
      [],
      "",
    );
    const parse = (_id: number, _key: number, version: number, reader: kafka.Reader): Fetched[] =>
      readFetched(reader, version);
    return this.ask((done) => this.connection.send(api.key, api.version, () => request, parse, false, false, done));
  }

  close(): void {
    this.connection.socket?.destroy();
    this.connection.close(() => {});
  }

  private async connect(): Promise<void> {
    await this.ask<void>((done) => void this.connection.connect(this.address.host, this.address.port, done));
    const { apiKeys } = await this.ask<kafka.apiVersionsV1.ApiVersionsResponse>((done) =>
      kafka.apiVersionsV1.api(this.connection, "rowtide", "1", done),
    );
    this.versions = apiKeys;
    this.choose(PRODUCE, ({ api }) => api);
  }

  private supports({ key, version }: { key: number; version: number }): boolean {
    return this.versions.some(
      ({ apiKey, minVersion, maxVersion }) => apiKey === key && minVersion <= version && version <= maxVersion,
    );
  }

  private choose<Choice>(
    choices: readonly Choice[],
    apiOf: (choice: Choice) => { key: number; version: number },
  ): Choice {
    const choice = choices.find((choice) => this.supports(apiOf(choice)));
    if (choice) return choice;
    throw new RowtideError(
      "KAFKA_VERSION_UNSUPPORTED",
      `${nameOf(this.address)} speaks no version of Kafka's protocol that Rowtide does.`,
      {
        hint: "Use Kafka 1.0 or later.",
      },
    );
  }

  /** An answer that holds error codes for some topics is still an answer. */
  private ask<Answer>(request: (done: kafka.Callback<Answer>) => void): Promise<Answer> {
    return new Promise<Answer>((resolve, reject) =>
      request((error, answer) => {
        const partial = error instanceof kafka.ResponseError ? (error.response as Answer) : undefined;
        if (error && !partial) reject(error);
        else resolve(partial ?? answer!);
      }),
    ).catch((error: unknown) => {
      this.close();
      throw connectionFault(this.socketFault ?? error, nameOf(this.address), this.settings);
    });
  }
}
