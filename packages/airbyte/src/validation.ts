import { isDeepStrictEqual } from "node:util";
import { didYouMean } from "@rowtide/core";
import { z } from "zod";
import { isObject } from "./json.ts";
import type { Settings } from "./protocol.ts";
import type { Schema } from "./spec.ts";

interface Issue {
  readonly path: string[];
  readonly message: string;
}

const TYPES: Readonly<Record<string, readonly [words: string, fits: (value: unknown) => boolean]>> = {
  string: ["text", (value) => typeof value === "string"],
  integer: ["a whole number below 2^53", Number.isSafeInteger],
  number: ["a number", Number.isFinite],
  boolean: ["true or false", (value) => typeof value === "boolean"],
  array: ["a list", Array.isArray],
  object: ["an object", isObject],
};

/** Checks settings against a spec, fills in its defaults, and cleans values as people type them. */
export function settingsFor(schema: Schema): z.ZodType<Settings> {
  return z.record(z.string(), z.unknown()).transform((given, context) => {
    const issues: Issue[] = [];
    const settings = conform(schema, given, [], issues);
    for (const issue of issues) context.addIssue({ code: "custom", ...issue });
    return settings as Settings;
  });
}

function conform(schema: Schema, given: unknown, path: string[], issues: Issue[]): unknown {
  if (schema.oneOf) return conformToChoice(schema, given, path, issues);
  const value = cleaned(schema, given);
  const message = faultOf(schema, value);
  if (message) issues.push({ path, message });
  else if (isObject(value)) return conformFields(schema, value, path, issues);
  else if (Array.isArray(value))
    return value.map((item, index) => conform(schema.items ?? {}, item, [...path, String(index)], issues));
  return value;
}

function choicesOf(schema: Schema): readonly unknown[] | undefined {
  return schema.const === undefined ? schema.enum : [schema.const];
}

function cleaned(schema: Schema, value: unknown): unknown {
  const { type, secret, multiline } = schema;
  if (type === "string" && Number.isSafeInteger(value)) return cleaned(schema, String(value));
  const choices = choicesOf(schema) ?? [];
  if (typeof value !== "string" || choices.includes(value)) return value;
  const text = value.trim();
  if ((type === "integer" || type === "number") && /^-?\d+(\.\d+)?$/.test(text)) return Number(text);
  if (type === "boolean" && /^(true|false)$/i.test(text)) return text.toLowerCase() === "true";
  const choice = choices.find((one) => String(one).toLowerCase() === text.toLowerCase());
  // White space alone is meant, as a delimiter is.
  return choice ?? (secret || multiline || text === "" ? value : text);
}

/** Never quotes the value, which may be a secret. */
function faultOf(schema: Schema, value: unknown): string | undefined {
  const [words, fits] = (Object.hasOwn(TYPES, schema.type ?? "") && TYPES[schema.type!]) || [];
  if (fits && !fits(value)) return `Must be ${words}`;
  const choices = choicesOf(schema);
  if (choices && !choices.some((choice) => isDeepStrictEqual(choice, value))) return `Use ${listed(choices)}`;
  if (typeof value === "number") return outOfBounds(value, schema.minimum, schema.maximum, "be", "");
  if (Array.isArray(value)) return outOfBounds(value.length, schema.minItems, schema.maxItems, "have", " items");
  if (typeof value !== "string") return undefined;
  if (schema.pattern && !matches(schema.pattern, value)) return `Must match ${schema.pattern}`;
  return outOfBounds([...value].length, schema.minLength, schema.maxLength, "have", " characters");
}

function listed(choices: readonly unknown[]): string {
  return choices.map((choice) => JSON.stringify(choice)).join(" or ");
}

function outOfBounds(size: number, least: unknown, most: unknown, verb: string, unit: string): string | undefined {
  if (typeof least === "number" && size < least) return `Must ${verb} at least ${least}${unit}`;
  return typeof most === "number" && size > most ? `Must ${verb} at most ${most}${unit}` : undefined;
}

/** A pattern in Java's or Python's own dialect is left to the connector. */
function matches(pattern: string, text: string): boolean {
  try {
    return /\\[AZzpP]/.test(pattern) || new RegExp(pattern).test(text);
  } catch {
    return true;
  }
}

function conformFields(schema: Schema, given: Settings, path: string[], issues: Issue[]): Settings {
  const { properties = {}, required = [], additionalProperties: others } = schema;
  const fields = new Map(Object.entries(properties));
  const values = new Map(Object.entries(given).filter(([, value]) => value !== null && value !== undefined));
  for (const [name, field] of fields) {
    const fallback = field.default ?? field.const;
    // Some specs have defaults that they would refuse themselves.
    if (!values.has(name) && fallback !== undefined && issuesOf(field, fallback).length === 0)
      values.set(name, fallback);
  }
  for (const name of required) if (!values.has(name)) issues.push({ path: [...path, name], message: "Required" });
  return Object.fromEntries(
    [...values].map(([name, value]) => {
      const field = fields.get(name);
      if (!field && others === false)
        issues.push({ path: [...path, name], message: `Unknown field.${didYouMean(name, fields.keys())}` });
      return [name, conform(field ?? (isObject(others) ? others : {}), value, [...path, name], issues)];
    }),
  );
}

function issuesOf(schema: Schema, value: unknown): Issue[] {
  const issues: Issue[] = [];
  conform(schema, value, [], issues);
  return issues;
}

/** The constants that tell a choice from the others. */
function marksOf({ properties = {} }: Schema): [string, Schema][] {
  return Object.entries(properties).filter(([, field]) => field.const !== undefined);
}

function conformToChoice({ oneOf, ...common }: Schema, given: unknown, path: string[], issues: Issue[]): unknown {
  const choices: Schema[] = oneOf!.map((choice) => ({
    ...common,
    ...choice,
    properties: { ...common.properties, ...choice.properties },
    required: [...(common.required ?? []), ...(choice.required ?? [])],
  }));
  const fields = isObject(given) ? given : {};
  const marked = choices.filter((choice) =>
    marksOf(choice).every(([name, mark]) => fields[name] === undefined || issuesOf(mark, fields[name]).length === 0),
  );
  if (marked.length === 0) {
    const [name = ""] = marksOf(choices[0]!)[0]!;
    const message = `Use ${listed(choices.flatMap(({ properties }) => properties![name]?.const ?? []))}`;
    issues.push({ path: [...path, name], message });
    return given;
  }
  // An edit that switches to another choice still has the fields of the earlier one.
  const straysOf = ({ properties }: Schema): string[] =>
    Object.keys(fields).filter((name) => !(name in properties!) && choices.some((other) => name in other.properties!));
  const attempts = marked.map((choice) => {
    const strays = straysOf(choice);
    const own = Object.fromEntries(Object.entries(fields).filter(([name]) => !strays.includes(name)));
    const value = isObject(given) ? own : given;
    return { choice, value, distance: strays.length * 1000 + issuesOf(choice, value).length };
  });
  const { choice, value } = attempts.reduce((best, next) => (next.distance < best.distance ? next : best));
  return conform(choice, value, path, issues);
}
