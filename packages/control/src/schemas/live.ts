import { choiceSetting } from "@rowtide/core";
import { z } from "zod";
import { fault, instant } from "./common.ts";
import { streamProgress } from "./jobs.ts";

const STATES = ["waiting", "starting", "copying", "catching_up", "streaming", "retrying", "paused"] as const;
const ABOUT_STATES =
  "waiting: no worker is up. copying: a table is being copied. catching_up: it reads a backlog. " +
  "streaming: changes are passed on as they come. retrying: an error has stopped it, and it is tried again.";
const ABOUT_LAG =
  "The age of the oldest change that has not arrived, and the size of the log behind it. While it is retrying or " +
  "paused, seconds is the time since it was last up to date. What is not known is null.";
const ABOUT_STEP_LAG =
  "The highest in the step, or null if none was measured. Unless the connection is continuous, it is the time " +
  "since the last whole sync began.";

export const continuousStatus = z.object({
  state: z.enum(STATES).meta({ description: ABOUT_STATES }),
  since: instant.optional(),
  error: fault.optional().meta({ description: "Why it is retrying." }),
  nextAttemptAt: instant.optional().meta({ description: "Missing while an attempt is under way." }),
  jobId: z.int().optional().meta({ description: "The job that is running on it." }),
  lag: z.object({ seconds: z.number(), bytes: z.number().nullable() }).nullable().meta({ description: ABOUT_LAG }),
  rowsSynced: z.number(),
  bytesSynced: z.number(),
  rowsPerSecond: z.number(),
  lastCommitAt: instant.optional().meta({ description: "When rows last arrived." }),
});

export const continuousDetail = continuousStatus.extend({ streams: z.array(streamProgress) });

export const throughputQuery = z.strictObject({
  range: choiceSetting(["10m", "1h", "6h", "24h", "7d", "30d"]).default("1h"),
});

export const throughput = z.object({
  stepSeconds: z.int(),
  data: z
    .array(
      z.object({
        time: instant.meta({ description: "When the step began." }),
        rows: z.number(),
        bytes: z.number(),
        lagSeconds: z.number().nullable().meta({ description: ABOUT_STEP_LAG }),
        lagBytes: z.number().nullable(),
      }),
    )
    .meta({ description: "Every step of the range, oldest first. The last is still under way." }),
});
