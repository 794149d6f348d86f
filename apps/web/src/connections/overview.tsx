import type { Connection, ContinuousDetail, ContinuousStatus, JobSummary } from "@rowtide/control/api-types";
import type { PropsWithChildren, ReactNode } from "react";
import { SignalExample } from "../backfill/signal-fields.tsx";
import { VIEW } from "../endpoints/roles.ts";
import { useTraits } from "../endpoints/use-traits.ts";
import { Activity } from "../live/activity.tsx";
import { LiveNotice, NextTry } from "../live/live-notice.tsx";
import { SourceLogWarning } from "../monitoring/source-log.tsx";
import { StreamsCard } from "../progress/streams-card.tsx";
import { fullName } from "../streams/selection.ts";
import { RecentTimeline } from "../timeline/timeline.tsx";
import { LinkButton } from "../ui/button.tsx";
import { Disclosure } from "../ui/disclosure.tsx";
import { ErrorNotice, Notice } from "../ui/notice.tsx";
import { SourceViewNotice } from "../views/source-view-notice.tsx";
import { type ConnectionProps, connectionPage, jobPage } from "./addresses.ts";
import { Landing } from "./landing.tsx";
import { ParkedStreams } from "./parked-streams.tsx";
import { unexplainedError } from "./troubles.ts";
import { useOpenIncidents } from "./use-open-incidents.ts";
import { Vitals } from "./vitals.tsx";

interface OverviewProps extends ConnectionProps, PropsWithChildren {
  readonly live: ContinuousDetail | undefined;
  readonly jobs: readonly JobSummary[];
  readonly job: JobSummary | undefined;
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
function isNews({ jobType, error, lastUpdatedAt }: JobSummary, live: ContinuousStatus): boolean {
  return (
    jobType !== "sync" && error?.code !== live.error?.code && Date.now() - Date.parse(lastUpdatedAt) < NEWS_LASTS_MS
  );
}

function JobError({
  connection,
  job,
}: {
  readonly connection: Connection;
  readonly job: JobSummary | undefined;
}): ReactNode {
  if (!job || (connection.continuous && !isNews(job, connection.continuous))) return null;
  const details = <LinkButton href={jobPage(connection.connectionId, job.jobId)}>Open job #{job.jobId}</LinkButton>;
  return (
    <ErrorNotice
      error={unexplainedError(connection, job)}
      tone={job.status === "failed" ? "bad" : "warn"}
      action={details}
    >
      <NextTry at={job.nextAttemptAt} />
    </ErrorNotice>
  );
}

/** Failures and the source's log have notices of their own. */
function OpenAlerts({ connectionId }: { readonly connectionId: string }): ReactNode {
  const verification = <LinkButton href={connectionPage(connectionId, "verification")}>Go to verification</LinkButton>;
  return useOpenIncidents(connectionId)?.map(({ incidentId, kind, message, hint }) =>
    kind === "verification" ? (
      <Notice key={incidentId} tone="bad" title={message} action={verification} />
    ) : (
      (kind === "staleness" || kind === "lock_wait") && (
        <ErrorNotice key={incidentId} error={{ message, hint }} tone="warn" />
      )
    ),
  );
}

/** Its children say what a pause costs. */
export function Overview({ connection, live, jobs, job, children }: OverviewProps): ReactNode {
  const { connectionId, status, review } = connection;
  const hasHistory = Boolean(live || connection.upToDateAt);
  const activity = <Activity connection={connection} />;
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
      <OpenAlerts connectionId={connectionId} />
      <ParkedStreams connection={connection} />
      <Vitals connection={connection} live={live} jobs={jobs} />
      {/* Until the first copy is whole, its progress matters more than charts that are nearly empty. */}
      {hasHistory && activity}
      <StreamsCard connection={connection} live={live} job={job} />
      {!hasHistory && activity}
      <RecentTimeline connectionId={connectionId} />
      <Landing connection={connection} />
      <Signals connection={connection} />
    </>
  );
}
