const INTERVAL = /^P(?:(-?\d+)Y)?(?:(-?\d+)M)?(?:(-?\d+)D)?(?:T(?:(-?\d+)H)?(?:(-?\d+)M)?(?:(-?\d+)(?:\.(\d+))?S)?)?$/;

/** Months and days have no fixed length, so PostgreSQL keeps the three apart. */
export interface Interval {
  readonly months: bigint;
  readonly days: bigint;
  readonly microseconds: bigint;
}

/** Reads an interval's canonical text. Null for an infinite one. */
export function parseInterval(text: string): Interval | null {
  const match = INTERVAL.exec(text);
  if (!match) return null;
  const [, years = 0, months = 0, days = 0, hours = 0, minutes = 0, seconds = "0", fraction = ""] = match;
  return {
    months: BigInt(years) * 12n + BigInt(months),
    days: BigInt(days),
    microseconds: (BigInt(hours) * 60n + BigInt(minutes)) * 60_000_000n + BigInt(seconds + fraction.padEnd(6, "0")),
  };
}
