import type { Mapper } from "@rowtide/control/api-types";
import type { Schema } from "../endpoints/schema.ts";
import { type Configuration, mistakesIn, type Setting, settingsOf } from "../endpoints/settings.ts";

/** A mapper as the form holds it, perhaps with fields still to fill. */
export interface Transform {
  readonly type: Mapper["type"];
  readonly mapperConfiguration: Configuration;
}

interface Kind extends Schema {
  readonly title: string;
  readonly description: string;
}

/** `columnsOffered` fills in its choices. */
const COLUMN: Schema = { title: "Column", enum: [] };

export const FILTER_EXAMPLE = "status = 'paid' AND total > 5";
export const FILTER_SYNTAX = "As in SQL's WHERE: comparisons, `IN`, `LIKE`, `IS NULL`, `AND`, `OR` and `NOT`.";

export const TRANSFORMS: Readonly<Record<Transform["type"], Kind>> = {
  "field-filtering": {
    title: "Exclude a column",
    description: "It is left out, while columns that are added later are synced.",
    required: ["targetField"],
    properties: { targetField: COLUMN },
  },
  "field-renaming": {
    title: "Rename a column",
    description: "It gets another name at the destination.",
    required: ["originalFieldName", "newFieldName"],
    properties: { originalFieldName: COLUMN, newFieldName: { title: "New name" } },
  },
  hashing: {
    title: "Hash a column",
    description: "Each value becomes a keyed hash (HMAC). Equal values stay equal, so joins still work.",
    required: ["targetField"],
    properties: {
      targetField: COLUMN,
      method: {
        title: "Method",
        enum: ["SHA-256", "SHA-512", "SHA-384", "SHA-224", "SHA-1", "MD5"],
        default: "SHA-256",
      },
      key: { title: "Key", secret: true, examples: ["Rowtide's own"] },
      fieldNameSuffix: { title: "Name suffix" },
    },
  },
  masking: {
    title: "Mask a column",
    description: "Each value becomes the mask, perhaps followed by its last characters.",
    required: ["targetField"],
    properties: {
      targetField: COLUMN,
      mask: { title: "Mask", default: "****" },
      keepLast: { title: "Characters to keep", type: "integer", default: 0 },
    },
  },
  "row-filtering": {
    title: "Filter rows",
    description: "Only rows that match are synced. A row that stops matching is deleted from a mirror.",
    required: ["where"],
    properties: { where: { title: "Keep rows where", description: FILTER_SYNTAX, examples: [FILTER_EXAMPLE] } },
  },
};

type Operation = NonNullable<Extract<Mapper, { type: "row-filtering" }>["mapperConfiguration"]["conditions"]>;

function inWords(operation: Operation): string {
  return operation.type === "EQUAL"
    ? `${operation.fieldName} = '${operation.comparisonValue}'`
    : `NOT (${operation.conditions.map(inWords).join(" OR ")})`;
}

/** A filter that was given in Airbyte's form, which the page shows but does not edit. */
export function fixedFilterOf({ mapperConfiguration: { conditions } }: Transform): string | undefined {
  return conditions ? inWords(conditions as Operation) : undefined;
}

export function fieldsOf(transform: Transform): Setting[] {
  return fixedFilterOf(transform) ? [] : settingsOf(TRANSFORMS[transform.type]);
}

/** Makes a choice of the table's columns, and of the present value, from each setting that names a column. */
export function columnsOffered(setting: Setting, columns: readonly string[], value: unknown): Setting {
  if (setting.enum !== COLUMN.enum) return setting;
  const present = value ?? setting.default;
  return { ...setting, enum: [...new Set([...columns, ...(present ? [String(present)] : [])])] };
}

export function mistakeIn(transform: Transform): string | undefined {
  const [mistake] = mistakesIn(fieldsOf(transform), transform.mapperConfiguration);
  return mistake && `${TRANSFORMS[transform.type].title}: ${mistake.message}`;
}

export const OUTBOX_FIELDS = settingsOf({
  properties: {
    topic: {
      title: "Topic",
      description: `\`\${routedByValue}\` stands for the row's value in the topic column.`,
      default: `outbox.event.\${routedByValue}`,
    },
    routeField: { ...COLUMN, title: "Topic column", default: "aggregatetype" },
    keyField: { ...COLUMN, title: "Key column", default: "aggregateid" },
    payloadField: { ...COLUMN, title: "Value column", default: "payload" },
    idField: { ...COLUMN, title: "Column for the id header", default: "id" },
  },
});
