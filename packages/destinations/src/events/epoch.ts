import type { ByteWriter } from "@rowtide/core";
import { clockTicks, digitsEnd, epochDay } from "../values/calendar.ts";
import { isDigit, jsonEncoder } from "../values/json.ts";
import type { CellEncoder } from "../values/row-encoder.ts";

/** What PostgreSQL's JDBC driver, and so Debezium, gives for infinite timestamps. */
const INFINITIES: Readonly<Record<string, bigint>> = {
  infinity: 9223372036825200000n,
  "-infinity": -9223372036832400000n,
};
const DAY_SECONDS = 86_400;
/** Debezium counts a month as a twelfth of 365.25 days. */
const MONTH_SECONDS = (365.25 / 12) * DAY_SECONDS;
const [MINUS, DOT, PLUS] = Buffer.from("-.+");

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

const INTERVAL = /^P(?:(-?\d+)Y)?(?:(-?\d+)M)?(?:(-?\d+)D)?(?:T(?:(-?\d+)H)?(?:(-?\d+)M)?(?:(-?\d+)(?:\.(\d+))?S)?)?$/;
const INTERVAL_SECONDS = [12 * MONTH_SECONDS, MONTH_SECONDS, DAY_SECONDS, 3600, 60, 1];

export function intervalMicroseconds(text: string): bigint {
  const parts = INTERVAL.exec(text)?.slice(1);
  if (!parts) return INFINITIES[text]!;
  const seconds = INTERVAL_SECONDS.reduce((sum, unit, index) => sum + BigInt(unit) * BigInt(parts[index] ?? 0), 0n);
  const fraction = BigInt((parts[6] ?? "").padEnd(6, "0"));
  return seconds * 1_000_000n + (parts[5]?.startsWith("-") ? -fraction : fraction);
}
