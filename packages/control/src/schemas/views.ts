import { z } from "zod";
import { echoed, epochSeconds, fault, id } from "./common.ts";
import { continuousStatus } from "./live.ts";
import { incident, sourceLog } from "./monitoring.ts";
import { shownValue } from "./rows.ts";

const LONGEST_NAME_BYTES = 63;
const ABOUT_KEY = "The columns that tell the result's rows apart. Without any, the key is inferred.";
const ABOUT_STATES =
  "waiting: for a copy of an input, or to be built. live: it follows its inputs. paused: `error` has stopped it. " +
  "Until it is live again, its result stays as it last was.";

const identifier = z
  .string()
  .trim()
  .min(1, "A name is required")
  .refine((text) => new TextEncoder().encode(text).length <= LONGEST_NAME_BYTES, {
    error: `A name has at most ${LONGEST_NAME_BYTES} bytes`,
  });

export const viewInputRequest = z.strictObject({
  sourceId: id.meta({ description: "A source, or another view." }),
  name: z.string().min(1, "A name is required").max(256),
  namespace: z.string().max(256).optional(),
  as: identifier.optional().meta({ description: "What the SQL calls it, if not by its name." }),
  sourceName: echoed,
  sourceType: echoed,
  state: echoed,
  copiedRows: echoed,
  estimatedRows: echoed,
  error: echoed,
});

export const viewCreate = z.strictObject({
  name: identifier,
  // Not trimmed: the position of a fault counts from the start of what was sent.
  sql: z.string().max(100_000).regex(/\S/, "A SELECT is required"),
  primaryKey: z.array(z.string().max(256)).max(32).optional().meta({ description: ABOUT_KEY }),
  inputs: z.array(viewInputRequest).min(1, "A view reads at least one table").max(100),
  workspaceId: id.optional(),
  viewId: echoed,
  namespace: echoed,
  sourceId: echoed,
  createdAt: echoed,
  keyIsInferred: echoed,
  columns: echoed,
  state: echoed,
  error: echoed,
  lag: echoed,
  feeds: echoed,
  readers: echoed,
});
export const viewPatch = viewCreate.partial();
export const viewDraft = viewCreate.extend({
  name: z.string().optional(),
  viewId: id.optional().meta({ description: "The view that this would replace." }),
});

export const viewShape = z.object({
  columns: z.array(z.object({ name: z.string(), type: z.string() })),
  primaryKey: z.array(z.string()).meta({ description: "As given or inferred. Empty when rows may repeat." }),
  keyIsInferred: z.boolean(),
});

const inputName = z.object({ sourceId: z.string(), namespace: z.string(), name: z.string() });

export const viewPreview = viewShape.extend({
  rows: z.array(z.array(shownValue)).meta({ description: "Each value as PostgreSQL prints it." }),
  sampled: z.array(inputName).meta({ description: "The inputs of which only some rows were read." }),
});

export const viewInput = inputName.extend({
  as: z.string().optional(),
  sourceName: z.string(),
  sourceType: z.string(),
  state: z.enum(["waiting", "copying", "ready", "stopped"]),
  copiedRows: z.number().optional(),
  estimatedRows: z.number().optional(),
  error: fault.optional().meta({ description: "Why it is stopped." }),
});

export const viewFeed = continuousStatus.extend({
  sourceId: z.string(),
  sourceName: z.string(),
  connectionId: z.string().meta({ description: "For /connections/{connectionId}/logs and /throughput." }),
  sourceLog: sourceLog.nullable(),
  incidents: z.array(incident).meta({ description: "Those that are open." }),
});

export const view = viewShape.extend({
  viewId: z.string(),
  namespace: z.string().meta({ description: "That of its one stream, and its schema in other views' SQL." }),
  sourceId: z.string().meta({ description: "The source whose one stream is this view." }),
  workspaceId: z.string(),
  name: z.string(),
  sql: z.string(),
  inputs: z.array(viewInput),
  createdAt: epochSeconds,
  state: z.enum(["waiting", "live", "paused"]).meta({ description: ABOUT_STATES }),
  error: fault.nullable().meta({ description: "Why it is paused, or why a feed is retrying." }),
  lag: z
    .object({ seconds: z.number() })
    .nullable()
    .meta({ description: "That of its slowest feed, while it is live." }),
  feeds: z.array(viewFeed).meta({ description: "One for each source that it reads, also through other views." }),
  readers: z.object({
    connections: z.array(
      z.object({
        connectionId: z.string(),
        name: z.string(),
        destinationId: z.string(),
        destinationName: z.string(),
        destinationType: z.string(),
      }),
    ),
    views: z.array(z.object({ viewId: z.string(), name: z.string() })),
  }),
});
