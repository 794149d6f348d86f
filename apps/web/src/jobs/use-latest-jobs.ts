import type { Job, JobSummary, Page, TimelineEntry } from "@rowtide/control/api-types";
import { type UseQueryResult, useQueryClient } from "@tanstack/react-query";
import { useEffect, useRef } from "react";
import { api } from "../api/client.ts";
import { STORED, useEarlyQuery, useStored } from "../api/queries.ts";
import { connectionPath, openIncidentsPath, timelinePath } from "../connections/addresses.ts";
import { isOpen } from "./status.tsx";

function jobsIn(page: Page<TimelineEntry> | undefined): JobSummary[] {
  return page?.data.flatMap((entry) => (entry.kind === "job" ? entry.job : [])) ?? [];
}

/**
 * Newest first; undefined until they are read. This small answer is the page's pulse: it is read often while a job is
 * under way, and when one starts or ends, the connection, its incidents and its timeline are read again.
 */
export function useLatestJobs(connectionId: string): JobSummary[] | undefined {
  const client = useQueryClient();
  const path = `${timelinePath(connectionId)}?show=jobs&limit=10`;
  const { data, isFetched, isPlaceholderData } = useStored<Page<TimelineEntry>>(path, {
    refetchInterval: ({ state }) => (jobsIn(state.data).some(isOpen) ? 500 : 2000),
  });
  const jobs = jobsIn(data);
  const statuses = data && jobs.map(({ jobId, status }) => `${jobId} ${status}`).join();
  const seen = useRef(statuses);
  useEffect(() => {
    const follows = (other: string): boolean =>
      other === connectionPath(connectionId) ||
      other === openIncidentsPath(connectionId) ||
      (other.startsWith(timelinePath(connectionId)) && other !== path);
    if (seen.current !== undefined && seen.current !== statuses) {
      void client.invalidateQueries({ queryKey: [STORED], predicate: ({ queryKey }) => follows(`${queryKey[1]}`) });
    }
    seen.current = statuses;
  }, [client, connectionId, path, statuses]);
  // A placeholder has the jobs of the connection that was shown before.
  return isFetched && !isPlaceholderData ? jobs : undefined;
}

/** Later requests wait behind the job that is under way. */
export function currentOf(jobs: readonly JobSummary[]): JobSummary | undefined {
  return jobs.find(({ status }) => status === "running" || status === "incomplete") ?? jobs[0];
}

/** A job with its streams, which can be thousands. They are read only when its summary has moved. */
export function useJobStreams(job: JobSummary | undefined): UseQueryResult<Job> {
  const path = `/jobs/${job?.jobId}`;
  return useEarlyQuery({
    queryKey: [STORED, path, job?.lastUpdatedAt],
    queryFn: () => api<Job>("GET", path),
    enabled: job !== undefined,
    gcTime: 0,
  });
}
