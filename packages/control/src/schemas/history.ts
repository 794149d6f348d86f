import { choiceSetting } from "@rowtide/core";
import { z } from "zod";
import { instant, pageQuery } from "./common.ts";
import { schemaChange } from "./connections.ts";
import { jobSummary, LARGEST_JOB_ID, LOG_LEVELS, logLine } from "./jobs.ts";
import { incident } from "./monitoring.ts";

const ABOUT_SHOW =
  "all: everything, with routine syncs counted in routineSyncs instead of listed. jobs: every job. " +
  "failures: jobs that have failed or are to be tried again.";

export const timelineQuery = pageQuery.extend({
  show: choiceSetting(["all", "jobs", "failures", "schema_changes", "alerts"])
    .default("all")
    .meta({ description: ABOUT_SHOW }),
});

const routineSyncs = z.object({ count: z.int(), rows: z.number(), lastAt: instant });

const entry = z.object({
  time: instant,
  routineSyncs: routineSyncs.optional().meta({
    description: "The scheduled syncs that succeeded at their first attempt between this entry and the next newer one.",
  }),
});

export const timelineEntry = z.discriminatedUnion("kind", [
  entry.extend({ kind: z.literal("job"), job: jobSummary }),
  entry.extend({ kind: z.literal("schema_change"), schemaChange }),
  entry.extend({ kind: z.literal("alert"), incident }),
  entry.extend({ kind: z.literal("created") }),
]);

const lineId = z.coerce.number().int().min(0);

export const logFilter = z.strictObject({
  search: z.string().trim().max(200).optional().meta({ description: "Plain text that a line holds, in any case." }),
  level: choiceSetting(LOG_LEVELS).default("info").meta({ description: "Lines of this level, and graver ones." }),
  jobId: z.coerce.number().int().min(1).max(LARGEST_JOB_ID).optional(),
});

export const logQuery = logFilter
  .extend({
    limit: z.coerce.number().int().min(1).max(1000).default(1000),
    before: lineId.optional().meta({ description: "Reads back from this line. Without either: back from the end." }),
    after: lineId.optional().meta({ description: "Reads on from this line." }),
  })
  .refine(({ before, after }) => before === undefined || after === undefined, {
    path: ["before"],
    message: "Give before or after, not both",
  });

export const logPage = z.object({
  data: z.array(logLine).meta({ description: "Oldest first." }),
  before: z.int().meta({ description: "Send it as `before` for earlier lines." }),
  after: z.int().meta({ description: "Send it as `after` for later lines, and to follow the log." }),
  hasMore: z.boolean().meta({
    description: "Whether lines are left in the direction of reading. A search can have more though data is empty.",
  }),
});

export type TimelineFilter = z.infer<typeof timelineQuery>["show"];
export type TimelineEntry = z.infer<typeof timelineEntry>;
export type RoutineSyncs = z.infer<typeof routineSyncs>;
export type LogFilter = z.infer<typeof logFilter>;
export type LogQuery = z.infer<typeof logQuery>;
export type LogPage = z.infer<typeof logPage>;
