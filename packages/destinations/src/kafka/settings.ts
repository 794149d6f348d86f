import { certificateSettings, choiceSetting } from "@rowtide/core";
import { z } from "zod";
import { eventSettings } from "../events/encoding.ts";

export interface Address {
  readonly host: string;
  readonly port: number;
}

const DEFAULT_PORT = 9092;
const SERVER = /^(?:plaintext:\/\/)?(?:\[([\da-f:.]+)\]|([\w.-]+))(?::(\d{1,5}))?$/i;

/** Undefined stands for an entry that is no `host:port`. */
export function addressesOf(servers: string): (Address | undefined)[] {
  return servers
    .split(/[\s,]+/)
    .filter(Boolean)
    .map((server) => {
      const [, ipv6, host = ipv6, port = DEFAULT_PORT] = SERVER.exec(server) ?? [];
      return host && Number(port) > 0 && Number(port) < 65536 ? { host, port: Number(port) } : undefined;
    });
}

const protocol = z
  .object({
    security_protocol: choiceSetting(["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"])
      .default("PLAINTEXT")
      .meta({ title: "Security protocol", description: "Hosted services mostly need `SASL_SSL`." }),
    sasl_mechanism: choiceSetting(["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"])
      .default("PLAIN")
      .meta({ title: "SASL mechanism" }),
    username: z.string().trim().max(1024).optional().meta({ title: "SASL username" }),
    password: z.string().max(4096).optional().meta({ title: "SASL password", secret: true }),
    ...certificateSettings,
  })
  .superRefine(({ security_protocol: chosen, ...given }, context) => {
    const refuse = (field: string, message: string): void =>
      context.addIssue({ code: "custom", path: [field], message });
    if (chosen.startsWith("SASL")) {
      for (const field of ["username", "password"] as const) if (!given[field]) refuse(field, `SASL needs a ${field}`);
    } else if (given.username) refuse("security_protocol", "A username needs SASL_SSL or SASL_PLAINTEXT");
    if (!chosen.endsWith("SSL") && (given.ca_certificate || given.client_certificate)) {
      refuse("security_protocol", "A certificate needs SSL or SASL_SSL");
    }
  });

export const kafkaSettings = z.object({
  bootstrap_servers: z
    .preprocess(
      (value) => (Array.isArray(value) ? value.join(",") : value),
      z
        .string()
        .trim()
        .max(4096)
        .refine(
          (servers) => addressesOf(servers).length > 0 && addressesOf(servers).every(Boolean),
          "Give host:port, or several with commas between them",
        ),
    )
    .meta({ title: "Bootstrap servers", description: "One or more brokers.", examples: ["localhost:9092"] }),
  topic_prefix: z
    .string()
    .trim()
    .max(200)
    .regex(/^[\w.-]*$/, "A topic's name can hold only ASCII letters, digits, dots, underscores and hyphens")
    .default("rowtide")
    .meta({ title: "Topic prefix", description: "A table's topic is `prefix.namespace.table`." }),
  format: eventSettings.format,
  schemas_enable: z.boolean().default(false).meta({
    title: "Include schemas",
    description: "Wraps keys and values in `{schema, payload}`, as Kafka Connect's JDBC sink needs.",
  }),
  protocol: protocol.prefault({}).meta({ title: "Security" }),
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
