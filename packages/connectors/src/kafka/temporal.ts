import type { ByteWriter } from "@rowtide/core";
import { Char } from "./json.ts";
import { isInteger, type Loss, Misfit, plainText, type ValueWriter } from "./values.ts";

const DAY = 86_400;
const DAYS_IN_400_YEARS = 146_097;
const DAYS_FROM_YEAR_0_TO_1970 = 719_468;
/** In days since 1970: where PostgreSQL's dates begin and end, and where 64 bits of microseconds end. */
const [FIRST_DAY, LAST_DATE, LAST_TIMESTAMP] = [-2_440_588, 2_145_042_905, 106_751_990];
/** What Debezium sends for PostgreSQL's infinite dates and timestamps. */
const INFINITIES = new Map([
  ["2147483647", "infinity"],
  ["-2147483648", "-infinity"],
  ["9223372036825200000", "infinity"],
  ["-9223372036832400000", "-infinity"],
]);
const OUT_OF_RANGE: Loss = { change: "NULLED", reason: "TIME_OUT_OF_RANGE" };
const FINER_THAN_MICROSECONDS: Loss = { change: "REPLACED", reason: "NANOSECONDS_CUT" };
const ISO_INSTANT =
  /^([+-]?\d{4,9})-(\d\d)-(\d\d)(?:T(\d\d):(\d\d)(?::(\d\d)(?:\.(\d{1,9}))?)?)?(?:Z|([+-])(\d\d)(?::?(\d\d))?(?::(\d\d))?)?$/;
const ISO_TIME = /^(\d\d):(\d\d)(?::(\d\d)(?:\.(\d{1,9}))?)?Z?$/;
const ISO_INTERVAL = /^P(-?\d+Y)?(-?\d+M)?(-?\d+D)?(?:T(-?\d+H)?(-?\d+M)?(-?\d+(?:\.\d+)?S)?)?$/;

/** Writes whole seconds, and the nanoseconds that follow them. */
export type TimeWriter = (out: ByteWriter, seconds: number, nanoseconds: number) => Loss | undefined;

/** For a count of which a second has 10 to the power of `places`. It is split as digits, since it may have 19. */
export function ticksWriter(places: number, write: TimeWriter): ValueWriter {
  return (out, bytes, start, end) => {
    if (!isInteger(bytes, start, end)) throw new Misfit();
    const isNegative = bytes[start] === Char.Minus;
    let [seconds, fraction] = [0, 0];
    for (let at = isNegative ? start + 1 : start; at < end; at++) {
      if (at < end - places) seconds = seconds * 10 + bytes[at]! - Char.Zero;
      else fraction = fraction * 10 + bytes[at]! - Char.Zero;
    }
    const nanoseconds = fraction * 10 ** (9 - places);
    if (!isNegative) return write(out, seconds, nanoseconds);
    return nanoseconds === 0 ? write(out, -seconds, 0) : write(out, -seconds - 1, 1e9 - nanoseconds);
  };
}

/** Canonical times end at the microsecond. */
export function toMicroseconds(write: TimeWriter): TimeWriter {
  return (out, seconds, nanoseconds) => {
    const cut = nanoseconds % 1000;
    return write(out, seconds, nanoseconds - cut) ?? (cut > 0 ? FINER_THAN_MICROSECONDS : undefined);
  };
}

export function orInfinite(write: ValueWriter): ValueWriter {
  return (out, bytes, start, end) => {
    const length = out.length;
    const loss = write(out, bytes, start, end);
    const infinity = loss && INFINITIES.get(bytes.toString("latin1", start, end));
    if (!infinity) return loss;
    out.length = length;
    out.text(infinity);
  };
}

function writeNanoseconds(out: ByteWriter, nanoseconds: number): void {
  if (nanoseconds === 0) return;
  out.byte(Char.Point);
  out.digits(nanoseconds, 9);
  while (out.buffer[out.length - 1] === Char.Zero) out.length--;
}

function writeClock(out: ByteWriter, seconds: number, nanoseconds: number): void {
  if (seconds < 36_000) out.byte(Char.Zero);
  out.integer(Math.floor(seconds / 3600));
  out.byte(Char.Colon);
  out.digits(Math.floor(seconds / 60) % 60, 2);
  out.byte(Char.Colon);
  out.digits(seconds % 60, 2);
  writeNanoseconds(out, nanoseconds);
}

/** Returns whether it lies before the year 1. */
function writeDay(out: ByteWriter, day: number): boolean {
  // In a year that starts in March, the leap day comes last.
  const era = Math.floor((day + DAYS_FROM_YEAR_0_TO_1970) / DAYS_IN_400_YEARS);
  const ofEra = day + DAYS_FROM_YEAR_0_TO_1970 - era * DAYS_IN_400_YEARS;
  const years = ((ofEra - ((ofEra / 1460) | 0) + ((ofEra / 36_524) | 0) - ((ofEra / 146_096) | 0)) / 365) | 0;
  const ofYear = ofEra - 365 * years - (years >> 2) + ((years / 100) | 0);
  const months = ((5 * ofYear + 2) / 153) | 0;
  const year = era * 400 + years + (months >= 10 ? 1 : 0);
  const written = year > 0 ? year : 1 - year;
  if (written < 10_000) out.digits(written, 4);
  else out.integer(written);
  out.byte(Char.Minus);
  out.digits(((months + 2) % 12) + 1, 2);
  out.byte(Char.Minus);
  out.digits(ofYear - (((153 * months + 2) / 5) | 0) + 1, 2);
  return year <= 0;
}

/** `zone` follows the time of day. Null leaves that out. */
function calendarWriter(zone: string | null): TimeWriter {
  return (out, seconds, nanoseconds) => {
    const day = Math.floor(seconds / DAY);
    if (day < FIRST_DAY || day > (zone === null ? LAST_DATE : LAST_TIMESTAMP)) return OUT_OF_RANGE;
    const isBefore = writeDay(out, day);
    if (zone !== null) {
      out.byte(0x20);
      writeClock(out, seconds - day * DAY, nanoseconds);
      out.text(zone);
    }
    if (isBefore) out.text(" BC");
  };
}

export const writeDate = calendarWriter(null);
export const writeTimestamp = calendarWriter("");
export const writeInstant = calendarWriter("+00");
export const writeDays = ticksWriter(0, (out, days) => writeDate(out, days * DAY, 0));

export const writeTime: TimeWriter = (out, seconds, nanoseconds) => {
  if (seconds < 0 || seconds + Math.sign(nanoseconds) > DAY) return OUT_OF_RANGE;
  writeClock(out, seconds, nanoseconds);
};

/** Gives `write` the size of a span, and its sign. */
function signed(write: (out: ByteWriter, seconds: number, nanoseconds: number, sign: string) => void): TimeWriter {
  return (out, seconds, nanoseconds) => {
    if (!Number.isSafeInteger(seconds)) return OUT_OF_RANGE;
    if (seconds >= 0) write(out, seconds, nanoseconds, "");
    else write(out, -seconds - Math.sign(nanoseconds), nanoseconds && 1e9 - nanoseconds, "-");
  };
}

export const writeDuration = signed((out, seconds, nanoseconds, sign) => {
  out.text(sign);
  writeClock(out, seconds, nanoseconds);
});

export const writeInterval = signed((out, seconds, nanoseconds, sign) => {
  const [hours, minutes] = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60];
  out.text(`PT${hours > 0 ? `${sign}${hours}H` : ""}${minutes > 0 ? `${sign}${minutes}M` : ""}`);
  if (seconds > 0 && seconds % 60 === 0 && nanoseconds === 0) return;
  out.text(`${sign}${seconds % 60}`);
  writeNanoseconds(out, nanoseconds);
  out.text("S");
});

function nanosecondsOf(fraction = ""): number {
  return Number(fraction.padEnd(9, "0"));
}

function secondsOf(hours = "0", minutes = "0", seconds = "0"): number {
  return Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds);
}

/** For ISO 8601 with a date. It is moved to UTC. */
export function isoWriter(write: TimeWriter): ValueWriter {
  return (out, bytes, start, end) => {
    const text = plainText(bytes, start, end);
    const parts = ISO_INSTANT.exec(text);
    if (!parts && /^-?infinity$/i.test(text)) return out.text(text.toLowerCase());
    if (!parts) throw new Misfit();
    const [, year, month, day, hours, minutes, seconds, fraction, sign, ...zone] = parts;
    // The calendar repeats every 400 years, so Date need only know one such span.
    const eras = Math.floor((Number(year) - 2000) / 400);
    const midnight = Date.UTC(Number(year) - eras * 400, Number(month) - 1, Number(day)) / 1000;
    const offset = (sign === "-" ? -1 : 1) * secondsOf(...zone);
    const sinceMidnight = secondsOf(hours, minutes, seconds) - offset;
    return write(out, midnight + eras * DAYS_IN_400_YEARS * DAY + sinceMidnight, nanosecondsOf(fraction));
  };
}

export function isoTimeWriter(write: TimeWriter): ValueWriter {
  return (out, bytes, start, end) => {
    const [isTime, hours, minutes, seconds, fraction] = ISO_TIME.exec(plainText(bytes, start, end)) ?? [];
    if (!isTime) throw new Misfit();
    return write(out, secondsOf(hours, minutes, seconds), nanosecondsOf(fraction));
  };
}

/** Debezium spells out the parts that are zero. */
export const writeIsoInterval: ValueWriter = (out, bytes, start, end) => {
  const parts = ISO_INTERVAL.exec(plainText(bytes, start, end))?.slice(1);
  if (!parts) throw new Misfit();
  const nonZero = parts.map((part = "") => (/[1-9]/.test(part) ? part : ""));
  const [date, time] = [nonZero.slice(0, 3).join(""), nonZero.slice(3).join("")];
  out.text(date || time ? `P${date}${time && `T${time}`}` : "PT0S");
};
