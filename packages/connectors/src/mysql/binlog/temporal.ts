import { type ByteWriter, writeFraction } from "@rowtide/core";

/** Writes the canonical text of the stored value between `start` and `end`. */
export type ValueWriter = (data: ByteWriter, source: Buffer, start: number, end: number) => void;

const DASH = 0x2d;
const COLON = 0x3a;
const SPACE = 0x20;
const DAY_SECONDS = 86_400;
const UTC = Buffer.from("+00");
/** By the bytes of a stored fraction. */
const MICROSECONDS_PER_UNIT = [0, 10_000, 100, 1];

function writeDay(data: ByteWriter, year: number, month: number, day: number): void {
  data.digits(year, 4);
  data.byte(DASH);
  data.digits(month, 2);
  data.byte(DASH);
  data.digits(day, 2);
}

function writeClock(data: ByteWriter, hours: number, minutes: number, seconds: number): void {
  data.digits(hours, hours > 99 ? 3 : 2);
  data.byte(COLON);
  data.digits(minutes, 2);
  data.byte(COLON);
  data.digits(seconds, 2);
}

/** From 17 bits of year × 13 + month, and 5 of the day. */
export function writePackedDay(data: ByteWriter, packed: number): void {
  const months = packed >> 5;
  writeDay(data, Math.floor(months / 13), months % 13, packed & 31);
}

/** From the hours, 6 bits of minutes and 6 of seconds. */
export function writePackedClock(data: ByteWriter, packed: number): void {
  writeClock(data, packed >> 12, (packed >> 6) & 63, packed & 63);
}

function readFraction(source: Buffer, start: number, end: number): number {
  return start === end ? 0 : source.readUIntBE(start, end - start) * MICROSECONDS_PER_UNIT[end - start]!;
}

export const writeDate: ValueWriter = (data, source, start) => {
  const packed = source.readUIntLE(start, 3);
  writeDay(data, packed >> 9, (packed >> 5) & 15, packed & 31);
};

export const writeDateTime: ValueWriter = (data, source, start, end) => {
  writePackedDay(data, (source.readUIntBE(start, 3) & 0x7fffff) >> 1);
  data.byte(SPACE);
  writePackedClock(data, source.readUIntBE(start + 2, 3) & 0x1ffff);
  writeFraction(data, readFraction(source, start + 5, end));
};

/** The clock and its fraction are one signed number, stored with an offset. */
export const writeTime: ValueWriter = (data, source, start, end) => {
  const size = end - start;
  const value = source.readUIntBE(start, size) - 2 ** (8 * size - 1);
  const second = 256 ** (size - 3);
  if (value < 0) data.byte(DASH);
  writePackedClock(data, Math.floor(Math.abs(value) / second));
  writeFraction(data, (Math.abs(value) % second) * MICROSECONDS_PER_UNIT[size - 3]!);
};

/** A TIMESTAMP is seconds since 1970, except that zero stands for the zero date. */
export function timestampWriter(): ValueWriter {
  const calendar = new Date(0);
  let calendarDay = 0;
  return (data, source, start, end) => {
    const seconds = source.readUInt32BE(start);
    const microseconds = readFraction(source, start + 4, end);
    const day = Math.floor(seconds / DAY_SECONDS);
    if (day !== calendarDay) calendar.setTime(day * DAY_SECONDS * 1000);
    calendarDay = day;
    if (seconds === 0 && microseconds === 0) writeDay(data, 0, 0, 0);
    else writeDay(data, calendar.getUTCFullYear(), calendar.getUTCMonth() + 1, calendar.getUTCDate());
    data.byte(SPACE);
    const clock = seconds % DAY_SECONDS;
    writeClock(data, Math.floor(clock / 3600), Math.floor(clock / 60) % 60, clock % 60);
    writeFraction(data, microseconds);
    data.bytes(UTC);
  };
}
