import type { ContinuousStatus, JobStatus, JobSummary } from "@rowtide/control/api-types";
import type { ReactNode } from "react";
import { formatBytes, formatCount, formatDuration, formatLag, formatNumber, formatRate } from "../format.ts";
import { isOpen, JOB_TYPES } from "../jobs/status.tsx";
import { backlogOf } from "../live/states.ts";
import { SourceLogVital } from "../monitoring/source-log.tsx";
import { RelativeTime } from "../ui/relative-time.tsx";
import { Vital, VitalRow } from "../ui/vital.tsx";
import type { ConnectionProps } from "./addresses.ts";
import { describeSchedule } from "./schedule.ts";

const ENDINGS: Partial<Record<JobStatus, string>> = {
  succeeded: "Took",
  failed: "Failed after",
  cancelled: "Cancelled after",
};

function LiveVitals({ live }: { readonly live: ContinuousStatus }): ReactNode {
  const { lag, rowsPerSecond, rowsSynced, bytesSynced, lastCommitAt } = live;
  return (
    <>
      <Vital label="Lag" detail={backlogOf(live)}>
        {lag ? formatLag(lag.seconds) : "–"}
      </Vital>
      <Vital label="Throughput" detail={`${formatCount(rowsSynced, "row")} and ${formatBytes(bytesSynced)} in all`}>
        {formatRate(rowsPerSecond)}
      </Vital>
      <Vital label="Rows last arrived" detail="Continuous">
        {lastCommitAt ? <RelativeTime instant={lastCommitAt} /> : "Never"}
      </Vital>
    </>
  );
}

function JobVitals({ connection, ended }: ConnectionProps & { readonly ended: JobSummary | undefined }): ReactNode {
  const { nextRunAt, schedule, status } = connection;
  return (
    <>
      <Vital
        label={`Last ${JOB_TYPES[ended?.jobType ?? "sync"].toLowerCase()}`}
        detail={ended && `${ENDINGS[ended.status]} ${formatDuration(ended.duration)}`}
      >
        {ended ? <RelativeTime instant={ended.lastUpdatedAt} /> : "Never"}
      </Vital>
      <Vital label="Rows in that job" detail={ended && formatBytes(ended.bytesSynced)}>
        {ended ? formatNumber(ended.rowsSynced) : "–"}
      </Vital>
      <Vital label="Next run" detail={describeSchedule(schedule)}>
        {nextRunAt ? <RelativeTime instant={nextRunAt} isAhead /> : status === "inactive" ? "Paused" : "When you ask"}
      </Vital>
    </>
  );
}

interface VitalsProps extends ConnectionProps {
  readonly live: ContinuousStatus | undefined;
  readonly jobs: readonly JobSummary[];
}

export function Vitals({ connection, live, jobs }: VitalsProps): ReactNode {
  const ended = jobs.find((job) => !isOpen(job));
  return (
    <VitalRow>
      {live ? <LiveVitals live={live} /> : <JobVitals connection={connection} ended={ended} />}
      <SourceLogVital connection={connection} endedJobId={ended?.jobId} />
    </VitalRow>
  );
}
