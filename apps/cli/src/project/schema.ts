import { sourceConnectors } from "@rowtide/connectors";
import {
  connectionCreate,
  id,
  isObject,
  type JsonSchema,
  keepDefaults,
  name,
  scheduleRequest,
  settingsSchema,
  streamRequest,
  viewCreate,
  viewInputRequest,
} from "@rowtide/control/api-schemas";
import type { Connector } from "@rowtide/core";
import { destinationConnectors } from "@rowtide/destinations";
import { z } from "zod";
import type { Role } from "./addresses.ts";

export const CONNECTORS: Readonly<Record<Role, readonly Connector<unknown>[]>> = {
  source: sourceConnectors,
  destination: destinationConnectors,
};

const ABOUT_ADDRESS = {
  source: "A connection URL, such as postgres://user:password@host:5432/database.",
  destination: "A connection URL, a file that ends in .duckdb, or a folder for JSON lines.",
};

/** Lets one line of text stand for an object. */
function shorthand<Value>(schema: z.ZodType<Value>, about: string, expand: (text: string) => object): z.ZodType<Value> {
  return z
    .preprocess((value) => (typeof value === "string" ? expand(value.trim()) : value), schema)
    .meta({ shorthand: about });
}

/** A name with no namespace beside it is split at its first dot. */
export function qualified<Table extends { name: string; namespace?: string }>(table: Table): Table {
  const dot = table.namespace ? -1 : table.name.indexOf(".");
  return dot < 1 ? table : { ...table, namespace: table.name.slice(0, dot), name: table.name.slice(dot + 1) };
}

const asTable = <Table extends { name: string }>(schema: z.ZodType<Table>): z.ZodType<Table> =>
  shorthand(schema, "A table, as schema.table or by its name alone.", (name) => ({ name }));

const selectedField = shorthand(streamRequest.shape.selectedFields.unwrap().element, "A column.", (name) => ({
  fieldPath: [name],
}));

const labels = {
  name: name.optional().meta({ description: "Its name on the server. Default: its key in this file." }),
  id: id.optional().meta({ description: "Its id on the server, to rename it or to tell namesakes apart." }),
};
export const labelsSchema = z.object(labels);

const SERVERS_OWN = ["sourceId", "destinationId", "workspaceId", "dataResidency", "configurations"] as const;
type Shape = typeof connectionCreate.shape;
type Settable = { [Field in keyof Shape as unknown extends z.output<Shape[Field]> ? never : Field]: Shape[Field] };
const settable = Object.fromEntries(
  Object.entries(connectionCreate.shape).filter(
    ([field, schema]) => !schema.meta()?.readOnly && !SERVERS_OWN.some((own) => own === field),
  ),
) as Omit<Settable, (typeof SERVERS_OWN)[number]>;

/** The API's connection, which here names its ends and has its streams directly under it. */
export const connectionEntry = z.strictObject({
  source: name.meta({ description: "A key under sources or views." }),
  destination: name.meta({ description: "A key under destinations." }),
  streams: z
    .array(asTable(streamRequest.extend({ selectedFields: z.array(selectedField).optional() })))
    .min(1, "List a table, or leave streams out for all")
    .optional(),
  ...settable,
  ...labels,
  schedule: shorthand(scheduleRequest, "manual, continuous or a cron expression.", (text) =>
    /^[a-z]+$/i.test(text) ? { scheduleType: text } : { cronExpression: text },
  ).optional(),
  signalTable: asTable(settable.signalTable.unwrap().unwrap()).optional(),
});
export type ConnectionEntry = z.output<typeof connectionEntry>;

const viewInput = shorthand(
  z.strictObject({
    source: name.meta({ description: "A key under sources or views." }),
    name: z.string().min(1).optional().meta({ description: "The table. A view needs none." }),
    namespace: z.string().optional(),
    as: viewInputRequest.shape.as,
  }),
  "A table, as source.table or source.schema.table; or another view, by its name.",
  (text) => {
    const [source, ...table] = text.split(".");
    return { source, name: table.join(".") || undefined };
  },
);

/** The API's view, whose inputs here name their sources. */
export const viewEntry = z.strictObject({
  sql: viewCreate.shape.sql.meta({ description: "One SELECT, in PostgreSQL's SQL." }),
  inputs: z.array(viewInput).min(1, "List the tables that the SQL reads").max(100),
  primaryKey: viewCreate.shape.primaryKey,
  ...labels,
});
export type ViewEntry = z.output<typeof viewEntry>;

export function jsonSchemaOf(schema: z.ZodType): JsonSchema {
  const { $schema: _draft, ...described } = z.toJSONSchema(schema, { io: "input", override: keepDefaults });
  return described;
}

export function endpointSchema(role: Role, connector: Connector<unknown>): JsonSchema {
  const { properties, required = [] } = settingsSchema(connector);
  const own = { [`${role}Type`]: { const: connector.type }, url: { type: "string", description: ABOUT_ADDRESS[role] } };
  return {
    title: connector.title,
    type: "object",
    properties: { ...own, ...properties, ...jsonSchemaOf(labelsSchema).properties } as JsonSchema["properties"],
    if: { required: ["url"] },
    else: { required: [`${role}Type`, ...required] },
  };
}

/** Says what the file takes beyond the API: a variable for any value, and a number where text is meant. */
function forEditors(given: unknown): unknown {
  if (Array.isArray(given)) return given.map(forEditors);
  if (!isObject(given)) return given;
  const { shorthand, properties, default: preset, ...rest } = given;
  const schema = Object.fromEntries(Object.entries(rest).map(([keyword, value]) => [keyword, forEditors(value)]));
  if (isObject(properties)) {
    const fields = Object.entries(properties).map(([field, value]) => [field, forEditors(value)]);
    Object.assign(schema, { properties: Object.fromEntries(fields) }).additionalProperties ??= false;
  }
  const { title, description, type } = schema;
  const either = (other: object): object => ({ title, description, default: preset, anyOf: [schema, other] });
  if (shorthand) return either({ type: "string", description: shorthand });
  if ((schema.enum && type) || ["integer", "number", "boolean"].includes(String(type)))
    return either({ $ref: "#/definitions/variable" });
  return { ...schema, default: preset, type: type === "string" && !schema.const ? ["string", "number"] : type };
}

/** The JSON Schema of rowtide.yaml. */
export function fileSchema(): object {
  const byName = (entry: unknown): object => ({ type: ["object", "null"], additionalProperties: forEditors(entry) });
  const endpoints = (role: Role): object =>
    byName({
      anyOf: [
        { type: "string", description: ABOUT_ADDRESS[role] },
        ...CONNECTORS[role].map((connector) => endpointSchema(role, connector)),
        {
          title: "An executable in $ROWTIDE_HOME/connectors",
          type: "object",
          properties: { [`${role}Type`]: { type: "string", not: { enum: CONNECTORS[role].map(({ type }) => type) } } },
          required: [`${role}Type`],
          additionalProperties: true,
        },
      ],
    });
  return {
    $schema: "http://json-schema.org/draft-07/schema#",
    title: "rowtide.yaml",
    type: "object",
    properties: {
      sources: endpoints("source"),
      destinations: endpoints("destination"),
      connections: byName(jsonSchemaOf(connectionEntry)),
      views: byName(jsonSchemaOf(viewEntry)),
    },
    patternProperties: { "^x-": { description: "Not read. A place for YAML anchors." } },
    additionalProperties: false,
    definitions: { variable: { type: "string", pattern: String.raw`\$\{` } },
  };
}
