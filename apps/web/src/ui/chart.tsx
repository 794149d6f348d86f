import { type ReactNode, useId, useState } from "react";
import { areaPath, linePath, peakOf, roundedTop, type Values } from "./chart-paths.ts";

/** It stretches to its box. */
function Plot({ values, top }: { readonly values: Values; readonly top: number }): ReactNode {
  const fade = useId();
  return (
    <svg
      aria-hidden="true"
      viewBox={`0 0 ${Math.max(values.length - 1, 1)} 100`}
      preserveAspectRatio="none"
      className="relative size-full overflow-visible text-accent"
    >
      <linearGradient id={fade} gradientUnits="userSpaceOnUse" x2={0} y2={100}>
        <stop stopColor="currentColor" stopOpacity={0.28} />
        <stop offset={1} stopColor="currentColor" stopOpacity={0.04} />
      </linearGradient>
      <path d={areaPath(values, top)} fill={`url(#${fade})`} />
      <path
        d={linePath(values, top)}
        vectorEffect="non-scaling-stroke"
        strokeWidth={1.5}
        strokeLinejoin="round"
        strokeLinecap="round"
        className="fill-none stroke-current"
      />
    </svg>
  );
}

interface TimeChartProps {
  readonly title: string;
  /** One for each of the evenly spaced `times`, which are words for the reader. */
  readonly values: Values;
  readonly times: readonly string[];
  /** The scale reaches at least this far, so that noise does not look like trouble. */
  readonly leastTop: number;
  readonly format: (value: number) => string;
}

/** The pointer or the arrow keys read off one value. */
export function TimeChart({ title, values, times, leastTop, format }: TimeChartProps): ReactNode {
  const [pointed, setPointed] = useState<number>();
  const last = values.length - 1;
  const index = Math.min(pointed ?? last, last);
  const top = roundedTop(values, leastTop);
  const value = values[index] ?? null;
  const reading = `${value === null ? "No data" : format(value)} at ${times[index]}`;
  const peak = `Peak ${format(peakOf(values))}`;
  return (
    <figure className="min-w-0 space-y-2 p-4 text-xs tabular-nums">
      <figcaption className="flex items-baseline justify-between gap-3">
        <span className="shrink-0 text-sm font-medium">{title}</span>
        <span className="truncate text-muted">{pointed === undefined ? peak : reading}</span>
      </figcaption>
      <div className="relative mt-7 h-28 border-b border-b-edge outline-offset-2 has-focus-visible:outline-2">
        {[1, 0.5].map((share) => (
          <div
            key={share}
            aria-hidden
            className="absolute inset-x-0 border-b border-dashed text-muted"
            style={{ bottom: `${100 * share}%` }}
          >
            {format(top * share)}
          </div>
        ))}
        <Plot values={values} top={top} />
        {pointed !== undefined && (
          <div className="absolute inset-y-0 w-px bg-edge" style={{ left: `${(100 * index) / last}%` }}>
            {value !== null && (
              <div
                className="absolute size-2.5 -translate-x-1/2 translate-y-1/2 rounded-full border-2 border-surface bg-accent"
                style={{ bottom: `${(100 * value) / top}%` }}
              />
            )}
          </div>
        )}
        <input
          type="range"
          aria-label={`${title} over time`}
          aria-valuetext={reading}
          max={last}
          value={index}
          className="absolute inset-0 size-full cursor-crosshair opacity-0"
          onChange={(event) => setPointed(event.target.valueAsNumber)}
          onPointerMove={({ currentTarget, clientX }) => {
            const { left, width } = currentTarget.getBoundingClientRect();
            setPointed(Math.max(0, Math.round(((clientX - left) / width) * last)));
          }}
          onPointerLeave={() => setPointed(undefined)}
          onFocus={() => setPointed(index)}
          onBlur={() => setPointed(undefined)}
        />
      </div>
      <p aria-hidden className="flex justify-between text-muted">
        <span>{times[0]}</span>
        <span>now</span>
      </p>
    </figure>
  );
}
