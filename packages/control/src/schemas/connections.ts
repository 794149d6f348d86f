import { choiceSetting, SYNC_MODES } from "@rowtide/core";
import { z } from "zod";
import { echoed, epochSeconds, id, instant, name, pageQuery } from "./common.ts";
import { jobSummary } from "./jobs.ts";

const NAMESPACE_DEFINITIONS = ["destination", "source", "custom_format"] as const;
const SCHEMA_BEHAVIORS = ["propagate_columns", "ignore"] as const;
const STATUSES = ["active", "inactive"] as const;

const columnPath = z.array(z.string()).length(1, "Give one column's name; nested fields are not supported");
const tag = z.looseObject({ name: z.string().max(256) });

export const streamRequest = z.strictObject({
  name: z.string().min(1),
  namespace: z.string().optional(),
  syncMode: choiceSetting(SYNC_MODES).optional(),
  cursorField: z.array(z.string()).optional(),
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
  nonBreakingSchemaUpdatesBehavior: choiceSetting(SCHEMA_BEHAVIORS).optional(),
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
  nonBreakingSchemaUpdatesBehavior: z.enum(SCHEMA_BEHAVIORS),
  status: z.enum(STATUSES),
  dataResidency: z.literal("auto"),
  tags: z.array(tag),
  createdAt: epochSeconds,
  lastJob: jobSummary.nullable(),
  nextRunAt: instant.nullable(),
});

export const logStatus = z.object({
  slot: z.string().optional(),
  publication: z.string().optional(),
  retainedBytes: z.number().nullable().optional(),
  retentionSeconds: z.number().nullable().optional(),
});

export const schedulePreviewRequest = z.strictObject({ cronExpression: z.string().max(512) });
export const schedulePreview = z.object({ nextRuns: z.array(instant) });
