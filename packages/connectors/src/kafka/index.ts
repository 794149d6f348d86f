import { failedWith, type Source, type SourceConnector } from "@rowtide/core";
import { type KafkaSettings, kafkaSettings } from "./settings.ts";

/** Kafka's client is large, and most installations never need it. */
const loadClient = () => import("./client.ts");

export const kafkaSource: SourceConnector<KafkaSettings> = {
  type: "kafka",
  title: "Debezium topics in Kafka",
  description: "Reads the JSON change events that Debezium writes for Oracle, SQL Server, Db2 and other databases.",
  definitionId: "d917a47b-8537-4d0d-8c10-36a9928d4265",
  traits: { whilePaused: "Meanwhile the topics may drop messages before they are synced." },
  settings: kafkaSettings,
  complete: (settings) => settings,
  create: (settings): Source => ({
    readsLog: true,
    replaysLog: true,
    origin: { connector: "kafka", database: settings.topic_prefix ?? "" },
    check: (scope) =>
      loadClient()
        .then(({ check }) => check(settings, scope))
        .catch((error: unknown) => [failedWith(error)]),
    discover: async () => (await loadClient()).discover(settings),
    listTables: async () => (await loadClient()).listTables(settings),
    open: async (_reader, context) => new (await loadClient()).KafkaSession(settings, context),
    // Its offsets are in the checkpoint alone, so it holds nothing back and leaves nothing behind.
    logStatus: async () => ({}),
    release: async () => {},
  }),
};
