import { choiceSetting } from "@rowtide/core";
import { clusterSettings, topicPrefixSetting } from "@rowtide/kafka";
import { z } from "zod";
import { eventSettings } from "../events/encoding.ts";

export const kafkaSettings = z.object({
  bootstrap_servers: clusterSettings.bootstrap_servers,
  topic_prefix: topicPrefixSetting
    .default("rowtide")
    .meta({ title: "Topic prefix", description: "A table's topic is `prefix.namespace.table`." }),
  format: eventSettings.format,
  schemas_enable: z.boolean().default(false).meta({
    title: "Include schemas",
    description: "Wraps keys and values in `{schema, payload}`, as Kafka Connect's JDBC sink needs.",
  }),
  protocol: clusterSettings.protocol,
  tombstones_on_delete: z.boolean().default(true).meta({
    title: "Tombstones",
    description: "Follows each delete with a message that has no value, so that compaction can drop the key.",
    advanced: true,
  }),
  emit_truncates: eventSettings.emit_truncates,
  create_topics: z.boolean().default(true).meta({
    title: "Create topics",
    description: "Creates a missing topic, with the cluster's default partitions and replicas.",
    advanced: true,
  }),
  compression_type: choiceSetting(["none", "lz4", "snappy", "gzip"])
    .default("none")
    .meta({ title: "Compression", advanced: true }),
  max_message_bytes: z
    .int()
    .min(1024)
    .max(100 * 1024 * 1024)
    .default(1024 * 1024)
    .meta({ title: "Largest message", description: "In bytes. The topics must allow as much.", advanced: true }),
});
export type KafkaSettings = z.infer<typeof kafkaSettings>;
