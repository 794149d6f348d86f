import { type Destination, type DestinationConnector, failedWith } from "@rowtide/core";
import { eventDestination } from "../events/index.ts";
import { type KafkaSettings, kafkaSettings } from "./settings.ts";

/** Kafka's client is large, and most installations never need it. */
const loadClient = () => import("./client.ts");

export const kafkaDestination: DestinationConnector<KafkaSettings> = {
  type: "kafka",
  title: "Kafka",
  description: "A topic of change events for each table, in Debezium's formats.",
  definitionId: "9f760101-60ae-462f-9ee6-b7a9dafd454d",
  traits: {
    reading: {
      holder: "Kafka topics on {place}",
      command: "kcat -b {place} -L",
      advice:
        "This lists the topics. With `-C -t <topic>` in place of `-L` it prints one's messages. " +
        "Add the broker's TLS and SASL settings with `-X`.",
    },
  },
  settings: kafkaSettings,
  create: (settings, { checkpoints }): Destination =>
    eventDestination({
      encoding: {
        format: settings.format,
        topicPrefix: settings.topic_prefix,
        schemas: settings.schemas_enable,
        tombstones: settings.tombstones_on_delete,
        truncates: settings.emit_truncates,
        plainOutbox: true,
      },
      checkpoints,
      check: () =>
        loadClient()
          .then(({ preflight }) => preflight(settings))
          .catch((error: unknown) => [failedWith(error)]),
      open: async (context) => new (await loadClient()).KafkaSink(settings, context),
    }),
};
