import type { LogLine, LogPage } from "@rowtide/control/api-types";
import {
  type UseMutationResult,
  type UseQueryResult,
  useMutation,
  useQuery,
  useQueryClient,
} from "@tanstack/react-query";
import { useEffect } from "react";
import { api } from "../api/client.ts";

const LINES_PER_READ = 300;
const MOST_LINES_WHILE_FOLLOWING = 1500;

export interface Log {
  readonly lines: readonly LogLine[];
  readonly before: number;
  readonly after: number;
  readonly hasEarlier: boolean;
}

/** The server searches a stretch at a time, so this goes on until one has a match. */
async function readBack(path: string, before?: number, signal?: AbortSignal): Promise<Log> {
  const read = (from?: number): Promise<LogPage> =>
    api("GET", `${path}&limit=${LINES_PER_READ}${from === undefined ? "" : `&before=${from}`}`);
  let page = await read(before);
  const { after } = page;
  while (page.data.length === 0 && page.hasMore && !signal?.aborted) page = await read(page.before);
  return { lines: page.data, before: page.before, after, hasEarlier: page.hasMore };
}

async function readOn(path: string, after: number): Promise<Pick<Log, "lines" | "after">> {
  const page = await api<LogPage>("GET", `${path}&after=${after}`);
  const rest = page.hasMore ? await readOn(path, page.after) : { lines: [], after: page.after };
  return { ...rest, lines: [...page.data, ...rest.lines] };
}

function withoutOldest(log: Log): Log {
  if (log.lines.length <= MOST_LINES_WHILE_FOLLOWING) return log;
  const lines = log.lines.slice(-MOST_LINES_WHILE_FOLLOWING);
  return { ...log, lines, before: lines[0]!.id, hasEarlier: true };
}

export interface LogReading {
  readonly query: UseQueryResult<Log>;
  readonly earlier: UseMutationResult<void, Error, void>;
}

/** The end of a log, then each new line. `path` has the filters, and `pollMs` is false once no more lines will come. */
export function useLog(path: string, pollMs: number | false, isFollowing: boolean): LogReading {
  const client = useQueryClient();
  const queryKey = ["log", path];
  // Both ends grow at once, so each adds to the log as it is when its answer comes.
  const known = (): Log | undefined => client.getQueryData(queryKey);
  const query = useQuery({
    queryKey,
    async queryFn({ signal }): Promise<Log> {
      if (!known()) return readBack(path, undefined, signal);
      const { lines, after } = await readOn(path, known()!.after);
      const log = { ...known()!, lines: [...known()!.lines, ...lines], after };
      return isFollowing ? withoutOldest(log) : log;
    },
    refetchInterval: pollMs,
    gcTime: 0,
  });
  const earlier = useMutation({
    async mutationFn() {
      const { lines, before, hasEarlier } = await readBack(path, known()?.before);
      client.setQueryData<Log>(
        queryKey,
        (log) => log && { ...log, lines: [...lines, ...log.lines], before, hasEarlier },
      );
    },
  });
  const { refetch } = query;
  useEffect(() => {
    // The last lines are written as a job ends, after the last poll.
    if (!pollMs) void refetch();
  }, [pollMs, refetch]);
  return { query, earlier };
}
