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
