import { type ReactNode, useEffect, useEffectEvent, useState } from "react";
import { formatCount, formatSpan } from "../format.ts";
import { fullName, type Named } from "../streams/selection.ts";
import { type Reading, secondsLeft, withReading } from "./time-left.ts";

interface CopyProps {
  readonly table: Named;
  readonly copiedRows: number;
  readonly estimatedRows: number | undefined;
}

/** The size is only an estimate, so the bar is not full until the copy is. */
function shareOf(copiedRows: number, estimatedRows: number): number {
  return Math.min(copiedRows / estimatedRows, 0.99);
}

export function CopyBar({ table, copiedRows, estimatedRows }: CopyProps): ReactNode {
  if (!estimatedRows) return null;
  return (
    <progress
      aria-label={`Copy of ${fullName(table)}`}
      value={shareOf(copiedRows, estimatedRows)}
      className="h-1.5 min-w-0 flex-1"
    />
  );
}

/** Such as "42% · 3 min left". */
export function TimeLeft({ copiedRows, estimatedRows }: Omit<CopyProps, "table">): ReactNode {
  const [readings, setReadings] = useState<Reading[]>(() => [{ time: Date.now(), rows: copiedRows }]);
  const read = useEffectEvent(() => setReadings(withReading(readings, { time: Date.now(), rows: copiedRows })));
  useEffect(() => {
    const timer = setInterval(read, 1000);
    return () => clearInterval(timer);
  }, []);
  if (!estimatedRows || copiedRows >= estimatedRows) return `${formatCount(copiedRows, "row")} read so far`;
  const seconds = secondsLeft(readings, estimatedRows);
  const percent = `${Math.floor(100 * shareOf(copiedRows, estimatedRows))}%`;
  return seconds
    ? `${percent} · about ${formatSpan(seconds, "short")} left`
    : `${percent} of about ${formatCount(estimatedRows, "row")}`;
}
