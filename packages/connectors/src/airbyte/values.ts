import type { ColumnType } from "@rowtide/core";
import { plainDecimal } from "../numbers.ts";

/** Gives a value's canonical text, or null if its column cannot hold it. A string comes without its quotes. */
export type Reading = (text: string) => string | null;

const MOST_EXPONENT = 1000;
const NUMBER = /^([+-]?)(\d*)(?:\.(\d*))?(?:[eE]([+-]?\d+))?$/;
const MOMENT = /^(\d{4}-\d\d-\d\d)(?:[Tt ](\d\d:\d\d)(:\d\d)?(?:[.,](\d+))? ?(Z|z|UTC|[+-]\d\d(?::?\d\d)?)?)?( BC)?$/;
const TIME = /^((?:[01]\d|2[0-3]):[0-5]\d)(:[0-5]\d)?(?:\.(\d+))?$/;

function decimal(text: string): string | null {
  const [, sign, whole = "", fraction = "", power = "0"] = NUMBER.exec(text.trim()) ?? [];
  if (whole + fraction === "") return /^(NaN|-?Infinity)$/.test(text) ? text : null;
  const exponent = Number(power);
  return Math.abs(exponent) > MOST_EXPONENT ? null : plainDecimal({ sign, whole, fraction, exponent });
}

function integer(text: string): string | null {
  const digits = /^(-?\d{1,19})(\.0+)?$/.exec(decimal(text) ?? "")?.[1];
  return digits && BigInt.asIntN(64, BigInt(digits)) === BigInt(digits) ? digits : null;
}

/** For an integer column that can hold any finite number. */
export function readAnyNumber(text: string): string | null {
  return integer(text) ?? (/\d/.test(text) ? decimal(text) : null);
}

function fractionOf(digits = ""): string {
  return `.${digits.slice(0, 6)}`.replace(/\.?0*$/, "");
}

/** Whether a time has digits beyond the microsecond, which no destination holds. */
export function isTooFine(text: string): boolean {
  return /[.,]\d{6}0*[1-9]/.test(text);
}

function isOnCalendar(day: string): boolean {
  const [year, month, date] = [Number(day.slice(0, 4)), Number(day.slice(5, 7)), Number(day.slice(8))];
  const isLeap = year % 4 === 0 && (year % 100 !== 0 || year % 400 === 0);
  const days = month === 2 ? (isLeap ? 29 : 28) : 30 + ((month + (month >> 3)) & 1);
  return year > 0 && month >= 1 && month <= 12 && date >= 1 && date <= days;
}

/** A time with no offset is in UTC, and a column with no zone takes no other offset. */
function moment(kind: "date" | "timestamp" | "timestamptz"): Reading {
  return (text) => {
    const [, day, clock = "00:00", seconds = ":00", digits, zone = "", era = ""] = MOMENT.exec(text.trim()) ?? [];
    if (!day || !isOnCalendar(day) || !TIME.test(clock + seconds)) return /^-?infinity$/.test(text) ? text : null;
    const [isUtc, fraction] = [!/[1-9]/.test(zone), fractionOf(digits)];
    if (kind === "date") return isUtc && clock + seconds + fraction === "00:00:00" ? day + era : null;
    if (isUtc) return `${day} ${clock}${seconds}${fraction}${kind === "timestamptz" ? "+00" : ""}${era}`;
    if (kind === "timestamp" || era) return null;
    const offset = `${zone.slice(0, 3)}:${zone.length > 3 ? zone.slice(-2) : "00"}`;
    const iso = new Date(`${day}T${clock}${seconds}${offset}`).toJSON() ?? "";
    return /^(?!0000)\d{4}-/.test(iso) ? `${iso.slice(0, 10)} ${iso.slice(11, 19)}${fraction}+00` : null;
  };
}

function time(text: string): string | null {
  const [, clock, seconds = ":00", digits] = TIME.exec(text.trim()) ?? [];
  return clock ? clock + seconds + fractionOf(digits) : null;
}

function bytes(text: string): string | null {
  const decoded = Buffer.from(text, "base64");
  const isExact = decoded.toString("base64").replaceAll("=", "") === text.replace(/[\s=]/g, "");
  return isExact ? `\\x${decoded.toString("hex")}` : null;
}

export const readInstant = moment("timestamptz");

const READINGS: Partial<Record<ColumnType["kind"], Reading>> = {
  boolean: (text) => (/^(true|1)$/i.test(text) ? "t" : /^(false|0)$/i.test(text) ? "f" : null),
  date: moment("date"),
  timestamp: moment("timestamp"),
  timestamptz: readInstant,
  ...{ integer, decimal, time, bytes },
};

export function readingOf({ kind }: ColumnType): Reading {
  return READINGS[kind] ?? ((text) => text);
}

/** Of a canonical `timestamptz`. NaN for one that is no ordinary time. */
export function microsecondsOf(instant: string): number {
  const fraction = /\.(\d+)/.exec(instant)?.[1] ?? "";
  return Date.parse(`${instant.slice(0, 10)}T${instant.slice(11, 19)}Z`) * 1000 + Number(fraction.padEnd(6, "0"));
}
