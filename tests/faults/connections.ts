import { join } from "node:path";
import { createConnection, queryDuckdb } from "@rowtide/testkit";
import { APPEND, MIRROR } from "../pipeline.ts";
import { KEYED_TABLES, TABLES } from "./model.ts";
import { CHANGE_COLUMNS, KafkaInbox, readFiles, selectRows, VERSION_COLUMNS, WebhookInbox } from "./readers.ts";

const IN_DATABASE = ["mirror", "append", "history"];
const KINDS_BY_DESTINATION = {
  "local-json": ["append"],
  postgres: IN_DATABASE,
  duckdb: IN_DATABASE,
  mysql: IN_DATABASE,
  kafka: ["events"],
  webhook: ["events"],
};
const KINDS = {
  mirror: { prefix: "", syncMode: MIRROR, tables: TABLES, columns: CHANGE_COLUMNS },
  append: { prefix: "log_", syncMode: APPEND, tables: TABLES, columns: CHANGE_COLUMNS },
  history: { prefix: "past_", syncMode: "incremental_history", tables: KEYED_TABLES, columns: VERSION_COLUMNS },
  events: { prefix: "", syncMode: APPEND, tables: TABLES },
};

export const DESTINATIONS = Object.keys(KINDS_BY_DESTINATION);

/** The connections that every lane has. FAULT_CONNECTIONS is a pattern that narrows them by title. */
export const PLANNED_CONNECTIONS = Object.entries(KINDS_BY_DESTINATION)
  .flatMap(([type, kinds]) => kinds.map((kind) => ({ type, kind, title: `${kind} in ${type}` })))
  .filter(({ title }) => new RegExp(process.env.FAULT_CONNECTIONS ?? "").test(title));

function placesOf({ web, gates, servers, databases, namespace }) {
  const behindGate = (type) => ({
    configuration: { ...databases[type].configuration, port: gates[type].port },
    query: databases[type].query,
  });
  const { kafka, webhook } = servers;
  return {
    "local-json": { configuration: { destination_path: "/json" } },
    postgres: behindGate("postgres"),
    mysql: behindGate("mysql"),
    duckdb: {
      configuration: { destination_path: "/shared.duckdb" },
      query: (sql) => queryDuckdb(join(web.localRoot, "shared.duckdb"), sql),
    },
    kafka: {
      configuration: {
        bootstrap_servers: kafka.servers,
        topic_prefix: "app",
        format: "flat",
        compression_type: "gzip",
      },
      inbox: new KafkaInbox(kafka, (table) => `app.${namespace}.${table}`),
    },
    webhook: {
      configuration: { ...webhook.configuration, url: `http://127.0.0.1:${gates.webhook.port}/hook` },
      inbox: new WebhookInbox(webhook),
    },
  };
}

/** Each can `read` those of some tables that it syncs. The connections into DuckDB share one file. */
export async function createConnections(installation, sourceType) {
  const { web, gates, databases } = installation;
  const places = placesOf(installation);
  const connections = [];
  for (const planned of PLANNED_CONNECTIONS) {
    const { configuration, query, inbox } = places[planned.type];
    const { prefix, syncMode, tables, columns } = KINDS[planned.kind];
    const streams = tables.map((name) => ({ name, syncMode }));
    const id = await createConnection(
      web,
      { sourceType, ...databases.source.configuration, port: gates.source.port },
      { destinationType: planned.type, ...configuration },
      { prefix, configurations: { streams } },
    );
    async function read(wanted) {
      const synced = wanted.filter((table) => tables.includes(table));
      if (query) return selectRows(query, synced, prefix, columns);
      return inbox ? inbox.read(synced) : readFiles(join(web.localRoot, "json"), synced, prefix);
    }
    connections.push({ ...planned, id, streams, query, inbox, read });
  }
  return connections;
}
