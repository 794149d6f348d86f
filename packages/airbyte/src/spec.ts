import { isObject } from "./json.ts";

/** The part of JSON Schema that specs use, with Rowtide's own flags in place of Airbyte's. */
export interface Schema {
  readonly type?: string;
  readonly title?: string;
  readonly properties?: Readonly<Record<string, Schema>>;
  readonly required?: readonly string[];
  readonly additionalProperties?: boolean | Schema;
  readonly items?: Schema;
  readonly oneOf?: readonly Schema[];
  readonly enum?: readonly unknown[];
  readonly const?: unknown;
  readonly default?: unknown;
  readonly pattern?: string;
  readonly secret?: boolean;
  readonly multiline?: boolean;
  readonly [keyword: string]: unknown;
}

/** What a connector says of itself. It is stored with each of its sources and destinations. */
export interface Spec {
  readonly schema: Schema;
  readonly documentationUrl?: string;
  readonly destinationModes: readonly string[];
}

/** References can go round in circles. What lies deeper is masked whole, since it may hold secrets. */
const MOST_ROUNDS = 2;

export function toSpec(given: Record<string, unknown>): Spec | undefined {
  const { connectionSpecification: root, documentationUrl: url, supported_destination_sync_modes: modes } = given;
  if (!isObject(root)) return undefined;
  return {
    schema: { ...tidy(root, root, []), type: "object" },
    documentationUrl: typeof url === "string" && /^https?:\/\//.test(url) ? url : undefined,
    destinationModes: Array.isArray(modes) ? modes : [],
  };
}

/** Takes in what a schema's `$ref` and `allOf` stand for, and the one choice that it has beside null. */
export function flatten(given: unknown, root: unknown, seen: string[] = []): Record<string, unknown> {
  if (!isObject(given)) return {};
  const { $ref, allOf, anyOf, oneOf = anyOf, ...own } = given;
  const isLocal = typeof $ref === "string" && $ref.startsWith("#/");
  const follows = isLocal && seen.filter((earlier) => earlier === $ref).length < MOST_ROUNDS;
  if (follows) seen.push($ref);
  const path = follows ? $ref.split("/").slice(1) : undefined;
  const referred = path?.reduce((parent, name) => Object(parent)[name], root);
  const choices = Array.isArray(oneOf) ? oneOf.filter((choice) => choice?.type !== "null") : [];
  // An object with one choice is still a choice in a form.
  const isChoice = choices.length > 1 || (choices.length === 1 && own.type === "object");
  const parts = [referred, ...(Array.isArray(allOf) ? allOf : []), ...(isChoice ? [] : choices)];
  const all = [...parts.map((part) => flatten(part, root, seen)), own];
  const merged = Object.assign(
    { ...(isLocal && !follows && { airbyte_secret: true }) },
    ...all,
    isChoice && { oneOf: choices },
  );
  if (merged.properties) merged.properties = Object.assign({}, ...all.map(({ properties }) => properties));
  merged.required = all.flatMap(({ required }) => (Array.isArray(required) ? required : []));
  const types = [merged.type].flat().filter((type) => type !== "null");
  return { ...merged, type: types.length > 1 ? types : types[0] };
}

function tidy(given: unknown, root: unknown, above: readonly string[], inChoice = false): Schema {
  const seen = [...above];
  const { airbyte_secret, airbyte_hidden, definitions: _, $defs: __, ...schema } = flatten(given, root, seen);
  const { type, properties, items, oneOf, additionalProperties: others, examples, description, required } = schema;
  const inner = (child: unknown, isInChoice?: boolean): Schema => tidy(child, root, seen, isInChoice);
  const orderOf = ([, { order }]: [string, Schema]): number => (typeof order === "number" ? order : 1e9);
  const fields = Object.entries(properties ?? {}).map(([name, field]): [string, Schema] => {
    const own = inner(field);
    return [name, inChoice && own.enum?.length === 1 ? { ...own, const: own.enum[0] } : own];
  });
  const tidied = {
    ...schema,
    type: typeof type === "string" ? type : undefined,
    required: (required as string[]).length > 0 ? required : undefined,
    properties: properties && Object.fromEntries(fields.sort((a, b) => orderOf(a) - orderOf(b))),
    items: isObject(items) ? inner(items) : undefined,
    oneOf: (oneOf as unknown[] | undefined)?.map((choice) => inner(choice, true)),
    additionalProperties: isObject(others) ? inner(others) : others,
    enum: Array.isArray(schema.enum) ? schema.enum : undefined,
    default: schema.default ?? undefined,
    examples: examples === undefined || Array.isArray(examples) ? examples : [examples],
    description: typeof description === "string" ? withoutMarkup(description) : undefined,
    secret: String(airbyte_secret) === "true" || undefined,
    hidden: airbyte_hidden === true || undefined,
  };
  return Object.fromEntries(Object.entries(tidied).filter(([, value]) => value !== undefined));
}

const ENTITIES: Readonly<Record<string, string>> = { lt: "<", gt: ">", amp: "&", quot: '"', "#39": "'", nbsp: " " };

/** Connectors describe their fields in HTML. The result is only ever shown as text. */
function withoutMarkup(html: string): string {
  return html
    .replace(/<\/?(b|i|em|strong|span)\b[^<>]*>/gi, "")
    .replace(/<a\s[^<>]*?href=["']([^"'<>]*)["'][^<>]*>([^<]*)<\/a>/gi, (_, url, words) =>
      words === url ? url : `${words} (${url})`,
    )
    .replace(/<\/?code>/gi, "`")
    .replace(/<li>/gi, "\n• ")
    .replace(/<\/?(br|p|ul|ol|li)\s*\/?>/gi, "\n")
    .replace(/<\/?a\b[^<>]*>/gi, "")
    .replace(/&(lt|gt|amp|quot|#39|nbsp);/g, (_, name) => ENTITIES[name]!)
    .replace(/\s*\n\s*/g, "\n")
    .trim();
}
