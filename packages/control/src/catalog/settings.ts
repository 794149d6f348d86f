import { isDeepStrictEqual } from "node:util";
import { isObject, mapSecrets, secretsIn } from "@rowtide/airbyte";
import type { Connector } from "@rowtide/core";
import { z } from "zod";
import { type FieldError, invalid, parse, unknownField } from "../problems.ts";
import type { Settings } from "./connectors.ts";
import { keepingHostKey, requireSameServer } from "./saved-secrets.ts";

export const MASK = "**********";

/** What Airbyte's clients send to tune Airbyte's own connectors. None of it bears on the rows that arrive. */
const AIRBYTE_TUNING = new Set([
  "check_privileges",
  "checkpoint_target_interval_seconds",
  "concurrency",
  "initial_load_timeout_hours",
  "initial_waiting_seconds",
  "lsn_commit_behaviour",
  "max_db_connections",
  "plugin",
  "queue_size",
  "raw_data_schema",
  "server_time_zone",
  "server_timezone",
  "unconstrained_number",
]);

/** Whatever has settings: a connector, or anything else whose secrets are marked in the same way. */
type Described = Pick<Connector<unknown>, "settings" | "schema">;

export type JsonSchema = z.core.JSONSchema.BaseSchema;

/** Puts back the defaults and examples that zod leaves out of an input schema wherever a value is preprocessed. */
export function keepDefaults({ zodSchema, jsonSchema }: { zodSchema: z.core.$ZodTypes; jsonSchema: JsonSchema }): void {
  const { def } = zodSchema._zod;
  if (def.type === "default") jsonSchema.default = def.defaultValue;
  Object.assign(jsonSchema, z.globalRegistry.get(zodSchema));
}

const schemas = new WeakMap<Described, JsonSchema>();

export function settingsSchema(connector: Described): JsonSchema {
  if (connector.schema) return connector.schema as JsonSchema;
  const schema = schemas.get(connector) ?? z.toJSONSchema(connector.settings, { io: "input", override: keepDefaults });
  schemas.set(connector, schema);
  return schema;
}

export { isObject };

/** The fields of an object's schema, across all its alternatives. */
function fieldsOf(schema: JsonSchema | undefined): Map<string, JsonSchema> {
  const alternatives = [...(schema?.oneOf ?? []), ...(schema?.anyOf ?? [])];
  const own = Object.entries(schema?.properties ?? {}) as [string, JsonSchema][];
  return new Map([...alternatives.flatMap((alternative) => [...fieldsOf(alternative)]), ...own]);
}

export function masked(connector: Described, settings: Settings): Settings {
  return mapSecrets(settingsSchema(connector), settings, (secret) => secret && MASK) as Settings;
}

export function secretsOf(connector: Described, settings: Settings): string[] {
  return secretsIn(settingsSchema(connector), settings);
}

/** JSON Merge Patch (RFC 7396): objects merge, null removes, anything else replaces. */
export function mergePatch(base: unknown, patch: unknown): unknown {
  if (!isObject(patch)) return patch;
  const merged = new Map(Object.entries(isObject(base) ? base : {}));
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) merged.delete(key);
    else merged.set(key, mergePatch(merged.get(key), value));
  }
  return Object.fromEntries(merged);
}

/** Checks settings as a user gave them. A masked secret stands for the one in `stored`, on the same server. */
export function parseSettings(connector: Described, given: unknown, stored?: Settings): Settings {
  const schema = settingsSchema(connector);
  const errors: FieldError[] = [];
  const keptPaths: string[][] = [];
  const unmasked = mapSecrets(schema, given, (secret, path) => {
    if (secret !== MASK) return secret;
    const kept = secretAt(path, given, stored && masked(connector, stored), stored);
    keptPaths.push(path);
    if (kept === undefined) errors.push({ path: ["configuration", ...path], message: "Give the secret, not its mask" });
    return kept;
  });
  if (errors.length > 0) throw invalid(errors);
  const unknown = connector.schema ? [] : unknownFields(schema, given, ["configuration"]);
  const parsed = keepingHostKey(stored, parse(connector.settings, unmasked, ["configuration"], unknown) as Settings);
  // Parsing drops the secrets that the other settings have no use for.
  const inUse = keptPaths.filter((path) => isDeepStrictEqual(valueAt(parsed, path), valueAt(unmasked, path)));
  if (stored) requireSameServer(stored, parsed, inUse);
  return parsed;
}

function valueAt(settings: unknown, path: readonly string[]): unknown {
  return path.reduce((value, key) => (typeof value === "object" ? Object(value)[key] : undefined), settings);
}

/**
 * The stored secret that a mask stands for. `shown` is the stored settings with their masks. A list's item is known by
 * how it looks, or else by its place while no item has come or gone.
 */
function secretAt([key, ...rest]: readonly string[], given: unknown, shown: unknown, stored: unknown): unknown {
  if (key === undefined) return stored;
  let from = key;
  if (Array.isArray(given) && Array.isArray(shown)) {
    const alike = shown.flatMap((item, index) => (isDeepStrictEqual(item, given[Number(key)]) ? String(index) : []));
    if (alike.length === 1) from = alike[0]!;
    else if (given.length < shown.length || (alike.length === 0 && given.length > shown.length)) return undefined;
  }
  return secretAt(rest, valueAt(given, [key]), valueAt(shown, [from]), valueAt(stored, [from]));
}

function unknownFields(schema: JsonSchema, value: unknown, path: string[]): FieldError[] {
  const fields = fieldsOf(schema);
  if (!isObject(value) || fields.size === 0) return [];
  return Object.entries(value).flatMap(([key, inner]) => {
    const field = fields.get(key);
    if (field) return unknownFields(field, inner, [...path, key]);
    // Airbyte's clients also send the options that are switched off.
    const asksNothing = inner === false || inner === "" || (Array.isArray(inner) && inner.length === 0);
    // The older `ssl` is taken into `ssl_mode`. Anywhere else, to pass over it would be to go without TLS.
    if (asksNothing || AIRBYTE_TUNING.has(key) || (key === "ssl" && fields.has("ssl_mode"))) return [];
    return [{ path: [...path, key], message: unknownField([...fields.keys()]) }];
  });
}
