import { type KafkaMock, type Row, startKafkaMock, type TestDatabase } from "@rowtide/testkit";
import type { Servers } from "./servers.ts";
import type { Options } from "./throughput.ts";
import { timedFirstSyncs } from "./timed-job.ts";

/** The mock cluster keeps only 5 MB of a partition. So batches are compressed, and go to many topics. */
const MESSAGES_PER_TOPIC = 50_000;
const PRODUCE = ["-P", "-K", "|", "-z", "lz4", "-X", "linger.ms=1000", "-X", "partitioner=murmur2"];

const struct = (fields: Record<string, object>, more?: object): object => ({
  type: "struct",
  fields: Object.entries(fields).map(([field, schema]) => ({ optional: true, ...schema, field })),
  ...more,
});
const [LONG, TEXT] = [{ type: "int64" }, { type: "string" }];
const ROW = struct({
  ...{ id: LONG, paid: { type: "boolean" }, note: TEXT },
  price: { type: "bytes", name: "org.apache.kafka.connect.data.Decimal", parameters: { scale: "2" } },
  placed_at: { ...LONG, name: "io.debezium.time.MicroTimestamp" },
});
const SOURCE = {
  version: "3.0.0.Final",
  connector: "oracle",
  name: "shop",
  db: "ORCL",
  schema: "SHOP",
  table: "ORDERS",
};
const ORIGIN = { ...Object.fromEntries(Object.keys(SOURCE).map((name) => [name, TEXT])), ts_ms: LONG, scn: TEXT };
const KEY = JSON.stringify(struct({ id: LONG }));
const ENVELOPE = JSON.stringify(struct({ before: ROW, after: ROW, source: struct(ORIGIN), op: TEXT, ts_ms: LONG }));

function message(id: number, isWrapped: boolean): string {
  const ts_ms = 1.7e12 + id;
  const price = Buffer.from([(id >> 8) & 0x7f, id & 0xff]).toString("base64");
  const after = { id, paid: id % 2 === 0, note: `Order ${id}, to be left at the door`, price, placed_at: ts_ms * 1000 };
  const value = JSON.stringify({ before: null, after, source: { ...SOURCE, ts_ms, scn: `${id}` }, op: "c", ts_ms });
  const wrap = (schema: string, json: string): string => (isWrapped ? `{"schema":${schema},"payload":${json}}` : json);
  return `${wrap(KEY, `{"id":${id}}`)}|${wrap(ENVELOPE, value)}\n`;
}

async function fillTopics(kafka: KafkaMock, prefix: string, rows: number, isWrapped: boolean): Promise<void> {
  for (let first = 0; first < rows; first += MESSAGES_PER_TOPIC) {
    const length = Math.min(rows - first, MESSAGES_PER_TOPIC);
    const lines = Array.from({ length }, (_, index) => message(first + index, isWrapped));
    await kafka.kcat([...PRODUCE, "-t", `${prefix}.orders_${first}`], lines.join(""));
  }
}

/** Debezium's events, from librdkafka's mock cluster. */
export async function measureTopics(servers: Servers, options: Options): Promise<void> {
  const kafka = await startKafkaMock();
  const results: Row[] = [];
  try {
    for (const form of ["bare", "wrapped"]) {
      await fillTopics(kafka, form, options.rows, form === "wrapped");
      for (const to of ["postgres", "duckdb", "local-json"].filter((type) => options.entries.test(type))) {
        const source = { sourceType: "kafka", bootstrap_servers: kafka.servers, topic_prefix: form };
        const destinationIn = (db: TestDatabase): Row => ({
          destinationType: to,
          ...(to === "postgres" ? db.configuration : { destination_path: db.name }),
        });
        results.push({ form, to, ...(await timedFirstSyncs(servers, options, source, destinationIn)) });
      }
    }
  } finally {
    await kafka.stop();
  }
  console.log(`\n${options.rows.toLocaleString("en")} of Debezium's events, without and with the schema wrapper`);
  console.table(results);
}
