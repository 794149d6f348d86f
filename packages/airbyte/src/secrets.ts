import { isObject } from "./json.ts";
import type { Schema } from "./spec.ts";

function withAlternatives(schema: Schema): Schema[] {
  const alternatives = [...(schema.oneOf ?? []), ...((schema.anyOf as Schema[] | undefined) ?? [])];
  return [schema, ...alternatives.flatMap(withAlternatives)];
}

/** For a field that the spec does not declare, such as the access token that a connector adds to its own settings. */
const SECRET_NAME = /(token|secret|password|api_?key)$/i;

type Change = (secret: unknown, path: string[]) => unknown;

/**
 * Replaces each secret in a connector's settings. A value is one if any alternative of the schema says so, since
 * settings that are not yet checked may fit none of them.
 */
export function mapSecrets(schema: object, settings: unknown, change: Change): unknown {
  const walk = (given: readonly Schema[], value: unknown, path: string[]): unknown => {
    const schemas = given.flatMap(withAlternatives);
    if (schemas.some(({ secret }) => secret)) return change(value, path);
    if (given.length === 0 && typeof value === "string" && SECRET_NAME.test(path.at(-1)!)) return change(value, path);
    const items = schemas.map((one) => one.items).filter((one) => one !== undefined);
    if (Array.isArray(value)) return value.map((item, index) => walk(items, item, [...path, String(index)]));
    if (!isObject(value)) return value;
    const fieldsNamed = (name: string): Schema[] =>
      schemas.flatMap(({ properties = {}, additionalProperties: others }): Schema[] =>
        Object.hasOwn(properties, name) ? [properties[name]!] : typeof others === "object" ? [others] : [],
      );
    return Object.fromEntries(
      Object.entries(value).map(([name, inner]) => [name, walk(fieldsNamed(name), inner, [...path, name])]),
    );
  };
  return walk([schema as Schema], settings, []);
}

export function secretsIn(schema: object, settings: unknown): string[] {
  const secrets: string[] = [];
  const note = (secret: unknown): void => {
    if (typeof secret === "object") Object.values(secret ?? {}).forEach(note);
    else if (secret && secret !== true) secrets.push(String(secret));
    // A service account's key is JSON within a text, and is printed in parts.
    if (typeof secret === "string" && secret.startsWith("{")) secrets.push(...longTextsIn(secret));
  };
  mapSecrets(schema, settings, note);
  return secrets;
}

function longTextsIn(json: string): string[] {
  try {
    return Object.values(JSON.parse(json)).filter(
      (value) => typeof value === "string" && value.length >= 32,
    ) as string[];
  } catch {
    return [];
  }
}
