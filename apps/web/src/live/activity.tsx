import type { Throughput, ThroughputRange } from "@rowtide/control/api-types";
import { Activity as ActivityIcon } from "lucide-react";
import { type ReactNode, useState } from "react";
import type { ConnectionProps } from "../connections/addresses.ts";
import { formatBytes, formatClock, formatInstant, formatLag, formatRate } from "../format.ts";
import { TimeChart } from "../ui/chart.tsx";
import { Select } from "../ui/form.tsx";
import { Card, Empty } from "../ui/layout.tsx";
import { Loaded } from "../ui/loaded.tsx";
import { ratesOf, useThroughput } from "./throughput.ts";

const RANGES: Readonly<Record<ThroughputRange, string>> = {
  "10m": "Last 10 minutes",
  "1h": "Last hour",
  "6h": "Last 6 hours",
  "24h": "Last 24 hours",
  "7d": "Last 7 days",
  "30d": "Last 30 days",
};

const HALF_A_DAY = 43_200;

function Charts(history: Throughput): ReactNode {
  const { stepSeconds, data } = history;
  if (data.every(({ rows, lagSeconds }) => rows === 0 && lagSeconds === null)) {
    return <Empty icon={ActivityIcon} title="Nothing was measured in this time" />;
  }
  const formatTime = data.length * stepSeconds > HALF_A_DAY ? formatInstant : formatClock;
  const times = data.map(({ time }) => formatTime(time));
  return (
    <div className="grid @max-3xl:divide-y @3xl:grid-cols-3 @3xl:divide-x">
      <TimeChart title="Throughput" times={times} values={ratesOf(history)} leastTop={1} format={formatRate} />
      <TimeChart
        title="Lag in time"
        times={times}
        values={data.map(({ lagSeconds }) => lagSeconds)}
        leastTop={1}
        format={formatLag}
      />
      <TimeChart
        title="Lag in bytes"
        times={times}
        values={data.map(({ lagBytes }) => lagBytes)}
        leastTop={100_000}
        format={formatBytes}
      />
    </div>
  );
}

export function Activity({ connection }: ConnectionProps): ReactNode {
  const [range, setRange] = useState<ThroughputRange>("10m");
  const history = useThroughput(connection.connectionId, range, range === "10m" ? 3000 : 30_000);
  const choice = (
    <Select aria-label="Time range" value={range} onChange={(chosen) => setRange(chosen as ThroughputRange)}>
      {Object.entries(RANGES).map(([value, label]) => (
        <option key={value} value={value}>
          {label}
        </option>
      ))}
    </Select>
  );
  return (
    <Card title="Activity" action={choice}>
      <Loaded query={history}>{(loaded) => <Charts {...loaded} />}</Loaded>
    </Card>
  );
}
