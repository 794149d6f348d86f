import { setTimeout as sleep } from "node:timers/promises";
import { isRetryable } from "@rowtide/core";
import type { Broker, FetchLimits, Partition } from "./broker.ts";
import { type Cluster, leadersIn } from "./cluster.ts";
import { faultName, topicFault } from "./errors.ts";
import type { Fetched } from "./fetched.ts";

/** Enough for a change of leader. After that the job's own retries take over. */
const PAUSES_MS = [100, 400, 1500];
const NO_ID = /^[0-]*$/;

export interface Topic {
  readonly name: string;
  readonly cluster: string | null;
  /** A topic that is created again gets another. Null before Kafka 2.8. */
  readonly id: string | null;
  readonly leaders: readonly number[];
}

/** Reads partitions from their leaders. It joins no group, and stores nothing in the cluster. */
export class Consumer {
  private readonly cluster: Cluster;
  private readonly known = new Map<string, Topic>();

  constructor(cluster: Cluster) {
    this.cluster = cluster;
  }

  /** The names of all topics that the user may see. */
  async list(): Promise<string[]> {
    const { topics } = await this.cluster.describe(null);
    return topics.flatMap(({ name, isInternal }) => (isInternal ? [] : name!)).sort();
  }

  /** A topic that does not exist is left out. */
  describe(names: readonly string[]): Promise<Topic[]> {
    return this.retrying([], () => this.look(names));
  }

  /** As it was last described, which a change of leader also prompts. */
  topic(name: string): Topic | undefined {
    return this.known.get(name);
  }

  /** By topic, where each partition starts, or where its finished transactions end. */
  async offsets(topics: readonly Topic[], edge: "start" | "end"): Promise<Map<string, number[]>> {
    const partitions = topics.flatMap(({ name, leaders }) =>
      leaders.map((_, partition) => ({ topic: name, partition })),
    );
    const offsets = new Map(topics.map(({ name }): [string, number[]] => [name, []]));
    const answers = await this.askLeaders(partitions, (broker, led) => broker.offsets(led, edge));
    for (const { topic, partition, offset } of answers) offsets.get(topic)![partition] = offset;
    return offsets;
  }

  /** An answer has an error code only if its offset is out of the partition's range. */
  fetch(partitions: readonly (Partition & { readonly offset: number })[], limits: FetchLimits): Promise<Fetched[]> {
    return this.askLeaders(partitions, (broker, led) => broker.fetch(led, limits));
  }

  private async look(names: readonly string[]): Promise<Topic[]> {
    if (names.length === 0) return [];
    const { topics, clusterId } = await this.cluster.describe(names);
    return topics.flatMap(({ name, topicId = "", errorCode, partitions }) => {
      this.known.delete(name!);
      if (faultName(errorCode) === "UNKNOWN_TOPIC_OR_PARTITION") return [];
      if (errorCode !== 0) throw topicFault(name!, errorCode, "consumer");
      const id = NO_ID.test(topicId) ? null : topicId;
      const topic = { name: name!, cluster: clusterId ?? null, id, leaders: leadersIn(partitions) };
      this.known.set(topic.name, topic);
      return topic;
    });
  }

  private askLeaders<Asked extends Partition, Answer extends Partition & { readonly errorCode: number }>(
    partitions: readonly Asked[],
    ask: (broker: Broker, led: Asked[]) => Promise<Answer[]>,
  ): Promise<Answer[]> {
    return this.retrying(partitions, async () => {
      const byLeader = new Map<number, Asked[]>();
      for (const asked of partitions) {
        const leader = this.known.get(asked.topic)?.leaders[asked.partition] ?? -1;
        if (!byLeader.get(leader)?.push(asked)) byLeader.set(leader, [asked]);
      }
      const asking = [...byLeader].map(async ([leader, led]) => ask(await this.cluster.node(leader), led));
      const answers = (await Promise.all(asking)).flat();
      const refused = answers.find(
        ({ errorCode }) => errorCode !== 0 && faultName(errorCode) !== "OFFSET_OUT_OF_RANGE",
      );
      if (refused) throw topicFault(refused.topic, refused.errorCode, "consumer");
      return answers;
    });
  }

  private async retrying<Result>(partitions: readonly Partition[], attempt: () => Promise<Result>): Promise<Result> {
    for (let tries = 0; ; tries++) {
      try {
        if (tries > 0) await this.look([...new Set(partitions.map(({ topic }) => topic))]);
        return await attempt();
      } catch (error) {
        if (tries === PAUSES_MS.length || !isRetryable(error) || this.cluster.signal.aborted) throw error;
        await sleep(PAUSES_MS[tries], null, { signal: this.cluster.signal });
      }
    }
  }
}
