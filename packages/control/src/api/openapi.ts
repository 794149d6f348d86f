import { z } from "zod";
import { CONNECTORS, type Role } from "../catalog/connectors.ts";
import { type JsonSchema, keepDefaults, settingsSchema } from "../catalog/settings.ts";
import { problem } from "../schemas/common.ts";
import { destinationConfiguration, sourceConfiguration } from "../schemas/endpoints.ts";
import { API_ROOT, type Route } from "./route.ts";

const CONFIGURATIONS = new Map<unknown, Role>([
  [sourceConfiguration, "source"],
  [destinationConfiguration, "destination"],
]);

function reference(name: string): JsonSchema {
  return { $ref: `#/components/schemas/${name}` };
}

function toSchema(schema: z.ZodType, io: "input" | "output", partialSettings = false): JsonSchema {
  const { $schema: _, ...converted } = z.toJSONSchema(schema, {
    io,
    override(context) {
      keepDefaults(context);
      const role = CONFIGURATIONS.get(context.zodSchema);
      if (!role || partialSettings) return;
      const types = CONNECTORS[role].map(({ type }) => type);
      const installed: JsonSchema = {
        type: "object",
        title: "Installed connector",
        description: "A connector from the connectors folder. GET /definitions gives its schema.",
        properties: { [`${role}Type`]: { type: "string", pattern: `^(?!(${types.join("|")})$)` } },
        required: [`${role}Type`],
      };
      context.jsonSchema.anyOf = [...types.map((type) => reference(`${role}-${type}`)), installed];
    },
  });
  return converted;
}

function connectorSchemas(role: Role): [string, JsonSchema][] {
  return CONNECTORS[role].map((connector) => {
    const { $schema: _, ...schema } = settingsSchema(connector);
    const properties = { [`${role}Type`]: { const: connector.type }, ...schema.properties };
    return [`${role}-${connector.type}`, { ...schema, title: connector.title, properties }];
  });
}

function parametersOf({ path, query }: Route): object[] {
  const { properties = {}, required = [] } = query ? toSchema(query, "input") : {};
  return [
    ...[...path.matchAll(/:(\w+)/g)].map(([, name]) => ({
      name,
      in: "path",
      required: true,
      schema: name === "jobId" ? { type: "integer" } : { type: "string", format: "uuid" },
    })),
    ...Object.entries(properties).map(([name, schema]) => ({
      name,
      in: "query",
      required: required.includes(name),
      schema,
    })),
  ];
}

function describeOperation(operation: Route): object {
  const { method, path, summary, access, body, response, mediaType } = operation;
  const words = path.match(/[a-z]+/gi) ?? [];
  const mediaTypes = ["application/json", ...(operation.acceptsForm ? ["application/x-www-form-urlencoded"] : [])];
  const content = body && { schema: toSchema(body, "input", method === "PATCH") };
  const answer = response ? { schema: toSchema(response, "output") } : mediaType && { schema: { type: "string" } };
  return {
    operationId: method.toLowerCase() + words.map((word) => word[0]!.toUpperCase() + word.slice(1)).join(""),
    summary,
    tags: words.slice(0, 1),
    security: access && [],
    parameters: parametersOf(operation),
    requestBody: content && { required: true, content: Object.fromEntries(mediaTypes.map((type) => [type, content])) },
    responses: {
      ...(answer
        ? { 200: { description: "Done", content: { [mediaType ?? "application/json"]: answer } } }
        : { 204: { description: "Done" } }),
      default: { description: "A problem", content: { "application/problem+json": { schema: reference("Problem") } } },
    },
  };
}

export function openApiDocument(routes: readonly Route[]): Record<string, unknown> {
  const paths: Record<string, object> = {};
  for (const operation of routes) {
    const path = operation.path.replace(/:(\w+)/g, "{$1}");
    paths[path] = { ...paths[path], [operation.method.toLowerCase()]: describeOperation(operation) };
  }
  return {
    openapi: "3.1.0",
    info: { title: "Rowtide API", version: "1" },
    servers: [{ url: API_ROOT }],
    security: [{ bearer: [] }],
    paths,
    components: {
      securitySchemes: { bearer: { type: "http", scheme: "bearer" } },
      schemas: Object.fromEntries([
        ["Problem", toSchema(problem, "output")],
        ...connectorSchemas("source"),
        ...connectorSchemas("destination"),
      ]),
    },
  };
}
