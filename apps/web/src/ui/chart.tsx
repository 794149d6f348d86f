import { type ReactNode, useState } from "react";
import { areaPath, linePath, roundedTop, type Values } from "./chart-paths.ts";

/** It stretches to its box, and takes the colour of the text around it. */
function Plot({ values, top, className }: { values: Values; top: number; className: string }): ReactNode {
  return (
    <svg
      aria-hidden="true"
      viewBox={`0 0 ${Math.max(values.length - 1, 1)} 100`}
      preserveAspectRatio="none"
      className={`overflow-visible ${className}`}
    >
      <path d={areaPath(values, top)} className="fill-current opacity-12" />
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

export function Sparkline({ values }: { readonly values: Values }): ReactNode {
  return <Plot values={values} top={roundedTop(values, 1)} className="h-6 w-16 shrink-0 text-accent" />;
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
  const peak = `Peak ${format(Math.max(0, ...values.map((found) => found ?? 0)))}`;
  return (
    <figure className="min-w-0 space-y-2 p-4 text-xs tabular-nums">
      <figcaption className="flex justify-between gap-3">
        <span className="font-medium">{title}</span>
        <span className="truncate text-muted">{pointed === undefined ? peak : reading}</span>
      </figcaption>
      <p aria-hidden className="mb-0 text-muted">
        {format(top)}
      </p>
      <div className="relative h-24 border-y border-b-edge outline-offset-2 has-focus-visible:outline-2">
        <div className="absolute inset-x-0 top-1/2 border-t border-dashed" />
        <Plot values={values} top={top} className="relative size-full text-accent" />
        {pointed !== undefined && (
          <div className="absolute inset-y-0 w-px bg-muted" style={{ left: `${(100 * index) / last}%` }} />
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
