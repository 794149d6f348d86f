import type { ContinuousStatus, Job, JobStatus, LogStatus } from "@rowtide/control/api-types";
import { useQuery } from "@tanstack/react-query";
import type { PropsWithChildren, ReactNode } from "react";
import { api } from "../api/client.ts";
import {
  formatBytes,
  formatCount,
  formatDuration,
  formatLag,
  formatNumber,
  formatRate,
  formatSpan,
} from "../format.ts";
import { isOpen, JOB_TYPES } from "../jobs/status.tsx";
import { backlogOf } from "../live/states.ts";
import { readsLog } from "../streams/modes.ts";
import { RelativeTime } from "../ui/relative-time.tsx";
import { type ConnectionProps, connectionPath } from "./addresses.ts";
import { describeSchedule } from "./schedule.ts";

const ENDINGS: Partial<Record<JobStatus, string>> = {
  succeeded: "Took",
  failed: "Failed after",
  cancelled: "Cancelled after",
};

function Vital({ label, detail, children }: PropsWithChildren<{ label: string; detail?: string }>): ReactNode {
  return (
    <div className="min-w-0 space-y-0.5 bg-surface p-4">
      <dt className="text-xs text-muted">{label}</dt>
      <dd className="font-semibold tracking-tight tabular-nums first-letter:uppercase @lg:text-lg">{children}</dd>
      <dd className="line-clamp-2 text-xs text-muted" title={detail}>
        {detail}
      </dd>
    </div>
  );
}

/** What the connection costs the source's log, or how long that log waits for it. */
function SourceLog({ connection, endedJobId }: ConnectionProps & { readonly endedJobId?: number }): ReactNode {
  const { data, error } = useQuery({
    // Each job that ends moves the slot, and so does catching up.
    queryKey: ["log status", connection.connectionId, endedJobId, connection.continuous?.state === "streaming"],
    queryFn: () => api<LogStatus>("GET", `${connectionPath(connection.connectionId)}/log-status`),
    refetchInterval: 10_000,
  });
  const { slot, retainedBytes, retentionSeconds } = data ?? {};
  if (typeof retainedBytes === "number") {
    return (
      <Vital label="Retained WAL" detail={`Slot ${slot}`}>
        {formatBytes(retainedBytes)}
      </Vital>
    );
  }
  if (readsLog(connection) && retentionSeconds !== undefined) {
    const warning = connection.continuous ? "Never pause for longer than this" : "Sync more often than this";
    return (
      <Vital label="Binlog retention" detail={retentionSeconds ? warning : "The server never purges it"}>
        {retentionSeconds ? formatSpan(retentionSeconds) : "No limit"}
      </Vital>
    );
  }
  const [state, detail] = readsLog(connection)
    ? ["Nothing held", connection.continuous ? "The slot is made at the start" : "The next sync makes the slot"]
    : ["Not used", "No stream reads it"];
  return (
    <Vital label="Source log" detail={error?.message ?? (data && detail)}>
      {error ? "Unknown" : data ? state : "…"}
    </Vital>
  );
}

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

function JobVitals({ connection, ended }: ConnectionProps & { readonly ended: Job | undefined }): ReactNode {
  const { nextRunAt, schedule, status } = connection;
  return (
    <>
      <Vital
        label={`Last ${JOB_TYPES[ended?.jobType ?? "sync"].toLowerCase()}`}
        detail={ended && `${ENDINGS[ended.status]} ${formatDuration(ended.duration)}`}
      >
        {ended ? <RelativeTime instant={ended.lastUpdatedAt} /> : "Never"}
      </Vital>
      <Vital
        label="Rows in that job"
        detail={ended && `${formatBytes(ended.bytesSynced)} from ${formatCount(ended.streams.length, "stream")}`}
      >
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
  readonly jobs: readonly Job[];
}

export function Vitals({ connection, live, jobs }: VitalsProps): ReactNode {
  const ended = jobs.find((job) => !isOpen(job));
  return (
    <dl className="panel grid grid-cols-2 gap-px overflow-hidden bg-line @3xl:grid-cols-4">
      {live ? <LiveVitals live={live} /> : <JobVitals connection={connection} ended={ended} />}
      <SourceLog connection={connection} endedJobId={ended?.jobId} />
    </dl>
  );
}
