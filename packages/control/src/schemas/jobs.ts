import { choiceSetting } from "@rowtide/core";
import { DIFFERENCE_KINDS } from "@rowtide/engine";
import { z } from "zod";
import { fault, id, instant, pageOf, pageQuery } from "./common.ts";

export const JOB_TYPES = ["sync", "refresh", "clear", "reset", "backfill", "verify", "repair"] as const;
export const JOB_STATUSES = ["pending", "running", "incomplete", "succeeded", "failed", "cancelled"] as const;
export const LOG_LEVELS = ["info", "warn", "error"] as const;
export const LARGEST_JOB_ID = 2 ** 31 - 1;

const ABOUT_FILTER = "For a backfill of some rows only: a condition as in SQL's WHERE, such as region = 'EU'.";

const streamName = z.strictObject({
  name: z.string(),
  namespace: z.string().optional(),
  filter: z.string().trim().optional().meta({ description: ABOUT_FILTER }),
});

export const jobCreate = z.strictObject({
  connectionId: id,
  jobType: choiceSetting(JOB_TYPES).default("sync"),
  streams: z.array(z.preprocess((name) => (typeof name === "string" ? { name } : name), streamName)).optional(),
});

const moment = z
  .string()
  // An offset's plus sign that was not escaped arrives as a space.
  .transform((text) => text.trim().replace(/ (\d\d:\d\d)$/, "+$1"))
  .pipe(z.union([z.iso.datetime({ offset: true, local: true }), z.iso.date()], "Must be an ISO 8601 time"))
  .transform((text) => new Date(/T[\d:.]+$/.test(text) ? `${text}Z` : text))
  .refine((time) => time.getUTCFullYear() >= 1 && time.getUTCFullYear() <= 9999, "The year is out of range")
  .optional();

export const jobsQuery = pageQuery.extend({
  connectionId: id.optional(),
  jobType: choiceSetting(JOB_TYPES).optional(),
  status: choiceSetting(JOB_STATUSES).optional(),
  createdAtStart: moment,
  createdAtEnd: moment,
  updatedAtStart: moment,
  updatedAtEnd: moment,
  orderBy: choiceSetting(["createdAt|ASC", "createdAt|DESC", "updatedAt|ASC", "updatedAt|DESC"]).default(
    "createdAt|ASC",
  ),
});

export const streamProgress = z.object({
  namespace: z.string(),
  name: z.string(),
  state: z.enum(["waiting", "copying", "streaming", "done", "gone", "parked"]),
  rows: z.number(),
  bytes: z.number(),
  committedRows: z.number(),
  committedBytes: z.number(),
  changedValues: z.number(),
  estimatedRows: z.number().optional(),
  resumedRows: z.number().optional().meta({ description: "The rows that a copy has taken over from earlier jobs." }),
  copiedRows: z.number().optional().meta({ description: "How far a copy or a backfill has come, with those." }),
  error: fault.optional().meta({ description: "Why the stream is parked." }),
});

const rowCounts = z.object({
  missing: z.int().meta({ description: "Rows that the source has and the mirror lacks." }),
  extra: z.int().meta({ description: "Rows that only the mirror has." }),
  different: z.int().meta({ description: "Rows that both have, with other values." }),
});

export const differenceCounts = rowCounts.extend({
  unverified: z.int().optional().meta({
    description: "Streams that should have been compared and were not, if any. Their rows are in no count.",
  }),
});

export const verifiedStream = rowCounts.extend({
  namespace: z.string(),
  name: z.string(),
  status: z
    .enum(["equal", "differs", "repaired", "unverified"])
    .meta({ description: "repaired: what it counts has been mended. unverified: nothing is known of its rows." }),
  reason: z.string().optional().meta({ description: "Why it is unverified, or why a full refresh may differ." }),
  skipped: z.boolean().optional().meta({ description: "It is no mirror, and the job did not name it." }),
  fullRefresh: z
    .boolean()
    .optional()
    .meta({ description: "Its differences include the source's changes since its last copy." }),
  comparedRows: z.int(),
  truncated: z.boolean().meta({ description: "Whether more of its rows are counted than listed." }),
});

export const differencesQuery = pageQuery.extend({
  namespace: z.string().optional(),
  name: z.string().optional(),
  kind: choiceSetting(DIFFERENCE_KINDS).optional(),
});

export const difference = z.object({
  namespace: z.string(),
  name: z.string(),
  kind: z.enum(DIFFERENCE_KINDS),
  key: z.record(z.string(), z.string().nullable()).meta({ description: "The row's key columns, as text." }),
  columns: z.array(z.string()).meta({ description: "The columns that differ, in a row that is different." }),
});

export const differences = pageOf(difference).and(
  z.object({
    truncated: z.boolean().meta({ description: "Whether these streams have more such rows than all pages list." }),
  }),
);

export const jobSummary = z.object({
  jobId: z.int(),
  connectionId: z.string(),
  jobType: z.enum(JOB_TYPES),
  status: z.enum(JOB_STATUSES),
  trigger: z.enum(["manual", "schedule"]),
  requestedStreams: z
    .array(z.object({ namespace: z.string(), name: z.string(), filter: z.string().optional() }))
    .optional()
    .meta({ description: "The streams that the job was narrowed to." }),
  attempts: z.int(),
  createdAt: instant,
  startTime: instant.meta({ description: "When the first attempt began; until then, when the job was made." }),
  lastUpdatedAt: instant,
  nextAttemptAt: instant.optional(),
  duration: z.string().meta({ format: "duration" }),
  rowsSynced: z.int(),
  bytesSynced: z.int(),
  error: fault.optional().meta({ description: "Why the job failed, or why an incomplete one is tried again." }),
  verification: differenceCounts
    .optional()
    .meta({ description: "Once it has succeeded: what a verify found, or what a repair found and mended." }),
});
export const job = jobSummary.extend({
  streams: z.array(streamProgress),
  verifiedStreams: z.array(verifiedStream).optional().meta({ description: "The same counts for each stream." }),
});

export const logsQuery = z.strictObject({ after: z.coerce.number().int().min(0).default(0) });
export const logLine = z.object({
  id: z.int(),
  jobId: z.int().optional().meta({ description: "Missing in a line of a continuous sync." }),
  time: instant,
  level: z.enum(LOG_LEVELS),
  message: z.string(),
});
export const logs = z.object({ data: z.array(logLine) });
