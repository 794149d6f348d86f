import type { ReactNode } from "react";
import { peakOf } from "./chart-paths.ts";

interface SparklineProps {
  /** Counts in even steps of time. */
  readonly counts: readonly number[];
  /** How many steps add up to one bar. */
  readonly stepsInBar: number;
  readonly className: string;
}

/** In hundredths of the height. A trickle beside a first copy must not look like nothing. */
const LEAST_BAR = 16;

/** It shows a shape and no amounts, so its peak is always at the top. */
export function Sparkline({ counts, stepsInBar, className }: SparklineProps): ReactNode {
  const bars = Array.from({ length: Math.ceil(counts.length / stepsInBar) }, (_, bar) =>
    counts.slice(bar * stepsInBar, (bar + 1) * stepsInBar).reduce((sum, count) => sum + count, 0),
  );
  const peak = peakOf(bars);
  const filled = bars.map((count, x) => (count > 0 ? `M${x},100v-${Math.max(LEAST_BAR, (100 * count) / peak)}` : ""));
  return (
    <svg
      aria-hidden="true"
      viewBox={`-0.5 0 ${bars.length} 100`}
      preserveAspectRatio="none"
      strokeWidth={0.7}
      className={className}
    >
      <path d={bars.map((_, x) => `M${x},100V0`).join("")} className="stroke-sunken" />
      <path d={filled.join("")} className="stroke-accent" />
    </svg>
  );
}
