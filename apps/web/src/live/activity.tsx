import type { Connection, Throughput, ThroughputRange } from "@rowtide/control/api-types";
import { Activity as ActivityIcon } from "lucide-react";
import { type ReactNode, useState } from "react";
import { useStored } from "../api/queries.ts";
import { type ConnectionProps, connectionPath } from "../connections/addresses.ts";
import { formatBytes, formatClock, formatInstant, formatLag, formatRate } from "../format.ts";
import { TimeChart } from "../ui/chart.tsx";
import type { Values } from "../ui/chart-paths.ts";
import { Card, Empty } from "../ui/layout.tsx";
import { Loaded } from "../ui/loaded.tsx";
import { Segmented } from "../ui/segmented.tsx";

const [HOUR, DAY] = [3600, 86_400];

const RANGES: readonly { value: ThroughputRange; label: string; seconds: number }[] = [
  { value: "10m", label: "10 min", seconds: 600 },
  { value: "1h", label: "1 h", seconds: HOUR },
  { value: "6h", label: "6 h", seconds: 6 * HOUR },
  { value: "24h", label: "24 h", seconds: DAY },
  { value: "7d", label: "7 d", seconds: 7 * DAY },
  { value: "30d", label: "30 d", seconds: 30 * DAY },
];

const RUNS_IN_SIGHT = 3;

/** The shortest range that shows a few of the connection's runs, or else all of its life. */
function fittingRange({ continuous, lastJob, nextRunAt, createdAt }: Connection): ThroughputRange {
  if (continuous || !lastJob) return "10m";
  const pause = ((nextRunAt ? Date.parse(nextRunAt) : Date.now()) - Date.parse(lastJob.startTime)) / 1000;
  const wanted = Math.min(RUNS_IN_SIGHT * pause, Date.now() / 1000 - createdAt);
  return RANGES.find(({ seconds }) => seconds >= wanted)?.value ?? "30d";
}

/** Rows a second in each step. The last is under way, and in a steady flow would show as a fall. */
function ratesOf({ stepSeconds, data }: Throughput, isSteady: boolean): Values {
  const rates = data.map(({ rows, lagSeconds }) => (rows === 0 && lagSeconds === null ? null : rows / stepSeconds));
  return isSteady && typeof rates.at(-2) === "number" ? rates.with(-1, null) : rates;
}

function Charts({
  history,
  isContinuous,
}: {
  readonly history: Throughput;
  readonly isContinuous: boolean;
}): ReactNode {
  const { stepSeconds, data } = history;
  if (data.every(({ rows, lagSeconds }) => rows === 0 && lagSeconds === null)) {
    return <Empty icon={ActivityIcon} title="Nothing was synced in this time" />;
  }
  const formatTime = data.length * stepSeconds > DAY / 2 ? formatInstant : formatClock;
  const times = data.map(({ time }) => formatTime(time));
  const lagBytes = data.map((step) => step.lagBytes);
  return (
    <div className="grid @max-3xl:divide-y @3xl:auto-cols-fr @3xl:grid-flow-col @3xl:divide-x">
      <TimeChart
        title="Throughput"
        times={times}
        values={ratesOf(history, isContinuous)}
        leastTop={1}
        format={formatRate}
      />
      <TimeChart
        title={isContinuous ? "Lag in time" : "Lag: time since the last sync"}
        times={times}
        values={data.map(({ lagSeconds }) => lagSeconds)}
        leastTop={1}
        format={formatLag}
      />
      {lagBytes.some((bytes) => bytes !== null) && (
        <TimeChart title="Lag in bytes" times={times} values={lagBytes} leastTop={100_000} format={formatBytes} />
      )}
    </div>
  );
}

export function Activity({ connection }: ConnectionProps): ReactNode {
  const [range, setRange] = useState(() => fittingRange(connection));
  const history = useStored<Throughput>(`${connectionPath(connection.connectionId)}/throughput?range=${range}`, {
    refetchInterval: range === "10m" ? 5000 : 30_000,
  });
  return (
    <Card title="Activity" action={<Segmented label="Time range" options={RANGES} value={range} onChange={setRange} />}>
      <Loaded query={history}>
        {(loaded) => <Charts history={loaded} isContinuous={Boolean(connection.continuous)} />}
      </Loaded>
    </Card>
  );
}
