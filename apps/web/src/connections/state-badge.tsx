import type { JobSummary } from "@rowtide/control/api-types";
import type { ReactNode } from "react";
import { formatCount } from "../format.ts";
import { isOpen, JobBadge } from "../jobs/status.tsx";
import { Badge } from "../ui/tone.tsx";
import type { ConnectionProps } from "./addresses.ts";
import { unexplainedError } from "./troubles.ts";

interface StateBadgeProps extends ConnectionProps {
  readonly job: JobSummary | null | undefined;
}

export function StateBadge({ connection, job }: StateBadgeProps): ReactNode {
  const { status, review, parkedStreams } = connection;
  if (job && isOpen(job)) return <JobBadge status={job.status} />;
  if (review) return <Badge tone="warn">Needs review</Badge>;
  if (status === "inactive") return <Badge tone="neutral">Paused</Badge>;
  if (parkedStreams.length > 0 && !unexplainedError(connection, job)) {
    return <Badge tone="bad">{formatCount(parkedStreams.length, "stream")} parked</Badge>;
  }
  if (!job) return <Badge tone="neutral">Not synced yet</Badge>;
  if (job.status !== "succeeded") return <JobBadge status={job.status} />;
  const isCleared = job.jobType === "clear" || job.jobType === "reset";
  return isCleared ? <Badge tone="neutral">Cleared</Badge> : <Badge tone="good">Healthy</Badge>;
}
