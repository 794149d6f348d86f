import { z } from "zod";

/** Where a running job says what it is doing. Messages never hold credentials. */
export interface Log {
  info(message: string): void;
  warn(message: string): void;
  /** Called at least every 15 s for as long as a wait lasts, which began at `since`, in milliseconds since 1970. */
  waitsForLock?(message: string, since: number): void;
}

export interface RunContext {
  /** Aborts when the job is cancelled or the worker stops. Every wait ends with it. */
  readonly signal: AbortSignal;
  readonly log: Log;
}

/** What a client must know of a connector beside its settings, so that it need name none. */
export const connectorTraits = z
  .object({
    isQueried: z.boolean().describe("Its tables can be read at any time, as a backfill and a verification need."),
    hasSlot: z.boolean().describe("The source keeps its log for each connection, however long that pauses."),
    signalDialect: z.enum(["standard", "backticks"]).describe("The SQL of a source that takes a signal table."),
    whilePaused: z.string().describe("What happens to the source's log while a connection is paused."),
    caution: z.object({ title: z.string(), detail: z.string() }).describe("What to know before using it."),
    reading: z
      .object({ holder: z.string(), command: z.string().optional(), advice: z.string() })
      .describe("How to look at a destination. `{place}`, `{name}` or a setting in braces stands for its value."),
  })
  .partial();
export type ConnectorTraits = z.infer<typeof connectorTraits>;

export interface Connector<Settings> {
  /** The `sourceType` or `destinationType` of the API. */
  readonly type: string;
  readonly title: string;
  readonly description: string;
  /** The `definitionId` of the API. */
  readonly definitionId: string;
  readonly traits?: ConnectorTraits;
  /**
   * The only description of the settings: forms, validation, OpenAPI and secret fields derive from it. Each field's
   * `.meta()` may give `title`, `description`, `examples`, and the flags `secret`, `advanced`, `multiline`, `hidden`.
   */
  readonly settings: z.ZodType<Settings>;
  /** For a connector whose settings are described in JSON Schema, with the same flags, and `settings` checks that. */
  readonly schema?: object;
}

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
