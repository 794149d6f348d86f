"use client";

import type { Connection, Job } from "@rowtide/control/api-types";
import Link from "next/link";
import { useSearchParams } from "next/navigation";
import type { ReactNode } from "react";
import { useStored } from "../api/queries.ts";
import { useJobs } from "../jobs/job-history.tsx";
import { useLive } from "../live/use-live.ts";
import { readsLog } from "../streams/modes.ts";
import { ItemPage, useItemId } from "../ui/item-page.tsx";
import { Loading } from "../ui/loaded.tsx";
import { VerificationTab } from "../verification/verification-tab.tsx";
import { type ConnectionProps, connectionPage, connectionPath } from "./addresses.ts";
import { ConnectionHeader } from "./connection-header.tsx";
import { EditSettings, EditStreams } from "./edit.tsx";
import { Overview } from "./overview.tsx";
import { ReviewNotice } from "./schema-changes.tsx";

const TABS = { overview: "Overview", streams: "Streams", verification: "Verification", settings: "Settings" };
type Tab = keyof typeof TABS;

const WHILE_PAUSED: Readonly<Record<string, string>> = {
  postgres: "Meanwhile the connection's slot keeps WAL on the source's disk.",
  view: "Meanwhile the connection's slot keeps WAL on the disk of the views' database.",
  kafka: "Meanwhile the topics may drop messages before they are synced.",
  db2: "Meanwhile Db2 may prune its change tables before they are synced.",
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
      <nav aria-label="Connection" className="flex gap-4 border-b @md:gap-6">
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
