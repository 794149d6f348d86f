import type { ContinuousDetail, Job, StreamProgress } from "@rowtide/control/api-types";
import { isOpen } from "../jobs/status.tsx";
import { isRunning } from "../live/states.ts";

/** A job or a continuous sync, as far as its streams go. */
export interface Run {
  readonly streams: readonly StreamProgress[];
  readonly isContinuous: boolean;
  readonly isRunning: boolean;
  /** It runs, or will again. */
  readonly isOpen: boolean;
  /** What an unfinished stream says while it does not run. */
  readonly standstill: string;
}

/** There is none while the connection has never got as far as its streams. */
export function liveRun(live: ContinuousDetail): Run | undefined {
  if (!isRunning(live) && !live.lastCommitAt && live.streams.length === 0) return undefined;
  return {
    streams: live.streams,
    isContinuous: true,
    isRunning: isRunning(live),
    isOpen: isRunning(live),
    standstill: live.state === "paused" ? "Paused" : "Waiting",
  };
}

export function jobRun(job: Job): Run {
  return {
    streams: job.streams,
    isContinuous: false,
    isRunning: job.status === "running",
    isOpen: isOpen(job),
    standstill: isOpen(job) ? "Waiting" : "Not finished",
  };
}

const MS_PER_STREAM = 2;

/** An answer that lists thousands of streams is large, and a worker renews it no faster than this. */
export function pollMsFor(streams: readonly unknown[], leastMs: number): number {
  return leastMs + streams.length * MS_PER_STREAM;
}
