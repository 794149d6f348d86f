import { randomUUID } from "node:crypto";
import { destinationOf } from "../events/places.ts";
import { connect, createSource } from "../pipeline.ts";

/** A source of the topics that a PostgreSQL database's tables are sent to. `settle` sends what has changed. */
export async function throughKafka(db, kafka, settings) {
  const topics = { bootstrap_servers: kafka.servers, topic_prefix: randomUUID() };
  const place = { type: "kafka", configuration: { ...topics, emit_truncates: true, ...settings } };
  const sending = await connect(createSource("postgres", db.configuration), place);
  sending.destination = destinationOf(place);
  return { source: createSource("kafka", topics), settle: () => sending.sync() };
}
