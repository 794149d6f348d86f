import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { ContinuousJob } from "./job.ts";
import type { ProgressMeter } from "./progress.ts";
import { explainingFaults, Run } from "./run.ts";

const DEFAULT_INTERVALS = { refreshSeconds: 3600, pollSeconds: 10 };
/** The longest that a timer can wait. */
const LONGEST_WAIT_MS = 2 ** 31 - 1;

/**
 * Copies what needs it, and then passes changes on as they come. It throws a RowtideError, or the signal's reason.
 * It is a sync that reads on in the log until a stream without a log is due, and then the next such sync.
 */
export function continueSync(job: ContinuousJob): Promise<never> {
  const connection = { ...job.connection, continuous: job.connection.continuous ?? DEFAULT_INTERVALS };
  const meters = new Map<string, ProgressMeter>();
  return explainingFaults(job, async () => {
    for (;;) {
      const run = new Run({ ...job, connection, id: randomUUID(), type: "sync" }, job, meters);
      await run.toTheEnd();
      await sleep(Math.min(Math.max(run.nextDueAt - Date.now(), 0), LONGEST_WAIT_MS), null, { signal: job.signal });
    }
  });
}
