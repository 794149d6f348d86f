import type { Throughput, ThroughputRange } from "@rowtide/control/api-types";
import type { UseQueryResult } from "@tanstack/react-query";
import { useStored } from "../api/queries.ts";
import { connectionPath } from "../connections/addresses.ts";
import type { Values } from "../ui/chart-paths.ts";

export function useThroughput(
  connectionId: string,
  range: ThroughputRange,
  pollMs: number,
): UseQueryResult<Throughput> {
  return useStored(`${connectionPath(connectionId)}/throughput?range=${range}`, { refetchInterval: pollMs });
}

/** Rows a second in each step. The last is under way and would show as a fall, so it counts only at a start. */
export function ratesOf({ stepSeconds, data }: Throughput): Values {
  const rates = data.map(({ rows, lagSeconds }) => (rows === 0 && lagSeconds === null ? null : rows / stepSeconds));
  return typeof rates.at(-2) === "number" ? rates.with(-1, null) : rates;
}
