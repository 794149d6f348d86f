"use client";

import type { Connection, JobSummary } from "@rowtide/control/api-types";
import { useSearchParams } from "next/navigation";
import { type PropsWithChildren, type ReactNode, useState } from "react";
import { useStored } from "../api/queries.ts";
import { useTraits } from "../endpoints/use-traits.ts";
import { JobPage } from "../jobs/job-page.tsx";
import { currentOf, useLatestJobs } from "../jobs/use-latest-jobs.ts";
import { useLive } from "../live/use-live.ts";
import { LogCard } from "../logs/log-card.tsx";
import { pollMsFor } from "../progress/run.ts";
import { PreviewTab } from "../rows/preview-tab.tsx";
import { TailTab } from "../rows/tail-tab.tsx";
import { readsLog } from "../streams/modes.ts";
import { Timeline } from "../timeline/timeline.tsx";
import { ItemPage, useItemId } from "../ui/item-page.tsx";
import { Loading } from "../ui/loaded.tsx";
import { VerificationTab } from "../verification/verification-tab.tsx";
import { type ConnectionProps, connectionPath } from "./addresses.ts";
import { ConnectionHeader } from "./connection-header.tsx";
import { EditSettings, EditStreams } from "./edit.tsx";
import { Overview } from "./overview.tsx";
import { ReviewNotice } from "./review-notice.tsx";
import { ConnectionTabs, type Tab, useTab } from "./tabs.tsx";

export function ConnectionPage(): ReactNode {
  const tab = useTab();
  const id = useItemId();
  const jobs = useLatestJobs(id);
  const connection = useStored<Connection>(connectionPath(id), {
    refetchInterval: ({ state: { data } }) => data !== undefined && pollMsFor(data.configurations.streams, 3000),
  });
  return (
    <ItemPage noun="connection" parent={{ href: "/", label: "Connections" }} query={connection}>
      {(loaded) => {
        // The connection that was shown before stands in until this one is read, and must not get its jobs.
        const isEarlier = connection.isPlaceholderData && loaded.connectionId !== id;
        return <Details key={loaded.connectionId} connection={loaded} jobs={isEarlier ? undefined : jobs} tab={tab} />;
      }}
    </ItemPage>
  );
}

/** Made when it is first shown, and then only hidden, so that a look at another tab does not throw away an edit. */
function Kept({ isShown, children }: PropsWithChildren<{ readonly isShown: boolean }>): ReactNode {
  const [wasShown, setWasShown] = useState(isShown);
  if (isShown && !wasShown) setWasShown(true);
  return wasShown && <div hidden={!isShown}>{children}</div>;
}

interface DetailsProps extends ConnectionProps {
  readonly jobs: JobSummary[] | undefined;
  readonly tab: Tab;
}

function Details({ connection: stored, jobs, tab }: DetailsProps): ReactNode {
  const live = useLive(stored, tab === "overview");
  // The live state is read more often, and the whole page should tell the same story.
  const connection = live ? { ...stored, continuous: live } : stored;
  const { connectionId } = connection;
  const openedJob = useSearchParams().get("job");
  const { source } = useTraits(connection);
  const job = jobs && currentOf(jobs);
  // The forms stay while the jobs are read anew, as after signing in again, or their edits would be lost.
  const formTab = jobs && tab;
  const whilePaused = readsLog(connection) && <p className="text-muted">{source.whilePaused}</p>;
  return (
    <>
      {jobs ? (
        <>
          <ConnectionHeader connection={connection} job={job} />
          <ReviewNotice connection={connection}>{whilePaused}</ReviewNotice>
          <ConnectionTabs connectionId={connectionId} tab={tab} />
          {tab === "overview" && <Overview {...{ connection, live, jobs, job }}>{whilePaused}</Overview>}
          {tab === "timeline" && !openedJob && <Timeline connectionId={connectionId} />}
          {tab === "timeline" && openedJob && (
            <JobPage connection={connection} jobId={openedJob} currentId={job?.jobId} />
          )}
          {tab === "logs" && <LogCard title="Log" connectionId={connectionId} isTall />}
          {tab === "verification" && <VerificationTab connection={connection} jobs={jobs} />}
          {tab === "tail" && <TailTab connection={connection} />}
          {tab === "preview" && <PreviewTab connection={connection} />}
        </>
      ) : (
        <Loading />
      )}
      <Kept isShown={formTab === "streams"}>
        <EditStreams connection={connection} isShown={formTab === "streams"} />
      </Kept>
      <Kept isShown={formTab === "settings"}>
        <EditSettings connection={connection} />
      </Kept>
    </>
  );
}
