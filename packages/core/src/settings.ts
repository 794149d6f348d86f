import { z } from "zod";

/** A required line of text. Spaces around it, as pasting leaves them, are dropped. */
export function lineSetting(title: string, description?: string): z.ZodString {
  return z
    .string()
    .trim()
    .min(1, `${title} is required`)
    .max(1024)
    .regex(/^[^\0]*$/, `${title} cannot hold a NUL character`)
    .meta({ title, description });
}

/** One of a few words, in any letter case and with stray spaces. */
export function choiceSetting<const Choice extends string>(
  choices: readonly [Choice, ...Choice[]],
): z.ZodType<Choice, unknown> {
  const spelling = (text: string): string => text.trim().toLowerCase().replaceAll("-", "_");
  return z.preprocess(
    (value) => (typeof value === "string" && choices.find((choice) => spelling(choice) === spelling(value))) || value,
    z.enum(choices, {
      error: ({ input }) => `${JSON.stringify(input)} is not supported; use ${choices.join(" or ")}`,
    }),
  );
}

export function portSetting(defaultPort: number): z.ZodDefault<z.ZodType<number, unknown>> {
  return z
    .preprocess((value) => (typeof value === "string" ? Number(value) : value), z.int().min(1).max(65535))
    .default(defaultPort);
}

/** The settings that every database server is reached by. */
export function serverSettings(defaultPort: number) {
  return {
    // A URL pasted here would have its password shown, exported and logged as the host.
    host: lineSetting("Host")
      .refine((host) => !host.includes("://"), "Give the server's name or address alone, not a URL")
      .meta({ title: "Host", examples: ["localhost"] }),
    port: portSetting(defaultPort).meta({ title: "Port" }),
    database: lineSetting("Database"),
    username: lineSetting("Username"),
    password: z.string().optional().meta({ title: "Password", secret: true }),
  };
}

/** The certificates of a TLS connection, as PEM text. They stand beside `mode` in `ssl_mode`. */
export const certificateSettings = {
  ca_certificate: z.string().optional().meta({ title: "CA certificate", multiline: true, advanced: true }),
  client_certificate: z.string().optional().meta({ title: "Client certificate", multiline: true, advanced: true }),
  client_key: z.string().optional().meta({ title: "Client key", multiline: true, advanced: true, secret: true }),
  client_key_password: z.string().optional().meta({ title: "Client key password", advanced: true, secret: true }),
};

/** Airbyte's older `ssl: true` asks for TLS in this mode, unless `ssl_mode` says otherwise. */
export function legacySslAs(mode: string): (input: unknown) => unknown {
  return (input) => {
    if (typeof input !== "object" || input === null || !("ssl" in input) || input.ssl !== true) return input;
    const given = ("ssl_mode" in input && input.ssl_mode) || {};
    return typeof given === "object" ? { ...input, ssl_mode: { mode, ...given } } : input;
  };
}

export const lostLogSetting = choiceSetting(["Re-sync data", "Fail sync"]).default("Re-sync data").meta({
  title: "When the log is lost",
  description: "Whether mirrors are copied again by themselves when the log no longer reaches their checkpoint.",
  advanced: true,
});
