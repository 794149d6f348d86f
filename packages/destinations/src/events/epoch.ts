import { type ByteWriter, isDigit } from "@rowtide/core";
import { parseInterval } from "../values/interval.ts";
import { jsonEncoder } from "../values/json.ts";
import type { CellEncoder } from "../values/row-encoder.ts";

/** What PostgreSQL's JDBC driver, and so Debezium, gives for infinite timestamps. */
const INFINITIES: Readonly<Record<string, bigint>> = {
  infinity: 9223372036825200000n,
  "-infinity": -9223372036832400000n,
};
const DAY_SECONDS = 86_400;
const DAYS_FROM_YEAR_0_TO_1970 = 719_468;
/** Debezium counts a month as a twelfth of 365.25 days. */
const MONTH_SECONDS = (365.25 / 12) * DAY_SECONDS;
const [MINUS, COLON, DOT, PLUS] = Buffer.from("-:.+");

function numberAt(bytes: Buffer, start: number, end: number): number {
  let value = 0;
  for (let at = start; at < end; at++) value = value * 10 + bytes[at]! - 0x30;
  return value;
}

function digitsEnd(bytes: Buffer, start: number, end: number): number {
  let at = start;
  while (at < end && isDigit(bytes[at])) at++;
  return at;
}

/** The days since 1970 of the date that a cell starts with. */
function epochDay(bytes: Buffer, start: number, end: number): number {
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
function clockTicks(bytes: Buffer, start: number, end: number, places: number): number {
  const colon = bytes.indexOf(COLON!, start);
  const minutes = numberAt(bytes, start, colon) * 60 + numberAt(bytes, colon + 1, colon + 3);
  let ticks = minutes * 60 + numberAt(bytes, colon + 4, colon + 6);
  const fractionEnd = bytes[colon + 6] === DOT ? digitsEnd(bytes, colon + 7, end) : 0;
  for (let at = colon + 7; at < colon + 7 + places; at++)
    ticks = ticks * 10 + (at < fractionEnd ? bytes[at]! - 0x30 : 0);
  return ticks;
}

function isInfinite(bytes: Buffer, end: number): boolean {
  return bytes[end - 1] === 0x79;
}

export const writeEpochDay: CellEncoder = (out, { buffer }, start, end) => {
  if (isInfinite(buffer, end)) out.integer(buffer[start] === MINUS ? -(2 ** 31) : 2 ** 31 - 1);
  else out.integer(epochDay(buffer, start, end));
};

/** A time of day or a duration, in milliseconds (3 places) or microseconds (6). */
export function clockEncoder(places: number): CellEncoder {
  return (out, { buffer }, start, end) => {
    const isNegative = buffer[start] === MINUS;
    const ticks = clockTicks(buffer, isNegative ? start + 1 : start, end, places);
    out.integer(isNegative ? -ticks : ticks);
  };
}

export function epochEncoder(places: number): CellEncoder {
  const perDay = DAY_SECONDS * 10 ** places;
  const safeDays = Number.MAX_SAFE_INTEGER / perDay - 1;
  return (out, { buffer }, start, end) => {
    if (isInfinite(buffer, end)) {
      out.text(String(INFINITIES[buffer.toString("latin1", start, end)]));
      return;
    }
    const day = epochDay(buffer, start, end);
    const ticks = clockTicks(buffer, digitsEnd(buffer, start, end) + "-03-10 ".length, end, places);
    if (Math.abs(day) < safeDays) out.integer(day * perDay + ticks);
    else out.text(String(BigInt(day) * BigInt(perDay) + BigInt(ticks)));
  };
}

/** ISO 8601 in UTC, with as many digits of a second as the column has. */
export function zonedEncoder(places: number): CellEncoder {
  const writeIso = jsonEncoder({ kind: "timestamptz" });
  return (out, data, start, end) => {
    writeIso(out, data, start, end);
    if (places > 0 && !isInfinite(data.buffer, end)) padFraction(out, places);
  };
}

function padFraction(out: ByteWriter, places: number): void {
  out.length -= 'Z"'.length;
  let digits = 0;
  while (isDigit(out.buffer[out.length - 1 - digits])) digits++;
  if (out.buffer[out.length - 1 - digits] !== DOT) {
    out.byte(DOT!);
    digits = 0;
  }
  for (; digits < places; digits++) out.byte(0x30);
  out.byte(0x5a);
  out.byte(0x22);
}

/** PostgreSQL's `time with time zone`, moved to UTC. */
export const writeZonedTime: CellEncoder = (out, { buffer }, start, end) => {
  const [, clock, fraction = "", sign, zone] = /^([\d:]+)(\.\d+)?([+-])(.*)$/.exec(
    buffer.toString("latin1", start, end),
  )!;
  const seconds = (text: string): number =>
    text.split(":").reduce((sum, part, index) => sum + Number(part) * 60 ** (2 - index), 0);
  const utc = (seconds(clock!) + (sign!.charCodeAt(0) === PLUS ? -1 : 1) * seconds(zone!) + DAY_SECONDS) % DAY_SECONDS;
  const parts = [utc / 3600, (utc / 60) % 60, utc % 60].map((part) => String(Math.floor(part)).padStart(2, "0"));
  out.text(`"${parts.join(":")}${fraction}Z"`);
};

export function intervalMicroseconds(text: string): bigint {
  const interval = parseInterval(text);
  if (!interval) return INFINITIES[text]!;
  const seconds = interval.months * BigInt(MONTH_SECONDS) + interval.days * BigInt(DAY_SECONDS);
  return seconds * 1_000_000n + interval.microseconds;
}
