import { type ReactNode, useEffect, useReducer } from "react";
import { formatInstant, formatRelative } from "../format.ts";

interface RelativeTimeProps {
  readonly instant: string;
  /** Keeps a planned time from reading as past when it falls due, or when two clocks disagree. */
  readonly isAhead?: boolean;
  /** "5m ago", for a narrow column. */
  readonly isBrief?: boolean;
}

export function RelativeTime({ instant, isAhead, isBrief }: RelativeTimeProps): ReactNode {
  const [, tick] = useReducer((count: number) => count + 1, 0);
  useEffect(() => {
    const timer = setInterval(tick, 1000);
    return () => clearInterval(timer);
  }, []);
  const seconds = (Date.parse(instant) - Date.now()) / 1000;
  const imminent = isAhead ? seconds < 1 && (isBrief ? "now" : "any moment") : seconds > -1 && "just now";
  return (
    <time dateTime={instant} title={formatInstant(instant)} className="tabular-nums">
      {imminent || formatRelative(seconds, isBrief ? "narrow" : "long")}
    </time>
  );
}
