import type { ConnectionOverview, ConnectionSummary, Fault, JobSummary } from "@rowtide/control/api-types";
import { formatCount } from "../format.ts";
import { isOpen, JOB_STATUSES } from "../jobs/status.tsx";
import { LIVE_STATES } from "../live/states.ts";
import { fullName } from "../streams/selection.ts";
import type { Tone } from "../ui/tone.tsx";

type Watched = ConnectionSummary & Pick<ConnectionOverview, "incidents">;

/** The most pressing first. */
export const HEALTHS = ["failing", "at risk", "fine", "paused"] as const;
export type Health = (typeof HEALTHS)[number];

/** The job's error, unless the connection's review or one of its parked streams tells of it already. */
export function unexplainedError(connection: ConnectionSummary, job: JobSummary | null | undefined): Fault | undefined {
  const error = job?.error;
  if (connection.review && error?.code === "SCHEMA_CHANGE_NEEDS_REVIEW") return undefined;
  const isParked = connection.parkedStreams.some(
    (parked) => parked.error.code === error?.code && error.message.includes(parked.error.message),
  );
  return isParked ? undefined : error;
}

function stoppageOf(connection: ConnectionSummary): string | undefined {
  const { continuous, lastJob } = connection;
  if (!continuous) return unexplainedError(connection, lastJob)?.message;
  return continuous.state === "waiting" ? "No worker is running." : continuous.error?.message;
}

function incidentOf({ incidents }: Watched, ...kinds: Watched["incidents"][number]["kind"][]): string | undefined {
  return incidents.find(({ kind }) => kinds.includes(kind))?.message;
}

/** What keeps the destination from matching the source, in a line or two. */
export function troubleOf(connection: Watched): string | undefined {
  const { review, parkedStreams } = connection;
  const [parked] = parkedStreams;
  return (
    review?.changes.map(({ message }) => message).join(" ") ??
    stoppageOf(connection) ??
    (parked && `${fullName(parked)} is parked. ${parked.error.message}`) ??
    // A failure stays open while the next job runs, which has no error yet.
    incidentOf(connection, "verification", "failure")
  );
}

/** What will become trouble if it is left alone. */
export function riskOf(connection: Watched): string | undefined {
  return connection.sourceLog?.warning?.message ?? incidentOf(connection, "staleness", "lock_wait");
}

export function healthOf(connection: Watched): Health {
  if (troubleOf(connection)) return "failing";
  if (riskOf(connection)) return "at risk";
  return connection.status === "inactive" ? "paused" : "fine";
}

export function stateOf(connection: Watched): { label: string; tone: Tone } {
  const { status, review, parkedStreams, continuous, sourceLog, lastJob: job } = connection;
  if (job && isOpen(job) && !continuous) return JOB_STATUSES[job.status];
  if (review) return { label: "Needs review", tone: "warn" };
  if (status === "inactive") return { label: "Paused", tone: "neutral" };
  if (!stoppageOf(connection)) {
    if (parkedStreams.length > 0)
      return { label: `${formatCount(parkedStreams.length, "stream")} parked`, tone: "bad" };
    if (incidentOf(connection, "verification")) return { label: "Rows differ", tone: "bad" };
    if (sourceLog?.level === "critical") return { label: "Needs attention", tone: "bad" };
    if (incidentOf(connection, "staleness")) return { label: "Stale", tone: "warn" };
  }
  if (continuous) return LIVE_STATES[continuous.state];
  if (!job) return { label: "Not synced yet", tone: "neutral" };
  if (job.status !== "succeeded") return JOB_STATUSES[job.status];
  const isCleared = job.jobType === "clear" || job.jobType === "reset";
  return isCleared ? { label: "Cleared", tone: "neutral" } : { label: "Healthy", tone: "good" };
}
