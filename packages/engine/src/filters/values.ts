import type { Column, ColumnType } from "@rowtide/core";

/** How a filter reads and compares the values of one type. */
export interface Comparable {
  /** Completes "It takes …". */
  readonly takes: string;
  /** The canonical text of a value as people type it. Null if it is none. */
  read(typed: string): string | null;
  /** Of a cell's text and what `read` gave. */
  compare(cell: string, value: string): number;
}

const TRUTHS = new Map([
  ...["true", "t", "yes", "1"].map((word) => [word, "t"] as const),
  ...["false", "f", "no", "0"].map((word) => [word, "f"] as const),
]);
const NUMBER = /^([-+]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:e([-+]?\d{1,3}))?$/;
const INSTANT = /^(\d{4}-\d\d-\d\d)(?:[t ](\d\d:\d\d)(?::(\d\d)(\.\d{1,6})?)?)? ?(z|[-+]\d\d(?::?\d\d)?)?$/;
const TIME = /^((?:[01]\d|2[0-3]):[0-5]\d)(?::([0-5]\d)(\.\d{1,6})?)?$/;
const UUID = /^([\da-f]{8})-?([\da-f]{4})-?([\da-f]{4})-?([\da-f]{4})-?([\da-f]{12})$/;
/** As PostgreSQL orders them. */
const BEYOND_NUMBERS = new Map([
  ["-Infinity", -1],
  ["Infinity", 1],
  ["NaN", 2],
]);

function compareTexts(a: string, b: string): number {
  return a < b ? -1 : a > b ? 1 : 0;
}

function withoutTrailingZeros(fraction = ""): string {
  let end = fraction.length;
  while (fraction[end - 1] === "0") end--;
  return end > 1 ? fraction.slice(0, end) : "";
}

function readNumber(typed: string): string | null {
  // MySQL's booleans are numbers.
  if (typed === "true" || typed === "false") return typed === "true" ? "1" : "0";
  const [, sign, whole, fraction = "", exponent = 0] = NUMBER.exec(typed) ?? [];
  if (whole === undefined) return null;
  const point = whole.length + Number(exponent);
  const digits = "0".repeat(Math.max(-point, 0)) + (whole + fraction).padEnd(point, "0");
  const at = Math.max(point, 0);
  const text = (digits.slice(0, at).replace(/^0+/, "") || "0") + withoutTrailingZeros(`.${digits.slice(at)}`);
  return sign === "-" && text !== "0" ? `-${text}` : text;
}

function compareDecimals(cell: string, value: string): number {
  const beyond = BEYOND_NUMBERS.get(cell);
  if (beyond) return beyond;
  const wholeDigits = (text: string): number => (text.includes(".") ? text.indexOf(".") : text.length);
  const point = wholeDigits(cell);
  const trimmed = cell.slice(0, point) + withoutTrailingZeros(cell.slice(point));
  const [negative, otherNegative] = [trimmed[0] === "-", value[0] === "-"];
  if (negative !== otherNegative) return negative ? -1 : 1;
  const order = point - wholeDigits(value) || compareTexts(trimmed, value);
  return negative ? -order : order;
}

function readInstant(typed: string, kind: "date" | "timestamp" | "timestamptz"): string | null {
  const [, day, minute, second = "00", fraction, zone] = INSTANT.exec(typed) ?? [];
  if (!day || (kind === "date" && minute) || (kind !== "timestamptz" && zone && zone !== "z")) return null;
  const local = `${day}T${minute ?? "00:00"}:${second}`;
  if (!new Date(`${local}Z`).toJSON()?.startsWith(local)) return null;
  if (kind === "date") return day;
  const offset = !zone || zone === "z" ? "Z" : `${zone.slice(0, 3)}:${zone.length > 3 ? zone.slice(-2) : "00"}`;
  const utc = new Date(local + offset).toJSON();
  if (!/^\d{4}-/.test(utc)) return null;
  return `${utc.slice(0, 10)} ${utc.slice(11, 19)}${withoutTrailingZeros(fraction)}${kind === "timestamp" ? "" : "+00"}`;
}

function compareInstants(cell: string, value: string): number {
  if (cell.endsWith(" BC") || cell === "-infinity") return -1;
  return cell[4] === "-" ? compareTexts(cell, value) : 1;
}

function readTime(typed: string): string | null {
  const [, minute, second = "00", fraction] = TIME.exec(typed) ?? [];
  return minute ? `${minute}:${second}${withoutTrailingZeros(fraction)}` : null;
}

function loose(takes: string, read: Comparable["read"], compare = compareTexts): Comparable {
  return { takes, read: (typed) => read(typed.trim().toLowerCase()), compare };
}

function instant(kind: "date" | "timestamp" | "timestamptz", example: string): Comparable {
  return loose(`a value such as '${example}'`, (typed) => readInstant(typed, kind), compareInstants);
}

function float(round: (value: number) => number): Comparable {
  return loose("a number", readNumber, (cell, value) => BEYOND_NUMBERS.get(cell) ?? round(+cell) - round(+value));
}

function text(form: (text: string) => string): Comparable {
  return { takes: "text", read: form, compare: (cell, value) => compareTexts(form(cell), value) };
}

const BY_KIND: Partial<Record<ColumnType["kind"], Comparable>> = {
  boolean: loose("true or false", (typed) => TRUTHS.get(typed) ?? null),
  integer: loose("a number", readNumber, compareDecimals),
  decimal: loose("a number", readNumber, compareDecimals),
  text: text((text) => text),
  bytes: loose("hex digits, as in '\\x00ff'", (typed) => (/^\\x([\da-f]{2})*$/.test(typed) ? typed : null)),
  uuid: loose("a UUID", (typed) => UUID.exec(typed)?.slice(1).join("-") ?? null),
  date: instant("date", "2024-03-10"),
  timestamp: instant("timestamp", "2024-03-10 14:30:00"),
  timestamptz: instant("timestamptz", "2024-03-10 14:30:00+01:00"),
  time: loose("a value such as '14:30:00'", readTime),
};

/** Undefined for a type that can only be tested for null. */
export function comparableOf({ type, postgresType, sourceType }: Column): Comparable | undefined {
  if (type.kind === "float") return float(type.bits === 32 ? Math.fround : Number);
  // PostgreSQL pads these with spaces, and ignores them.
  if (type.kind === "text" && /^(bpchar|character)(\(|$)/.test(postgresType ?? "")) return text((one) => one.trimEnd());
  if (type.kind === "text" && /(^|\.)citext$/.test(sourceType)) return text((one) => one.toLowerCase());
  return BY_KIND[type.kind];
}
