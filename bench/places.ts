import { randomBytes, randomUUID } from "node:crypto";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import type { Row, TestDatabase } from "@rowtide/testkit";
import { checksum, duckdbChecksum, jsonlChecksum, type Layout } from "./checksum.ts";
import { fromAfar } from "./delay.ts";
import type { Contestant, Course } from "./race.ts";
import { messagesIn, startEventCounter } from "./receivers.ts";
import type { SourceType, Table, Workload } from "./workloads.ts";

export type DestinationType = "postgres" | "duckdb" | "local-json" | "mysql" | "kafka" | "webhook";

/** A destination for one contestant. */
export interface Place extends Pick<Contestant, "pause" | "close"> {
  readonly configuration: Row;
  result(tables: readonly Table[], layout?: Layout): ReturnType<Contestant["result"]>;
}

/** What has happened to a copy by the time of its backlog: the user's indexes, and the statistics that autovacuum takes. */
export async function settle(db: TestDatabase, type: SourceType, { indexes }: Workload): Promise<void> {
  if (indexes) await db.query(indexes);
  if (type === "postgres") await db.query("ANALYZE");
}

export async function newPlace(type: DestinationType, course: Course): Promise<Place> {
  const { servers, workload, source, expected } = course;
  const name = randomUUID();
  if (type === "postgres" || type === "mysql") {
    const server = type === "postgres" ? servers.downstream : servers.replica;
    const db = await server.createDatabase();
    return {
      configuration: (workload.distant === "destination" ? await fromAfar(db) : db).configuration,
      pause: () => settle(db, type, workload),
      result: async (tables, layout) => [await checksum(db.query, type, tables, layout), await expected(tables)],
      close: () => server.dropDatabase(db.name),
    };
  }
  if (type === "duckdb" || type === "local-json") {
    const path = join(servers.rowtide.localRoot, name);
    const sum = type === "duckdb" ? duckdbChecksum : jsonlChecksum;
    return {
      configuration: { destination_path: name },
      result: async (tables, layout) => [await sum(path, tables, layout), await expected(tables)],
      close: () => rm(path, { recursive: true }),
    };
  }
  if (type === "kafka") {
    const topic = `${name}.${workload.source === "postgres" ? "public" : source.name}.orders`;
    return {
      configuration: { bootstrap_servers: servers.kafka.servers, topic_prefix: name },
      // Each delete is followed by a tombstone.
      result: async () => [await messagesIn(servers.kafka, topic), workload.changes + workload.deletes],
      close: async () => {},
    };
  }
  const counter = await startEventCounter();
  return {
    configuration: { url: counter.url, secret: `whsec_${randomBytes(32).toString("base64")}` },
    result: async () => [counter.events, workload.changes],
    close: async () => {},
  };
}
