import { randomUUID } from "node:crypto";
import { Batch, Op } from "@rowtide/core";
import { destinationConnectors } from "@rowtide/destinations";
import { memoryCheckpoints, startWebhookReceiver } from "@rowtide/testkit";
import { onTestFinished } from "vitest";
import { connect, createSource } from "../pipeline.ts";

export const connectorOf = (type) => destinationConnectors.find((connector) => connector.type === type);

export function destinationOf({ type, configuration, checkpoints = memoryCheckpoints() }) {
  return connectorOf(type).create(connectorOf(type).settings.parse(configuration), { checkpoints });
}

/** Topics of their own in a mock cluster. `events` gives a table's messages in the shape of a webhook's events. */
export function kafkaPlace(kafka, settings = {}) {
  const prefix = `t${randomUUID().slice(0, 8)}`;
  const records = (topic) => kafka.read(`${prefix}.${topic}`);
  const eventOf = ({ key, value, headers: { "rowtide.id": id, "rowtide.cursor": cursor, ...headers } }) => ({
    ...{ id, cursor: cursor ? Number(cursor) : null, headers },
    ...{ key: JSON.parse(key), value: JSON.parse(value) },
  });
  return {
    ...{ type: "kafka", prefix, records, checkpoints: memoryCheckpoints() },
    configuration: { bootstrap_servers: kafka.servers, topic_prefix: prefix, ...settings },
    events: async (topic) => (await records(topic)).map(eventOf),
  };
}

export async function webhookPlace(settings = {}, options = {}) {
  const receiver = await startWebhookReceiver(options);
  onTestFinished(() => receiver.stop());
  return {
    ...{ type: "webhook", receiver, checkpoints: memoryCheckpoints() },
    configuration: { ...receiver.configuration, ...settings },
    events: async (topic) => receiver.events.filter((event) => event.topic === topic),
  };
}

/** A new database on the server, and a connection from it to the place. */
export async function connectEvents(server, sql, place, { streams, sourceType = "postgres", ...settings } = {}) {
  const db = await server.createDatabase();
  await db.query(sql);
  const connection = await connect(createSource(sourceType, db.configuration), place, streams, settings);
  connection.destination = destinationOf(place);
  onTestFinished(() => connection.source.release(connection.reader));
  return { db, connection };
}

/** Sends rows `[id, text]` of a table `public.<name>` through a destination, with no source. */
export async function deliver(place, rows, { name = "cars", logs = [], signal = new AbortController().signal } = {}) {
  const columns = [
    { name: "id", type: { kind: "integer", bits: 32 }, sourceType: "integer", source: "id" },
    { name: "name", type: { kind: "text" }, sourceType: "text", source: "name" },
  ];
  const origin = { connector: "postgresql", database: "shop", namespace: "public", name, key: ["id"] };
  const batch = new Batch(columns);
  const commit = { time: Date.now() * 1000, log: ["1"] };
  for (const row of rows) {
    batch.startRow(Op.Read, commit);
    for (const cell of row) batch.addText(String(cell));
  }
  const note = (message) => logs.push(message);
  const writer = await destinationOf(place).begin("connection", { signal, log: { info: note, warn: note } });
  try {
    await writer.append({ namespace: "public", name, columns, kept: [], key: [], origin }, batch);
    await writer.commit({ entries: new Map(), standings: [] });
  } finally {
    await writer.close();
  }
}

export const carsUpTo = (count, name = "car") => Array.from({ length: count }, (_, index) => [index + 1, name]);
