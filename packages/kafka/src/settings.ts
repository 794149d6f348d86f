import { certificateSettings, choiceSetting } from "@rowtide/core";
import { z } from "zod";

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

/** How a cluster is reached. */
export const clusterSettings = {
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
  protocol: protocol.prefault({}).meta({ title: "Security" }),
};
export type ClusterSettings = z.infer<z.ZodObject<typeof clusterSettings>>;

export const topicPrefixSetting = z
  .string()
  .trim()
  .max(200)
  .regex(/^[\w.-]*$/, "A topic's name can hold only ASCII letters, digits, dots, underscores and hyphens");
