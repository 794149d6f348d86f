import {
  choiceSetting,
  mapperSchema,
  outboxSchema,
  routesSchema,
  SCHEMA_POLICIES,
  SYNC_MODES,
  streamRequestSchema,
} from "@rowtide/core";
import { SCHEMA_CHANGE_KINDS } from "@rowtide/engine";
import { z } from "zod";
import { echoed, epochSeconds, fault, id, instant, name, pageQuery } from "./common.ts";
import { differenceCounts, jobSummary } from "./jobs.ts";
import { continuousStatus } from "./live.ts";
import { incident, monitoring, monitoringRequest, sourceLog } from "./monitoring.ts";

const NAMESPACE_DEFINITIONS = ["destination", "source", "custom_format"] as const;
const ABOUT_SCHEMA_POLICIES =
  "What a sync does when the source's tables change; it always reports it. propagate_columns follows changed columns. " +
  "propagate_fully also syncs new tables. disable_connection pauses until the connection is resumed, which approves " +
  "the changes. ignore leaves new columns out.";
const STATUSES = ["active", "inactive"] as const;

const SCHEDULE_TYPES = ["manual", "cron", "continuous"] as const;
const ABOUT_SIGNAL_TABLE = "The source's table (id, type, data) whose rows ask for backfills. Null removes it.";
const ABOUT_VERIFICATION = "When the connection's mirrors are compared with the source unasked. Null means never.";

const tag = z.looseObject({ name: z.string().max(256) });

const tableName = z.strictObject({ name: z.string().max(256), namespace: z.string().max(256).optional() });
const interval = z
  .int()
  .min(1)
  .max(366 * 86_400);
const intervals = {
  refreshSeconds: interval
    .optional()
    .meta({ description: "How often a continuous connection copies its full-refresh streams. Default: 3600." }),
  pollSeconds: interval
    .optional()
    .meta({ description: "How often it reads its streams with a cursor, and looks for new tables. Default: 10." }),
};

export const streamRequest = streamRequestSchema;

export const scheduleRequest = z.strictObject({
  scheduleType: choiceSetting(SCHEDULE_TYPES).optional(),
  cronExpression: z.string().max(512).optional(),
  ...intervals,
});

const verification = z.strictObject({
  cronExpression: z.string().trim().max(512),
  repair: z.boolean().optional().meta({ description: "Whether to mend what differs. Default: false." }),
});

export const connectionCreate = z.strictObject({
  sourceId: id,
  destinationId: id,
  name: name.optional(),
  configurations: z.strictObject({ streams: z.array(streamRequest).optional() }).optional(),
  schedule: scheduleRequest.optional(),
  verification: verification.nullable().optional().meta({ description: ABOUT_VERIFICATION }),
  monitoring: monitoringRequest.optional(),
  prefix: z.string().trim().max(256).optional(),
  namespaceDefinition: choiceSetting(NAMESPACE_DEFINITIONS).optional(),
  namespaceFormat: z.string().trim().max(256).optional(),
  routes: routesSchema.optional(),
  signalTable: tableName.nullable().optional().meta({ description: ABOUT_SIGNAL_TABLE }),
  nonBreakingSchemaUpdatesBehavior: choiceSetting(SCHEMA_POLICIES)
    .optional()
    .meta({ description: ABOUT_SCHEMA_POLICIES }),
  status: choiceSetting(STATUSES).optional(),
  tags: z.array(tag).max(100).optional(),
  workspaceId: id.optional(),
  dataResidency: choiceSetting(["auto"]).optional(),
  connectionId: echoed,
  createdAt: echoed,
  sourceName: echoed,
  sourceType: echoed,
  destinationName: echoed,
  destinationType: echoed,
  lastJob: echoed,
  nextRunAt: echoed,
  upToDateAt: echoed,
  nextVerificationAt: echoed,
  lastVerification: echoed,
  review: echoed,
  parkedStreams: echoed,
  continuous: echoed,
  sourceLog: echoed,
});
export const connectionPatch = connectionCreate.partial();
export const connectionCheck = connectionCreate.extend({ connectionId: id.optional() });

export const connectionsQuery = pageQuery.extend({ sourceId: id.optional(), destinationId: id.optional() });

export const stream = z.object({
  name: z.string(),
  namespace: z.string(),
  syncMode: z.enum(SYNC_MODES),
  cursorField: z.array(z.string()),
  primaryKey: z.array(z.array(z.string())),
  selectedFields: z.array(z.object({ fieldPath: z.array(z.string()) })).meta({ description: "Empty means all." }),
  destinationObjectName: z.string().optional(),
  initialCopy: z.boolean(),
  adopt: z.boolean(),
  mappers: z.array(mapperSchema),
  outbox: outboxSchema.optional(),
});

const change = z.object({
  namespace: z.string(),
  name: z.string(),
  kind: z.enum(SCHEMA_CHANGE_KINDS),
  message: z.string(),
});

export const schemaChangesQuery = pageQuery.extend({
  orderBy: choiceSetting(["createdAt|ASC", "createdAt|DESC"]).default("createdAt|ASC"),
});

export const schemaChange = change.extend({
  id: z.int(),
  jobId: z.int().optional().meta({ description: "Missing when a continuous sync found it." }),
  createdAt: instant,
  hint: z.string().optional().meta({ description: "What must be done before Rowtide can follow the change." }),
});

export const parkedStream = z.object({ namespace: z.string(), name: z.string(), error: fault, since: instant });

/** What a connection is, and how it is doing. */
export const connectionSummary = z.object({
  connectionId: z.string(),
  name: z.string(),
  sourceId: z.string(),
  sourceName: z.string(),
  sourceType: z.string(),
  destinationId: z.string(),
  destinationName: z.string(),
  destinationType: z.string(),
  schedule: z.object({ scheduleType: z.enum(SCHEDULE_TYPES), cronExpression: z.string().optional(), ...intervals }),
  status: z.enum(STATUSES),
  lastJob: jobSummary.nullable(),
  nextRunAt: instant.nullable(),
  upToDateAt: instant.nullable().meta({
    description: "All that the source had committed by then has arrived, except in parked streams. Null if not known.",
  }),
  lastVerification: differenceCounts
    .extend({
      jobId: z.int(),
      jobType: z.enum(["verify", "repair"]),
      endedAt: instant,
      requestedStreams: jobSummary.shape.requestedStreams,
      comparedStreams: z.int().meta({ description: "How many streams it compared." }),
      unverifiedStreams: z.int().meta({ description: "How many streams it could not compare." }),
    })
    .nullable()
    .meta({ description: "What the last verify or repair that succeeded found. A repair has mended that." }),
  review: z
    .object({ changes: z.array(change) })
    .nullable()
    .meta({ description: "The schema changes that it was paused for. Setting status to active approves them." }),
  parkedStreams: z
    .array(parkedStream)
    .meta({ description: "The streams that a lasting error has stopped. A refresh job copies one again." }),
  continuous: continuousStatus.nullable().meta({ description: "Null unless the schedule is continuous." }),
  sourceLog: sourceLog.nullable().meta({
    description: "What it costs the source's log, as last measured. Null before that, and if no stream reads the log.",
  }),
});

export const connection = connectionSummary.extend({
  workspaceId: z.string(),
  configurations: z.object({ streams: z.array(stream) }),
  prefix: z.string(),
  namespaceDefinition: z.enum(NAMESPACE_DEFINITIONS),
  namespaceFormat: z.string().optional(),
  routes: routesSchema,
  signalTable: z.object({ namespace: z.string(), name: z.string() }).nullable(),
  nonBreakingSchemaUpdatesBehavior: z.enum(SCHEMA_POLICIES).meta({ description: ABOUT_SCHEMA_POLICIES }),
  dataResidency: z.literal("auto"),
  tags: z.array(tag),
  createdAt: epochSeconds,
  verification: verification.required().nullable().meta({ description: ABOUT_VERIFICATION }),
  nextVerificationAt: instant.nullable(),
  monitoring,
});

export const connectionOverview = connectionSummary.extend({
  streamCount: z.int(),
  recentRows: z
    .array(z.number())
    .meta({ description: "The rows moved in each of the last 60 minutes, oldest first. The last is under way." }),
  incidents: z.array(incident).meta({ description: "Those that are open." }),
});

export const schedulePreviewRequest = z.strictObject({ cronExpression: z.string().max(512) });
export const schedulePreview = z.object({ nextRuns: z.array(instant) });

export const routePreviewRequest = z.strictObject({ routes: routesSchema, streams: z.array(tableName) });
export const routePreview = z.object({
  data: z.array(
    z.object({
      namespace: z.string(),
      name: z.string(),
      route: z.int().nullable().meta({ description: "The place in the list of the first route that matches." }),
      target: z.object({ namespace: z.string().optional(), name: z.string() }).nullable(),
    }),
  ),
});
