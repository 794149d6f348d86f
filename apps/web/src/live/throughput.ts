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

/** Rows a second in each step. The last step is under way, so its rows count over the part of it that has passed. */
export function ratesOf({ stepSeconds, data }: Throughput): Values {
  return data.map(({ time, rows, lagSeconds }, index) => {
    if (rows === 0 && lagSeconds === null) return null;
    const passed = index < data.length - 1 ? stepSeconds : (Date.now() - Date.parse(time)) / 1000;
    // The browser's clock may differ from the server's.
    return rows / (passed >= 1 && passed < stepSeconds ? passed : stepSeconds);
  });
}
