import { clusterSettings, topicPrefixSetting } from "@rowtide/kafka";
import { z } from "zod";

/** Texts with commas or spaces between them, or an array of them. */
function listSetting(item: RegExp, rule: string): z.ZodType<string, unknown> {
  return z.preprocess(
    (value) => (Array.isArray(value) ? value.join(",") : value),
    z
      .string()
      .trim()
      .max(65_536)
      .refine((list) => itemsOf(list).every((text) => item.test(text)), rule),
  );
}

export function itemsOf(list = ""): string[] {
  return list.split(/[\s,]+/).filter(Boolean);
}

/** How the names of all its topics start. */
export function prefixOf({ topic_prefix: prefix }: { readonly topic_prefix?: string }): string {
  return prefix ? `${prefix.replace(/\.$/, "")}.` : "";
}

export const kafkaSettings = z
  .object({
    bootstrap_servers: clusterSettings.bootstrap_servers,
    topic_prefix: topicPrefixSetting.optional().meta({
      title: "Topic prefix",
      description:
        "Debezium's `topic.prefix`. The topic `prefix.namespace.table` is the stream `namespace.table`. With no prefix, list or pattern, all topics are offered.",
    }),
    topics: listSetting(/^[\w.-]{1,249}$/, "Give whole topic names, with commas between them")
      .optional()
      .meta({ title: "Topics", description: "Only these, by their whole names, with commas between them." }),
    topic_pattern: z.string().trim().max(1024).optional().meta({
      title: "Topic pattern",
      description: "Only the topics whose whole names match this regular expression, beside any that are listed.",
    }),
    protocol: clusterSettings.protocol,
    unavailable_value_placeholder: z
      .string()
      .trim()
      .max(256)
      .regex(/^(hex:([\da-f]{2})+|(?!hex:).+)$/i, "Give the placeholder's text, or hex: and its bytes")
      .default("__debezium_unavailable_value")
      .meta({
        title: "Unavailable value",
        description: "Debezium's `unavailable.value.placeholder`, which is never stored.",
        advanced: true,
      }),
    skip_messages: listSetting(/^[\w.-]+:\d{1,9}:\d{1,16}$/, "Give each as topic:partition:offset")
      .optional()
      .meta({
        title: "Messages to skip",
        description: "Those that cannot be read and that you can do without, each as `topic:partition:offset`.",
        advanced: true,
      }),
  })
  .superRefine((settings, context) => {
    const stray = itemsOf(settings.topics).find((topic) => !topic.startsWith(prefixOf(settings)));
    if (stray)
      context.addIssue({ code: "custom", path: ["topics"], message: `${stray} does not start with the topic prefix` });
  });
export type KafkaSettings = z.infer<typeof kafkaSettings>;
