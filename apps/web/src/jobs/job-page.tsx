import type { Job } from "@rowtide/control/api-types";
import { ChevronLeft } from "lucide-react";
import type { ReactNode } from "react";
import { itemPath } from "../api/client.ts";
import { useStored } from "../api/queries.ts";
import { type ConnectionProps, connectionPage, resultPage } from "../connections/addresses.ts";
import { formatBytes, formatCount, formatDuration, formatInstant, formatNumber } from "../format.ts";
import { NextTry } from "../live/live-notice.tsx";
import { LogCard } from "../logs/log-card.tsx";
import { pollMsFor } from "../progress/run.ts";
import { JobStreams } from "../progress/streams-card.tsx";
import { fullName } from "../streams/selection.ts";
import { LinkButton } from "../ui/button.tsx";
import { Link } from "../ui/link.tsx";
import { Loaded } from "../ui/loaded.tsx";
import { ErrorNotice, Notice } from "../ui/notice.tsx";
import { RelativeTime } from "../ui/relative-time.tsx";
import { Vital, VitalRow } from "../ui/vital.tsx";
import { CancelButton } from "./cancel-button.tsx";
import { isOpen, JOB_TYPES, JobBadge, outcomeOf } from "./status.tsx";

function Details({ job, currentId }: { readonly job: Job; readonly currentId: number | undefined }): ReactNode {
  const { jobId, connectionId, status, startTime, attempts } = job;
  const filtered = job.requestedStreams?.filter(({ filter }) => filter) ?? [];
  return (
    <>
      <div className="flex flex-wrap items-center gap-3">
        <h2 className="text-lg font-semibold tracking-tight">
          {JOB_TYPES[job.jobType]} #{jobId}
        </h2>
        <span className="mr-auto">
          <JobBadge status={status} />
        </span>
        {job.verification && <LinkButton href={resultPage(connectionId, jobId)}>See what it found</LinkButton>}
        {/* The page's header has the current job's button. */}
        {isOpen(job) && jobId !== currentId && <CancelButton job={job} />}
      </div>
      <ErrorNotice error={job.error} tone={isOpen(job) ? "warn" : "bad"}>
        <NextTry at={job.nextAttemptAt} />
      </ErrorNotice>
      <VitalRow>
        <Vital label={attempts > 0 ? "Started" : "Asked for"} detail={formatInstant(startTime)}>
          <RelativeTime instant={startTime} />
        </Vital>
        <Vital label="Duration" detail={formatCount(attempts, "attempt")}>
          {formatDuration(job.duration)}
        </Vital>
        {job.verification ? (
          <Vital label="Result">{outcomeOf(job)}</Vital>
        ) : (
          <Vital label="Rows" detail={formatBytes(job.bytesSynced)}>
            {formatNumber(job.rowsSynced)}
          </Vital>
        )}
        <Vital
          label="Trigger"
          detail={filtered.map((stream) => `${fullName(stream)} where ${stream.filter}`).join("; ")}
        >
          {job.trigger}
        </Vital>
      </VitalRow>
      {job.streams.length > 0 && <JobStreams job={job} />}
      <LogCard title={`Log of job ${jobId}`} {...{ connectionId, jobId }} hasEnded={!isOpen(job)} />
    </>
  );
}

interface JobPageProps extends ConnectionProps {
  readonly jobId: string;
  readonly currentId: number | undefined;
}

export function JobPage({ connection, jobId, currentId }: JobPageProps): ReactNode {
  const query = useStored<Job>(itemPath("/jobs", jobId), {
    refetchInterval: ({ state: { data } }) => data !== undefined && isOpen(data) && pollMsFor(data.streams, 700),
  });
  return (
    <>
      <Link
        href={connectionPage(connection.connectionId, "timeline")}
        className="mb-2 -ml-1 flex w-fit items-center gap-0.5 rounded text-muted hover:text-ink"
      >
        <ChevronLeft />
        Back to the timeline
      </Link>
      <Loaded query={query}>
        {(job) =>
          job.connectionId === connection.connectionId ? (
            <Details key={job.jobId} job={job} currentId={currentId} />
          ) : (
            <Notice tone="neutral" title={`Job #${job.jobId} belongs to another connection.`} />
          )
        }
      </Loaded>
    </>
  );
}
