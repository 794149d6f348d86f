"use client";

import type { Connection } from "@rowtide/control/api-types";
import { useSearchParams } from "next/navigation";
import type { ReactNode } from "react";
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
  const connection = useStored<Connection>(connectionPath(useItemId()), {
    refetchInterval: ({ state: { data } }) => data !== undefined && pollMsFor(data.configurations.streams, 3000),
  });
  return (
    <ItemPage noun="connection" parent={{ href: "/", label: "Connections" }} query={connection}>
      {(loaded) => <Details key={loaded.connectionId} connection={loaded} tab={tab} />}
    </ItemPage>
  );
}

function Details({ connection: stored, tab }: ConnectionProps & { readonly tab: Tab }): ReactNode {
  const live = useLive(stored, tab === "overview");
  // The live state is read more often, and the whole page should tell the same story.
  const connection = live ? { ...stored, continuous: live } : stored;
  const { connectionId } = connection;
  const jobs = useLatestJobs(connectionId);
  const openedJob = useSearchParams().get("job");
  const { source } = useTraits(connection);
  if (!jobs) return <Loading />;
  const job = currentOf(jobs);
  const whilePaused = readsLog(connection) && <p className="text-muted">{source.whilePaused}</p>;
  return (
    <>
      <ConnectionHeader connection={connection} job={job} />
      <ReviewNotice connection={connection}>{whilePaused}</ReviewNotice>
      <ConnectionTabs connectionId={connectionId} tab={tab} />
      {tab === "overview" && <Overview {...{ connection, live, jobs, job }}>{whilePaused}</Overview>}
      {tab === "timeline" && !openedJob && <Timeline connectionId={connectionId} />}
      {tab === "timeline" && openedJob && <JobPage connection={connection} jobId={openedJob} currentId={job?.jobId} />}
      {tab === "logs" && <LogCard title="Log" connectionId={connectionId} isTall />}
      {tab === "verification" && <VerificationTab connection={connection} jobs={jobs} />}
      {tab === "tail" && <TailTab connection={connection} />}
      {tab === "preview" && <PreviewTab connection={connection} />}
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
