import type { Connection, JobSummary } from "@rowtide/control/api-types";
import type { ReactNode } from "react";
import { isOpen, JobBadge } from "../jobs/status.tsx";
import { Badge } from "../ui/tone.tsx";

interface StateBadgeProps extends Pick<Connection, "status"> {
  readonly job: JobSummary | null | undefined;
}

export function StateBadge({ status, job }: StateBadgeProps): ReactNode {
  if (status === "inactive" && !(job && isOpen(job))) return <Badge tone="neutral">Paused</Badge>;
  if (!job) return <Badge tone="neutral">Not synced yet</Badge>;
  if (job.status !== "succeeded") return <JobBadge status={job.status} />;
  const isCleared = job.jobType === "clear" || job.jobType === "reset";
  return isCleared ? <Badge tone="neutral">Cleared</Badge> : <Badge tone="good">Healthy</Badge>;
}
