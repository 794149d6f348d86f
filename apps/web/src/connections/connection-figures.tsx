import type { ConnectionOverview } from "@rowtide/control/api-types";
import type { ReactNode } from "react";
import { formatBytes, formatCompact, formatCount, formatLag, formatRate } from "../format.ts";
import { SourceLogBrief } from "../monitoring/source-log.tsx";
import { RelativeTime } from "../ui/relative-time.tsx";
import { Sparkline } from "../ui/sparkline.tsx";
import { TwoLines } from "../ui/two-lines.tsx";
import { totalOf } from "../verification/differences.ts";
import { describeSchedule } from "./schedule.ts";

export interface OverviewProps {
  readonly connection: ConnectionOverview;
}

function Freshness({ connection: { upToDateAt, continuous, schedule } }: OverviewProps): ReactNode {
  // Between two polls the instant ages, though a stream that keeps up does not.
  const isCurrent = continuous?.state === "streaming" && continuous.lag && continuous.lag.seconds < 1;
  const age = upToDateAt ? (
    <RelativeTime instant={upToDateAt} isBrief />
  ) : (
    <span className="text-muted">Not known</span>
  );
  return <TwoLines first={isCurrent ? "Up to date" : age} second={describeSchedule(schedule)} />;
}

function Lag({ connection: { continuous, upToDateAt, nextRunAt } }: OverviewProps): ReactNode {
  if (continuous?.lag) {
    const { seconds, bytes } = continuous.lag;
    return <TwoLines first={formatLag(seconds)} second={bytes !== null && formatBytes(bytes)} />;
  }
  const seconds = upToDateAt && Math.max(0, Math.round((Date.now() - Date.parse(upToDateAt)) / 1000));
  return (
    <TwoLines
      first={typeof seconds === "number" ? formatLag(seconds) : <span className="text-muted">–</span>}
      second={
        nextRunAt && (
          <>
            Next <RelativeTime instant={nextRunAt} isAhead isBrief />
          </>
        )
      }
    />
  );
}

function Throughput({ connection: { recentRows, continuous } }: OverviewProps): ReactNode {
  const inTheHour = recentRows.reduce((sum, rows) => sum + rows, 0);
  return (
    <TwoLines
      first={<Sparkline counts={recentRows} stepsInBar={3} className="my-0.5 h-4 w-20" />}
      second={continuous ? formatRate(continuous.rowsPerSecond) : `${formatCompact(inTheHour)} rows/h`}
    />
  );
}

function verdictOf(last: NonNullable<ConnectionOverview["lastVerification"]>): [verdict: string, colour: string] {
  const total = totalOf(last);
  if (total > 0 && last.jobType === "verify") return [formatCount(total, "difference"), "text-bad"];
  if (total === 0 && last.comparedStreams === 0) return ["Not compared", "text-warn"];
  const isPartial = last.unverifiedStreams > 0 || last.requestedStreams;
  return [total > 0 ? "Repaired" : isPartial ? "Part matches" : "Matches", isPartial ? "" : "text-good"];
}

function Verification({ connection: { lastVerification: last } }: OverviewProps): ReactNode {
  if (!last) return <TwoLines first={<span className="text-muted">Never</span>} />;
  const [verdict, colour] = verdictOf(last);
  return (
    <TwoLines
      first={<span className={colour}>{verdict}</span>}
      second={<RelativeTime instant={last.endedAt} isBrief />}
    />
  );
}

/** The columns of a list of connections, by their headings. */
export const FIGURES: Readonly<Record<string, (props: OverviewProps) => ReactNode>> = {
  Freshness,
  Lag,
  Throughput,
  "Retained WAL": SourceLogBrief,
  Verification,
};
