import { connectorTraits, SYNC_MODES } from "@rowtide/core";
import { z } from "zod";
import { echoed, epochSeconds, id, instant, name } from "./common.ts";

/** Each connector checks its own settings. The OpenAPI document puts their schemas in the place of these two. */
export const sourceConfiguration = z.record(z.string(), z.unknown());
export const destinationConfiguration = z.record(z.string(), z.unknown());

const shared = { name, definitionId: id.optional(), workspaceId: id.optional(), createdAt: echoed };

export const sourceCreate = z.strictObject({
  ...shared,
  configuration: sourceConfiguration,
  sourceType: z.string().optional(),
  sourceId: echoed,
});
export const sourcePatch = sourceCreate.partial();
export const sourceCheck = sourceCreate.partial({ name: true }).extend({ sourceId: id.optional() });

export const destinationCreate = z.strictObject({
  ...shared,
  configuration: destinationConfiguration,
  destinationType: z.string().optional(),
  destinationId: echoed,
  takesEvents: echoed,
});
export const destinationPatch = destinationCreate.partial();
export const destinationCheck = destinationCreate.partial({ name: true }).extend({ destinationId: id.optional() });

const described = { name: z.string(), definitionId: z.string(), workspaceId: z.string(), createdAt: epochSeconds };

export const source = z.object({
  sourceId: z.string(),
  sourceType: z.string(),
  ...described,
  configuration: sourceConfiguration,
});
export const destination = z.object({
  destinationId: z.string(),
  destinationType: z.string(),
  ...described,
  configuration: destinationConfiguration,
  takesEvents: z.boolean().meta({ description: "Whether it is sent messages, as an outbox needs." }),
});

export const definition = z.object({
  type: z.string(),
  title: z.string(),
  description: z.string(),
  definitionId: z.string(),
  traits: connectorTraits,
  schema: z.record(z.string(), z.unknown()).meta({ description: "The JSON Schema of the settings." }),
  installed: z.boolean().optional().meta({ description: "True for an executable in the connectors folder." }),
  documentationUrl: z.string().optional(),
});
export const definitions = z.object({
  sources: z.array(definition),
  destinations: z.array(definition),
  viewTraits: connectorTraits.meta({ description: "Those of a source that is a view." }),
  unavailable: z
    .array(z.object({ type: z.string(), code: z.string(), message: z.string(), hint: z.string() }))
    .meta({ description: "The files in the connectors folder that have given no spec, and why." }),
  connectorsFolder: z.string(),
  localRoot: z.string().meta({ description: "The folder under which file destinations write." }),
});

export const addressRequest = z.strictObject({
  address: z.string().max(8192).meta({ description: "A connection URL, or for a destination also a file or folder." }),
});
export const parsedAddress = z.object({
  type: z.string(),
  name: z.string().meta({ description: "A name to propose." }),
  configuration: z.record(z.string(), z.unknown()).meta({ description: "Unchecked, and with the URL's password." }),
  unreadFiles: z.array(z.string()).meta({ description: "The certificates that it names. The server reads no file." }),
});

export const streamsQuery = z.strictObject({
  sourceId: id,
  destinationId: id.optional(),
  ignoreCache: z.string().optional().meta({ description: "Has no effect: the source is always asked." }),
});

export const streamProperties = z.object({
  streamName: z.string(),
  streamnamespace: z.string(),
  syncModes: z.array(z.enum(SYNC_MODES)),
  defaultSyncMode: z.enum(SYNC_MODES).optional(),
  sourceDefinedPrimaryKey: z.array(z.array(z.string())),
  sourceDefinedCursorField: z.boolean(),
  defaultCursorField: z.array(z.string()),
  cursorCandidates: z
    .array(z.string())
    .meta({ description: "On a source without CDC, the columns that can be a cursor, best first." }),
  propertyFields: z.array(z.array(z.string())),
  kind: z.enum(["table", "view"]),
  columns: z.array(z.object({ name: z.string(), type: z.string() })),
  estimatedRows: z.number().optional(),
  captureObstacle: z
    .object({ code: z.string(), message: z.string(), hint: z.string(), sql: z.string().optional() })
    .optional(),
});

export const cleanup = z.object({
  cleanupId: z.string(),
  connectionId: z.string(),
  sourceId: z.string(),
  server: z.string(),
  nextAttemptAt: instant.nullable().meta({ description: "Null while the connection may still need its slot." }),
  lastError: z.string().nullable(),
});
