import { choiceSetting, SHOWN_CHARACTERS } from "@rowtide/core";
import { OPERATIONS } from "@rowtide/engine";
import { z } from "zod";
import { fault, instant } from "./common.ts";

const ABOUT_VALUES = `The exact text, or null. Of a text with over ${SHOWN_CHARACTERS} characters, only that many are given.`;
const ABOUT_OPERATIONS = "read: a row of a backfill, or one that a cursor or a connector has found new or changed.";
const ABOUT_ROWS = "By the destination's names, after the stream's mappers. A value that the log left out is missing.";

export const shownValue = z
  .union([z.string(), z.null(), z.object({ startsWith: z.string() })])
  .meta({ description: ABOUT_VALUES });
const row = z.record(z.string(), shownValue).nullable().meta({ description: ABOUT_ROWS });
const names = z.array(z.string()).readonly();

const streamName = {
  name: z.string().meta({ description: "The stream's name." }),
  namespace: z.string().optional().meta({ description: "Needed where two streams have that name." }),
};

export const tailQuery = z.strictObject({
  ...streamName,
  name: streamName.name.optional().meta({ description: "Only this stream." }),
  operation: choiceSetting(OPERATIONS).optional().meta({ description: "Only this operation." }),
});

export const tailedChange = z.object({
  type: z.literal("change"),
  namespace: z.string(),
  name: z.string(),
  operation: z.enum(OPERATIONS).meta({ description: ABOUT_OPERATIONS }),
  time: instant.meta({ description: "When the source committed it, or when it was read." }),
  primaryKey: names,
  before: row,
  after: row,
  changed: names.meta({ description: "The columns that are known to differ between the two." }),
  withheld: z.literal(true).optional().meta({ description: "The old row may be one that the filter excludes." }),
  oldRowSql: z.string().optional().meta({ description: "What makes the source log whole old rows, if it does not." }),
});

export const tailEvent = z
  .discriminatedUnion("type", [
    tailedChange,
    z.object({ type: z.literal("skipped"), count: z.int() }).meta({ description: "Changes that are not shown." }),
    z
      .object({ type: z.literal("status"), state: z.enum(["watching", "no_worker"]) })
      .meta({ description: "Comes once the tail is in place, and then every few seconds." }),
    fault.extend({ type: z.literal("error") }).meta({ description: "Why the tail ends." }),
  ])
  .meta({ description: "Each line of the answer is one of these." });

export const previewQuery = z.strictObject({
  ...streamName,
  limit: z.coerce.number().int().min(1).max(100).default(50),
});

const preview = z.object({
  location: z.string().meta({ description: "The table's or file's name at the destination." }),
  columns: z.array(z.object({ name: z.string(), type: z.string().optional() })).readonly(),
  primaryKey: names,
  order: z.enum(["highest_key", "last_written", "any"]).meta({ description: "Which rows come first." }),
  rows: z.array(z.array(shownValue).readonly()).readonly(),
});

export const streamPreview = z.object({
  state: z.enum(["found", "absent", "unreadable"]).meta({
    description: "absent: it is not synced yet, or was removed. unreadable: the destination cannot be read back.",
  }),
  table: preview.optional(),
});
