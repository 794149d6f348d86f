import { choiceSetting, SCHEMA_POLICIES, SYNC_MODES } from "@rowtide/core";
import { SCHEMA_CHANGE_KINDS } from "@rowtide/engine";
import { z } from "zod";
import { echoed, epochSeconds, fault, id, instant, name, pageQuery } from "./common.ts";
import { jobSummary } from "./jobs.ts";

const NAMESPACE_DEFINITIONS = ["destination", "source", "custom_format"] as const;
const ABOUT_SCHEMA_POLICIES =
  "What a sync does when the source's tables change; it always reports it. propagate_columns follows changed columns. " +
  "propagate_fully also syncs new tables. disable_connection pauses until the connection is resumed, which approves " +
  "the changes. ignore leaves new columns out.";
const STATUSES = ["active", "inactive"] as const;

const columnPath = z.array(z.string()).length(1, "Give one column's name; nested fields are not supported");
const tag = z.looseObject({ name: z.string().max(256) });

export const streamRequest = z.strictObject({
  name: z.string().min(1),
  namespace: z.string().optional(),
  syncMode: choiceSetting(SYNC_MODES).optional(),
  cursorField: z
    .array(z.string())
    .max(1, "Give one column's name; nested and composite cursors are not supported")
    .optional()
    .meta({ description: "On a source without CDC, the column by which an incremental stream finds new rows." }),
  primaryKey: z.array(columnPath).optional(),
  selectedFields: z.array(z.strictObject({ fieldPath: columnPath })).optional(),
  destinationObjectName: z.string().trim().max(256).optional(),
  initialCopy: z.literal(true, "initialCopy: false is not supported; every stream starts with a copy").optional(),
  adopt: z.literal(false, "adopt: true is not supported; let Rowtide create the table").optional(),
  mappers: z.array(z.unknown()).max(0, "mappers are not supported; selectedFields leaves columns out").optional(),
  includeFiles: z.literal(false, "includeFiles: true is not supported").optional(),
});

export const scheduleRequest = z.strictObject({
  scheduleType: choiceSetting(["manual", "cron"]).optional(),
  cronExpression: z.string().max(512).optional(),
});

export const connectionCreate = z.strictObject({
  sourceId: id,
  destinationId: id,
  name: name.optional(),
  configurations: z.strictObject({ streams: z.array(streamRequest).optional() }).optional(),
  schedule: scheduleRequest.optional(),
  prefix: z.string().trim().max(256).optional(),
  namespaceDefinition: choiceSetting(NAMESPACE_DEFINITIONS).optional(),
  namespaceFormat: z.string().trim().max(256).optional(),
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
  review: echoed,
  parkedStreams: echoed,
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
  initialCopy: z.literal(true),
  adopt: z.literal(false),
  mappers: z.array(z.unknown()),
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
  jobId: z.int(),
  createdAt: instant,
  hint: z.string().optional().meta({ description: "What must be done before Rowtide can follow the change." }),
});

export const parkedStream = z.object({ namespace: z.string(), name: z.string(), error: fault, since: instant });

export const connection = z.object({
  connectionId: z.string(),
  name: z.string(),
  workspaceId: z.string(),
  sourceId: z.string(),
  sourceName: z.string(),
  sourceType: z.string(),
  destinationId: z.string(),
  destinationName: z.string(),
  destinationType: z.string(),
  configurations: z.object({ streams: z.array(stream) }),
  schedule: z.object({ scheduleType: z.enum(["manual", "cron"]), cronExpression: z.string().optional() }),
  prefix: z.string(),
  namespaceDefinition: z.enum(NAMESPACE_DEFINITIONS),
  namespaceFormat: z.string().optional(),
  nonBreakingSchemaUpdatesBehavior: z.enum(SCHEMA_POLICIES).meta({ description: ABOUT_SCHEMA_POLICIES }),
  status: z.enum(STATUSES),
  dataResidency: z.literal("auto"),
  tags: z.array(tag),
  createdAt: epochSeconds,
  lastJob: jobSummary.nullable(),
  nextRunAt: instant.nullable(),
  review: z
    .object({ changes: z.array(change) })
    .nullable()
    .meta({ description: "The schema changes that it was paused for. Setting status to active approves them." }),
  parkedStreams: z
    .array(parkedStream)
    .meta({ description: "The streams that a lasting error has stopped. A refresh job copies one again." }),
});

export const logStatus = z.object({
  slot: z.string().optional(),
  publication: z.string().optional(),
  retainedBytes: z.number().nullable().optional(),
  retentionSeconds: z.number().nullable().optional(),
});

export const schedulePreviewRequest = z.strictObject({ cronExpression: z.string().max(512) });
export const schedulePreview = z.object({ nextRuns: z.array(instant) });
