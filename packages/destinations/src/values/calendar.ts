import { isDigit } from "./json.ts";

const DAYS_FROM_YEAR_0_TO_1970 = 719_468;
const DOT = 0x2e;

export function numberAt(bytes: Buffer, start: number, end: number): number {
  let value = 0;
  for (let at = start; at < end; at++) value = value * 10 + bytes[at]! - 0x30;
  return value;
}

export function digitsEnd(bytes: Buffer, start: number, end: number): number {
  let at = start;
  while (at < end && isDigit(bytes[at])) at++;
  return at;
}

/** The days since 1970 of the date that a cell starts with. */
export function epochDay(bytes: Buffer, start: number, end: number): number {
  const yearEnd = digitsEnd(bytes, start, end);
  const written = numberAt(bytes, start, yearEnd);
  const month = numberAt(bytes, yearEnd + 1, yearEnd + 3);
  // In a year that starts in March, the leap day comes last.
  const year = (isDigit(bytes[end - 1]) ? written : 1 - written) - (month < 3 ? 1 : 0);
  const leapDays = Math.floor(year / 4) - Math.floor(year / 100) + Math.floor(year / 400);
  const dayOfYear = Math.floor((153 * ((month + 9) % 12) + 2) / 5) + numberAt(bytes, yearEnd + 4, yearEnd + 6) - 1;
  return year * 365 + leapDays + dayOfYear - DAYS_FROM_YEAR_0_TO_1970;
}

/** `12:30:00.12`, with any number of hours, in units of which a second has 10 to the power of `places`. */
export function clockTicks(bytes: Buffer, start: number, end: number, places: number): number {
  const colon = digitsEnd(bytes, start, end);
  const minutes = numberAt(bytes, start, colon) * 60 + numberAt(bytes, colon + 1, colon + 3);
  let ticks = minutes * 60 + numberAt(bytes, colon + 4, colon + 6);
  const fractionEnd = bytes[colon + 6] === DOT ? digitsEnd(bytes, colon + 7, end) : 0;
  for (let at = colon + 7; at < colon + 7 + places; at++)
    ticks = ticks * 10 + (at < fractionEnd ? bytes[at]! - 0x30 : 0);
  return ticks;
}
