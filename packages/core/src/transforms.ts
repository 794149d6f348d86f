import { z } from "zod";
import { choiceSetting } from "./settings.ts";

const HASH_METHODS = ["SHA-256", "SHA-512", "SHA-384", "SHA-224", "SHA-1", "MD5"] as const;
export const DEFAULT_MASK = "****";
export const DEFAULT_SHARD_FIELD = "__dbz__physicalTableIdentifier";
export const LONGEST_CONDITION = 20_000;

const WITHOUT_NUL = [/^[^\0]*$/, "It cannot hold a NUL character"] as const;
/** Not trimmed, since a column's name may have spaces around it. It is looked up loosely. */
const column = z.string().min(1, "Name a column").max(256);
const words = z
  .string()
  .trim()
  .max(256)
  .regex(...WITHOUT_NUL);
const newName = words.min(1, "Give a name");

/** A row filter in Airbyte's form. NOT holds where none of its conditions does. */
export type FilterOperation =
  | { readonly type: "EQUAL"; readonly fieldName: string; readonly comparisonValue: string }
  | { readonly type: "NOT"; readonly conditions: readonly FilterOperation[] };

/** Picks one of several shapes by its `type`, which may be typed in any case. */
function spelled(types: readonly [string, ...string[]]): (value: unknown) => unknown {
  const choice = choiceSetting(types);
  return (value) =>
    typeof value === "object" && value !== null && "type" in value
      ? { ...value, type: choice.safeParse(value.type).data ?? value.type }
      : value;
}

const equal = z.strictObject({
  type: z.literal("EQUAL"),
  fieldName: column,
  comparisonValue: z.string().max(LONGEST_CONDITION),
});

function filterOperation(depth: number): z.ZodType<FilterOperation> {
  if (depth === 0) return z.preprocess(spelled(["EQUAL"]), equal);
  const not = z.strictObject({
    type: z.literal("NOT"),
    conditions: z
      .array(filterOperation(depth - 1))
      .min(1)
      .max(1000),
  });
  return z.preprocess(spelled(["EQUAL", "NOT"]), z.discriminatedUnion("type", [equal, not]));
}

function mapperOf<const Type extends string, Configuration extends z.ZodType>(type: Type, shape: Configuration) {
  return z.strictObject({ id: z.string().max(256).optional(), type: z.literal(type), mapperConfiguration: shape });
}

const MAPPER_TYPES = ["hashing", "masking", "field-renaming", "field-filtering", "row-filtering"] as const;

export const mapperSchema = z.preprocess(
  spelled(MAPPER_TYPES),
  z.discriminatedUnion(
    "type",
    [
      mapperOf(
        "hashing",
        z.strictObject({
          targetField: column,
          method: choiceSetting(HASH_METHODS).optional().meta({ description: "The HMAC's hash. Default: SHA-256." }),
          fieldNameSuffix: words.optional().meta({ description: "Added to the column's name. Default: none." }),
          key: z
            .string()
            .max(1024)
            .optional()
            .meta({ secret: true, description: "The HMAC's key. Default: one that the installation keeps." }),
        }),
      ),
      mapperOf(
        "masking",
        z.strictObject({
          targetField: column,
          mask: words.optional().meta({ description: `What stands for the value. Default: ${DEFAULT_MASK}` }),
          keepLast: z.int().min(0).max(64).optional().meta({ description: "Characters that stay after the mask." }),
        }),
      ),
      mapperOf("field-renaming", z.strictObject({ originalFieldName: column, newFieldName: newName })),
      mapperOf("field-filtering", z.strictObject({ targetField: column })),
      mapperOf(
        "row-filtering",
        z
          .strictObject({
            conditions: filterOperation(3).optional(),
            where: z
              .string()
              .trim()
              .min(1, "Give a condition")
              .max(LONGEST_CONDITION)
              .optional()
              .meta({ description: "The rows to keep.", examples: ["status = 'paid' AND total > 5"] }),
          })
          .refine(({ conditions, where }) => !conditions !== !where, "Give either where or conditions"),
      ),
    ],
    { error: `The type must be one of ${MAPPER_TYPES.join(", ")}` },
  ),
);
export type Mapper = z.output<typeof mapperSchema>;

const routeSchema = z.strictObject({
  pattern: z
    .string()
    .trim()
    .min(1, "Give a regular expression")
    .max(1024)
    .refine((pattern) => {
      try {
        return Boolean(new RegExp(pattern));
      } catch {
        return false;
      }
    }, "This is not a valid regular expression")
    .meta({ description: "A regular expression for the whole of namespace.name.", examples: ["shard\\d+\\.(.*)"] }),
  replacement: newName.meta({
    description: "namespace.name, or a name alone. $1 stands for the pattern's first group.",
    examples: ["all_shards.$1"],
  }),
  keyField: words
    .optional()
    .meta({ description: `The column that tells merged tables apart. Default: ${DEFAULT_SHARD_FIELD}` }),
});
export type Route = z.output<typeof routeSchema>;
export const routesSchema = z.array(routeSchema).max(100);

export const ROUTED_BY = `\${routedByValue}`;

export const outboxSchema = z.strictObject({
  topic: newName
    .default(`outbox.event.${ROUTED_BY}`)
    .meta({ description: `Where a message goes. ${ROUTED_BY} stands for its row's value in routeField.` }),
  idField: column.default("id").meta({ description: "The column that becomes the id header." }),
  routeField: column.default("aggregatetype").meta({ description: "The column that chooses the topic." }),
  keyField: column.default("aggregateid").meta({ description: "The column that becomes the message's key." }),
  payloadField: column.default("payload").meta({ description: "The column that becomes the message's value." }),
  headerFields: z.array(column).max(100).default([]).meta({ description: "More columns to send as headers." }),
});
export type OutboxSettings = z.output<typeof outboxSchema>;
