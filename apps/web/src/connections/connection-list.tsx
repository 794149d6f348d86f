import type { Connection, ContinuousStatus } from "@rowtide/control/api-types";
import Link from "next/link";
import type { ReactNode } from "react";
import { iconOf } from "../endpoints/roles.ts";
import { formatCount, formatLag, formatRate } from "../format.ts";
import { outcomeOf } from "../jobs/status.tsx";
import { backlogOf } from "../live/states.ts";
import { ratesOf, useThroughput } from "../live/throughput.ts";
import { LEVEL_TONES, SourceLogBrief } from "../monitoring/source-log.tsx";
import { Sparkline } from "../ui/chart.tsx";
import { IconTile } from "../ui/layout.tsx";
import { PagedList } from "../ui/pager.tsx";
import { RelativeTime } from "../ui/relative-time.tsx";
import { TONES } from "../ui/tone.tsx";
import { useUnmended } from "../verification/use-unmended.ts";
import { type ConnectionProps, connectionPage } from "./addresses.ts";
import { describeSchedule } from "./schedule.ts";
import { StateBadge } from "./state-badge.tsx";
import { troubleOf } from "./troubles.ts";

export const REMARK = "col-span-full line-clamp-2 text-xs @3xl:pl-12";

export function TwoLines({ first, second }: { readonly first: ReactNode; readonly second: ReactNode }): ReactNode {
  return (
    <span className="min-w-0 *:block *:truncate">
      <span>{first}</span> <span className="text-xs text-muted">{second}</span>{" "}
    </span>
  );
}

function Runs({ connection }: ConnectionProps): ReactNode {
  const { lastJob, nextRunAt } = connection;
  return (
    <>
      <TwoLines
        first={
          lastJob ? (
            <>
              Ran <RelativeTime instant={lastJob.startTime} />
            </>
          ) : (
            "Never ran"
          )
        }
        second={lastJob && outcomeOf(lastJob)}
      />
      <TwoLines
        first={
          nextRunAt ? (
            <>
              Next <RelativeTime instant={nextRunAt} isAhead />
            </>
          ) : (
            "No run planned"
          )
        }
        second={describeSchedule(connection.schedule)}
      />
    </>
  );
}

function Flow({ connection, live }: ConnectionProps & { readonly live: ContinuousStatus }): ReactNode {
  const { rowsPerSecond, lag } = live;
  const history = useThroughput(connection.connectionId, "10m", 30_000).data;
  return (
    <>
      <span className="flex items-center justify-between gap-2 pr-3 tabular-nums">
        <TwoLines first={formatRate(rowsPerSecond)} second="Continuous" />
        {history && <Sparkline values={ratesOf(history)} />}
      </span>
      <TwoLines first={lag ? `Lag ${formatLag(lag.seconds)}` : "Lag unknown"} second={backlogOf(live)} />
    </>
  );
}

function ConnectionRow({ connection }: ConnectionProps): ReactNode {
  const { connectionId, name, sourceName, destinationName, destinationType, lastJob, continuous, sourceLog } =
    connection;
  const route = `${sourceName} → ${destinationName}`;
  const streams = formatCount(connection.configurations.streams.length, "stream");
  const unmended = useUnmended().get(connectionId);
  const trouble = troubleOf(connection) ?? unmended;
  return (
    <li className="last:*:rounded-b-xl">
      <Link
        href={connectionPage(connectionId)}
        className="row-link grid grid-cols-2 items-center gap-x-4 gap-y-2 @3xl:grid-cols-[minmax(0,1fr)_11rem_11rem]"
      >
        <span className="flex items-center gap-3 @max-3xl:col-span-2">
          <IconTile icon={iconOf(destinationType)} />
          <TwoLines
            first={<b className="font-medium">{name}</b>}
            second={name === route ? streams : `${route} · ${streams}`}
          />
          <span className="ml-auto flex flex-col items-end gap-0.5 @3xl:mr-4">
            <StateBadge connection={connection} job={lastJob} /> <SourceLogBrief connection={connection} />
          </span>
        </span>
        {continuous ? <Flow connection={connection} live={continuous} /> : <Runs connection={connection} />}
        {trouble && (
          <span className={`${REMARK} ${connection.review || continuous?.error ? "text-warn" : "text-bad"}`}>
            {trouble}
          </span>
        )}
        {sourceLog?.warning && (
          <span className={`${REMARK} ${TONES[LEVEL_TONES[sourceLog.level]].text}`}>{sourceLog.warning.message}</span>
        )}
      </Link>
    </li>
  );
}

export function ConnectionList({ connections }: { readonly connections: readonly Connection[] }): ReactNode {
  return (
    <PagedList items={connections}>
      {(connection) => <ConnectionRow key={connection.connectionId} connection={connection} />}
    </PagedList>
  );
}
