import type { JobSummary, LogLine, Logs } from "@rowtide/control/api-types";
import { useQuery } from "@tanstack/react-query";
import { type ReactNode, useEffect, useLayoutEffect, useRef } from "react";
import { api } from "../api/client.ts";
import { formatClock, formatCount } from "../format.ts";
import { Card } from "../ui/layout.tsx";
import { Loaded } from "../ui/loaded.tsx";
import { isOpen } from "./status.tsx";

const LEVELS: Readonly<Record<LogLine["level"], string>> = { info: "", warn: "text-warn", error: "text-bad" };

/** Asks only for the lines after those that it has. */
async function readOn(jobId: number, known: readonly LogLine[]): Promise<readonly LogLine[]> {
  const { data } = await api<Logs>("GET", `/jobs/${jobId}/logs?after=${known.at(-1)?.id ?? 0}`);
  return [...known, ...data];
}

function Lines({ lines }: { readonly lines: readonly LogLine[] }): ReactNode {
  const box = useRef<HTMLDivElement>(null);
  const follows = useRef(true);
  useLayoutEffect(() => {
    if (follows.current) box.current?.scrollTo({ top: box.current.scrollHeight });
  });
  return (
    <div
      ref={box}
      role="log"
      aria-label="Log lines"
      // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it.
      tabIndex={0}
      className="max-h-92 space-y-1 overflow-y-auto rounded-b-xl p-4 font-mono text-xs"
      onScroll={({ currentTarget: { scrollHeight, scrollTop, clientHeight } }) => {
        follows.current = scrollHeight - scrollTop - clientHeight < 8;
      }}
    >
      {lines.length === 0 && <p className="text-muted">Nothing is logged.</p>}
      {lines.map(({ id, time, level, message }) => (
        <p key={id} className="flex gap-3">
          <time dateTime={time} className="shrink-0 text-muted">
            {formatClock(time)}
          </time>
          <span className={`min-w-0 whitespace-pre-wrap ${LEVELS[level]}`}>{message}</span>
        </p>
      ))}
    </div>
  );
}

export function JobLog({ job, action }: { readonly job: JobSummary; readonly action: ReactNode }): ReactNode {
  const isLive = isOpen(job);
  const log = useQuery<readonly LogLine[]>({
    queryKey: ["log", job.jobId],
    queryFn: ({ client, queryKey }) => readOn(job.jobId, client.getQueryData(queryKey) ?? []),
    refetchInterval: isLive && 700,
  });
  const { refetch } = log;
  useEffect(() => {
    // The last lines are written as the job ends, after the last poll.
    if (!isLive) void refetch();
  }, [isLive, refetch]);
  return (
    <Card
      title={`Log of job ${job.jobId}`}
      description={job.attempts > 1 && formatCount(job.attempts, "attempt")}
      action={action}
    >
      <Loaded query={log}>{(lines) => <Lines lines={lines} />}</Loaded>
    </Card>
  );
}
