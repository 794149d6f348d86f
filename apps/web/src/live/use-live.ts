import type { Connection, ContinuousDetail } from "@rowtide/control/api-types";
import { useStored } from "../api/queries.ts";
import { connectionPath } from "../connections/addresses.ts";

/** What a continuous connection is doing. Until that is read, or if it cannot be, what the connection itself says. */
export function useLive({ connectionId, continuous }: Connection): ContinuousDetail | undefined {
  const { data } = useStored<ContinuousDetail>(`${connectionPath(connectionId)}/continuous`, {
    refetchInterval: 1000,
    enabled: Boolean(continuous),
  });
  return continuous ? (data ?? { ...continuous, streams: [] }) : undefined;
}
