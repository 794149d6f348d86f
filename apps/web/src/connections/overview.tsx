import type { Connection, ContinuousDetail, ContinuousStatus, Job } from "@rowtide/control/api-types";
import type { PropsWithChildren, ReactNode } from "react";
import { SignalExample } from "../backfill/signal-fields.tsx";
import { VIEW } from "../endpoints/roles.ts";
import { useTraits } from "../endpoints/use-traits.ts";
import { JobHistory } from "../jobs/job-history.tsx";
import { LogCard } from "../jobs/job-log.tsx";
import { Activity } from "../live/activity.tsx";
import { LiveNotice, NextTry } from "../live/live-notice.tsx";
import { ConnectionIncidents } from "../monitoring/incidents.tsx";
import { SourceLogWarning } from "../monitoring/source-log.tsx";
import { fullName } from "../streams/selection.ts";
import { LinkButton } from "../ui/button.tsx";
import { Disclosure } from "../ui/disclosure.tsx";
import { ErrorNotice, Notice } from "../ui/notice.tsx";
import { useUnmended } from "../verification/use-unmended.ts";
import { SourceViewNotice } from "../views/source-view-notice.tsx";
import { type ConnectionProps, connectionPage, connectionPath } from "./addresses.ts";
import { Landing } from "./landing.tsx";
import { ParkedStreams } from "./parked-streams.tsx";
import { SchemaChanges } from "./schema-changes.tsx";
import { StreamsCard } from "./stream-progress.tsx";
import { unexplainedError } from "./troubles.ts";
import { Vitals } from "./vitals.tsx";

interface OverviewProps extends ConnectionProps, PropsWithChildren {
  readonly live: ContinuousDetail | undefined;
  readonly jobs: readonly Job[];
  readonly job: Job | undefined;
}

function Signals({ connection }: ConnectionProps): ReactNode {
  const { signalTable, configurations } = connection;
  const { signalDialect } = useTraits(connection).source;
  if (!signalTable) return null;
  return (
    <Disclosure summary={`A row in ${fullName(signalTable)} starts a backfill.`} more="How to send one">
      <SignalExample dialect={signalDialect} table={signalTable} streams={configurations.streams} />
    </Disclosure>
  );
}

const NEWS_LASTS_MS = 3_600_000;

/** A continuous connection makes up for a failed sync by itself, and may see no other job for months. */
function isNews({ jobType, error, lastUpdatedAt }: Job, live: ContinuousStatus): boolean {
  return (
    jobType !== "sync" && error?.code !== live.error?.code && Date.now() - Date.parse(lastUpdatedAt) < NEWS_LASTS_MS
  );
}

function JobError({ connection, job }: { readonly connection: Connection; readonly job: Job | undefined }): ReactNode {
  if (job && connection.continuous && !isNews(job, connection.continuous)) return null;
  return (
    <ErrorNotice error={unexplainedError(connection, job)} tone={job?.status === "failed" ? "bad" : "warn"}>
      {connection.continuous && <p className="text-muted">This is the error of job #{job?.jobId}.</p>}
      <NextTry at={job?.nextAttemptAt} />
    </ErrorNotice>
  );
}

/** Its children say what a pause costs. */
export function Overview({ connection, live, jobs, job, children }: OverviewProps): ReactNode {
  const { connectionId, status, review } = connection;
  const unmended = useUnmended().get(connectionId);
  const ownLog = live && <LogCard title="Log" path={`${connectionPath(connectionId)}/logs`} pollMs={2000} />;
  return (
    <>
      {status === "inactive" && !review && (
        <Notice tone="neutral" title={`Paused: ${live ? "nothing is synced" : "no sync starts"} until you resume.`}>
          {children}
        </Notice>
      )}
      {connection.sourceType === VIEW && <SourceViewNotice viewId={connection.sourceId} />}
      {live && <LiveNotice live={live} />}
      <JobError connection={connection} job={job} />
      <SourceLogWarning connection={connection} />
      {unmended && (
        <Notice
          tone="bad"
          title={unmended}
          action={<LinkButton href={connectionPage(connectionId, "verification")}>Go to verification</LinkButton>}
        />
      )}
      <ParkedStreams connection={connection} />
      <Vitals connection={connection} live={live} jobs={jobs} />
      {live && <Activity connection={connection} />}
      <Landing connection={connection} />
      <Signals connection={connection} />
      <StreamsCard connection={connection} live={live} job={job} />
      <SchemaChanges connection={connection} />
      <ConnectionIncidents connectionId={connectionId} />
      <JobHistory connectionId={connectionId} current={job} ownLog={ownLog} />
    </>
  );
}
