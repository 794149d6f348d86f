"use client";

import type { Connection, Job } from "@rowtide/control/api-types";
import Link from "next/link";
import { useSearchParams } from "next/navigation";
import type { ReactNode } from "react";
import { useStored } from "../api/queries.ts";
import { JobHistory, useJobs } from "../jobs/job-history.tsx";
import { readsLog } from "../streams/modes.ts";
import { ItemPage, useItemId } from "../ui/item-page.tsx";
import { Loading } from "../ui/loaded.tsx";
import { ErrorNotice, Notice } from "../ui/notice.tsx";
import { RelativeTime } from "../ui/relative-time.tsx";
import { type ConnectionProps, connectionPage, connectionPath } from "./addresses.ts";
import { ConnectionHeader } from "./connection-header.tsx";
import { EditSettings, EditStreams } from "./edit.tsx";
import { Landing } from "./landing.tsx";
import { ParkedStreams } from "./parked-streams.tsx";
import { ReviewNotice, SchemaChanges } from "./schema-changes.tsx";
import { StreamsCard } from "./stream-progress.tsx";
import { unexplainedError } from "./troubles.ts";
import { Vitals } from "./vitals.tsx";

const TABS = { overview: "Overview", streams: "Streams", settings: "Settings" };
type Tab = keyof typeof TABS;

const WHILE_PAUSED: Readonly<Record<string, string>> = {
  postgres: "Meanwhile the connection's slot keeps WAL on the source's disk.",
  mysql: "Meanwhile the source may purge changes from its binlog before they are synced.",
};

export function ConnectionPage(): ReactNode {
  const query = useSearchParams();
  const tab = (Object.keys(TABS) as Tab[]).find((name) => name === query.get("tab")) ?? "overview";
  const connection = useStored<Connection>(connectionPath(useItemId()), {
    refetchInterval: ({ state }) => state.data !== undefined && 2000,
  });
  return (
    <ItemPage noun="connection" parent={{ href: "/", label: "Connections" }} query={connection}>
      {(loaded) => <Details key={loaded.connectionId} connection={loaded} tab={tab} />}
    </ItemPage>
  );
}

/** Later requests wait behind the job that is under way. */
function currentOf(jobs: readonly Job[]): Job | undefined {
  return jobs.find(({ status }) => status === "running" || status === "incomplete") ?? jobs[0];
}

function Details({ connection, tab }: ConnectionProps & { readonly tab: Tab }): ReactNode {
  const { connectionId } = connection;
  const { data: page, isFetched } = useJobs(connectionId);
  if (!page && !isFetched) return <Loading />;
  const jobs = page?.data ?? [];
  const job = currentOf(jobs);
  const whilePaused = readsLog(connection) && <p className="text-muted">{WHILE_PAUSED[connection.sourceType]}</p>;
  return (
    <>
      <ConnectionHeader connection={connection} job={job} />
      <ReviewNotice connection={connection}>{whilePaused}</ReviewNotice>
      <nav aria-label="Connection" className="flex gap-6 border-b">
        {Object.entries(TABS).map(([name, label]) => (
          <Link
            key={name}
            href={connectionPage(connectionId, name)}
            aria-current={name === tab ? "page" : undefined}
            className="-mb-px border-b-2 border-transparent pb-2.5 font-medium text-muted hover:text-ink aria-[current]:border-accent aria-[current]:text-ink"
          >
            {label}
          </Link>
        ))}
      </nav>
      {tab === "overview" && (
        <>
          {connection.status === "inactive" && !connection.review && (
            <Notice tone="neutral" title="Paused: no sync starts until you resume.">
              {whilePaused}
            </Notice>
          )}
          <ErrorNotice error={unexplainedError(connection, job)} tone={job?.status === "failed" ? "bad" : "warn"}>
            {job?.nextAttemptAt && (
              <p className="text-muted">
                Rowtide tries again <RelativeTime instant={job.nextAttemptAt} isAhead />.
              </p>
            )}
          </ErrorNotice>
          <ParkedStreams connection={connection} />
          <Vitals connection={connection} jobs={jobs} />
          <Landing connection={connection} />
          <StreamsCard connection={connection} job={job} />
          <SchemaChanges connection={connection} />
          <JobHistory connectionId={connectionId} current={job} />
        </>
      )}
      {/* Only hidden, so that a look at another tab does not throw away an edit. */}
      <div hidden={tab !== "streams"}>
        <EditStreams connection={connection} isShown={tab === "streams"} />
      </div>
      <div hidden={tab !== "settings"}>
        <EditSettings connection={connection} />
      </div>
    </>
  );
}
