import type { Connection, ContinuousDetail } from "@rowtide/control/api-types";
import { useStored } from "../api/queries.ts";
import { connectionPath } from "../connections/addresses.ts";
import { pollMsFor } from "../progress/run.ts";

/** What a continuous connection is doing. Unless that is wanted and can be read, what the connection itself says. */
export function useLive(connection: Connection, isWanted: boolean): ContinuousDetail | undefined {
  const { connectionId, continuous, configurations } = connection;
  const { data, isError } = useStored<ContinuousDetail>(`${connectionPath(connectionId)}/continuous`, {
    refetchInterval: pollMsFor(configurations.streams, 1000),
    enabled: isWanted && Boolean(continuous),
  });
  return continuous ? (isWanted && !isError && data) || { ...continuous, streams: [] } : undefined;
}
