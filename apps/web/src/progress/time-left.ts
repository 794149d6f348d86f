export interface Reading {
  readonly time: number;
  readonly rows: number;
}

/** Long enough to even out the steps in which progress is reported, short enough to follow a change of pace. */
const WINDOW_MS = 30_000;

/** A copy that has started again leaves its earlier readings behind. */
export function withReading(readings: readonly Reading[], reading: Reading): Reading[] {
  return [...readings.filter(({ time, rows }) => reading.time - time <= WINDOW_MS && rows <= reading.rows), reading];
}

/** At the pace of these readings. Undefined if the copy stands still, or has passed the estimate. */
export function secondsLeft(readings: readonly Reading[], estimatedRows: number): number | undefined {
  const [first, last] = [readings[0], readings.at(-1)];
  if (!first || !last || last.rows === first.rows || last.rows >= estimatedRows) return undefined;
  return Math.ceil(((estimatedRows - last.rows) * (last.time - first.time)) / (last.rows - first.rows) / 1000);
}
