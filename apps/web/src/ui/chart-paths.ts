/** Evenly spaced in time. Null is a moment of which nothing is known, which is drawn as a gap and not as zero. */
export type Values = readonly (number | null)[];

type Point = readonly [x: number, y: number];

export function peakOf(values: Values): number {
  return Math.max(0, ...values.map((value) => value ?? 0));
}

/** The least of 1, 2 or 5 times a power of ten that no value exceeds. */
export function roundedTop(values: Values, least: number): number {
  const peak = Math.max(least, peakOf(values));
  const power = 10 ** Math.floor(Math.log10(peak));
  return [1, 2, 5, 10].find((step) => step * power >= peak)! * power;
}

/** The stretches between gaps, in a box that is 100 high and has one unit for each value. */
function stretchesOf(values: Values, top: number): Point[][] {
  const stretches: Point[][] = [];
  values.forEach((value, x) => {
    if (value === null) return;
    if ((values[x - 1] ?? null) === null) stretches.push([]);
    stretches.at(-1)!.push([x, Math.round(1000 * (1 - value / top)) / 10]);
  });
  return stretches;
}

export function linePath(values: Values, top: number): string {
  // The step of no length makes a dot of a lone value.
  return stretchesOf(values, top)
    .map((points) => `M${points.join("L")}h0`)
    .join("");
}

export function areaPath(values: Values, top: number): string {
  return stretchesOf(values, top)
    .map((points) => `M${points[0]![0]},100L${points.join("L")}V100Z`)
    .join("");
}
