/** As much of JSON Schema as the API's document uses. */
export interface Schema {
  readonly $ref?: string;
  readonly type?: string | readonly string[];
  readonly title?: string;
  readonly description?: string;
  readonly format?: string;
  readonly const?: unknown;
  readonly enum?: readonly unknown[];
  readonly default?: unknown;
  /** A request may repeat it from an answer, to no effect. */
  readonly readOnly?: boolean;
  readonly minimum?: number;
  readonly properties?: Readonly<Record<string, Schema>>;
  readonly required?: readonly string[];
  readonly items?: Schema;
  readonly anyOf?: readonly Schema[];
  readonly oneOf?: readonly Schema[];
}

type Content = Readonly<Record<string, { readonly schema: Schema }>>;

interface Described {
  readonly operationId: string;
  readonly summary: string;
  readonly tags: readonly string[];
  /** Empty if no token is needed. */
  readonly security?: readonly unknown[];
  readonly parameters: readonly { name: string; in: "path" | "query"; required: boolean; schema: Schema }[];
  readonly requestBody?: { readonly content: Content };
  readonly responses: Readonly<Record<string, { readonly content?: Content }>>;
}

export interface Operation extends Described {
  readonly method: string;
  readonly path: string;
}

interface OpenApiDocument {
  readonly paths: Readonly<Record<string, Readonly<Record<string, Described>>>>;
  readonly components: { readonly schemas: Readonly<Record<string, Schema>> };
}

/** Each reference in them is replaced by the component that it names. */
export function operationsOf({ paths, components }: OpenApiDocument): Operation[] {
  const inlined: OpenApiDocument["paths"] = JSON.parse(
    JSON.stringify(paths),
    (_key, value: Schema | null) => components.schemas[value?.$ref?.split("/").at(-1) ?? ""] ?? value,
  );
  return Object.entries(inlined)
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .flatMap(([path, methods]) =>
      Object.entries(methods).map(([method, described]) => ({ ...described, path, method: method.toUpperCase() })),
    );
}

export function bodyOf({ requestBody }: Operation): Schema | undefined {
  return requestBody?.content["application/json"]?.schema;
}

export function variantsOf({ anyOf, oneOf }: Schema): readonly Schema[] {
  return anyOf ?? oneOf ?? [];
}

/** Such as `"full" | "incremental"`, or `uuid[]`. */
export function typeOf(schema: Schema): string {
  const literals = "const" in schema ? [schema.const] : schema.enum;
  if (literals) return literals.map((value) => JSON.stringify(value)).join(" | ");
  const variants = variantsOf(schema);
  if (variants.length > 0) return [...new Set(variants.map(typeOf))].join(" | ");
  if (!schema.items) return schema.format ?? [schema.type ?? "any"].flat().join(" | ");
  const item = typeOf(schema.items);
  return item.includes("|") ? `(${item})[]` : `${item}[]`;
}

/** The kinds of object that a value, or the items of a list, can be. */
export function shapesOf(schema: Schema): Schema[] {
  const variants = variantsOf(schema).flatMap(shapesOf);
  if (variants.length > 0) return variants;
  if (schema.items) return shapesOf(schema.items);
  return Object.keys(schema.properties ?? {}).length > 0 ? [schema] : [];
}
