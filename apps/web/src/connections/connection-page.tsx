"use client";

import type { Connection, Job } from "@rowtide/control/api-types";
import type { ReactNode } from "react";
import { useStored } from "../api/queries.ts";
import { useJobs } from "../jobs/job-history.tsx";
import { useLive } from "../live/use-live.ts";
import { readsLog } from "../streams/modes.ts";
import { ItemPage, useItemId } from "../ui/item-page.tsx";
import { Loading } from "../ui/loaded.tsx";
import { VerificationTab } from "../verification/verification-tab.tsx";
import { type ConnectionProps, connectionPath } from "./addresses.ts";
import { ConnectionHeader } from "./connection-header.tsx";
import { EditSettings, EditStreams } from "./edit.tsx";
import { Overview } from "./overview.tsx";
import { ReviewNotice } from "./schema-changes.tsx";
import { type Tab, Tabs, useTab } from "./tabs.tsx";

const WHILE_PAUSED: Readonly<Record<string, string>> = {
  postgres: "Meanwhile the connection's slot keeps WAL on the source's disk.",
  view: "Meanwhile the connection's slot keeps WAL on the disk of the views' database.",
  kafka: "Meanwhile the topics may drop messages before they are synced.",
  db2: "Meanwhile Db2 may prune its change tables before they are synced.",
  mysql: "Meanwhile the source may purge changes from its binlog before they are synced.",
};

export function ConnectionPage(): ReactNode {
  const tab = useTab();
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

function Details({ connection: stored, tab }: ConnectionProps & { readonly tab: Tab }): ReactNode {
  const live = useLive(stored);
  // The live state is read more often, and the whole page should tell the same story.
  const connection = live ? { ...stored, continuous: live } : stored;
  const { connectionId } = connection;
  const { data: page, isFetched } = useJobs(connectionId).query;
  if (!page && !isFetched) return <Loading />;
  const jobs = page?.data ?? [];
  const job = currentOf(jobs);
  const whilePaused = readsLog(connection) && <p className="text-muted">{WHILE_PAUSED[connection.sourceType]}</p>;
  return (
    <>
      <ConnectionHeader connection={connection} job={job} />
      <ReviewNotice connection={connection}>{whilePaused}</ReviewNotice>
      <Tabs connectionId={connectionId} tab={tab} />
      {tab === "overview" && <Overview {...{ connection, live, jobs, job }}>{whilePaused}</Overview>}
      {tab === "verification" && <VerificationTab connection={connection} jobs={jobs} />}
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
