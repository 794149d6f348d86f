import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { spawnTethered } from "@rowtide/programs";
import { untilServing } from "./eventually.ts";
import { installedProgram } from "./installed.ts";
import { freePort, LOOPBACK } from "./scratch.ts";

export interface KafkaRecord {
  readonly partition: number;
  readonly offset: number;
  readonly key: string | null;
  readonly value: string | null;
  readonly headers: Readonly<Record<string, string>>;
}

export interface KafkaMock {
  /** For `bootstrap_servers`. */
  readonly servers: string;
  /** All that a topic holds, partition by partition, as kcat reads it. It checks each batch's CRC. */
  read(topic: string): Promise<KafkaRecord[]>;
  /** Runs kcat against the cluster. */
  kcat(args: readonly string[], input?: string): Promise<string>;
  stop(): Promise<void>;
}

/**
 * librdkafka's mock cluster, which speaks Kafka's protocol without TLS or SASL. It creates a topic with four
 * partitions when asked about it, and keeps only the last 5 MB or 100,000 batches of each partition.
 */
export async function startKafkaMock(brokers = 3): Promise<KafkaMock> {
  const program = await installedProgram("kcat");
  // kcat insists on a broker, which the mock cluster then replaces. A consumer keeps it running.
  const unused = `${LOOPBACK}:${await freePort()}`;
  const args = [
    "-b",
    unused,
    "-X",
    `test.mock.num.brokers=${brokers}`,
    "-X",
    "fetch.wait.max.ms=10000",
    "-C",
    "-t",
    "keep",
  ];
  const mock = spawnTethered([program, ...args], { orphanSignal: "KILL" });
  const announced = (): string | undefined => /replaced with (\S+)\s/.exec(mock.output())?.[1];
  await untilServing(mock, () => announced() !== undefined);
  const servers = announced()!;

  async function kcat(args: readonly string[], input = ""): Promise<string> {
    const running = promisify(execFile)(program, ["-b", servers, ...args], { maxBuffer: 2 ** 30 });
    running.child.stdin!.on("error", () => {}).end(input);
    return (await running).stdout;
  }

  async function read(topic: string): Promise<KafkaRecord[]> {
    const lines = await kcat([
      "-C",
      "-t",
      topic,
      "-e",
      "-q",
      "-J",
      "-X",
      "check.crcs=true",
      "-X",
      "fetch.wait.max.ms=1",
    ]);
    return lines
      .split("\n")
      .filter(Boolean)
      .map((line): KafkaRecord => {
        const { partition, offset, key, payload, headers = [] } = JSON.parse(line);
        const pairs = (headers as string[]).flatMap((name, index) => (index % 2 ? [] : [[name, headers[index + 1]]]));
        return { partition, offset, key, value: payload, headers: Object.fromEntries(pairs) };
      })
      .sort((a, b) => a.partition - b.partition || a.offset - b.offset);
  }

  return { servers, read, kcat, stop: () => mock.stop("SIGKILL") };
}
