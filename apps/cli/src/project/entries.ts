import { type FieldError, isObject, MASK, mergePatch } from "@rowtide/control/api-schemas";
import { RowtideError } from "@rowtide/core";
import type { z } from "zod";
import { type Configuration, configurationAt, type Role } from "./addresses.ts";
import { conform, spelling, unknownChoice } from "./conform.ts";
import { builtIn, type InstalledType } from "./installed.ts";
import {
  CONNECTORS,
  type ConnectionEntry,
  connectionEntry,
  endpointSchema,
  jsonSchemaOf,
  labelsSchema,
  qualified,
  type ViewEntry,
  viewEntry,
} from "./schema.ts";

export interface Labels {
  readonly name?: string;
  readonly id?: string;
}

export interface EndpointEntry extends Labels {
  /** The API's, with its `sourceType` or `destinationType`. */
  readonly configuration: Configuration;
}

const NOUNS: Readonly<Record<string, string>> = {
  string: "text",
  int: "a whole number",
  number: "a number",
  boolean: "true or false",
  object: "its fields, each as `name: value` on an indented line",
};

function describe(issue: z.core.$ZodIssue): string {
  if (issue.code === "invalid_value" && issue.values.length > 1) return unknownChoice(issue.input, issue.values);
  if (issue.code !== "invalid_type") return issue.message.replace(/(?<![.?])$/, ".");
  return issue.input === undefined ? "Required." : `Give ${NOUNS[issue.expected] ?? issue.expected}.`;
}

/** Undefined where it has added to the mistakes. */
function check<Value>(
  schema: z.ZodType<Value>,
  value: unknown,
  at: string[],
  mistakes: FieldError[],
): Value | undefined {
  const { data, error } = schema.safeParse(value, { reportInput: true });
  for (const issue of error?.issues ?? []) {
    // Only the server knows the secret behind a mask.
    if (issue.input !== MASK) mistakes.push({ path: [...at, ...issue.path.map(String)], message: describe(issue) });
  }
  return data;
}

/** Reads a source or a destination. With `ownPaths`, its path is not one under a server's local root. */
export function readEndpoint(
  role: Role,
  given: unknown,
  at: string[],
  mistakes: FieldError[],
  ownPaths: boolean,
  installed: readonly InstalledType[] = [],
): EndpointEntry | undefined {
  const before = mistakes.length;
  const typeField = `${role}Type`;
  const own = installed.find(({ type, schema }) => schema && spelling(type) === spelling(Object(given)[typeField]));
  if (own) return readInstalled(typeField, own, given, at, mistakes);
  const { url, ...fields } = isObject(given) ? given : { url: given };
  // Under a type that is misspelt, `url` may be a connector's own setting.
  const typed = Object(fields)[typeField];
  const isAddress = url !== MASK && (!typed || builtIn(role, typed));
  let merged: Configuration;
  try {
    merged = mergePatch(
      url === undefined || url === null ? {} : isAddress ? configurationAt(String(url), role) : { url },
      fields,
    ) as Configuration;
  } catch (error) {
    if (!(error instanceof RowtideError)) throw error;
    mistakes.push({ path: isObject(given) ? [...at, "url"] : at, message: `${error.message} ${error.hint}` });
    return undefined;
  }
  const connector = builtIn(role, merged[typeField]);
  if (!connector) {
    // The type or the URL may be there under a misspelt name.
    const properties = Object.assign({}, ...CONNECTORS[role].map((one) => endpointSchema(role, one).properties));
    const names = Object.fromEntries(Object.keys(merged).map((field) => [field, null]));
    if (merged[typeField] === undefined) conform({ type: "object", properties }, names, at, mistakes);
    const message = unknownChoice(
      merged[typeField],
      [...CONNECTORS[role], ...installed].map(({ type }) => type),
    );
    if (mistakes.length === before) mistakes.push({ path: [...at, typeField], message });
    return undefined;
  }
  const { name, id, ...settings } = conform(endpointSchema(role, connector), merged, at, mistakes) as Configuration;
  if (mistakes.length > before) return undefined;
  const path = settings.destination_path;
  check(
    connector.settings,
    ownPaths && typeof path === "string" && path.trim() ? { ...settings, destination_path: "own" } : settings,
    at,
    mistakes,
  );
  const labels = check(labelsSchema, { name, id }, at, mistakes);
  return { ...labels, configuration: { ...settings, [typeField]: connector.type } };
}

/** Where the connector has a setting called `url`, `name` or `id`, the field is that setting. */
function readInstalled(
  typeField: string,
  { type, schema = {}, settings }: InstalledType,
  given: unknown,
  at: string[],
  mistakes: FieldError[],
): EndpointEntry | undefined {
  const before = mistakes.length;
  const properties = { name: {}, id: {}, ...schema.properties, [typeField]: {} };
  const { [typeField]: _typed, ...fields } = conform({ ...schema, properties }, given, at, mistakes) as Configuration;
  if (mistakes.length > before) return undefined;
  const isLabel = (field: string): boolean => field in labelsSchema.shape && !schema.properties?.[field];
  const [labels, own] = [true, false].map((wanted) =>
    Object.fromEntries(Object.entries(fields).filter(([field]) => isLabel(field) === wanted)),
  );
  if (settings) check(settings, own, at, mistakes);
  return { ...check(labelsSchema, labels, at, mistakes), configuration: { ...own, [typeField]: type } };
}

const [connectionFields, viewFields] = [connectionEntry, viewEntry].map(jsonSchemaOf);

export function readView(given: unknown, at: string[], mistakes: FieldError[]): ViewEntry | undefined {
  const before = mistakes.length;
  const conformed = conform(viewFields, given ?? {}, at, mistakes);
  const entry = mistakes.length > before ? undefined : check(viewEntry, conformed, at, mistakes);
  const inputs = entry?.inputs.map(({ name, ...input }) => (name ? qualified({ name, ...input }) : input));
  return entry && { ...entry, inputs: inputs! };
}

export function readConnection(given: unknown, at: string[], mistakes: FieldError[]): ConnectionEntry | undefined {
  const before = mistakes.length;
  const conformed = conform(connectionFields, given ?? {}, at, mistakes);
  const entry = mistakes.length > before ? undefined : check(connectionEntry, conformed, at, mistakes);
  if (!entry) return undefined;
  const { streams, signalTable } = entry;
  return { ...entry, streams: streams?.map(qualified), signalTable: signalTable && qualified(signalTable) };
}
