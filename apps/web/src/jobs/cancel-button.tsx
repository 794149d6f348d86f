import type { JobSummary, JobType } from "@rowtide/control/api-types";
import { Square } from "lucide-react";
import type { ReactNode } from "react";
import { api } from "../api/client.ts";
import { useChange } from "../api/queries.ts";
import { ConfirmButton } from "../ui/confirm.tsx";
import { JOB_TYPES } from "./status.tsx";

const CLEAR = "Streams that it has cleared stay empty until the next sync, and the others keep their rows.";

const LOSSES: Readonly<Record<JobType, string>> = {
  sync: "Rows that it has committed stay. Its other work is lost, and the next sync reads those rows again.",
  refresh: "Streams that it has finished keep their new copy. The next sync may finish a copy that it has begun.",
  backfill: "Rows that it has committed stay. The rest may not arrive until you start another backfill.",
  clear: CLEAR,
  reset: CLEAR,
  verify: "What it has compared so far is lost, and it gives no result.",
  repair: "Rows that it has mended stay mended. The others go on differing, and it gives no result.",
};

export function CancelButton({ job }: { readonly job: JobSummary }): ReactNode {
  const { jobId, jobType, status } = job;
  const cancel = useChange(() => api("DELETE", `/jobs/${jobId}`));
  return (
    <ConfirmButton
      icon={Square}
      verb="Cancel job"
      dismissal="Let it run"
      title={`Cancel ${JOB_TYPES[jobType].toLowerCase()} #${jobId}?`}
      consequence={status === "pending" ? "It has not begun, so nothing is lost." : LOSSES[jobType]}
      run={cancel.mutateAsync}
    />
  );
}
