/** The part of JSON Schema that connectors use, with Rowtide's own flags. */
export interface Schema {
  /** One of JSON Schema's, or `json` for a value that has no fields to draw and is typed whole. */
  readonly type?: string;
  readonly title?: string;
  readonly description?: string;
  readonly properties?: Readonly<Record<string, Schema>>;
  readonly required?: readonly string[];
  /** The objects of which the user picks one. */
  readonly oneOf?: readonly Schema[];
  readonly items?: Schema;
  readonly enum?: readonly unknown[];
  readonly const?: unknown;
  readonly default?: unknown;
  readonly examples?: readonly unknown[];
  readonly secret?: boolean;
  readonly advanced?: boolean;
  readonly multiline?: boolean;
  readonly hidden?: boolean;
  /** The words for an enum's values. */
  readonly labels?: Readonly<Record<string, string>>;
  /** The field applies only while each of these siblings has one of the values. */
  readonly when?: Readonly<Record<string, readonly string[]>>;
  /** It is required while it applies. */
  readonly needed?: boolean;
}

/** Whether it is drawn as a group of fields. */
export function hasParts({ type, items }: Schema): boolean {
  return type === "object" || (type === "array" && items?.type === "object");
}

/** Gives a field the type by which it is drawn. */
export function drawable(schema: Schema): Schema {
  const { type, oneOf, items, properties, secret } = schema;
  const whole = { ...schema, type: "json" };
  if (oneOf?.every((option) => option.const !== undefined)) {
    const labels = Object.fromEntries(oneOf.map((option) => [option.const, option.title]));
    return { ...schema, enum: oneOf.map((option) => option.const), labels };
  }
  if (properties || oneOf?.some((option) => option.properties)) return secret ? whole : { ...schema, type: "object" };
  if (type !== "array") return type === "object" ? whole : schema;
  const item = drawable(items ?? {});
  const hasPresetObjects = item.type === "object" && Array.isArray(schema.default) && schema.default.length > 0;
  return secret || hasPresetObjects || item.type === "array" || item.type === "json"
    ? whole
    : { ...schema, items: item };
}
