import type { Job, Page } from "@rowtide/control/api-types";
import type { UseQueryResult } from "@tanstack/react-query";
import { History } from "lucide-react";
import { type ReactNode, useState } from "react";
import { useStored } from "../api/queries.ts";
import { formatCount, formatDuration } from "../format.ts";
import { Card, Empty } from "../ui/layout.tsx";
import { Loaded } from "../ui/loaded.tsx";
import { Pager } from "../ui/pager.tsx";
import { RelativeTime } from "../ui/relative-time.tsx";
import { JobLog } from "./job-log.tsx";
import { isOpen, JOB_TYPES, JobBadge } from "./status.tsx";

const PAGE_SIZE = 6;

/** Newest first. It is read more often while a job is under way. */
export function useJobs(connectionId: string, page = 0): UseQueryResult<Page<Job>> {
  const query = { connectionId, orderBy: "createdAt|DESC", limit: `${PAGE_SIZE}`, offset: `${page * PAGE_SIZE}` };
  return useStored<Page<Job>>(`/jobs?${new URLSearchParams(query)}`, {
    refetchInterval: ({ state }) => (state.data?.data.some(isOpen) ? 400 : 2000),
  });
}

function JobRow({ job, isShown, onShow }: { job: Job; isShown: boolean; onShow(): void }): ReactNode {
  return (
    <li className="last:*:rounded-b-xl">
      <button
        type="button"
        aria-pressed={isShown}
        className="row-link flex w-full items-center gap-3 py-2 text-left aria-pressed:bg-sunken/60"
        onClick={onShow}
      >
        <span className="min-w-0 flex-1 *:block *:truncate">
          <span className="font-medium">
            {JOB_TYPES[job.jobType]} <span className="font-normal text-muted">#{job.jobId}</span>
          </span>{" "}
          <span className="text-xs text-muted">
            <RelativeTime instant={job.startTime} />
            <span className="@max-lg:hidden"> · {job.trigger === "schedule" ? "scheduled" : "manual"}</span>
          </span>
        </span>{" "}
        <span className="text-right tabular-nums *:block">
          <span>{formatCount(job.rowsSynced, "row")}</span>{" "}
          <span className="text-xs text-muted">{formatDuration(job.duration)}</span>
        </span>{" "}
        <span className="flex w-24 justify-end">
          <JobBadge status={job.status} />
        </span>
      </button>
    </li>
  );
}

interface JobHistoryProps {
  readonly connectionId: string;
  readonly current?: Job;
  /** A continuous connection's log, which is shown unless a job is chosen or running. */
  readonly ownLog?: ReactNode;
}

export function JobHistory({ connectionId, current, ownLog }: JobHistoryProps): ReactNode {
  const [page, setPage] = useState(0);
  const [pinned, setPinned] = useState<Job>();
  const jobs = useJobs(connectionId, page);
  const followed = ownLog && current?.status !== "running" ? undefined : current;
  const shown = pinned ? (jobs.data?.data.find(({ jobId }) => jobId === pinned.jobId) ?? pinned) : followed;
  const follow = (
    <button type="button" className="link" onClick={() => setPinned(undefined)}>
      {ownLog ? "Back to the connection's log" : "Follow the latest"}
    </button>
  );
  return (
    <div className={`grid grid-cols-1 gap-5 ${shown || ownLog ? "@3xl:grid-cols-[minmax(0,5fr)_minmax(0,7fr)]" : ""}`}>
      <Card title="Job history">
        <Loaded query={jobs}>
          {({ data, next }) => (
            <>
              {data.length === 0 && (
                <Empty
                  icon={History}
                  title="No jobs yet"
                  description={
                    ownLog
                      ? "A continuous connection needs none. Backfills and refreshes are listed here."
                      : "Press Sync now to make the first copy."
                  }
                />
              )}
              <ul className="divide-y">
                {data.map((job) => (
                  <JobRow
                    key={job.jobId}
                    job={job}
                    isShown={job.jobId === shown?.jobId}
                    onShow={() => setPinned(job)}
                  />
                ))}
              </ul>
              <Pager summary={`Page ${page + 1}`} page={page} hasNext={Boolean(next)} onChange={setPage} />
            </>
          )}
        </Loaded>
      </Card>
      {shown ? <JobLog key={shown.jobId} job={shown} action={pinned && follow} /> : ownLog}
    </div>
  );
}
