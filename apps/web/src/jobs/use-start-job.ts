import type { Connection, Job, JobCreateRequest } from "@rowtide/control/api-types";
import type { UseMutationResult } from "@tanstack/react-query";
import { api } from "../api/client.ts";
import { useChange } from "../api/queries.ts";

export function useStartJob({
  connectionId,
}: Connection): UseMutationResult<Job, Error, Omit<JobCreateRequest, "connectionId">> {
  return useChange((request) => api<Job>("POST", "/jobs", { connectionId, ...request }));
}
